"""Word boundary scores from how poorly the speech on one side of a frame predicts the other side.

Short windows of speech are embedded and quantised. Within a word, the code of the window before a
frame predicts the window after it, and vice versa; across a word boundary it does not. Also, a code
that often begins or ends an utterance is likely to begin or end a word elsewhere.

A model is a dictionary of arrays. `change` holds the mean and standard deviation of the spectral
change rate. Each scale (window length) has these entries, prefixed with its name:

axes
    PCA axes that embed a pooled window.
codebook
    Centroids of the window embeddings.
following, preceding
    For each code, the mean embedding of the adjacent window, shrunk towards 0.
usual
    The mean over the training windows of the sum of both directions' prediction similarities.
onsets, offsets
    For each code, the centred log odds that it begins an utterance, and that it ends one.
"""

from typing import NamedTuple

import numpy as np

from segment.boundariness.distances import compute_window_mean_distances
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray, normalize_l2
from segment.core.parallel import map_blocks, map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.features.context import pool_segments, smooth_gaussian
from segment.numerics.kmeans import compute_cluster_sums, fit_kmeans
from segment.numerics.nearest_centroid import find_nearest_centroids
from segment.numerics.pca import fit_pca


class _Scale(NamedTuple):
    window_seconds: float
    max_code_count: int


_SCALES = {"short": _Scale(0.10, 300), "long": _Scale(0.22, 2000)}
_EDGE_SECONDS = 0.03  # a window closer than this to an edge begins or ends its utterance
_CHANGE_WIDTH_SECONDS = 0.03
_PART_COUNT = 3
_BLOCK_WINDOWS = 4096
_EMBEDDING_DIMENSION = 40
_PRIOR_WINDOW_COUNT = 20
_MIN_WINDOWS_PER_CODE = 40


def fit_surprise(frames: RaggedArray, *, frame_shift: float, rng: np.random.Generator) -> ArrayDict:
    """Fit the model to zero-mean `frames`, which are `frame_shift` seconds apart."""
    change_rate = _compute_change_rate(frames, frame_shift)
    model = {"change": np.array([change_rate.mean(), change_rate.std() + 1e-6], np.float32)}
    for scale_name, scale in _SCALES.items():
        tables = _fit_scale(frames, scale, frame_shift, rng)
        model |= {f"{scale_name}_{key}": table for key, table in tables.items()}
    return model


def compute_surprise_cues(
    model: ArrayDict, frames: RaggedArray, *, frame_shift: float
) -> ArrayDict:
    """Compute the cues to a word boundary before each frame.

    Parameters
    ----------
    model
        The result of `fit_surprise`.
    frames : shape (n_frames, n_dims)
    frame_shift
        Seconds between frames.

    Returns
    -------
    cues : arrays of shape (n_frames,), each 0 on average
        `short` and `long` are how poorly each scale's windows predict each other. `onset` and `offset`
        are the log odds that an utterance would start or end here. `change` is the spectral change
        rate, since fast change is hard to predict anywhere.
    """
    change_mean, change_std = model["change"]
    frame_count = len(frames.values)
    cues = {name: np.zeros(frame_count + 1, np.float32) for name in (*_SCALES, "onset", "offset")}
    for scale_name, scale in _SCALES.items():
        if f"{scale_name}_codebook" not in model:
            continue
        axes, codebook, following, preceding, onsets, offsets, mean_similarity = (
            model[f"{scale_name}_{key}"]
            for key in ("axes", "codebook", "following", "preceding", "onsets", "offsets", "usual")
        )
        width = convert_seconds_to_frames(scale.window_seconds, frame_shift)
        starts, left_indices, right_indices = _find_windows(frames, width)
        embeddings = _embed_windows(frames, starts, width, axes)
        codes = find_nearest_centroids(embeddings, codebook)[0]
        similarity = _score_predictions(following, codes[left_indices], embeddings, right_indices)
        similarity += _score_predictions(preceding, codes[right_indices], embeddings, left_indices)
        cues[scale_name][starts[right_indices]] = mean_similarity - similarity
        cues["onset"][starts] += onsets[codes]
        cues["offset"][starts + width] += offsets[codes]
    cues["offset"][frames.offsets] = 0  # these belong to the utterance before
    cues = {name: values[:frame_count] for name, values in cues.items()}
    for name in "onset", "offset":
        cues[name] = smooth_gaussian(frames.with_values(cues[name]), sigma=0.01 / frame_shift)
    return cues | {"change": (_compute_change_rate(frames, frame_shift) - change_mean) / change_std}


def _compute_change_rate(frames: RaggedArray, frame_shift: float) -> FloatArray:
    width = convert_seconds_to_frames(_CHANGE_WIDTH_SECONDS, frame_shift)
    return compute_window_mean_distances(frames, width=width).values


def _fit_scale(
    frames: RaggedArray, scale: _Scale, frame_shift: float, rng: np.random.Generator
) -> ArrayDict:
    """Fit the entries of one `scale`. There are none if no utterance holds two adjacent windows."""
    width = convert_seconds_to_frames(scale.window_seconds, frame_shift)
    starts, left_indices, right_indices = _find_windows(frames, width)
    if not len(right_indices):
        return {}
    sample_starts = starts[:: 1 + len(starts) // 20_000]
    axes = fit_pca(
        pool_segments(frames.values, sample_starts, sample_starts + width, part_count=_PART_COUNT),
        component_count=_EMBEDDING_DIMENSION,
    )[1]
    embeddings = _embed_windows(frames, starts, width, axes)
    codebook = fit_kmeans(
        embeddings[:: 1 + len(starts) // 80_000],
        cluster_count=min(scale.max_code_count, 1 + len(starts) // _MIN_WINDOWS_PER_CODE),
        iteration_count=5,
        rng=rng,
    )
    codes, code_count = find_nearest_centroids(embeddings, codebook)[0], len(codebook)
    tables: ArrayDict = {"axes": axes, "codebook": codebook, "usual": np.zeros((), np.float32)}
    for key, source_indices, target_indices in (
        ("following", left_indices, right_indices),
        ("preceding", right_indices, left_indices),
    ):
        sums = compute_cluster_sums(
            embeddings, codes[source_indices], code_count, rows=target_indices
        )
        counts = np.bincount(codes[source_indices], minlength=code_count)[:, None]
        tables[key] = (sums / (counts + _PRIOR_WINDOW_COUNT)).astype(np.float32)
        tables["usual"] += np.vdot(tables[key], sums) / len(target_indices)
    edge_frames, positions = convert_seconds_to_frames(_EDGE_SECONDS, frame_shift), frames.positions
    remainders = frames.lengths[frames.utterance_indices] - positions - width
    for key, distances in ("onsets", positions), ("offsets", remainders):
        tables[key] = _estimate_edge_log_odds(codes, distances[starts] < edge_frames, code_count)
    return tables


def _estimate_edge_log_odds(codes: IntArray, edge_mask: BoolArray, code_count: int) -> FloatArray:
    """Estimate each code's smoothed log odds of being in `edge_mask`, centred over all `codes`."""
    counts = np.bincount(codes, minlength=code_count)
    edge_counts = np.bincount(codes[edge_mask], minlength=code_count)
    edge_rate = edge_counts.sum() / counts.sum()
    log_odds = np.log((edge_counts + 0.5 * edge_rate * counts + 0.5) / (counts + 1 / edge_rate))
    return (log_odds - log_odds @ counts / counts.sum()).astype(np.float32)


def _find_windows(frames: RaggedArray, width: int) -> tuple[IntArray, IntArray, IntArray]:
    """List the windows of `width` frames that fit in their utterance, and the adjacent pairs.

    Returns
    -------
    starts : shape (n_windows,)
        First row of each window.
    left_indices, right_indices : shape (n_pairs,)
        Indices into `starts`. Each left window ends where its right window starts.
    """
    positions = frames.positions
    starts = np.flatnonzero(positions + width <= frames.lengths[frames.utterance_indices])
    right_indices = np.flatnonzero(positions[starts] >= width)
    return starts, right_indices - width, right_indices


def _embed_windows(
    frames: RaggedArray, starts: IntArray, width: int, axes: FloatArray
) -> FloatArray:
    """Pool the `width` frames from each of `starts`, project them on `axes`, and L2-normalise."""
    embeddings = np.empty((len(starts), axes.shape[1]), np.float32)

    def embed_block(indices: IntArray) -> None:
        pooled = pool_segments(
            frames.values, starts[indices], starts[indices] + width, part_count=_PART_COUNT
        )
        embeddings[indices] = normalize_l2(pooled @ axes)

    block_count = 1 + len(starts) // _BLOCK_WINDOWS
    map_threads(embed_block, np.array_split(np.arange(len(starts)), block_count))
    return embeddings


def _score_predictions(
    predictions: FloatArray, codes: IntArray, embeddings: FloatArray, target_indices: IntArray
) -> FloatArray:
    """Return the row-wise dot products of ``predictions[codes]`` and ``embeddings[target_indices]``."""

    def score_block(block: slice) -> FloatArray:
        return np.einsum(
            "ij,ij->i", predictions.take(codes[block], 0), embeddings.take(target_indices[block], 0)
        )

    blocks = map_blocks(score_block, len(target_indices), _BLOCK_WINDOWS)
    return np.concatenate([np.zeros(0, np.float32), *blocks])
