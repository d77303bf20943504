"""A lexicon of word embeddings, which chooses its tokens among candidate segments.

As in ES-KMeans, a token's cost grows with its squared distance to the nearest mean. Unlike in
ES-KMeans, it also has the terms of `segment.clustering.word_costs`, and distances are
cross-validated: a token is compared with means that exclude it, since a class of one token would
otherwise always keep that token.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segment.clustering.word_candidates import TYPICAL_DISTANCE, WordCandidates
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from segment.numerics.kmeans import compute_cluster_means, compute_cluster_sums, fit_kmeans
from segment.numerics.lattice import find_best_paths
from segment.numerics.nearest_centroid import find_nearest_centroids, find_nearest_centroids_of_rows

_FOLD_COUNT = 4
_MEANS_PER_CLASS = 1.25
_MAX_MEAN_COUNT = 20_000  # as merging holds the cosine of every pair


class LexiconEntries(NamedTuple):
    """The clusters of a trained lexicon. The field names are keys of model.npz.

    Attributes
    ----------
    means : shape (n_means, embedding_dimension)
    sizes : shape (n_means,)
        The number of training tokens of each mean.
    classes : shape (n_means,)
        The class into which each mean was merged.
    """

    means: FloatArray
    sizes: IntArray
    classes: IntArray


def train_lexicon(
    candidates: WordCandidates,
    embeddings: FloatArray,
    *,
    class_count: int,
    iteration_count: int,
    seed: Sequence[int],
    checkpoint: ArrayDict | None = None,
) -> Iterator[ArrayDict]:
    """Alternate segmentation and clustering; yield the initial state and that after each iteration.

    Parameters
    ----------
    embeddings : shape (n_candidates, embedding_dimension)
    checkpoint
        A state that was yielded before, from which to resume.

    Yields
    ------
    state
        The `token_indices` among the candidates, their cluster `labels`, and the `iteration_count`
        so far.
    """
    mean_count, lattice = int(np.ceil(_MEANS_PER_CLASS * class_count)), candidates.lattice
    if not (state := checkpoint):
        token_indices = _find_best_tokens(candidates, TYPICAL_DISTANCE)
        rng = np.random.default_rng(seed)
        means = fit_kmeans(
            embeddings[token_indices], cluster_count=mean_count, iteration_count=4, rng=rng
        )
        labels = find_nearest_centroids(embeddings[token_indices], means)[0]
        state = {"token_indices": token_indices, "labels": labels, "iteration_count": np.array(0)}
        yield state
    token_indices, labels = state["token_indices"], state["labels"]
    candidate_counts = np.diff(lattice.candidate_offsets[lattice.offsets])
    for iteration in range(int(state["iteration_count"]), iteration_count):
        ranks = np.random.default_rng([*seed, iteration]).permutation(len(candidate_counts))
        folds = np.repeat(ranks % _FOLD_COUNT, candidate_counts)
        nearest_means, distances = np.zeros(len(folds), np.int32), np.ones(len(folds))
        for fold in range(_FOLD_COUNT):
            training_mask = folds[token_indices] != fold
            means = _compute_shrunk_means(
                embeddings, token_indices[training_mask], labels[training_mask], mean_count
            )
            fold_mask = lattice.allowed & (folds == fold)
            _assign_nearest_means(embeddings, fold_mask, means, nearest_means, distances)
        token_indices = _find_best_tokens(candidates, distances)
        labels = nearest_means[token_indices]
        # Empty clusters are reseeded with the tokens that are farthest from their means.
        is_empty = np.bincount(labels, minlength=mean_count) == 0
        empty_labels = np.flatnonzero(is_empty)[: len(token_indices) // 2]
        farthest_first = np.argsort(-distances[token_indices], kind="stable")
        labels[farthest_first[: len(empty_labels)]] = empty_labels
        yield {
            "token_indices": token_indices,
            "labels": labels,
            "iteration_count": np.array(iteration + 1),
        }


def build_entries(embeddings: FloatArray, labels: IntArray, *, class_count: int) -> LexiconEntries:
    """Refine the `labels` of the tokens' `embeddings` by k-means, and merge the clusters."""
    for _ in range(2):
        labels = find_nearest_centroids(embeddings, compute_cluster_means(embeddings, labels))[0]
    means = compute_cluster_means(embeddings, labels)
    sizes = np.unique(labels, return_counts=True)[1]
    return LexiconEntries(means, sizes, merge_by_average_linkage(means, sizes, class_count))


def cluster_tokens(
    embeddings: FloatArray,
    *,
    class_count: int,
    rng: np.random.Generator,
    means_per_class: float = _MEANS_PER_CLASS,
    iteration_count: int = 4,
) -> LexiconEntries:
    """Cluster the `embeddings` of given tokens by k-means, and merge the clusters."""
    mean_count = min(int(np.ceil(means_per_class * class_count)), _MAX_MEAN_COUNT)
    means = fit_kmeans(
        embeddings, cluster_count=mean_count, iteration_count=iteration_count, rng=rng
    )
    labels = find_nearest_centroids(embeddings, means)[0]
    return build_entries(embeddings, labels, class_count=class_count)


def decode_candidates(
    entries: LexiconEntries, candidates: WordCandidates, embeddings: FloatArray
) -> tuple[IntArray, IntArray]:
    """Return the increasing indices of the `candidates` on the best paths, and their classes."""
    lattice, sizes = candidates.lattice, entries.sizes[:, None].astype(np.float32)
    shrunk_means = entries.means * sizes / (sizes + 1)
    nearest_means, distances = np.zeros(len(embeddings), np.int32), np.ones(len(embeddings))
    _assign_nearest_means(embeddings, lattice.allowed, shrunk_means, nearest_means, distances)
    token_indices = _find_best_tokens(candidates, distances)
    labels = find_nearest_centroids(embeddings[token_indices], entries.means)[0]
    return token_indices, entries.classes[labels]


def merge_by_average_linkage(means: FloatArray, sizes: IntArray, class_count: int) -> IntArray:
    """Merge clusters of unit vectors into `class_count` classes, by highest mean cosine first.

    This reunites a frequent word that k-means has divided among many clusters.

    Parameters
    ----------
    means : shape (n_clusters, n_dims)
    sizes : shape (n_clusters,)
        The number of vectors in each cluster.

    Returns
    -------
    classes : shape (n_clusters,)
    """
    weights, classes = sizes.astype(np.float32), np.arange(len(means))
    cosines = means @ means.T
    np.fill_diagonal(cosines, -np.inf)
    neighbours, max_cosines = cosines.argmax(axis=1), cosines.max(axis=1)
    for _ in range(len(means) - class_count):
        target, source = pair = sorted([max_cosines.argmax(), neighbours[max_cosines.argmax()]])
        cosines[target] = cosines[:, target] = weights[pair] @ cosines[pair] / weights[pair].sum()
        cosines[source] = cosines[:, source] = max_cosines[source] = -np.inf
        weights[target] += weights[source]
        classes[classes == source], neighbours[source] = target, -1
        # An average never exceeds both its terms, so no other cluster's nearest neighbour changes.
        stale_rows = np.flatnonzero((neighbours == target) | (neighbours == source))
        stale_rows = np.append(stale_rows, target)
        neighbours[stale_rows] = cosines[stale_rows].argmax(axis=1)
        max_cosines[stale_rows] = cosines[stale_rows].max(axis=1)
    return np.unique(classes, return_inverse=True)[1]


def _compute_shrunk_means(
    embeddings: FloatArray, rows: IntArray, labels: IntArray, mean_count: int
) -> FloatArray:
    """Average the `rows` of each label, with one extra zero vector as a prior."""
    counts = np.bincount(labels, minlength=mean_count)[:, None] + np.float32(1)
    sums = compute_cluster_sums(embeddings, labels, mean_count, rows=rows)
    return (sums / counts).astype(np.float32)


def _assign_nearest_means(
    embeddings: FloatArray,
    row_mask: BoolArray,
    means: FloatArray,
    nearest_means: IntArray,
    distances: FloatArray,
) -> None:
    """Write `nearest_means` and the squared `distances` to them, at the rows in `row_mask`."""
    rows = np.flatnonzero(row_mask)
    nearest_means[rows], scores = find_nearest_centroids_of_rows(embeddings, rows, means)
    distances[rows] = 1 - 2 * scores


def _find_best_tokens(candidates: WordCandidates, distances: FloatArray | float) -> IntArray:
    """Return the increasing indices of the candidates on every utterance's minimum-cost path."""
    costs = candidates.base_costs + candidates.distance_weights * distances
    lattice = candidates.lattice
    utterance_indices = np.arange(len(lattice.offsets) - 1)
    return np.sort(find_best_paths(lattice, utterance_indices, costs.astype(np.float64)))
