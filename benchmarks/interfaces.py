"""Each system through each interface, on a minute and on hours, with two feature dimensions."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.commands import measure_downstream_commands
from benchmarks.processes import ALL_SYSTEMS, consume_stage_logs, measure_clean_run, measure_command
from benchmarks.scale import prepare_enlarged_corpus
from benchmarks.workspace import Workspace
from segment import SAMPLE_RATE
from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_mfcc_frames
from segment.features.config import MfccConfig
from segment.io.audio import convert_int16_to_float, read_audio

_CORPUS_HOURS = 4.5
_ENCODER_DIMENSION = 768
_ENCODER_FRAME_SHIFT = 0.02
_RECIPE_NAME = "interfaces"
_ESTIMATOR_SCRIPT = f"""
import sys, pathlib, numpy, segment
system_name, paths = sys.argv[1], sorted(pathlib.Path(sys.argv[2]).rglob("*.*"))
has_features = paths[0].suffix == ".npy"
inputs = [numpy.load(path, mmap_mode="r") for path in paths] if has_features else paths
model = segment.Model(system_name, frame_shift={_ENCODER_FRAME_SHIFT} if has_features else None)
model.fit_predict(inputs, speakers=[path.stem for path in paths])
"""


def benchmark_one_minute(workspace: Workspace) -> Iterator[str]:
    """Time one stereo recording of a minute, at 44.1 kHz and without a VAD file."""
    source_directory = prepare_enlarged_corpus(workspace, _CORPUS_HOURS, "long")
    corpus_directory = workspace.work_directory / "minute"
    (corpus_directory / "audio").mkdir(parents=True, exist_ok=True)
    samples, rate = soundfile.read(source_directory / "audio/r000/r000.flac", 60 * SAMPLE_RATE)
    stereo_samples = np.outer(soxr.resample(samples, rate, 44100), [0.9, 0.8])
    soundfile.write(corpus_directory / "audio/r000.wav", stereo_samples, 44100)
    for name in "gold.phn", "gold.wrd":
        rows = map(str.split, (source_directory / name).read_text().splitlines())
        lines = (" ".join(row) + "\n" for row in rows if row[0] == "r000" and float(row[2]) < 60)
        (corpus_directory / name).write_text("".join(lines))
    for system_name in ALL_SYSTEMS:
        yield from _measure_interfaces(workspace, corpus_directory, system_name)
    measure_clean_run(corpus_directory, recipe := workspace.work_directory / _RECIPE_NAME)
    yield from measure_downstream_commands(corpus_directory, recipe)


def benchmark_long_recordings(workspace: Workspace) -> Iterator[str]:
    """Time the interfaces with eskmeans, and all systems' stages on 768 dimensions, on 4.5 hours."""
    corpus_directory = prepare_enlarged_corpus(workspace, _CORPUS_HOURS, "long")
    yield from _measure_interfaces(workspace, corpus_directory, "eskmeans")
    recipe = workspace.work_directory / _RECIPE_NAME
    options = _format_feature_options(_prepare_encoder_features(workspace, corpus_directory))
    measure_clean_run(corpus_directory, recipe, *options, "--stop-stage", 0)
    for system_name in ALL_SYSTEMS:
        total = measure_command(recipe / "run.sh", "--systems", system_name, "--stop-stage", 6)
        stage_times = "; ".join(
            f"{stage}: {usage.seconds:.1f} s" for stage, usage in consume_stage_logs(recipe).items()
        )
        yield f"{system_name}, {_ENCODER_DIMENSION} dimensions: {total}; {stage_times}"
    shutil.rmtree(recipe)


def _measure_interfaces(
    workspace: Workspace, corpus_directory: Path, system_name: str
) -> Iterator[str]:
    """Time each interface. Python stops after stage 5, and gets features without their audio."""
    recipe = workspace.work_directory / _RECIPE_NAME
    features_directory = _prepare_encoder_features(workspace, corpus_directory)
    for title, options, input_directory in (
        ("own features", [], corpus_directory / "audio"),
        (
            f"{_ENCODER_DIMENSION} dimensions",
            _format_feature_options(features_directory),
            features_directory,
        ),
    ):
        usages = {
            "segment run": measure_clean_run(
                corpus_directory, recipe, "--systems", system_name, *options
            ),
            "run.sh": measure_command(recipe / "run.sh", "--stage", 0, "--stop-stage", 6),
            "Python": measure_command(
                sys.executable, "-c", _ESTIMATOR_SCRIPT, system_name, input_directory
            ),
        }
        summary = "; ".join(f"{interface} {usage}" for interface, usage in usages.items())
        yield f"{system_name}, {title}: {summary}"


def _format_feature_options(features_directory: Path) -> list[object]:
    return ["--feats", features_directory, "--frame-shift", _ENCODER_FRAME_SHIFT]


def _prepare_encoder_features(workspace: Workspace, corpus_directory: Path) -> Path:
    """Write random projections of the MFCCs in an encoder's format, and return their directory."""
    directory = workspace.work_directory / f"features-{corpus_directory.name}"
    weights = np.random.default_rng(0).standard_normal((13, _ENCODER_DIMENSION), np.float32) / 3
    directory.mkdir(exist_ok=True)
    for audio_path in (corpus_directory / "audio").rglob("*.*"):
        if not (features_path := directory / f"{audio_path.stem}.npy").exists():
            audio = RaggedArray.from_arrays([convert_int16_to_float(read_audio(audio_path))])
            frames = compute_mfcc_frames(audio, MfccConfig(frame_shift=_ENCODER_FRAME_SHIFT)).values
            standardized_frames = (frames - frames.mean(axis=0)) / frames.std(axis=0)
            np.save(features_path, np.tanh(standardized_frames @ weights).astype(np.float16))
    return directory
