"""Corrections to exported tiers become decisions, and nothing else does."""

import importlib.util
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from segment.decisions.editor import TimeRange
from segment.export import baselines
from tests.export.project import TOKENS, read_labelled_tiers, relabel_textgrid
from tests.helpers import expect_error, require_dependency, run_command, write_textgrid

TEXTGRID, EAF = "textgrid/ann/a.TextGrid", "eaf/ann/a.eaf"
A0, A1, A2, A3, A4, A5, A6 = (row[:3] for row in TOKENS[:7])

PRAAT_EDITS = """
form Edit
    sentence path
endform
Read from file: path$
Insert boundary: 1, 3.5
Set interval text: 1, 9, "ŋa"
Set interval text: 1, 8, ""
Set interval text: 1, 7, "3"
Insert boundary: 1, 2.0512345
Remove boundary at time: 1, 2.0025
Set interval text: 1, 5, "1"
Set interval text: 1, 6, "2"
Remove boundary at time: 1, 0.8125
Save as binary file: path$
"""


@pytest.fixture
def textgrid(project):
    project.write_exports()
    return project.exports / TEXTGRID


def replace_text(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def renumber_classes(rows):
    return [(*row[:3], {0: 12, 1: 2, 2: 3, 3: 0, 12: 1}[row[3]]) for row in rows]


def test_edits_in_praat_become_one_step(project, textgrid, tmp_path):
    require_dependency(shutil.which("praat"), "praat on the PATH")
    (script := tmp_path / "edit.praat").write_text(PRAAT_EDITS, "utf-8")
    run_command("praat", "--run", "--no-pref-files", "--utf8", script, textgrid)
    assert project.import_paths() == {"added": 2, "deleted": 3, "moved": 2, "relabelled": 1}
    added, removed = project.list_changes()
    # Praat labels the joined tokens of classes 1 and 2 "12", which does not mean class 12.
    assert added[0][:3] == ("a", 0.5, 1.2025) and added[0][3] > 12
    assert added[1:] == [
        ("a", 1.6025, 2.0512, 1),
        ("a", 2.0512, 2.4025, 2),
        (*A5, 3),
        ("a", 3.2, 3.5, "ŋa"),
    ]
    assert removed == [A0, A1, A3, A4, A6]
    assert project.import_paths() == {}
    (step,) = project.store.list_steps()
    project.store.set_undone(step.step_id, True)
    assert project.list_changes() == ([], [])
    project.import_paths()
    assert project.list_changes()[1] == removed


def test_edits_to_eaf_are_imported_without_its_rounding(project, textgrid, tmp_path):
    require_dependency(importlib.util.find_spec("pympi"), "pympi-ling")
    import pympi

    eaf = pympi.Eaf(str(project.exports / EAF))
    eaf.to_file(str(path := tmp_path / "renamed.eaf"))
    assert project.import_paths(path, textgrid) == {}
    assert not project.store.path.exists()
    eaf.remove_annotation("words", 1000)
    eaf.add_annotation("words", 812, 1202, " cat ")
    eaf.remove_annotation("words", 3000)
    eaf.add_annotation("words", 2802, 3100, "0")
    eaf.add_annotation("words", 3500, 3700, "")
    eaf.to_file(str(path := tmp_path / "upload"))
    result = project.make_importer().import_file(path, "story.eaf")
    assert str(result) == "story.eaf: imported 2 corrections (1 moved, 1 relabelled)"
    assert result.step_ids == [1]
    assert project.list_changes() == ([(*A1, "cat"), ("a", 2.8025, 3.1, 0)], [A6])


@pytest.mark.parametrize("name", ["a.TextGrid", "x/a.new2.TextGrid", "copy.textgrid", "b.TextGrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_resaved_or_renamed_textgrid_is_matched(project, textgrid, tmp_path, name, encoding):
    path = relabel_textgrid(textgrid, tmp_path / "mail" / name, {1: "ɛ́"}, encoding)
    path.write_bytes(path.read_text(encoding).replace("\n", "\r\n").encode(encoding))
    write_textgrid(tmp_path / "mail/notes.TextGrid", 4, {"notes": [(0, 4, "rain")]})
    assert project.import_paths(tmp_path / "mail") == {"relabelled": 1}
    assert project.list_changes() == ([(*A1, "ɛ́")], [])


def test_old_export_is_compared_with_what_it_held(project, textgrid, tmp_path):
    shutil.copy(project.exports / EAF, tmp_path)
    relabel_textgrid(textgrid, textgrid, {0: "3"})
    project.set_tokens(renumber_classes(TOKENS))
    with project.open_editor() as editor:
        editor.reject_tokens([TimeRange(0, *A4[1:])])
    project.write_exports()
    assert project.import_paths(tmp_path / "a.eaf", textgrid.with_name("a.new.TextGrid")) == {}
    assert project.import_paths() == {"relabelled": 1}
    assert project.list_changes() == ([(*A0, 0)], [A4])


def test_label_means_the_class_that_had_that_name(project, tmp_path):
    with project.open_editor() as editor:
        editor.name_class(12, "dog")
    project.write_exports()
    path = relabel_textgrid(
        project.exports / TEXTGRID, tmp_path / "a.TextGrid", {0: "dog", 1: "12"}
    )
    with project.open_editor() as editor:
        editor.name_class(12, "hound")
    project.write_exports()
    assert project.import_paths(path) == {"relabelled": 2}
    assert [row[:3] for row in project.list_changes()[0][:3]] == [A0, A1, A5]
    assert {row[3] for row in project.list_changes()[0]} == {"hound"}


def test_imported_correction_does_not_override_later_decision(project, textgrid):
    relabel_textgrid(textgrid, textgrid, {0: "cat", 1: "dog", 2: "eel"})
    project.import_paths()
    with project.open_editor() as editor:
        editor.confirm_tokens([TimeRange(0, *A0[1:])], "lynx")
    project.write_exports()
    assert project.import_paths() == {}
    for name in "fox", "dog":
        relabel_textgrid(textgrid, textgrid, {1: name})
        assert project.import_paths() == {"relabelled": 1}
        assert project.list_changes() == ([(*A0, "lynx"), (*A1, name), (*A2, "eel")], [])


def test_same_correction_in_both_formats_is_imported_once(project, textgrid):
    relabel_textgrid(textgrid, textgrid, {5: "cat"})
    replace_text(project.exports / EAF, ">12<", ">cat<")
    assert project.import_paths() == {"relabelled": 1}
    assert len(project.store.list_steps()) == 1


def test_moved_boundary_keeps_classes_that_were_chosen_since(project, textgrid):
    with project.open_editor() as editor:
        editor.confirm_tokens([TimeRange(0, *A0[1:])], "cat")
        editor.confirm_tokens([TimeRange(0, *A1[1:])], "dog")
    tiers = read_labelled_tiers(textgrid)
    tiers["words"][:2] = (0.5, 0.9, "1"), (0.9, 1.15, "2")
    write_textgrid(textgrid, 4, tiers)
    assert project.import_paths() == {"moved": 2}
    assert project.list_changes() == ([("a", 0.5, 0.9, "cat"), ("a", 0.9, 1.15, "dog")], [A0, A1])


def test_deleted_tier_rejects_no_tokens(project):
    project.set_tokens([*TOKENS, ("a", 0.6, 1.1, 3)])
    project.write_exports()
    tiers = read_labelled_tiers(path := project.exports / TEXTGRID)
    del tiers["words (2)"]
    write_textgrid(path, 4, tiers)
    assert project.import_paths() == {}


def test_empty_tier_rejects_tokens_only_in_a_plain_export(project, textgrid):
    write_textgrid(textgrid, 4, {"Ann": [(0, 4, "story")], "words": [(0, 4, "")]})
    assert project.import_paths() == {}
    write_textgrid(textgrid, 4, {"words": [(0, 4, "")]})
    assert project.import_paths() == {"deleted": 7}


def test_typed_words_of_draft_become_transcripts(project, monkeypatch):
    tokens = project.sessions["words"].clustering.tokens
    spellings = SimpleNamespace(
        words=replace(tokens, label_names=[f"w{name}" for name in tokens.label_names]),
        class_spellings=["", "one", "two"],
        confidences=np.ones(len(tokens)),
        is_aligned=np.arange(len(tokens)) == 6,
        aligned_letters=tokens.select_rows(slice(0)),
    )
    for name in "format_word_list", "format_class_list":
        monkeypatch.setattr(f"segment.export.writer.{name}", lambda *_: [])
    project.write_exports({"words": spellings})
    tiers = read_labelled_tiers(path := project.exports / TEXTGRID)
    labels, draft, aligned = tiers.values()
    assert [row[2] for row in labels] == ["one", "two", "3", "one", "two", "12", "0"]
    labels[2][2], aligned[0][2] = "two", "typo"
    draft[:3] = (0.5, 0.9, "hello there"), (0.9, 1.2025, "w2")
    write_textgrid(path, 4, tiers)
    (result,) = project.make_importer().import_paths([])
    assert result.counts == {"relabelled": 1, "transcribed": 1}
    assert "'words aligned words' are not imported" in str(result)
    state, steps = project.store.read_state()
    assert [(*span[1:], text) for span, text in state.transcripts.items()] == [
        (0.5, 0.9, "hello there")
    ]
    assert len(steps) == 1 and project.list_changes() == ([(*A2, 2)], [])
    assert project.import_paths() == {}


def test_copy_of_users_file_imports_only_our_tier(project):
    own_words = [(start, end, "mine") for _, start, end, _ in TOKENS[:7]]
    write_textgrid(project.corpus / "ann/a.TextGrid", 4, {"words": own_words})
    project.write_exports()
    path = project.exports / TEXTGRID
    assert project.import_paths(path) == {}
    relabel_textgrid(path, path, {3: "cat"})
    assert project.import_paths() == {"relabelled": 1}
    assert project.list_changes() == ([(*A3, "cat")], [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('File type = "ooTextFile"', "save it from Praat"),
        ({"notes": [(0, 4, "rain")]}, "has no tier that was exported"),
        ({"words": [(0.1, 0.45, "7"), (3.3, 3.9, "8")]}, "matches none of the exports"),
        (
            {"words": [row[1:] for row in renumber_classes(TOKENS[7:])]},
            "matches none of the exports",
        ),
        ({"words": [(*TOKENS[7][1:3], 99), *(row[1:] for row in TOKENS[8:])]}, "no exported class"),
        (
            {"words": [*(row[1:] for row in TOKENS[7:]), (3.5, 9, "late")]},
            "is no span of bea/b.wav",
        ),
    ],
)
def test_bad_file_imports_nothing(project, textgrid, tmp_path, content, message):
    relabel_textgrid(textgrid, textgrid, {0: "cat"})
    path = tmp_path / "b.TextGrid"
    path.write_text(content) if isinstance(content, str) else write_textgrid(path, 9, content)
    with expect_error(str(path), message, "Nothing was imported"):
        project.import_paths(textgrid, path)
    assert project.store.list_steps() == []
    assert project.import_paths(textgrid) == {"relabelled": 1}


def test_oldest_baselines_are_deleted_and_their_files_refused(project, textgrid, monkeypatch):
    monkeypatch.setattr(baselines, "MAX_BASELINE_COUNT", 2)
    replace_text(project.exports / EAF, ">12<", ">cat<")
    for number in 1, 2:
        with project.open_editor() as editor:
            editor.name_class(number, f"name {number}")
        project.write_exports()
        project.write_exports()
    assert len(list(project.layout.baseline_directory.glob("*.npz"))) == 2
    with expect_error("a.eaf: the tier 'words' matches none"):
        project.import_paths()
