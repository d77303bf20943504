"""Segments from --boundaries."""

import pytest

from segment.io.classes import read_classes
from tests.helpers import read_rows, read_scores, run_command, write_textgrid
from tests.pipeline.systems import SYSTEM_NAMES


@pytest.mark.parametrize("file_format", ["ctm", "classes", "textgrids"])
def test_user_boundaries_are_clustered_and_scored(
    small_corpus, completed_recipe, tmp_path, file_format
):
    gold_rows = read_rows(small_corpus / "gold.wrd")
    words = [(name, float(start), float(end), word) for name, start, end, word in gold_rows]
    path = tmp_path / file_format
    options = ["--systems", "duran-context eskmeans", "--set", "clustering.max_span=1"]
    if file_format == "ctm":
        lines = (f"{name} 1 {start} {end - start} {word}\n" for name, start, end, word in words)
        path.write_text("".join(lines))
    elif file_format == "classes":
        lines = (f"{name} {start} {end}\n" for name, start, end, _ in words)
        path.write_text("Class 0\n" + "".join(lines))
    else:
        path.mkdir()
        for name in {row[0] for row in words}:
            tiers = {"custom": [row[1:] for row in words if row[0] == name], "notes": []}
            write_textgrid(path / f"{name}.TextGrid", 30, tiers)
        output = run_command(completed_recipe / "run.sh", "--boundaries", path, status=2)
        assert "--set segmentation.tier=NAME" in output
        options += ["--set", "segmentation.tier=custom"]
    run_command(completed_recipe / "run.sh", "--boundaries", path, *options)
    tokens = read_classes(completed_recipe / "exp/duran-context/classes.txt").to_rows()
    assert sorted(row[:3] for row in tokens) == sorted(row[:3] for row in words)
    assert read_scores(completed_recipe, "duran-context")["token_fscore"] == 1
    assert read_scores(completed_recipe, "eskmeans")["token_fscore"] > 0.97


def test_boundaries_keyed_by_utterance_are_offset_and_reread_on_change(completed_recipe, tmp_path):
    utterances = read_rows(completed_recipe / "data/segments")
    utterance_id, recording_id, utterance_start, _ = max(utterances, key=lambda row: float(row[2]))
    ctm_path = tmp_path / "b.ctm"
    for duration in 0.1, 0.125:
        ctm_path.write_text(f"{utterance_id} 1 0.05 {duration} x\n")
        options = "--systems", "duran-context", "--boundaries", ctm_path
        output = run_command(completed_recipe / "run.sh", *options)
        tokens = read_classes(completed_recipe / "exp/duran-context/classes.txt").to_rows()
        ((token_recording_id, start, end, _),) = tokens
        assert token_recording_id == recording_id and "no segments in 23 recordings" in output
        assert (start - float(utterance_start), end - start) == pytest.approx((0.05, duration))
    assert "b.ctm has changed" in output


def test_all_systems_except_term_discovery_accept_boundaries(small_corpus, tmp_path):
    work_directory = tmp_path / "work"
    argv = "segment", "run", small_corpus, work_directory, "--boundaries", small_corpus / "gold.phn"
    assert "not with --boundaries" in run_command(*argv, "--systems", "jhu-plp", status=2)
    systems = [name for name in SYSTEM_NAMES if name != "jhu-plp"]
    run_command(*argv, "--systems", " ".join(systems))
    for system in systems:
        assert read_scores(work_directory, system)["phone_boundary_precision"] > 0.99, system
