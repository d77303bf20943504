"""Classes from pairs of matching segments (Jansen and Van Durme 2011)."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from segment.core.arrays import BoolArray, IntArray, concatenate_ranges

_DUPLICATE_OVERLAP = 0.8
_CLASS_SIZE_LIMIT = 10_000


def cluster_match_graph(matches: IntArray, *, overlap: float) -> tuple[IntArray, IntArray]:
    """Find the connected components of the graph whose nodes are the segments of `matches`.

    A segment is dropped if it overlaps an earlier one of its class by `_DUPLICATE_OVERLAP`. A class
    is dropped if it is left with one segment, or with `_CLASS_SIZE_LIMIT` or more.

    Parameters
    ----------
    matches : shape (n_matches, 4)
        The start and end frames of two segments, which share an edge.
    overlap
        The intersection over union at which any two segments also share an edge.

    Returns
    -------
    spans : shape (n_tokens, 2)
        Start and end frames.
    classes : shape (n_tokens,)
    """
    spans, nodes = np.unique(matches.reshape(-1, 2), axis=0, return_inverse=True)
    edges = np.concatenate([nodes.reshape(-1, 2), _find_overlapping_pairs(spans, overlap)])
    graph = coo_array((np.ones(len(edges), bool), edges.T), (len(spans), len(spans)))
    classes = connected_components(graph, directed=False)[1].astype(np.int64)
    order = np.argsort(classes, kind="stable")
    spans, classes = spans[order], classes[order]
    # Each class is shifted to its own range of frames, so that only its own segments can overlap.
    shifted_spans = spans + (classes * (spans.max(initial=0) + 1))[:, None]
    keep_mask: BoolArray = np.ones(len(spans), bool)
    keep_mask[_find_overlapping_pairs(shifted_spans, _DUPLICATE_OVERLAP)[:, 1]] = False
    class_sizes = np.bincount(classes[keep_mask], minlength=len(spans))[classes]
    keep_mask &= (class_sizes > 1) & (class_sizes < _CLASS_SIZE_LIMIT)
    return spans[keep_mask], np.unique(classes[keep_mask], return_inverse=True)[1]


def _find_overlapping_pairs(spans: IntArray, min_overlap: float) -> IntArray:
    """Find the (earlier, later) indices of sorted `spans` whose IoU is at least `min_overlap`."""
    starts, ends = spans.T
    indices = np.arange(len(spans))
    limits = np.searchsorted(starts, starts + (1 - min_overlap) * (ends - starts) + 1e-6, "right")
    left, right = np.repeat(indices, limits - indices - 1), concatenate_ranges(indices + 1, limits)
    intersections = np.minimum(ends[left], ends[right]) - starts[right]
    unions = np.maximum(ends[left], ends[right]) - starts[left]
    keep_mask = intersections >= min_overlap * unions - 1e-6
    return np.column_stack([left[keep_mask], right[keep_mask]])
