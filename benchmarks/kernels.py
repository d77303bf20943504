"""CPU times of the kernels, compared with third-party baselines."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.timing import time_call
from benchmarks.workspace import Workspace
from segment import SAMPLE_RATE
from segment.boundariness.config import SonorityConfig
from segment.boundariness.distances import (
    compute_extended_context_distances,
    estimate_rho,
    measure_context_distances,
)
from segment.boundariness.sonority import compute_negative_sonority
from segment.core.ragged import RaggedArray
from segment.corpus.evaluation import score_class_file
from segment.features.cepstra import compute_mfcc_frames
from segment.features.config import EnvelopesConfig, MfccConfig
from segment.features.envelopes import compute_envelope_frames
from segment.io.alignments import read_alignment
from segment.io.audio import convert_int16_to_float, read_spans
from segment.io.classes import read_classes
from segment.numerics.kmeans import fit_bisecting_kmeans
from segment.numerics.nearest_centroid import find_nearest_centroids
from segment.numerics.peaks import find_peak_mask
from segment.reproductions.whole_sequence_model import compute_prefix_curves, generate_random_frames
from segment.scoring.zrsc import compute_zrsc_scores
from segment.vq.config import BisectingConfig
from tests.baselines import compute_native_mfcc, compute_official_scores, get_scorer_data_directory

_MAX_AUDIO_SECONDS = 1200


def _load_audio(workspace: Workspace) -> tuple[RaggedArray, float]:
    """Return the samples of the first 20 minutes of utterances, and their duration in seconds."""
    data = workspace.prepare_corpus()
    utterances = data.utterances.select_rows(np.cumsum(data.durations) <= _MAX_AUDIO_SECONDS)
    paths = data.read_table("wav.scp")
    audio = RaggedArray.from_arrays(
        convert_int16_to_float(read_spans(paths[recording], np.array([start]), np.array([end]))[0])
        for recording, start, end, _ in utterances.to_rows()
    )
    return audio, len(audio.values) / SAMPLE_RATE


def _load_duran_frames(workspace: Workspace) -> RaggedArray:
    workspace.run_systems("duran-context", last_stage=1)
    return workspace.load_features("duran-context")


def benchmark_mfcc(workspace: Workspace) -> Iterator[str]:
    """Time Kaldi's default MFCCs."""
    import librosa

    (audio, audio_seconds), config = _load_audio(workspace), MfccConfig()
    compute_librosa_mfcc = partial(
        librosa.feature.mfcc,
        sr=SAMPLE_RATE,
        n_mfcc=13,
        n_mels=23,
        n_fft=512,
        win_length=400,
        hop_length=160,
    )
    seconds = time_call(lambda: compute_mfcc_frames(audio, config))[0]
    yield f"segment: {audio_seconds / seconds:.0f} times real time"
    for name, baseline in {
        "librosa": lambda: [compute_librosa_mfcc(y=samples) for samples in audio],
        "librosa, all in one call": lambda: compute_librosa_mfcc(y=audio.values),
        "kaldi-native-fbank": lambda: [compute_native_mfcc(samples, config) for samples in audio],
    }.items():
        baseline_seconds = time_call(baseline)[0]
        speed, ratio = audio_seconds / baseline_seconds, baseline_seconds / seconds
        yield f"{name}: {speed:.0f} times real time, ratio {ratio:.1f}"


def benchmark_sonority(workspace: Workspace) -> Iterator[str]:
    """Time the theta oscillator, from samples to landmarks."""
    from findsylls.segmentation.presets import ThetaOscillatorSegmenter

    audio, audio_seconds = _load_audio(workspace)

    def find_landmarks() -> None:
        envelopes = compute_envelope_frames(audio, EnvelopesConfig())
        scores = compute_negative_sonority(envelopes, SonorityConfig(), frame_shift=0.01)
        find_peak_mask(scores, prominence=0.01, edge=5)

    speed = audio_seconds / time_call(find_landmarks)[0]
    yield f"segment: {speed:.0f} times real time"
    baseline, subset = ThetaOscillatorSegmenter(), list(audio)[:20]
    baseline_seconds, _ = time_call(
        lambda: [baseline.segment(samples, SAMPLE_RATE) for samples in subset], 2
    )
    baseline_speed = sum(map(len, subset)) / SAMPLE_RATE / baseline_seconds
    yield f"findsylls: {baseline_speed:.1f} times real time, ratio {speed / baseline_speed:.0f}"


def benchmark_codebook(workspace: Workspace) -> Iterator[str]:
    """Time fitting and assigning 1,000 codes. The baseline fits on all frames, then on the sample."""
    from sklearn.cluster import BisectingKMeans

    frames, config = _load_duran_frames(workspace).values[:3_000_000], BisectingConfig()
    sample_size = config.size * config.frames_per_code
    sample_indices = np.random.default_rng(0).permutation(len(frames))[:sample_size]

    def fit_and_assign() -> float:
        centroids = fit_bisecting_kmeans(
            frames[sample_indices],
            cluster_count=config.size,
            iteration_count=config.iterations,
            rng=np.random.default_rng(0),
        )
        return float(find_nearest_centroids(frames, centroids)[1].mean())

    seconds, distortion = time_call(fit_and_assign)
    yield f"segment: {seconds:.2f} s for {len(frames)} frames, distortion {distortion:.4f}"
    for title, sample in ("all frames", frames), ("the sample of stage 2", frames[sample_indices]):
        baseline = BisectingKMeans(
            config.size, random_state=0, bisecting_strategy="largest_cluster"
        )
        baseline_seconds, labels = time_call(partial(baseline.fit, sample), 1)[0], baseline.labels_
        if sample is not frames:
            predict_seconds, labels = time_call(partial(baseline.predict, frames), 1)
            baseline_seconds += predict_seconds
        distortion = ((frames - baseline.cluster_centers_[labels]) ** 2).sum(axis=1).mean()
        yield (
            f"scikit-learn on {title}: {baseline_seconds:.2f} s, "
            f"ratio {baseline_seconds / seconds:.1f}, distortion {distortion:.4f}"
        )


def benchmark_extended_context(workspace: Workspace) -> Iterator[str]:
    """Time exact b_e at a frame shift of 2 ms, including the estimation of rho."""
    audio_seconds, frames = (
        workspace.prepare_corpus().durations.sum(),
        _load_duran_frames(workspace),
    )

    def compute_boundariness() -> None:
        sample_indices = np.arange(0, len(frames.values), 1 + len(frames.values) // 100_000)
        rho = estimate_rho(measure_context_distances(frames, sample_indices, context=10))
        compute_extended_context_distances(frames, rho=rho, width=10)

    yield f"{audio_seconds / time_call(compute_boundariness)[0]:.0f} times real time"


def benchmark_scoring(_: Workspace) -> Iterator[str]:
    """Time all ZRSC metrics on the official scorer's Mandarin sample, including file reading."""
    names = "kamper_mandarin.class", "mandarin.phn", "mandarin.wrd"
    classes_path, phn_path, wrd_path = (get_scorer_data_directory() / name for name in names)
    baseline_seconds = time_call(
        lambda: compute_official_scores(classes_path, phn_path, wrd_path), 1
    )[0]

    def compute_zrsc_metrics() -> None:
        phones, words = (read_alignment(path).sort_rows() for path in (phn_path, wrd_path))
        fragments = read_classes(classes_path).select_recordings(phones.recording_names)
        compute_zrsc_scores(fragments, phones, words.select_recordings(phones.recording_names))

    yield f"zerospeech-tde: {baseline_seconds:.1f} s"
    for title, function in {
        "the same metrics": compute_zrsc_metrics,
        "all metrics": lambda: score_class_file(classes_path, phn=phn_path, wrd=wrd_path),
    }.items():
        seconds = time_call(function)[0]
        yield f"{title}: {seconds:.3f} s, ratio {baseline_seconds / seconds:.0f}"


def benchmark_whole_sequence_model(_: Workspace) -> Iterator[str]:
    """Time a probe of 100 frames against a memory of a million."""
    rng = np.random.default_rng(0)
    probe, memory = (generate_random_frames(frame_count, rng) for frame_count in (100, 1_000_000))
    yield f"{time_call(lambda: compute_prefix_curves(probe, memory))[0]:.2f} s"
