"""Connected components of matches."""

import numpy as np

from segment.clustering.graph import cluster_match_graph


def test_cluster_match_graph_links_overlapping_segments_and_drops_duplicates():
    matches = np.array(
        [[0, 100, 500, 600], [1, 100, 900, 1000], [10, 100, 2000, 2090], [900, 1000, 505, 610]]
    )
    spans, classes = cluster_match_graph(matches, overlap=0.97)
    assert [spans[classes == k].tolist() for k in (0, 1)] == [
        [[0, 100], [500, 600], [900, 1000]],
        [[10, 100], [2000, 2090]],
    ]
    assert [len(part) for part in cluster_match_graph(matches[:0], overlap=0.97)] == [0, 0]
