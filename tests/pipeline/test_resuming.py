"""Which outputs a rerun recomputes or keeps, and which options an experiment directory remembers."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile

from tests.helpers import (
    compute_checksums,
    compute_result_checksums,
    read_modification_times,
    read_remembered_options,
    read_rows,
    read_scores,
    read_scp_table,
    run_command,
    run_data_preparation,
)


@pytest.fixture
def eskmeans_recipe(corpus, tmp_path):
    """The work directory of a completed run on `corpus`, which the test may modify."""
    run_command("segment", "run", corpus, tmp_path / "work", "--systems", "eskmeans")
    return tmp_path / "work"


def test_up_to_date_run_writes_nothing_and_imports_no_algorithm(completed_recipe):
    directories = completed_recipe / "exp/shared", completed_recipe / "data"
    expected = read_modification_times(*directories)
    output = run_command("env", "PYTHONPROFILEIMPORTTIME=1", completed_recipe / "run.sh")
    assert read_modification_times(*directories) == expected
    assert "clustering is up to date" in output and "Token F" in output
    module_names = {line.split("|")[-1].strip() for line in output.splitlines()}
    assert "segment.cli" in module_names and not module_names & {"numba", "scipy", "matplotlib"}


def test_stage_option_recomputes_that_stage_and_later_stages(completed_recipe):
    expected = compute_result_checksums(completed_recipe)
    old_times = read_modification_times(completed_recipe / "exp/shared")
    run_command(completed_recipe / "run.sh", "--stage", 4)
    new_times = read_modification_times(completed_recipe / "exp/shared")
    recomputed = {path.parents[1].name for path in new_times if new_times[path] != old_times[path]}
    assert {"segmentation", "clustering", "scoring"} <= recomputed
    assert not recomputed & {"features", "vq", "boundariness"}
    assert compute_result_checksums(completed_recipe) == expected
    assert "stage" not in read_remembered_options(completed_recipe)


def test_changed_option_is_reported_remembered_and_unset(completed_recipe):
    expected, script = compute_result_checksums(completed_recipe), completed_recipe / "run.sh"
    output = run_command(script, "--stage", 3, "--set", "vq.size=50", status=2)
    assert "vq.size was 1000 and is now 50" in output and "use --stage 2" in output
    assert compute_result_checksums(completed_recipe) == expected
    assert "vq.size" not in read_remembered_options(completed_recipe)

    output = run_command(script, "--set", "vq.size=50", "--stop-stage", 2)
    assert "stage 2 is stale, because vq.size was 1000 and is now 50" in output
    assert not (completed_recipe / "exp/duran-context/classes.txt").exists()
    assert not (completed_recipe / "exp/scores.txt").exists()
    assert "eskmeans: eskmeans is up to date" in run_command(script)
    assert np.load(completed_recipe / "exp/duran-context/vq/model.npz")["codebook"].shape[0] == 50

    run_command(script, "--unset", "vq.size")
    assert compute_result_checksums(completed_recipe) == expected


def test_second_experiment_has_independent_seed(completed_recipe):
    expected, script = compute_checksums(completed_recipe / "exp"), completed_recipe / "run.sh"
    run_command(script, "--exp", "exp 2", "--seed", 2, "--systems", "eskmeans")
    reseeded_scores = read_scores(completed_recipe, "eskmeans", "exp 2")
    assert reseeded_scores != read_scores(completed_recipe, "eskmeans")
    assert compute_checksums(completed_recipe / "exp") == expected
    assert "--seed was 0 and is now 2" in run_command(script, "--seed", 2, "--stop-stage", 0)


def test_changed_method_version_recomputes_output(completed_recipe):
    expected = compute_result_checksums(completed_recipe)
    manifest_path = completed_recipe / "exp/eskmeans/clustering/stage.json"
    manifest = json.loads(manifest_path.read_text())
    manifest["request"]["version"] = 0
    manifest_path.write_text(json.dumps(manifest))
    assert "clustering.version was 0" in run_command(completed_recipe / "run.sh")
    assert compute_result_checksums(completed_recipe) == expected


def test_missing_and_truncated_outputs_are_recomputed(completed_recipe):
    expected = compute_result_checksums(completed_recipe)
    feats_directory = completed_recipe / "exp/eskmeans/feats"
    second_key, location = read_rows(feats_directory / "feats.scp")[1]
    first_record_size = int(location.rpartition(":")[2]) - len(second_key) - 1
    os.truncate(feats_directory / "feats.1.ark", first_record_size)
    (completed_recipe / "exp/duran-context/vq/codes.scp").unlink()
    (completed_recipe / "exp/duran-context/classes.txt").write_text("Class 0\n")
    output = run_command(completed_recipe / "run.sh")
    assert "feats.1.ark has been altered" in output and "codes.scp is missing" in output
    checksums = compute_result_checksums(completed_recipe)
    assert expected.items() <= checksums.items()
    kept_names = sorted(os.path.basename(name) for name in checksums.keys() - expected)
    assert kept_names == ["classes.edited.txt", "feats.1.edited.ark"]


def test_archive_with_unexpected_keys_is_rejected(completed_recipe):
    archive_path = completed_recipe / "exp/eskmeans/feats/feats.1.ark"
    archive_path.write_bytes(b"z" + archive_path.read_bytes()[1:])
    os.utime(archive_path, (0, 0))  # an archive older than its manifest is not checksummed
    options = "--stage", 5, "--systems", "eskmeans"
    output = run_command(completed_recipe / "run.sh", *options, status=1)
    assert "feats.1.ark holds other utterances" in output


def test_rerun_on_changed_corpus_matches_fresh_run(corpus, eskmeans_recipe, tmp_path):
    script, audio_path = eskmeans_recipe / "run.sh", corpus / "ann/activated.wav"
    soundfile.write(audio_path, soundfile.read(audio_path)[0][::-1], 16000)
    assert "ann/activated.wav has changed" in run_command(script, "--stage", 1, status=2)
    argv = "steps/make_features.sh", "--stage", 1, "data", "exp"
    output = run_command(*argv, cwd=eskmeans_recipe, status=2)
    assert "activated.wav has changed since stage 0" in output
    assert "stale, because the audio changed" in run_command(script)

    lines = (corpus / "vad.txt").read_text().splitlines(keepends=True)
    (corpus / "vad.txt").write_text("".join(lines[:-5]))
    output = run_command(script)
    assert "vad.txt has changed" in output and "the utterance list changed" in output
    run_command("segment", "run", corpus, tmp_path / "fresh", "--systems", "eskmeans")
    assert compute_result_checksums(eskmeans_recipe) == compute_result_checksums(tmp_path / "fresh")


def test_touched_audio_recomputes_only_stage_0(corpus, eskmeans_recipe):
    (corpus / "ann/activated.wav").touch()
    output = run_command(eskmeans_recipe / "run.sh")
    assert "activated.wav has changed" in output and "clustering is up to date" in output


def test_edited_segments_file_invalidates_outputs(completed_recipe):
    lines = (completed_recipe / "data/segments").read_text().splitlines(keepends=True)
    (completed_recipe / "data/segments").write_text("".join(lines[2:]))
    output = run_command(completed_recipe / "run.sh", "--systems", "eskmeans")
    assert "the utterance list changed" in output
    classes = read_scp_table(completed_recipe, "exp/eskmeans/clustering/classes.scp")
    assert len(classes) == len(lines) - 2
    assert not (completed_recipe / "exp/duran-context/scores.json").exists()


def test_edited_wav_scp_is_detected(completed_recipe):
    scp_path = completed_recipe / "data/wav.scp"
    scp_path.write_text(scp_path.read_text().replace("/ann/", "/bea/"))
    assert "wav.scp has changed" in run_command(completed_recipe / "run.sh", "--stage", 1, status=2)


def test_reruns_preserve_corpus_and_user_files(corpus, tmp_path):
    work_directory = tmp_path / "work"
    expected = compute_checksums(corpus), read_modification_times(corpus)
    run_command("segment", "run", corpus, work_directory, "--systems", "eskmeans")
    directories = "data", "exp", "exp/eskmeans", "exp/eskmeans/clustering", "exp/shared/features"
    user_paths = [(work_directory / name / "notes-1.txt").resolve() for name in directories]
    user_paths.append(work_directory / "exp/shared/features/my-own.partial/notes.txt")
    for path in user_paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("user data")
    run_command(work_directory / "run.sh", "--stage", 0)
    run_command(work_directory / "run.sh", "--seed", 1)
    assert all(path.read_text() == "user data" for path in user_paths)
    assert (compute_checksums(corpus), read_modification_times(corpus)) == expected


def test_output_directories_with_unrelated_files_are_rejected(
    small_corpus, completed_recipe, tmp_path
):
    for name in "thesis", "work/drafts", "work/other/data":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "draft.txt").write_text("user data")
    expected = compute_checksums(tmp_path)
    output = run_data_preparation(small_corpus, tmp_path / "thesis", status=2)
    assert "holds something other" in output
    assert "did not write" in run_command(completed_recipe / "run.sh", "--exp", "drafts", status=2)
    argv = "steps/prepare_data.sh", small_corpus, "other/data"
    assert "did not write" in run_command(*argv, cwd=completed_recipe, status=2)
    assert compute_checksums(tmp_path) == expected


def test_moved_recipe_resumes_with_valid_scp_files(corpus, tmp_path):
    audio_path = corpus / "ann/activated.wav"
    soundfile.write(audio_path.with_suffix(".flac"), *soundfile.read(audio_path))
    audio_path.unlink()
    old_directory, new_directory = corpus / "work", tmp_path / "moved"
    run_command("segment", "run", corpus, old_directory, "--systems", "eskmeans", "--stop-stage", 3)
    old_directory.rename(new_directory)
    assert "boundariness scoring is up to date" in run_command(new_directory / "run.sh")
    run_command(new_directory / "run.sh", "--stage", 1)
    features = read_scp_table(new_directory, "exp/eskmeans/feats/feats.scp")
    assert len(features) == len(read_rows(new_directory / "data/segments"))


def test_moved_corpus_recomputes_only_stage_0(corpus, eskmeans_recipe, tmp_path):
    script = eskmeans_recipe / "run.sh"
    shutil.move(corpus, tmp_path / "moved")
    assert "does not exist" in run_command(script, status=2)
    assert "clustering is up to date" in run_command(script, "--corpus", "moved", cwd=tmp_path)


def test_score_table_lists_skipped_recordings(corpus, tmp_path):
    (corpus / "ann/activated.wav").write_text("not audio")
    work_directory = tmp_path / "work"
    argv = "segment", "run", corpus, work_directory, "--systems", "eskmeans"
    output = run_command(*argv, status=1)
    assert "activated.wav" in output and "--skip-bad true" in output
    run_command(work_directory / "run.sh", "--skip-bad", "true")
    assert "activated unreadable" in (work_directory / "exp/scores.txt").read_text()
