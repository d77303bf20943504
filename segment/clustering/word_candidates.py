"""The candidate tokens of the lexicon: their lattice and their embeddings."""

from typing import NamedTuple

import numpy as np

from segment.boundariness.distances import compute_window_mean_distances
from segment.core.arrays import FloatArray, IntArray, normalize_l2
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.features.context import pool_segments, smooth_gaussian
from segment.numerics.lattice import Lattice
from segment.numerics.pca import fit_pca

TYPICAL_DISTANCE = 0.35
"""The squared distance from a token to its nearest mean that is assumed until it is known."""
_PART_COUNT = 4
_PCA_DIMENSION = 62  # an embedding has two more dimensions, for the duration
_WHITENING_EXPONENT = 0.15  # of the variances; 0.5 would whiten fully
_PCA_SAMPLE_CANDIDATES = 20_000
_BLOCK_CANDIDATES = 4096


class WordCandidates(NamedTuple):
    """A lattice in which a token costs ``base_cost + distance_weight * squared distance``.

    Attributes
    ----------
    landmark_rows : shape (n_landmarks,)
        The row of the frames at each landmark of `lattice`.
    base_costs, distance_weights : shape (n_candidates,)
    """

    lattice: Lattice
    landmark_rows: IntArray
    base_costs: FloatArray
    distance_weights: FloatArray

    def get_first_rows(self, indices: IntArray) -> IntArray:
        """Return the row of the frames at which each of the candidates at `indices` starts."""
        return self.landmark_rows[self.lattice.starts[indices]]


class EmbeddingProjection(NamedTuple):
    """The mean and the partly whitened principal axes of the candidates' pooled frames."""

    mean: FloatArray
    axes: FloatArray


def fit_embedding_projection(
    frames: RaggedArray, candidates: WordCandidates, *, frame_shift: float
) -> EmbeddingProjection:
    """Fit the projection to an evenly spaced sample of `candidates`."""
    candidate_count = len(candidates.base_costs)
    indices = np.arange(0, candidate_count, 1 + candidate_count // _PCA_SAMPLE_CANDIDATES)
    sample = _pool_candidates(
        frames, _compute_frame_weights(frames, frame_shift), candidates, indices
    )
    mean, axes = fit_pca(sample, component_count=_PCA_DIMENSION)
    variances = ((sample - mean) @ axes).var(axis=0) + 1e-6
    return EmbeddingProjection(mean, axes / variances**_WHITENING_EXPONENT)


def embed_word_candidates(
    projection: EmbeddingProjection,
    frames: RaggedArray,
    candidates: WordCandidates,
    *,
    frame_shift: float,
) -> FloatArray:
    """Embed each candidate as its projected pooled frames, then its log duration as an angle.

    Returns
    -------
    embeddings : shape (n_candidates, n_axes + 2)
        Unit vectors.
    """
    frame_weights = _compute_frame_weights(frames, frame_shift)
    candidate_count = len(candidates.base_costs)
    embeddings = np.empty((candidate_count, projection.axes.shape[1] + 2), np.float32)

    def embed_block(indices: IntArray) -> None:
        pooled = _pool_candidates(frames, frame_weights, candidates, indices) - projection.mean
        angles = 0.9 * np.log(candidates.lattice.durations[indices])
        duration_codes = 0.5 * np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        projected = normalize_l2(pooled @ projection.axes)
        embeddings[indices] = normalize_l2(np.hstack([projected, duration_codes]))

    block_count = 1 + candidate_count // _BLOCK_CANDIDATES
    map_threads(embed_block, np.array_split(np.arange(candidate_count), block_count))
    return embeddings


def _compute_frame_weights(frames: RaggedArray, frame_shift: float) -> FloatArray:
    """Weight each frame by the spectral change rate, so that a sustained sound counts for little."""
    width = convert_seconds_to_frames(0.02, frame_shift)
    change_rate = compute_window_mean_distances(frames, width=width)
    return smooth_gaussian(change_rate, sigma=0.01 / frame_shift) + 0.05


def _pool_candidates(
    frames: RaggedArray, frame_weights: FloatArray, candidates: WordCandidates, indices: IntArray
) -> FloatArray:
    """Pool the frames of the candidates at `indices` in parts of equal weight, and L2-normalise."""
    lattice, rows = candidates.lattice, candidates.landmark_rows
    starts, ends = rows[lattice.starts[indices]], rows[lattice.ends[indices]]
    return normalize_l2(
        pool_segments(frames.values, starts, ends, part_count=_PART_COUNT, weights=frame_weights)
    )
