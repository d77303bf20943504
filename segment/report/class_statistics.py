"""Array functions that sample tokens and compute per-class statistics on the sample."""

import numpy as np

from segment.core.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    normalize_l2,
)
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray


def rank_within_groups(groups: IntArray, sort_keys: FloatArray) -> IntArray:
    """Return each item's rank among the items of its group, from 0 for the smallest sort key.

    >>> rank_within_groups(np.array([0, 1, 0]), np.array([0.9, 0.5, 0.2]))
    array([1, 0, 0])
    """
    order, ranks = np.lexsort((sort_keys, groups)), np.empty(len(groups), np.int64)
    ranks[order] = RaggedArray(order, compute_offsets(np.bincount(groups))).positions
    return ranks


def sample_token_indices(classes: IntArray, max_count: int, rng: np.random.Generator) -> IntArray:
    """Draw a random sample of at most `max_count` tokens, stratified by class.

    Tokens are drawn in pairs. Each class gets one pair first, and then further pairs in proportion
    to the square root of its size.

    Parameters
    ----------
    classes : shape (n_tokens,)
        Class index of each token.

    Returns
    -------
    indices : shape (n_sampled,)
        Indices of the sampled tokens, increasing.
    """
    if len(classes) <= max_count:
        return np.arange(len(classes))
    order, sizes = np.argsort(classes + rng.random(len(classes))), np.bincount(classes)
    members = RaggedArray(classes[order], compute_offsets(sizes))
    sort_keys = members.positions // 2 / np.sqrt(sizes)[members.values] + 1e-12 * members.values
    return np.sort(order[sort_keys < np.partition(sort_keys, max_count)[max_count]])


def compute_tightness(
    embeddings: FloatArray, classes: IntArray, class_count: int
) -> tuple[FloatArray, FloatArray]:
    """Compute the mean cosine similarity within each class, per class and per token.

    Parameters
    ----------
    embeddings : shape (n_tokens, n_dimensions)
        Embedding of each token.
    classes : shape (n_tokens,)
        Class index of each token, below `class_count`.

    Returns
    -------
    tightness : shape (class_count,)
        Mean over all pairs of a class's tokens; NaN for a class of fewer than two.
    typicality : shape (n_tokens,)
        Mean between a token and the other tokens of its class; 0 if there are none.
    """
    vectors, sizes = normalize_l2(embeddings), np.bincount(classes, minlength=class_count)
    unique_classes, group_indices = np.unique(classes, return_inverse=True)
    members = RaggedArray.from_groups(vectors, group_indices, len(unique_classes))
    class_sums = np.add.reduceat(members.values, members.offsets[:-1])
    similarity_sums = np.einsum("ij,ij->i", vectors, class_sums[group_indices] - vectors)
    typicality = similarity_sums / np.maximum(sizes[classes] - 1, 1)
    class_means = np.bincount(classes, typicality, class_count) / np.maximum(sizes, 1)
    return np.where(sizes > 1, class_means, np.nan), typicality


def compute_duration_fractions(
    tokens: Intervals, gold: Intervals
) -> tuple[IntArray, IntArray, FloatArray]:
    """Compute the fraction of each class's duration that lies in each gold label.

    Returns
    -------
    classes, labels, fractions : shape (n_pairs,)
        One entry for each class and gold label that overlap.
    """
    first_rows, stop_rows = gold.find_overlapping_rows(tokens)
    token_rows = np.repeat(np.arange(len(tokens)), stop_rows - first_rows)
    gold_rows = concatenate_ranges(first_rows, stop_rows)
    overlap_seconds = np.minimum(tokens.ends[token_rows], gold.ends[gold_rows]) - np.maximum(
        tokens.starts[token_rows], gold.starts[gold_rows]
    )
    class_seconds = np.bincount(tokens.labels, tokens.ends - tokens.starts)
    classes = tokens.labels[token_rows]
    return _sum_by_pair(classes, gold.labels[gold_rows], overlap_seconds / class_seconds[classes])


def compute_token_fractions(
    classes: IntArray, labels: IntArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Compute the fraction of each class's tokens that have each label.

    Parameters
    ----------
    classes, labels : shape (n_tokens,)
        Class index and label index of each token.

    Returns
    -------
    classes, labels, fractions : shape (n_pairs,)
        One entry for each class and label that occur together.
    """
    return _sum_by_pair(classes, labels, 1 / np.bincount(classes)[classes])


def _sum_by_pair(
    classes: IntArray, labels: IntArray, weights: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the distinct (class, label) pairs as two arrays, and each pair's sum of `weights`."""
    label_count = int(labels.max(initial=0)) + 1
    pair_keys, pair_indices = np.unique(classes * label_count + labels, return_inverse=True)
    weight_sums = np.bincount(pair_indices, weights).astype(float)
    return pair_keys // label_count, pair_keys % label_count, weight_sums
