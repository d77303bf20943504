"""Fixtures of the export and report tests.

This is a pytest plug-in so that both directories share one instance of each session fixture.
"""

import shutil

import pytest

from tests.export.helpers import SPECIAL_LABELS, SPECIAL_RECORDING, SPECIAL_SPEAKER, SYSTEMS
from tests.export.stage_7 import run_stage_7
from tests.helpers import read_rows, run_command


@pytest.fixture(scope="session")
def special_character_corpus(small_corpus, tmp_path_factory):
    """The small corpus with names and labels that resemble HTML or spreadsheet formulas."""
    corpus = tmp_path_factory.mktemp("special_characters") / "corpus"
    shutil.copytree(small_corpus, corpus)
    speaker_directory = (corpus / "bea").rename(corpus / SPECIAL_SPEAKER)
    audio_path = sorted(speaker_directory.iterdir())[0]
    audio_path.rename(speaker_directory / f"{SPECIAL_RECORDING}.wav")
    for name in "vad.txt", "gold.phn", "gold.wrd":
        rows = read_rows(corpus / name)
        for row in rows:
            row[0] = SPECIAL_RECORDING.replace(" ", "_") if row[0] == audio_path.stem else row[0]
            row[-1] = SPECIAL_LABELS.get(row[-1], row[-1])
        (corpus / name).write_text("".join(" ".join(row) + "\n" for row in rows), "utf-8")
    return corpus


@pytest.fixture(scope="session")
def exported_recipe(special_character_corpus):
    """A recipe directory after stage 7. Tests must not modify it."""
    recipe = special_character_corpus.with_name("work")
    options = "--systems", " ".join(SYSTEMS), "--stop-stage", "6"
    run_command("segment", "run", special_character_corpus, recipe, *options)
    run_stage_7(recipe, command=f"./run.sh --corpus '{SPECIAL_RECORDING}'")
    return recipe


@pytest.fixture
def writable_recipe(exported_recipe, tmp_path):
    """A copy of `exported_recipe` that the test may modify."""
    return shutil.copytree(exported_recipe, tmp_path / "work", symlinks=True)
