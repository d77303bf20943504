"""Classes of given tokens: k-means on their pooled frames, and merging of similar means."""

from typing import NamedTuple

import numpy as np

from segment.clustering.lexicon import cluster_tokens
from segment.core.arrays import FloatArray, IntArray, compute_offsets, normalize_l2
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.core.tokens import Tokens
from segment.features.context import pool_segments
from segment.numerics.nearest_centroid import find_nearest_centroids
from segment.numerics.pca import fit_pca, project_pca

_STEP_SECONDS = 0.01  # at which frames are resampled, so that a token's edge may divide a frame


class TokenClasses(NamedTuple):
    """A projection of pooled tokens, and the clusters.

    Attributes
    ----------
    segment_mean, segment_axes : shapes (n_pooled_dims,), (n_pooled_dims, n_axes)
    means : shape (n_means, n_axes)
    classes : shape (n_means,)
        The class into which each mean was merged.
    """

    segment_mean: FloatArray
    segment_axes: FloatArray
    means: FloatArray
    classes: IntArray

    @classmethod
    def fit(
        cls,
        pooled: FloatArray,
        *,
        axis_count: int,
        class_count: int,
        means_per_class: float,
        rng: np.random.Generator,
    ) -> "TokenClasses":
        """Cluster the result of `pool_tokens`."""
        mean, axes = fit_pca(pooled, component_count=axis_count)
        embeddings = normalize_l2(project_pca(pooled, mean, axes))
        entries = cluster_tokens(
            embeddings,
            class_count=class_count,
            means_per_class=means_per_class,
            iteration_count=8,
            rng=rng,
        )
        return cls(mean, axes, entries.means, entries.classes)

    def assign_classes(self, pooled: FloatArray) -> IntArray:
        """Return the class of each row of `pooled`."""
        embeddings = normalize_l2(project_pca(pooled, self.segment_mean, self.segment_axes))
        return self.classes[find_nearest_centroids(embeddings, self.means)[0]]


def pool_tokens(
    frames: RaggedArray, timing: FrameTiming, tokens: Tokens, *, part_count: int
) -> FloatArray:
    """Return a unit vector for each of `tokens`: the mean `frames` of its `part_count` parts."""
    durations = np.diff(tokens.spans)[:, 0]
    step_counts = np.maximum(np.rint(durations / _STEP_SECONDS), 1).astype(int)
    points = RaggedArray(np.repeat(step_counts, step_counts), compute_offsets(step_counts))
    owners, fractions = points.utterance_indices, (points.positions + 0.5) / points.values
    times = tokens.spans[owners, 0] + fractions * durations[owners]
    seconds = RaggedArray.from_groups(times, tokens.utterance_indices[owners], len(frames))
    steps = timing.interpolate_frames(frames, seconds)
    starts, ends = points.offsets[:-1], points.offsets[1:]
    return normalize_l2(pool_segments(steps, starts, ends, part_count=part_count))
