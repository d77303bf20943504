"""Merging the lexicon's classes further where the vocabulary is small.

With more classes than words, the classes divide each word by speaker or by chance. A token's nearest
neighbours among other speakers then lie in other classes, until those classes are merged.
"""

from functools import partial

import numpy as np
from scipy.special import rel_entr

from segment.clustering.lexicon import LexiconEntries, merge_by_average_linkage
from segment.core.arrays import FloatArray, IntArray
from segment.core.parallel import map_blocks
from segment.numerics.exact_neighbours import find_neighbours_in_other_groups
from segment.numerics.kmeans import compute_cluster_sums
from segment.numerics.nearest_centroid import find_nearest_centroids

_MAX_TOKENS = 30_000
_QUERY_COUNT = 2000
_BLOCK_QUERIES = 200
_NEIGHBOUR_COUNT = 5
_MIN_OTHER_FRACTION = 0.2
_STEP_FRACTION = 0.93  # of the classes that each step keeps
_MIN_GAIN = 1.5  # the factor by which merging must raise the information
_TOLERANCE = 0.99  # of the highest information, which the result must reach


def merge_divided_words(
    entries: LexiconEntries, embeddings: FloatArray, speakers: IntArray, rng: np.random.Generator
) -> LexiconEntries:
    """Merge the classes of `entries` until a token's class tells most about its neighbours' classes.

    Parameters
    ----------
    embeddings : shape (n_tokens, embedding_dimension)
    speakers : shape (n_tokens,)
        Neighbours are taken from other speakers, unless one speaker has nearly all tokens.
    """
    rows = rng.permutation(len(embeddings))[:_MAX_TOKENS]
    if len(rows) <= _NEIGHBOUR_COUNT:
        return entries
    embeddings = embeddings[rows]
    has_others = len(rows) - np.bincount(speakers[rows]).max() >= _MIN_OTHER_FRACTION * len(rows)
    neighbours = _find_neighbours(embeddings, speakers[rows] if has_others else rows)
    labels = find_nearest_centroids(embeddings, entries.means)[0]
    weighted_means = entries.means * entries.sizes[:, None].astype(np.float32)
    levels = [entries.classes]
    scores = [_compute_information(entries.classes[labels], neighbours)]
    while (class_count := levels[-1].max() + 1) > 2 and scores[-1] >= 0.9 * max(scores):
        sizes = np.bincount(levels[-1], entries.sizes)
        means = compute_cluster_sums(weighted_means, levels[-1], class_count) / sizes[:, None]
        merged = merge_by_average_linkage(
            means.astype(np.float32), sizes, int(_STEP_FRACTION * class_count)
        )
        levels.append(merged[levels[-1]])
        scores.append(_compute_information(levels[-1][labels], neighbours))
    if max(scores) <= _MIN_GAIN * scores[0]:
        return entries
    return entries._replace(classes=levels[np.argmax(np.array(scores) >= _TOLERANCE * max(scores))])


def _find_neighbours(embeddings: FloatArray, group_ids: IntArray) -> IntArray:
    """Return the rows nearest to each of the first rows; shape (n_queries, n_neighbours)."""
    search_block = partial(find_neighbours_in_other_groups, embeddings, group_ids, _NEIGHBOUR_COUNT)
    return np.vstack(map_blocks(search_block, min(len(embeddings), _QUERY_COUNT), _BLOCK_QUERIES))


def _compute_information(classes: IntArray, neighbours: IntArray) -> float:
    """Return the divergence, in nats, of how often neighbours share a class from how often any do."""
    chance = np.square(np.bincount(classes) / len(classes)).sum()
    agreement = max(np.mean(classes[neighbours] == classes[: len(neighbours), None]), chance)
    return float(rel_entr([agreement, 1 - agreement], [chance, 1 - chance]).sum())
