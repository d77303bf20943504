"""Stage 2 from NumPy arrays to NumPy arrays: fitting a codebook, and quantising frames with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segment.core.arguments import (
    build_config,
    validate_array,
    validate_frames,
    validate_seed,
    validate_utterances,
)
from segment.core.arrays import Array, FloatArray, IntArray
from segment.core.errors import InputError, make_unknown_name_error
from segment.numerics.nearest_centroid import find_nearest_centroids
from segment.vq.config import BisectingConfig, KMeansConfig
from segment.vq.methods import Bisecting, KMeans

_METHODS = {"bisecting": (Bisecting, BisectingConfig), "kmeans": (KMeans, KMeansConfig)}


def fit_codebook(
    frames: Array | Sequence[Array], *, method: str = "bisecting", seed: int = 0, **options: Any
) -> FloatArray:
    """Fit a codebook to a random sample of at most ``size * frames_per_code`` frames.

    Parameters
    ----------
    frames : shape (n_frames, n_dims), or a list of such arrays
        Features, usually from `segment.features.normalize_features`.
    method
        "bisecting" for bisecting k-means, or "kmeans" for Lloyd's algorithm.
    seed
        Seed of the sample and of the initialisation.
    **options
        The options of `method`, whose defaults are in `BisectingConfig` and `KMeansConfig`:
        `size` (the number of codes), `frames_per_code` and `iterations`.

    Returns
    -------
    codebook : shape (n_codes, n_dims), float32
        The centroids. There are fewer than `size` if there are too few distinct frames, or if
        Lloyd's algorithm leaves a cluster empty.

    Examples
    --------
    >>> codebook = fit_codebook(np.array([[0.0], [1.0], [10.0], [11.0]]), size=2)
    >>> sorted(codebook[:, 0].tolist())
    [0.5, 10.5]
    """
    if method not in _METHODS:
        raise make_unknown_name_error("method", str(method), _METHODS)
    method_type, config_type = _METHODS[method]
    quantizer = method_type(build_config(config_type, options))
    values, rng = validate_utterances(frames).values, np.random.default_rng(validate_seed(seed))
    sample_size = min(len(values), quantizer.get_sample_size(values.shape[1]))
    sample_rows = np.sort(rng.choice(len(values), sample_size, replace=False))
    return quantizer.fit_codebook(values[sample_rows], rng)


def quantize_frames(frames: ArrayLike, codebook: ArrayLike) -> IntArray:
    """Find the nearest centroid of each frame, by Euclidean distance.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    codebook : shape (n_codes, n_dims)

    Returns
    -------
    codes : shape (n_frames,), int32
        Indices into `codebook`; in a tie, the lowest.

    Examples
    --------
    >>> quantize_frames(np.array([[9.0], [2.0], [12.0]]), np.array([[0.5], [10.5]])).tolist()
    [1, 0, 1]
    """
    values = validate_frames(frames)
    centroids = validate_array(codebook, "codebook", ("n_codes", "n_dims"))
    if values.shape[1] != centroids.shape[1]:
        raise InputError(
            f"frames has dimension {values.shape[1]}, but codebook has dimension {centroids.shape[1]}"
        )
    return find_nearest_centroids(values, centroids)[0]
