"""The user's names in the tables and in LIFT."""

import csv
from uuid import UUID
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from segment.decisions.editor import TimeRange
from tests.export.project import TOKENS, Project
from tests.helpers import read_rows

NAME, GLOSS = "=ŋa <b>", 'a "dog" & more'


@pytest.fixture
def named_project(project):
    with project.open_editor() as editor:
        editor.name_class(1, NAME)
        editor.gloss_class(1, GLOSS)
        editor.confirm_tokens([TimeRange(0, *TOKENS[0][1:3])], 1)
        editor.name_class(2, "two")
        editor.name_class(3, "noise")
        editor.reject_class(3)
        editor.gloss_class(12, "unnamed")
    project.write_exports()
    return project


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def read_entries(project):
    return ElementTree.parse(project.exports / "lift/words/lexicon.lift").findall("entry")


def list_ids(project):
    return [(each.get("guid"), each.find("sense").get("id")) for each in read_entries(project)]


def test_lift_has_named_entries_with_confirmed_clip(named_project):
    first, second = read_entries(named_project)
    assert first.findtext("lexical-unit/form/text") == NAME
    assert first.findtext("sense/gloss/text") == GLOSS
    assert second.findtext("lexical-unit/form/text") == "two" and not second.findall("sense/*")
    assert UUID(first.get("guid")) != UUID(second.get("guid"))
    directory = named_project.exports / "lift/words/audio"
    clip, _ = soundfile.read(directory / first.find("pronunciation/media").get("href"))
    samples, _ = soundfile.read(named_project.corpus / "ann/a.wav")
    np.testing.assert_array_equal(clip, samples[8000:13000])
    assert len(list(directory.iterdir())) == 2


def test_ids_survive_retraining_and_renaming_only(named_project, tmp_path, speech_samples):
    expected = list_ids(named_project)
    named_project.set_tokens([(*row[:3], row[3] + 5) for row in TOKENS])
    with named_project.open_editor() as editor:
        editor.name_class(6, "one")
    named_project.write_exports()
    assert list_ids(named_project) == expected
    other_project = Project(tmp_path / "other", speech_samples)
    with other_project.open_editor() as editor:
        editor.name_class(1, "one")
    other_project.write_exports()
    assert list_ids(other_project)[0] not in expected


def test_tables_have_names_and_ctm_has_numbers(named_project):
    exports = named_project.exports
    assert read_csv(exports / "lexicon/words.csv")[1:] == [
        [f"'{NAME}", GLOSS, "4", "1", "1", "ann/a.wav", "0.5000", "0.8125"],
        ["two", "", "3", "0", "2", "ann/a.wav", "2.0025", "2.4025"],
    ]
    header, *rows = read_csv(exports / "tokens.csv")
    assert header[-2:] == ["name", "confirmed"]
    expected = [[f"'{NAME}", "yes"], ["two", "no"], [f"'{NAME}", "no"], ["two", "no"], ["", "no"]]
    assert [row[-2:] for row in rows[:5]] == expected
    assert [row[-1] for row in read_rows(exports / "ctm/words.ctm")[:3]] == ["1", "2", "1"]


def test_named_phones_have_a_table_but_no_lift(project):
    project.set_tokens([(key, start, start + 0.05, number) for key, start, _, number in TOKENS])
    with project.open_editor() as editor:
        editor.name_class(1, "ŋ")
    project.write_exports()
    assert read_csv(project.exports / "lexicon/words.csv")[1][:3] == ["ŋ", "", "4"]
    assert not (project.exports / "lift").exists()
