"""The part of ES-KMeans that runs on one shard: segmentation, and the statistics of the classes.

A row is a candidate's index in the shard's lattice, and so also in its embeddings. A step is one
update of the means, which follows each batch.
"""

from collections.abc import Callable

import numpy as np

from segment.core.arrays import Array, ArrayDict, FloatArray, IntArray
from segment.numerics.ann_index import search_ann_index
from segment.numerics.jit import jit_kernel
from segment.numerics.lattice import Lattice, find_best_paths, get_candidate_indices
from segment.numerics.nearest_centroid import find_best_scores

# Fixed-point sums are exact in whatever order the shards are added, and removing a token from a
# class subtracts exactly what adding it contributed.
_FIXED_POINT_SCALE = 2.0**28
_FULL_SEARCH_FRACTION = 0.6  # once this fraction of the means has been updated, all are searched


class ShardSegmenter:
    """Segments the utterances of one shard, caching each candidate's best class between batches.

    `load_embeddings` returns the candidates' unit-length embeddings. It is called on every use, so
    that they need not stay in memory.
    """

    def __init__(self, lattice: Lattice, load_embeddings: Callable[[], FloatArray]) -> None:
        self._lattice, self._load_embeddings = lattice, load_embeddings
        # Each candidate's best class and score, as of the step at which it was last scored.
        self._best_classes = np.zeros(len(lattice.ends), np.int32)
        self._best_scores = np.zeros(len(lattice.ends), np.float32)
        self._scoring_steps = np.full(len(lattice.ends), -1)

    def initialize_statistics(self, labels: IntArray, fallback_rows: IntArray) -> ArrayDict:
        """Clear the cache, and sum the initial tokens in `labels` with weight 1 each.

        Returns the `classes` that occur, their `sums`, and the embeddings at `fallback_rows` as
        `fallback_means`.
        """
        self._scoring_steps[:] = -1
        rows, embeddings = np.flatnonzero(labels >= 0), self._load_embeddings()
        statistics = _compute_statistics(embeddings, rows, labels[rows], np.ones_like(rows))
        return statistics | {"fallback_means": embeddings[fallback_rows]}

    def resegment_utterances(
        self,
        labels: IntArray,
        utterance_indices: IntArray,
        means: FloatArray,
        biases: FloatArray,
        update_steps: IntArray,
        is_first_iteration: Array,
        ann_index: Array | None = None,
    ) -> ArrayDict:
        """Find the best tokens of `utterance_indices`, in time proportional to those utterances.

        Parameters
        ----------
        labels : shape (n_candidates,)
            The current segmentation, which is not modified.
        means : shape (n_classes, n_dims)
        biases : shape (n_classes,)
            The result of `compute_centroid_biases` for `means`.
        update_steps : shape (n_classes,)
            The step at which each mean was last updated.
        is_first_iteration : shape ()
            Whether the current tokens are the initial ones, whose weight is 1.
        ann_index
            An index of `means`. With it the search is approximate, but a token is always compared
            with its current class.

        Returns
        -------
        changes
            The `classes` that change and the increments of their `sums`; the `removed_rows`, which
            leave their class; and the `added_rows`, which join the classes `added_labels`.
        """
        lattice, embeddings = self._lattice, self._load_embeddings()
        classes, scores = self._best_classes, self._best_scores
        candidate_rows = get_candidate_indices(lattice, utterance_indices)
        rows = candidate_rows[lattice.allowed[candidate_rows]]
        if ann_index is None:
            _update_best_classes(
                embeddings, rows, means, biases, update_steps, classes, scores, self._scoring_steps
            )
        else:
            classes[rows], scores[rows] = search_ann_index(
                ann_index, embeddings[rows], means, biases, labels[rows]
            )
        changed_rows, changed_labels, weights = _find_label_changes(
            lattice,
            utterance_indices,
            candidate_rows,
            labels,
            classes,
            scores,
            bool(is_first_iteration),
        )
        is_added = weights > 0
        return _compute_statistics(embeddings, changed_rows, changed_labels, weights) | {
            "removed_rows": changed_rows[~is_added],
            "added_rows": changed_rows[is_added],
            "added_labels": changed_labels[is_added],
        }


@jit_kernel
def update_means(
    means: FloatArray, sums: Array, fallback_means: FloatArray, classes: IntArray
) -> None:
    """Recompute the `means` of `classes` from their `sums`. An empty class takes its fallback."""
    for k in classes:
        scale = 1 / (sums[k, -1] * _FIXED_POINT_SCALE)
        for dim in range(means.shape[1]):
            means[k, dim] = sums[k, dim] * scale if sums[k, -1] else fallback_means[k, dim]


def _compute_statistics(
    embeddings: FloatArray, rows: IntArray, labels: IntArray, weights: IntArray
) -> ArrayDict:
    """Return the `classes` in `labels`, and their `sums`: of the weighted `rows`, then of `weights`."""
    classes, sum_indices = np.unique(labels, return_inverse=True)
    sums = np.zeros((len(classes), embeddings.shape[1] + 1), np.int64)
    _accumulate_sums(embeddings, rows, weights, sum_indices, sums)
    return {"classes": classes, "sums": sums}


@jit_kernel
def _accumulate_sums(
    embeddings: FloatArray, rows: IntArray, weights: IntArray, sum_indices: IntArray, sums: Array
) -> None:
    for i in range(len(rows)):
        embedding, class_sum, weight = embeddings[rows[i]], sums[sum_indices[i]], weights[i]
        for dim in range(len(embedding)):
            class_sum[dim] += weight * np.int64(embedding[dim] * _FIXED_POINT_SCALE)
        class_sum[-1] += weight


@jit_kernel
def _update_best_classes(
    embeddings: FloatArray,
    rows: IntArray,
    means: FloatArray,
    biases: FloatArray,
    update_steps: IntArray,
    best_classes: IntArray,
    best_scores: FloatArray,
    scoring_steps: IntArray,
) -> None:
    """Update `best_classes`, `best_scores` and `scoring_steps` at `rows`. The result is exact.

    A mean that is unchanged since a row was scored cannot beat that row's cached score. So all
    means are searched only if the cached best mean has changed and no changed mean reaches its score.
    """
    needs_full_search, row_steps = np.ones(len(rows), np.bool_), scoring_steps[rows]
    for step in range(max(row_steps.min(), 0), row_steps.max() + 1):
        indices = np.flatnonzero(row_steps == step)
        if not len(indices):
            continue
        updated_classes = np.flatnonzero(update_steps > step)
        if not len(updated_classes):
            needs_full_search[indices] = False
        elif len(updated_classes) < _FULL_SEARCH_FRACTION * len(means):
            classes, scores = find_best_scores(
                embeddings, rows[indices], means, biases, updated_classes
            )
            for i, row in enumerate(rows[indices]):
                is_better = scores[i] > best_scores[row] or (
                    scores[i] == best_scores[row] and classes[i] <= best_classes[row]
                )
                is_stale = update_steps[best_classes[row]] > step
                needs_full_search[indices[i]] = is_stale and not is_better
                if is_better:
                    best_classes[row], best_scores[row] = classes[i], scores[i]
    stale_rows = rows[needs_full_search]
    classes, scores = find_best_scores(embeddings, stale_rows, means, biases, np.arange(len(means)))
    for i, row in enumerate(stale_rows):
        best_classes[row], best_scores[row] = classes[i], scores[i]
    current_step = update_steps.max()
    for row in rows:
        scoring_steps[row] = current_step


@jit_kernel
def _find_label_changes(
    lattice: Lattice,
    utterance_indices: IntArray,
    candidate_rows: IntArray,
    labels: IntArray,
    best_classes: IntArray,
    best_scores: FloatArray,
    is_first_iteration: bool,
) -> tuple[IntArray, IntArray, IntArray]:
    """List the changes that turn `labels` into the minimum-cost paths of `utterance_indices`.

    Returns
    -------
    rows, classes, weights : shape (n_changes,)
        A candidate joins the class if its weight is positive, and leaves it if that is negative.
    """
    costs, new_labels = np.empty(len(labels)), np.empty(len(labels), np.int32)
    for c in candidate_rows:
        costs[c], new_labels[c] = lattice.durations[c] * (1 - 2 * np.float64(best_scores[c])), -1
    for c in find_best_paths(lattice, utterance_indices, costs):
        new_labels[c] = best_classes[c]
    changes, change_count = np.empty((3, 2 * len(candidate_rows)), np.int64), 0
    for c in candidate_rows:
        if is_first_iteration or new_labels[c] != labels[c]:
            new_weight = lattice.durations[c]
            old_weight = 1 if is_first_iteration else new_weight
            for label, weight in (labels[c], -old_weight), (new_labels[c], new_weight):
                changes[0, change_count] = c
                changes[1, change_count] = label
                changes[2, change_count] = weight
                change_count += label >= 0
    return changes[0, :change_count], changes[1, :change_count], changes[2, :change_count]
