"""Whatever a user edits or adds under data/ and exp/ survives."""

import numpy as np
import pytest

from segment.core.intervals import Intervals
from segment.io.datadir import DataDir
from segment.pipeline.corpus_writer import write_corpus
from tests.helpers import (
    expect_error,
    read_rows,
    read_scores,
    run_command,
    run_data_preparation,
)


def delete_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


def replace_last_character(path):
    """Edit the file without changing its size."""
    path.write_bytes(path.read_bytes().rstrip(b"\n")[:-1] + b"_\n")


@pytest.mark.parametrize("edit_file", [delete_last_line, replace_last_character])
def test_stage_0_sets_aside_edited_tables(small_corpus, tmp_path, edit_file):
    run_data_preparation(small_corpus, tmp_path)
    kept_names = {
        "segments": "segments.edited",
        "utt2spk": "utt2spk.edited",
        "wav.scp": "wav.edited.scp",
        "gold.wrd": "gold.edited.wrd",
    }
    data_directory, originals, edits = tmp_path / "data", {}, {}
    for name in kept_names:
        originals[name] = (data_directory / name).read_bytes()
        edit_file(data_directory / name)
        edits[name] = (data_directory / name).read_bytes()
    (data_directory / "text").write_text("added")
    output = run_command(tmp_path / "run.sh", "--stage", 0, "--stop-stage", 0)
    for name, kept_name in kept_names.items():
        assert (data_directory / name).read_bytes() == originals[name]
        assert (data_directory / kept_name).read_bytes() == edits[name]
        assert f"kept as data/{kept_name}" in output
    assert (data_directory / "text").read_text() == "added"
    assert "kept as" not in run_command(tmp_path / "run.sh", "--stage", 0, "--stop-stage", 0)


def test_gold_added_to_data_directory_is_kept_and_scored(corpus, tmp_path):
    work_directory, gold = tmp_path / "work", (corpus / "gold.wrd").read_bytes()
    for name in "gold.wrd", "gold.phn":
        (corpus / name).unlink()
    run_data_preparation(corpus, work_directory)
    (work_directory / "data/gold.wrd").write_bytes(gold)
    for options in (), (), ("--stage", 0):
        run_command(work_directory / "run.sh", "--systems", "sylseg", "--stop-stage", 6, *options)
        assert (work_directory / "data/gold.wrd").read_bytes() == gold
        assert read_scores(work_directory, "sylseg")["word_token_fscore"] > 0
        assert "no gold words" not in (work_directory / "exp/scores.txt").read_text()


def test_unedited_gold_is_removed_with_its_source(corpus, tmp_path):
    run_data_preparation(corpus, tmp_path / "work")
    (corpus / "gold.wrd").unlink()
    run_data_preparation(corpus, tmp_path / "work")
    assert not list((tmp_path / "work/data").glob("*.wrd"))


@pytest.mark.parametrize("edit_file", [delete_last_line, replace_last_character])
@pytest.mark.parametrize(
    "name",
    [
        "eskmeans/classes.txt",
        "eskmeans/scores.json",
        "eskmeans/clustering/classes.txt",
        "eskmeans/feats/feats.scp",
        "scores.txt",
    ],
)
def test_run_sets_aside_edited_results(completed_recipe, name, edit_file):
    path = completed_recipe / "exp" / name
    original = path.read_bytes()
    edit_file(path)
    edited = path.read_bytes()
    output = run_command(completed_recipe / "run.sh", "--stop-stage", 6)
    kept_path = path.with_stem(f"{path.stem}.edited")
    assert (path.read_bytes(), kept_path.read_bytes()) == (original, edited)
    assert kept_path.name in output


def test_second_edit_does_not_replace_the_first(completed_recipe):
    directory = completed_recipe / "exp/eskmeans"
    for text in "first", "second":
        (directory / "classes.txt").write_text(text)
        run_command(completed_recipe / "run.sh", "--stop-stage", 5)
    texts = [path.read_text() for path in sorted(directory.glob("classes.edited*"))]
    assert texts == ["first", "second"]


def test_file_added_to_an_output_survives_its_deletion(completed_recipe):
    directory = (completed_recipe / "exp/eskmeans/clustering").resolve()
    (directory / "notes.txt").write_text("added")
    run_command(completed_recipe / "run.sh", "--seed", 1, "--stop-stage", 5)
    assert [path.name for path in directory.glob("[!.]*")] == ["notes.txt"]


def test_corpus_writer_keeps_edited_and_added_tables(tmp_path):
    def write_speaker(speaker, speech=None):
        write_corpus(tmp_path, {"a": tmp_path / "a.wav"}, {"a": speaker}, speech=speech)

    write_speaker("ana", Intervals.from_columns(["a"], np.zeros(1), np.ones(1), [""]))
    write_speaker("bo")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["audio.scp", "utt2spk"]
    (tmp_path / "utt2spk").write_text("a edited\n")
    (tmp_path / "gold.wrd").write_text("a 0 1 added\n")
    write_speaker("cy")
    assert read_rows(tmp_path / "utt2spk") == [["a", "cy"]]
    assert read_rows(tmp_path / "utt2spk.edited") == [["a", "edited"]]
    assert read_rows(tmp_path / "gold.wrd") == [["a", "0", "1", "added"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("u1 a 1 2", "'u1' is not unique"),
        ("u2 a 1 1", "is empty"),
        ("u2 a 1 2.1", "lasts 2 s"),
        ("u2 b 0 1", "'b' is not in"),
    ],
)
def test_invalid_edit_to_segments_is_refused_by_line(tmp_path, line, message):
    tables = {"wav.scp": "a a.wav", "reco2dur": "a 2", "utt2spk": "u1 ana\nu2 ana"}
    for name, text in (tables | {"segments": f"u1 a 0 1\n{line}"}).items():
        (tmp_path / name).write_text(f"{text}\n")
    with expect_error("segments:2", message):
        DataDir.read(tmp_path)
