"""Copying the recipes of egs/, and building small trees in the layouts of their corpora."""

import shutil

import pytest
import soundfile

from tests.baselines import compute_official_scores
from tests.helpers import ROOT, read_rows, read_scores

SOURCE_RECORDINGS = "agent-alreadyon", "agent-incorrect", "agent-user"
"""The recordings of `small_corpus` that the trees are built from."""


def copy_recipe(name, parent_directory):
    """Copy egs/`name` out of the checkout to a path that contains a space, and return that path."""
    source_directory, directory = ROOT / "egs" / name, parent_directory / "my egs" / name
    directory.mkdir(parents=True)
    for file_name in "run.sh", "cmd.sh":
        shutil.copy(source_directory / file_name, directory)
    (directory / "path.sh").write_text("export LC_ALL=C\n")
    for link_name in "steps", "utils", "local":
        (directory / link_name).symlink_to((source_directory / link_name).resolve())
    return directory


def read_samples(corpus_directory, recording):
    return soundfile.read(next(corpus_directory.rglob(f"{recording}.wav")))[0]


def read_intervals(path, recording):
    """Return the rows of `recording` in a VAD or gold file, as (start, end) or (start, end, label)."""
    return [
        (float(start), float(end), *label)
        for name, start, end, *label in read_rows(path)
        if name == recording
    ]


def append_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def append_gold(gold_stem, recording, corpus_directory, source_recording):
    """Append the gold of `source_recording` to `gold_stem`.phn and .wrd, renamed to `recording`."""
    for tier in "phn", "wrd":
        intervals = read_intervals(corpus_directory / f"gold.{tier}", source_recording)
        lines = (f"{recording} {start} {end} {label}" for start, end, label in intervals)
        append_lines(gold_stem.with_suffix(f".{tier}"), lines)


def assert_official_scores_match(recipe_directory, classes_path, gold_stem):
    """Assert that zerospeech-tde scores SYSTEM/LANGUAGE.txt as the recipe's stage 6 did."""
    expected = compute_official_scores(
        classes_path, gold_stem.with_suffix(".phn"), gold_stem.with_suffix(".wrd")
    )
    actual = read_scores(recipe_directory, classes_path.parent.name, f"exp/{classes_path.stem}")
    assert expected["coverage"] > 0.9
    assert {key: actual[key] for key in expected} == pytest.approx(expected)
