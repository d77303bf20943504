"""Stale or corrupt state is rebuilt or named, by a run, by search and by apply."""

import os

import numpy as np
import pytest

from tests.helpers import (
    copy_directory,
    parse_search_hits,
    read_remembered_options,
    read_rows,
    run_command,
    run_data_preparation,
    write_audio,
)


@pytest.fixture
def work_directory(trained_recipe, tmp_path):
    return copy_directory(trained_recipe, tmp_path / "work")


def run_search(work_directory, status=0, times=(0.2, 0.7)):
    recording_id = read_rows(work_directory / "data/reco2dur")[1][0]
    return run_command("segment", "search", work_directory, recording_id, *times, status=status)


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_middle_byte(path):
    """Corrupt the file as a disk does, keeping its size and modification time."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x7F
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("edit", ["start", "deletion"])
def test_search_and_apply_refuse_edited_segments(work_directory, small_corpus, tmp_path, edit):
    path = work_directory / "data/segments"
    first_row, *rows = read_rows(path)
    if edit == "start":
        rows.insert(0, [*first_row[:2], str(float(first_row[2]) + 0.1), first_row[3]])
    path.write_text("".join(" ".join(row) + "\n" for row in rows))
    assert "stale, because the utterance list changed" in run_search(work_directory, status=2)
    argv = "segment", "apply", work_directory, small_corpus, tmp_path / "applied"
    assert "stale, because the utterance list changed" in run_command(*argv, status=2)


def test_search_refuses_changed_recording(corpus, tmp_path):
    options = "--systems", "words", "--stop-stage", 5, "--set", "clustering.steps=5"
    run_command("segment", "run", corpus, tmp_path / "work", *options)
    path = write_audio(next(corpus.rglob("*.wav")), np.zeros(16000))
    assert f"{path.name} has changed" in run_search(tmp_path / "work", status=2)


@pytest.mark.parametrize("corrupt_file", [truncate_file, flip_middle_byte])
def test_search_rebuilds_corrupt_index(work_directory, corrupt_file):
    expected_hits = parse_search_hits(run_search(work_directory))
    corrupt_file(*(work_directory / "exp/search").iterdir())
    output = run_search(work_directory)
    assert "indexing" in output and parse_search_hits(output) == expected_hits != []


def test_search_reads_clock_times(work_directory):
    expected_hits = parse_search_hits(run_search(work_directory))
    output = run_search(work_directory, times=("0:00.2", "00:00:00.700"))
    assert parse_search_hits(output) == expected_hits != []


@pytest.mark.parametrize("corrupt_file", [truncate_file, flip_middle_byte])
def test_corrupt_model_is_named_by_search_and_rebuilt_by_run(work_directory, corrupt_file):
    path = work_directory / "exp/words/clustering/model.npz"
    expected_content = path.read_bytes()
    corrupt_file(path)
    assert "model.npz" in run_search(work_directory, status=2)
    assert "model.npz" in run_command(work_directory / "run.sh", "--stop-stage", 5)
    assert path.read_bytes() == expected_content


@pytest.mark.parametrize("content", ["[]", '{"format": 1, "files": 3, "covered": 3}', '{"form'])
def test_run_rebuilds_corrupt_state_files(completed_recipe, content):
    result_path = completed_recipe / "exp/scores.txt"
    expected_table = result_path.read_text()
    for name in [
        *("data/stage.json", "data/gold.json", "data/.inputs.json", "data/.written.json"),
        *("exp/eskmeans/feats/stage.json", "exp/.written.json", "exp/log/times.json"),
        "exp/export/.written.json",
    ]:
        assert (completed_recipe / name).exists()
        (completed_recipe / name).write_text(content)
    run_command(completed_recipe / "run.sh")
    assert result_path.read_text() == expected_table


def test_corrupt_remembered_options_are_named(small_corpus, tmp_path):
    run_data_preparation(small_corpus, tmp_path, "--seed", 3)
    truncate_file(tmp_path / "exp/options.json")
    assert "options.json" in run_command(tmp_path / "run.sh", "--stop-stage", 0, status=2)


def test_run_remembers_base_of_relative_paths(speech_samples, tmp_path):
    for name, seconds in ("first", 2), ("second", 3):
        write_audio(tmp_path / name / "audio/r1.wav", speech_samples[: seconds * 16000])
        (tmp_path / name / "data").mkdir()
        (tmp_path / name / "data/wav.scp").write_text("r1 audio/r1.wav\n")
    run_command("segment", "run", "data", "../work", "--stop-stage", 0, cwd=tmp_path / "first")
    for options in (), ("--stage", 0):
        run_command("../work/run.sh", "--stop-stage", 0, *options, cwd=tmp_path / "second")
        assert read_rows(tmp_path / "work/data/reco2dur") == [["r1", "2"]]


def test_run_detects_swapped_files_of_equal_size_and_time(speech_samples, tmp_path):
    paths = [tmp_path / "corpus" / name for name in ("a.wav", "b.wav")]
    for path, padding in zip(paths, [(0, 32000), (32000, 0)], strict=True):
        os.utime(write_audio(path, np.pad(speech_samples[:16000], padding)), (1e9, 1e9))
    run_data_preparation(tmp_path / "corpus", tmp_path / "work")
    assert float(read_rows(tmp_path / "work/data/segments")[0][2]) < 1
    for source, target in (paths[0], tmp_path / "c"), paths[::-1], (tmp_path / "c", paths[1]):
        source.rename(target)
    run_command(tmp_path / "work/run.sh", "--stop-stage", 0)
    assert float(read_rows(tmp_path / "work/data/segments")[0][2]) > 1


@pytest.mark.parametrize("line", ["seed = 3", "seed =3", "--seed 3", "seed\t=\t3 # note"])
def test_config_assignment_may_have_spaces(small_corpus, tmp_path, line):
    (tmp_path / "run.conf").write_text(f"{line}\r\n")
    run_data_preparation(small_corpus, tmp_path / "work", "--config", tmp_path / "run.conf")
    assert read_remembered_options(tmp_path / "work")["seed"] == "3"


def test_step_run_too_early_does_not_blame_absent_stage_option(small_corpus, tmp_path):
    run_data_preparation(small_corpus, tmp_path)
    output = run_command("steps/cluster.sh", "data", "exp", cwd=tmp_path, status=2)
    assert "has not been run" in output and "leave out --stage" not in output
