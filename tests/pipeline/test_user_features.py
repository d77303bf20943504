"""Features from --feats, and corpora without audio."""

import json
import shutil

import kaldiio
import numpy as np
import pytest
import soundfile

from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_mfcc_frames
from segment.features.config import MfccConfig
from segment.io.classes import read_classes
from tests.helpers import (
    compute_checksums,
    read_rows,
    read_scores,
    read_scp_table,
    run_command,
    run_data_preparation,
    write_audio,
)
from tests.pipeline.systems import ALL_SYSTEMS_OPTION, SYSTEM_NAMES, assert_tokens_lie_in_utterances

FEATS_DIRECTORY = "exp/eskmeans/feats"
FEATS_SCP = f"{FEATS_DIRECTORY}/feats.scp"
FRAME_SHIFT = 0.02
SHIFT_OPTION = f"--frame-shift={FRAME_SHIFT}"


@pytest.fixture(scope="session")
def matrices(small_corpus):
    """Each recording's MFCCs, rounded to eighths so that every table format stores them exactly."""
    paths = sorted(small_corpus.rglob("*.wav"))
    audio = RaggedArray.from_arrays(soundfile.read(path, dtype="float32")[0] for path in paths)
    features = compute_mfcc_frames(audio, MfccConfig(frame_shift=FRAME_SHIFT))
    return {path.stem: np.round(8 * mfcc) / 8 for path, mfcc in zip(paths, features, strict=True)}


@pytest.fixture(scope="session")
def high_dimensional_features(matrices, tmp_path_factory):
    """A directory of `matrices` projected to 768 dimensions, as float16 .npy files."""
    directory, rng = tmp_path_factory.mktemp("features"), np.random.default_rng(0)
    projection = rng.normal(size=(13, 768))
    for key, matrix in matrices.items():
        frames = matrix @ projection + rng.normal(size=(len(matrix), 768))
        np.save(directory / key, frames.astype(np.float16))
    return directory


def import_features(work_directory, source, *options, **run_options):
    """Run stage 1 with ``--feats source``, from the parent of `work_directory`."""
    argv = work_directory / "run.sh", "--systems", "eskmeans", "--stop-stage", 1, "--feats", source
    return run_command(*argv, *options, cwd=work_directory.parent, **run_options)


def assert_features_match(work_directory, matrices, frame_offset=0.0125):
    """Assert that each utterance has the frames whose centres lie in it, and the first one's time."""
    actual = read_scp_table(work_directory, FEATS_SCP)
    first_centres = dict(read_rows(work_directory / FEATS_DIRECTORY / "utt2first_centre"))
    for key, recording_id, start, end in read_rows(work_directory / "data/segments"):
        centres = frame_offset + FRAME_SHIFT * np.arange(len(matrices[recording_id]))
        frame_mask = (float(start) - 1e-9 <= centres) & (centres < float(end) - 1e-9)
        np.testing.assert_array_equal(actual[key], matrices[recording_id][frame_mask])
        assert float(first_centres[key]) + float(start) == pytest.approx(centres[frame_mask][0])


def save_in_all_formats(directory, matrices):
    for name in "npy", "txt", "kaldi":
        (directory / name).mkdir()
    for key, matrix in matrices.items():
        np.save(directory / "npy" / key, matrix[None].astype(np.float16))
        np.savetxt(directory / "txt" / f"{key}.txt", matrix)
    np.savez_compressed(directory / "all.npz", **matrices)
    doubles = {key: matrix.astype(float) for key, matrix in matrices.items()}
    kaldiio.save_ark(str(directory / "doubles.ark"), doubles, str(directory / "kaldi/feats.scp"))
    kaldiio.save_ark(str(directory / "text.ark"), matrices, text=True)
    (directory / "kaldi/frame_shift").write_text(f"{FRAME_SHIFT}\n")


@pytest.mark.parametrize(
    "source", ["npy", "txt", "all.npz", "kaldi", "ark,t:text.ark", "ark:cat doubles.ark |", "ark:-"]
)
def test_feats_accepts_all_formats_keyed_by_recording(completed_recipe, tmp_path, matrices, source):
    save_in_all_formats(tmp_path, matrices)
    options = [] if source == "kaldi" else [SHIFT_OPTION]
    with (tmp_path / "doubles.ark").open("rb") as stdin:
        import_features(completed_recipe, source, *options, stdin=stdin)
    assert_features_match(completed_recipe, matrices)
    output = run_command(completed_recipe / "run.sh", "--stop-stage", 1)
    assert "feature extraction is up to date" in output


def test_changed_frame_offset_or_archive_recomputes_features(completed_recipe, tmp_path, matrices):
    save_in_all_formats(tmp_path, matrices)
    import_features(completed_recipe, "kaldi")
    output = run_command(completed_recipe / "run.sh", "--frame-offset", 0.01, "--stop-stage", 1)
    assert "--frame-offset was 0.0125 and is now 0.01" in output
    negated = {key: -matrix.astype(float) for key, matrix in matrices.items()}
    kaldiio.save_ark(str(tmp_path / "doubles.ark"), negated)
    assert "doubles.ark has changed" in run_command(completed_recipe / "run.sh", "--stop-stage", 1)
    assert_features_match(completed_recipe, negated, frame_offset=0.01)


def test_reimported_features_keyed_by_utterance_give_same_scores(completed_recipe, session_recipe):
    source = f"scp:{session_recipe / FEATS_SCP}"
    run_command(completed_recipe / "run.sh", "--systems", "eskmeans", "--feats", source)
    assert "external" in str((completed_recipe / FEATS_DIRECTORY).resolve())
    assert read_scores(completed_recipe, "eskmeans") == read_scores(session_recipe, "eskmeans")


def test_split_utterance_keeps_all_frames(speech_samples, tmp_path):
    data_directory, work_directory = tmp_path / "data", tmp_path / "work"
    write_audio(data_directory / "r.wav", np.tile(speech_samples, 10))
    (data_directory / "wav.scp").write_text("r r.wav\n")
    (data_directory / "segments").write_text("u r 2 47\n")
    expected = np.arange(2249.0)[:, None]
    np.savez(tmp_path / "all.npz", u=expected)
    run_data_preparation(data_directory, work_directory)
    import_features(work_directory, "all.npz", SHIFT_OPTION)
    features = read_scp_table(work_directory, FEATS_SCP)
    assert len(features) > 2
    np.testing.assert_array_equal(np.concatenate(list(features.values())), expected)


@pytest.mark.parametrize(
    ("corruptions", "frame_shift", "message_parts"),
    [
        ({}, "0.01", ["do not fit", "suggest --frame-shift 0.02"]),
        ({}, "0.025", ["do not fit", "suggest --frame-shift 0.02"]),
        ({}, "20", ["suggest --frame-shift 0.02"]),
        ({}, None, ["needs its timing", "--frame-shift 0.02"]),
        ({"added": None}, "0.02", ["lacks", "added"]),
        ({"added": lambda matrix: matrix * np.nan}, "0.02", ["NaN", "'added'"]),
        ({"added": lambda matrix: matrix[:, :7]}, "0.02", ["most have 13", "'added' has 7"]),
        ({"added": lambda matrix: matrix[:9]}, "0.02", ["'added' has 9 frames"]),
        ({"added": lambda matrix: matrix[:0]}, "0.02", ["added is empty"]),
        ({"added": lambda matrix: matrix[0]}, "0.02", ["'added'", "a row for each frame"]),
        ({"added": lambda _: np.zeros((9, 5000))}, "0.02", ["'added'", "limit of 4096"]),
    ],
)
def test_invalid_features_are_rejected_without_side_effects(
    completed_recipe, tmp_path, matrices, corruptions, frame_shift, message_parts
):
    intact = {key: matrix for key, matrix in matrices.items() if key not in corruptions}
    corrupted = {key: corrupt(matrices[key]) for key, corrupt in corruptions.items() if corrupt}
    np.savez(tmp_path / "all.npz", **intact, **corrupted)
    expected = compute_checksums(completed_recipe, excluded_names=("log", ".inputs.json"))
    options = ["--frame-shift", frame_shift] if frame_shift else []
    output = import_features(completed_recipe, "all.npz", *options, status=2)
    assert all(part in output for part in message_parts), output
    assert compute_checksums(completed_recipe, excluded_names=("log", ".inputs.json")) == expected


def test_all_systems_accept_high_dimensional_features(
    small_corpus, high_dimensional_features, tmp_path
):
    work_directory = tmp_path / "work"
    options = ALL_SYSTEMS_OPTION, "--feats", high_dimensional_features, SHIFT_OPTION
    run_command("segment", "run", small_corpus, work_directory, *options)
    assert_tokens_lie_in_utterances(work_directory)
    for system in SYSTEM_NAMES:
        manifest = json.loads((work_directory / "exp" / system / "feats/stage.json").read_text())
        assert manifest["request"]["method"] == "external"
        assert read_scores(work_directory, system)["fragments"] > 1 or system == "jhu-plp"


def test_all_systems_run_without_audio(corpus, high_dimensional_features, tmp_path):
    for speaker in "ann", "bea":
        shutil.rmtree(corpus / speaker)
    work_directory = tmp_path / "work"
    options = ALL_SYSTEMS_OPTION, "--feats", high_dimensional_features, SHIFT_OPTION
    output = run_command("segment", "run", corpus, work_directory, *options)
    assert "there is no audio, so boundaries are found on the features" in output
    assert_tokens_lie_in_utterances(work_directory)
    assert read_scores(work_directory, "eskmeans")["coverage"] > 0.9


def test_feature_directory_serves_as_corpus(high_dimensional_features, matrices, tmp_path):
    work_directory = tmp_path / "work"
    options = "--systems", "eskmeans", "--feats", high_dimensional_features, SHIFT_OPTION
    run_command("segment", "run", high_dimensional_features, work_directory, *options)
    features = read_scp_table(work_directory, FEATS_SCP)
    assert sum(map(len, features.values())) == sum(map(len, matrices.values()))
    tokens = read_classes(work_directory / "exp/eskmeans/classes.txt")
    assert set(tokens.recording_names) == set(matrices)


@pytest.mark.parametrize("has_wav_scp", [False, True])
def test_data_directory_with_features_needs_no_audio(matrices, tmp_path, has_wav_scp):
    save_in_all_formats(tmp_path, matrices)
    options = ["--systems", "eskmeans"]
    if has_wav_scp:
        lines = (f"{key} /missing/{key}.wav\n" for key in matrices)
        (tmp_path / "kaldi/wav.scp").write_text("".join(lines))
        options += ["--feats", "kaldi"]
    run_command("segment", "run", "kaldi", "work", *options, cwd=tmp_path)
    assert "added" in read_scp_table(tmp_path / "work", "exp/eskmeans/clustering/classes.scp")
    assert "clustering is up to date" in run_command(tmp_path / "work/run.sh")
