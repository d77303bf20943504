"""The main kernels' rates as fractions of the matrix-product rate or of the memory bandwidth."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import time_call
from benchmarks.workspace import Workspace
from segment.boundariness.distances import compute_minimum_pair_distances
from segment.clustering.embeddings import downsample_segments
from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_mfcc_frames
from segment.features.config import EnvelopesConfig, MfccConfig
from segment.features.envelopes import BAND_COUNT, compute_envelope_frames
from segment.features.learned_encoder import encode_frames, initialize_encoder, train_encoder
from segment.features.transforms import apply_cmvn, compute_cmvn_statistics
from segment.io.archive import read_ragged_archive, write_archive
from segment.numerics.gaussians import compute_log_densities
from segment.numerics.nearest_centroid import find_nearest_centroids

Workloads = dict[str, tuple[float, Callable[[], object]]]
"""By title, the FLOPs or bytes that a formula requires, and the call that computes it."""


def benchmark_utilization(_: Workspace) -> Iterator[str]:
    """Time each kernel on one thread, at the sizes that the systems use."""
    matrix, source = _generate_normal(4096, 4096), _generate_normal(1 << 26)
    destination = np.empty_like(source)
    peak_flops = 2 * 4096**3 / time_call(lambda: matrix @ matrix)[0]
    bandwidth = 2 * source.nbytes / time_call(lambda: np.copyto(destination, source))[0]
    yield f"NumPy's product: {peak_flops / 1e9:.0f} GFLOP/s; a copy: {bandwidth / 1e9:.1f} GB/s"
    with tempfile.TemporaryDirectory() as directory:
        for workloads, peak_rate in (
            (_make_compute_workloads(), peak_flops),
            (_make_memory_workloads(Path(directory)), bandwidth),
        ):
            for title, (cost, function) in workloads.items():
                rate = cost / time_call(function)[0]
                yield f"{title}: {rate / 1e9:.1f} G/s, {100 * rate / peak_rate:.0f}%"


def _generate_normal(*shape: int) -> np.ndarray:
    """Return standard normal float32 values, seeded by `shape`."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _split_into_utterances(values: np.ndarray, utterance_length: int) -> RaggedArray:
    return RaggedArray(values, np.arange(0, len(values) + 1, utterance_length))


def _make_compute_workloads() -> Workloads:
    """Return the compute-bound kernels, with their costs in FLOPs."""
    workloads: Workloads = {}
    for dimension, centroid_count in (12, 1000), (40, 2000), (130, 5000), (768, 1000):
        points = _generate_normal((1 << 33) // (dimension * centroid_count), dimension)
        workloads[f"nearest of {centroid_count} centroids in {dimension} dimensions"] = (
            2 * points.size * centroid_count,
            partial(find_nearest_centroids, points, _generate_normal(centroid_count, dimension)),
        )
    frames, weights = _generate_normal(100_000, 32), _generate_normal(561, 168)
    workloads["Gaussians"] = (
        2 * len(frames) * weights.size,
        lambda: compute_log_densities(frames, weights),
    )
    features = _split_into_utterances(_generate_normal(200_000, 16), 200)
    rng = np.random.default_rng(0)
    layers, pairs = initialize_encoder(16, rng), rng.integers(200_000, size=(9999, 2))
    forward_flops = 2 * sum(layer.size for layer in layers)
    workloads["network, encoding"] = (
        200_000 * forward_flops,
        lambda: encode_frames(layers, features, frame_shift=0.01),
    )
    workloads["network, training"] = (
        200 * 512 * 3 * forward_flops,
        lambda: train_encoder(layers, features, pairs, frame_shift=0.01, step_count=200, rng=rng),
    )
    starts = np.arange(0, 199_000, 4)
    workloads["embeddings"] = (
        len(starts) * 2 * 60 * 10 * 16,
        lambda: downsample_segments(features.values, starts, starts + 60, point_count=10),
    )
    workloads["b_m and b_e"] = (
        200_000 * 19 * 3 * 16,
        lambda: compute_minimum_pair_distances(features, width=10),
    )
    audio = _split_into_utterances(_generate_normal(300 * 16000) / 10, 3 * 16000)
    frame_flops = 8 * 400 + 2.5 * 512 * 9 + 257 * (3 + 2 * 23)  # window, real FFT, mel bands
    workloads["MFCCs"] = 30_000 * frame_flops, lambda: compute_mfcc_frames(audio, MfccConfig())
    workloads["gammatone"] = (
        len(audio.values) * BAND_COUNT * 46,
        lambda: compute_envelope_frames(audio, EnvelopesConfig()),
    )
    return workloads


def _make_memory_workloads(directory: Path) -> Workloads:
    """Return the memory-bound kernels, with their costs in bytes. `directory` gets an archive."""
    frames = _split_into_utterances(_generate_normal(15_000, 768), 150)
    keys = [f"u{index}" for index in range(100)]
    statistics, speakers = compute_cmvn_statistics(frames.values)[None], np.zeros(100, int)
    write_archive(path := directory / "feats.ark", keys, [frames])
    byte_count = 2 * frames.values.nbytes
    return {
        "reading an archive": (byte_count, lambda: read_ragged_archive(path, keys)),
        "CMVN": (byte_count, lambda: apply_cmvn(frames, statistics, speakers)),
    }
