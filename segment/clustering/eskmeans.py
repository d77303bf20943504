"""Embedded segmental k-means (Kamper, Livescu and Goldwater 2017).

It minimises the sum over tokens of ``duration * |embedding - mean of its class|^2``. The means are
weighted by duration, so that each update lowers this cost. A segmentation is one label per
candidate of a lattice: its class, or -1 if it is not a token.

The random initial tokens have weight 1, so the first means are the authors' unweighted averages.
Weighted means would lie nearest to the longest random tokens, which would then never be split.

This module holds the training loop. The work on each shard is in `eskmeans_shard`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segment.clustering.config import EsKMeansConfig, JointModelConfig
from segment.clustering.eskmeans_shard import ShardSegmenter, update_means
from segment.core.arrays import ArrayDict, FloatArray, IntArray, compute_offsets
from segment.numerics.ann_index import build_ann_index
from segment.numerics.lattice import Lattice, sample_random_path
from segment.numerics.nearest_centroid import compute_centroid_biases

_MAX_INDEX_BUILDS_PER_ITERATION = 20

ShardMap = Callable[[dict[int, ArrayDict]], dict[int, ArrayDict]]
"""Maps keyword arguments by shard index to results by shard index, in this process or in jobs."""


class ShardTasks(NamedTuple):
    """The two methods of `ShardSegmenter`, each mapped over shards."""

    initialize_statistics: ShardMap
    resegment_utterances: ShardMap


def create_local_tasks(segmenters: Sequence[ShardSegmenter]) -> ShardTasks:
    """Create tasks that call `segmenters`, one per shard, in this thread."""

    def map_method(method: Callable[..., ArrayDict]) -> ShardMap:
        return lambda arguments: {i: method(segmenters[i], **arguments[i]) for i in arguments}

    return ShardTasks(
        map_method(ShardSegmenter.initialize_statistics),
        map_method(ShardSegmenter.resegment_utterances),
    )


def compute_class_count(lattices: Sequence[Lattice], config: JointModelConfig) -> int:
    """Return ``config.classes`` or, if that is 0, a count proportional to the landmarks."""
    # The start of an utterance does not count as a landmark.
    landmark_count = sum(int(offsets[-1]) - len(offsets) + 1 for offsets, *_ in lattices)
    return config.classes or max(1, int(config.classes_per_landmark * landmark_count + 1e-9))


def train_eskmeans(
    lattices: Sequence[Lattice],
    tasks: ShardTasks,
    config: EsKMeansConfig,
    *,
    seed: Sequence[int],
    checkpoint: ArrayDict | None = None,
) -> Iterator[ArrayDict]:
    """Train ES-KMeans, and yield its state after each iteration.

    Parameters
    ----------
    lattices
        The lattice of each shard.
    checkpoint
        A state that was yielded before, from which to resume.

    Yields
    ------
    state
        - `labels`, shape (n_candidates,): of all shards, concatenated.
        - `means`, shape (n_classes, n_dims).
        - `costs`: the cost after each iteration so far.
        - `sums`, shape (n_classes, n_dims + 1): each class's fixed-point sum, then its weight.
        - `fallback_means`, shape (n_classes, n_dims): the mean of each class while it is empty.
        - `update_steps`, shape (n_classes,): the step at which each mean was last updated.
    """
    state = checkpoint or _initialize_state(
        lattices, tasks, config, np.random.default_rng([*seed, 0])
    )
    costs, sums, fallback_means = (
        list(state["costs"]),
        state["sums"].copy(),
        state["fallback_means"],
    )
    shard_labels = np.split(state["labels"].copy(), _compute_candidate_offsets(lattices)[1:-1])
    utterance_offsets = compute_offsets([len(lattice.offsets) - 1 for lattice in lattices])
    means, update_steps = fallback_means.copy(), state["update_steps"].copy()
    update_means(means, sums, fallback_means, np.arange(len(means)))
    biases = compute_centroid_biases(means)
    for iteration in range(len(costs), config.iterations):
        rng = np.random.default_rng([*seed, 1 + iteration])
        order = rng.permutation(utterance_offsets[-1])
        batches = np.array_split(order, min(config.batches or len(order), len(order)))
        index_interval = 1 + len(batches) // _MAX_INDEX_BUILDS_PER_ITERATION
        shared_arguments = {
            "means": means,
            "biases": biases,
            "update_steps": update_steps,
            "is_first_iteration": np.array(iteration == 0),
        }
        for batch_index, batch in enumerate(batches):
            if len(means) > config.exact_classes and batch_index % index_interval == 0:
                shared_arguments["ann_index"] = build_ann_index(means, rng)
            shard_indices = np.searchsorted(utterance_offsets, batch, "right") - 1
            arguments = {
                i: {
                    "labels": shard_labels[i],
                    "utterance_indices": batch[shard_indices == i] - utterance_offsets[i],
                    **shared_arguments,
                }
                for i in sorted(set(shard_indices.tolist()))
            }
            results = tasks.resegment_utterances(arguments)
            for i, result in results.items():
                shard_labels[i][result["removed_rows"]] = -1
                shard_labels[i][result["added_rows"]] = result["added_labels"]
                sums[result["classes"]] += result["sums"]
            classes = np.unique(np.concatenate([result["classes"] for result in results.values()]))
            update_means(means, sums, fallback_means, classes)
            biases[classes] = compute_centroid_biases(means[classes])
            update_steps[classes] = update_steps.max() + 1
        costs.append(float(sums[:, -1] @ (1 + 2 * biases.astype(np.float64))))
        yield {
            "labels": np.concatenate(shard_labels),
            "means": means.copy(),
            "costs": np.array(costs),
            "sums": sums.copy(),
            "fallback_means": fallback_means,
            "update_steps": update_steps.copy(),
        }


def decode_eskmeans(lattice: Lattice, embeddings: FloatArray, means: FloatArray) -> IntArray:
    """Return each candidate's label in the minimum-cost segmentation under fixed `means`."""
    labels = np.full(len(embeddings), -1, np.int32)
    result = ShardSegmenter(lattice, lambda: embeddings).resegment_utterances(
        labels=labels,
        utterance_indices=np.arange(len(lattice.offsets) - 1),
        means=means,
        biases=compute_centroid_biases(means),
        update_steps=np.zeros(len(means), np.int64),
        is_first_iteration=np.array(False),
    )
    labels[result["added_rows"]] = result["added_labels"]
    return labels


def _initialize_state(
    lattices: Sequence[Lattice], tasks: ShardTasks, config: EsKMeansConfig, rng: np.random.Generator
) -> ArrayDict:
    """Spread random tokens evenly over the classes, and pick random candidates as fallback means."""
    class_count = compute_class_count(lattices, config)
    path_mask = np.concatenate(
        [
            sample_random_path(lattice, boundary_probability=config.boundary_probability, rng=rng)
            for lattice in lattices
        ]
    )
    labels = np.full(len(path_mask), -1, np.int32)
    labels[path_mask] = rng.permutation(np.arange(path_mask.sum()) % class_count)
    fallback_rows = np.sort(rng.integers(len(labels), size=class_count))
    offsets = _compute_candidate_offsets(lattices)
    shard_fallback_rows = np.split(fallback_rows, np.searchsorted(fallback_rows, offsets[1:-1]))
    arguments: dict[int, ArrayDict] = {
        i: {"labels": labels[offsets[i] : offsets[i + 1]], "fallback_rows": rows - offsets[i]}
        for i, rows in enumerate(shard_fallback_rows)
    }
    results = list(tasks.initialize_statistics(arguments).values())
    sums = np.zeros((class_count, results[0]["sums"].shape[1]), np.int64)
    for result in results:
        sums[result["classes"]] += result["sums"]
    return {
        "labels": labels,
        "costs": np.zeros(0),
        "sums": sums,
        "fallback_means": np.concatenate([result["fallback_means"] for result in results]),
        "update_steps": np.zeros(class_count, np.int64),
    }


def _compute_candidate_offsets(lattices: Sequence[Lattice]) -> IntArray:
    return compute_offsets([len(lattice.ends) for lattice in lattices])
