"""The `segment score` command."""

import json

import pytest

from tests.helpers import (
    read_scores,
    run_command,
)


def test_score_command_matches_recipe_scores(small_corpus, session_recipe):
    options = (
        "--phn",
        small_corpus / "gold.phn",
        "--wrd",
        small_corpus / "gold.wrd",
        "--vad",
        small_corpus / "vad.txt",
    )
    output = run_command(
        "segment", "score", *options, session_recipe / "exp/eskmeans/classes.txt", "--json"
    )
    assert json.loads(output) == pytest.approx(read_scores(session_recipe, "eskmeans"))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("Class 0\nactivated 10 90\n", "frames"),
        ("Class 0\nunknown_recording 0.1 0.9\n", "unknown_recording"),
        (None, "No such file"),
    ],
)
def test_score_command_rejects_invalid_class_file(small_corpus, tmp_path, text, expected_message):
    if text:
        (tmp_path / "hypothesis").write_text(text)
    output = run_command(
        "segment", "score", "--phn", small_corpus / "gold.phn", tmp_path / "hypothesis", status=2
    )
    assert "hypothesis" in output and expected_message in output
