"""Stage 5 from NumPy arrays to NumPy arrays. Segments and landmarks are frame indices."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segment.clustering.config import EsKMeansConfig, HistogramsConfig
from segment.clustering.embeddings import downsample_segments, embed_candidates
from segment.clustering.eskmeans import create_local_tasks, train_eskmeans
from segment.clustering.eskmeans_shard import ShardSegmenter
from segment.clustering.histograms import (
    classify_histograms,
    compute_code_histograms,
    fit_histogram_centroids,
)
from segment.clustering.landmarks import extract_tokens
from segment.core.arguments import (
    build_config,
    convert_to_array,
    validate_frame_shift,
    validate_frames,
    validate_seed,
    validate_utterances,
)
from segment.core.arrays import Array, FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.numerics.lattice import build_lattice

_PIPELINE_OPTION_HINTS = {
    "per_speaker": "call it once for each speaker",
    "max_dims": "reduce the dimension of frames beforehand",
}


def embed_segments(frames: ArrayLike, segments: ArrayLike, *, points: int = 10) -> FloatArray:
    """Embed segments of any length as unit vectors of one size, by downsampling.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    segments : shape (n_segments, 2)
        The first frame and the exclusive last frame of each segment. Segments may overlap.
    points
        The number of frames, from 1 to 100, to which a segment is resampled by the Fourier method.

    Returns
    -------
    embeddings : shape (n_segments, points * n_dims), float32
        The resampled frames, concatenated and L2-normalised. A segment of zeros becomes the unit
        vector with equal components.

    Examples
    --------
    >>> embed_segments([[3, 4], [3, 4], [0, 2]], [[0, 2], [2, 3]], points=1)
    array([[0.6, 0.8],
           [0. , 1. ]], dtype=float32)
    """
    values = validate_frames(frames)
    spans = _validate_segments(segments, "segments", len(values))
    point_count = build_config(EsKMeansConfig, {"points": points}).points
    if not len(spans):
        return np.zeros((0, point_count * values.shape[1]), np.float32)
    starts, ends = np.ascontiguousarray(spans.T)
    return downsample_segments(values, starts, ends, point_count=point_count)


def cluster_histograms(
    codes: ArrayLike | Sequence[ArrayLike],
    segments: ArrayLike | Sequence[ArrayLike],
    *,
    seed: int = 0,
    **options: Any,
) -> IntArray | list[IntArray]:
    """Cluster segments by bisecting k-means on their histograms of codes (Duran et al. 2011).

    Parameters
    ----------
    codes : shape (n_frames,), or a list of such arrays, one per utterance
        Integer codes, usually from `segment.vq.quantize_frames`.
    segments : shape (n_segments, 2), or a list of such arrays, one per utterance
        The first frame and the exclusive last frame of each segment, usually from
        `segment.segmentation.find_threshold_segments`.
    seed
        Seed of the sample and of the initialisation.
    **options
        The options of the method ``histograms``, whose defaults are in `HistogramsConfig`:
        `classes`, `norm` and `max_segments`.

    Returns
    -------
    classes : shape (n_segments,), int32, or a list of such arrays, one per utterance
        There are fewer than `classes` distinct values if there are too few distinct histograms.

    Examples
    --------
    >>> classes = cluster_histograms([7, 7, 2, 2, 7], [[0, 2], [2, 4], [4, 5]], classes=2)
    >>> (classes == classes[0]).tolist()
    [True, False, True]
    """
    config = build_config(HistogramsConfig, options)
    rng = np.random.default_rng(validate_seed(seed))
    if not isinstance(codes, Sequence) or not codes or np.isscalar(codes[0]):
        values = _validate_codes(codes, "codes")
        spans = _validate_segments(segments, "segments", len(values))
        return _cluster_segments(values, spans, config, rng)
    all_codes = RaggedArray.from_arrays(
        _validate_codes(values, f"codes[{index}]") for index, values in enumerate(codes)
    )
    all_spans = RaggedArray.from_arrays(
        _validate_segments(spans, f"segments[{index}]", len(all_codes[index]))
        for index, spans in enumerate(_validate_list(segments, "segments", len(codes)))
    )
    spans = all_spans.values + all_codes.offsets[all_spans.utterance_indices, None]
    return list(all_spans.with_values(_cluster_segments(all_codes.values, spans, config, rng)))


def fit_eskmeans(
    frames: Sequence[Array],
    landmarks: Sequence[ArrayLike],
    *,
    frame_shift: float,
    seed: int = 0,
    **options: Any,
) -> tuple[list[IntArray], FloatArray]:
    """Segment and cluster utterances by embedded segmental k-means (Kamper et al. 2017).

    Parameters
    ----------
    frames : a list of arrays of shape (n_frames, n_dims), one per utterance
        Features, usually from `segment.features.normalize_features`.
    landmarks : a list of arrays of shape (n_landmarks,), one per utterance
        The candidate boundaries: increasing frame indices from 0 to `n_frames` inclusive, usually
        from `segment.segmentation.find_peak_boundaries`.
    frame_shift
        Seconds between frames.
    seed
        Seed of the initial segmentation and of the order of the utterances.
    **options
        The options of the method ``eskmeans``, whose defaults are in `EsKMeansConfig`: `classes`,
        `classes_per_landmark`, `points`, `max_span`, `min_length` (in seconds),
        `boundary_probability`, `iterations`, `batches` and `exact_classes`.

    Returns
    -------
    tokens : a list of arrays of shape (n_tokens, 3), int64, one per utterance
        The first frame, the exclusive last frame and the class of each token. The tokens are in
        time order and cover the utterance.
    means : shape (n_classes, points * n_dims), float32
        The duration-weighted mean embedding of each class; a class without tokens has that of a
        random candidate. A token's embedding also includes the frame at its end, if there is one.

    Examples
    --------
    >>> frames = [np.eye(2).repeat(10, axis=0)] * 4
    >>> tokens, means = fit_eskmeans(frames, [[0, 10, 20]] * 4, frame_shift=0.01, max_span=1)
    >>> tokens[0].tolist(), means.shape
    ([[0, 10, 0], [10, 20, 0]], (1, 20))
    """
    for name, hint in _PIPELINE_OPTION_HINTS.items():
        if name in options:
            raise InputError(f"{name} is not an option of fit_eskmeans; {hint}")
    config, seed = build_config(EsKMeansConfig, options), validate_seed(seed)
    if not isinstance(frames, Sequence):
        raise InputError("frames must be a list with one array per utterance")
    utterances = validate_utterances(frames)
    boundaries = RaggedArray.from_arrays(
        _validate_landmarks(values, f"landmarks[{index}]", len(utterances[index]))
        for index, values in enumerate(_validate_list(landmarks, "landmarks", len(frames)))
    )
    times = boundaries.with_values(boundaries.values * validate_frame_shift(frame_shift))
    lattice = build_lattice(times, max_span=config.max_span, min_length=config.min_length)
    embeddings = embed_candidates(utterances, boundaries, lattice, point_count=config.points)
    tasks = create_local_tasks([ShardSegmenter(lattice, lambda: embeddings)])
    # The pipeline seeds each group of utterances with its index, and this is the only group.
    [state] = deque(train_eskmeans([lattice], tasks, config, seed=[seed, 0]), maxlen=1)
    tokens = extract_tokens(lattice, boundaries, state["labels"])
    rows = np.column_stack([tokens.spans, tokens.classes])
    grouped_rows = RaggedArray.from_groups(rows, tokens.utterance_indices, len(utterances))
    return list(grouped_rows), state["means"]


def _cluster_segments(
    codes: IntArray, spans: IntArray, config: HistogramsConfig, rng: np.random.Generator
) -> IntArray:
    if not len(spans):
        raise InputError("segments must contain at least one segment")
    distinct_codes, code_indices = np.unique(codes, return_inverse=True)
    histograms = compute_code_histograms(
        code_indices, spans[:, 0], spans[:, 1], code_count=len(distinct_codes), norm=config.norm
    )
    centroids = fit_histogram_centroids(
        [histograms], fraction=config.max_segments / len(spans), class_count=config.classes, rng=rng
    )
    return classify_histograms(histograms, centroids)


def _validate_list(values: Any, name: str, utterance_count: int) -> Sequence[Any]:
    if not isinstance(values, Sequence) or len(values) != utterance_count:
        raise InputError(f"{name} must be a list of {utterance_count} arrays, one per utterance")
    return values


def _validate_integers(values: Any, name: str) -> IntArray:
    array = convert_to_array(values, name)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{name} must contain integers, not {array.dtype}")
    return array.astype(np.int64)


def _validate_codes(codes: Any, name: str) -> IntArray:
    values = _validate_integers(codes, name)
    if values.ndim != 1:
        raise InputError(f"{name} must have shape (n_frames,), not {values.shape}")
    return values


def _validate_segments(segments: Any, name: str, frame_count: int) -> IntArray:
    spans = _validate_integers(segments, name)
    if spans.shape == (0,):
        return spans.reshape(0, 2)
    if spans.ndim != 2 or spans.shape[1] != 2:
        raise InputError(f"{name} must have shape (n_segments, 2), not {spans.shape}")
    starts, ends = spans.T
    if len(invalid_rows := np.flatnonzero((starts < 0) | (ends <= starts) | (ends > frame_count))):
        raise InputError(
            f"{name}[{invalid_rows[0]}] must satisfy 0 <= start < end <= {frame_count}, "
            f"but is {spans[invalid_rows[0]].tolist()}"
        )
    return spans


def _validate_landmarks(landmarks: Any, name: str, frame_count: int) -> IntArray:
    values = _validate_integers(landmarks, name)
    if values.ndim != 1:
        raise InputError(f"{name} must have shape (n_landmarks,), not {values.shape}")
    if not len(values) or values[0] != 0 or values[-1] != frame_count:
        raise InputError(f"{name} must start with 0 and end with the frame count, {frame_count}")
    if (np.diff(values) <= 0).any():
        raise InputError(f"{name} must be strictly increasing")
    return values
