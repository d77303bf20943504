"""Rerunning stage 7 after user edits, changed options or a killed process."""

import logging
import sys

import pytest

from segment.core.errors import InputError
from tests.export.stage_7 import remove_stale_outputs, run_stage_7, validate_boundaries_option
from tests.helpers import ROOT, compute_checksums, read_scp_table, run_command

TEXTGRID_NAME = "textgrid/ann/activated.TextGrid"


@pytest.fixture(autouse=True)
def _capture_logs(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("segment"), "propagate", True)
    caplog.set_level(logging.INFO, "segment")


def run_stage_7_in_subprocess(recipe, *, setup_code="", final_code="", status=0):
    """Run stage 7 in a new interpreter, between two pieces of code, and return its output."""
    code = (
        f"import sys\n{setup_code}\n"
        f"from tests.export.stage_7 import run_stage_7\nrun_stage_7(sys.argv[1])\n{final_code}"
    )
    return run_command(sys.executable, "-c", code, recipe, cwd=ROOT, status=status)


def test_rerun_in_copied_recipe_writes_identical_exports(writable_recipe, exported_recipe):
    (writable_recipe / "exp/export/tokens.csv").unlink()
    run_stage_7(writable_recipe)
    expected = compute_checksums(exported_recipe / "exp/export")
    assert compute_checksums(writable_recipe / "exp/export") == expected


def test_up_to_date_rerun_imports_no_heavy_library(writable_recipe):
    code = "print({'numpy', 'jinja2', 'soundfile'} & set(sys.modules))"
    assert run_stage_7_in_subprocess(writable_recipe, final_code=code).strip() == "set()"


def test_forced_rerun_keeps_edited_and_added_files(writable_recipe, exported_recipe, caplog):
    export_directory = writable_recipe / "exp/export"
    user_files = {
        TEXTGRID_NAME: "edited",
        "ali/words/ali.ark": "replaced",
        "eaf/notes.txt": "added",
    }
    for name, text in user_files.items():
        (export_directory / name).write_text(text)
    (writable_recipe / "exp/report/notes.txt").write_text("added")
    run_stage_7(writable_recipe, force=True)
    assert {name: (export_directory / name).read_text() for name in user_files} == user_files
    assert (writable_recipe / "exp/report/notes.txt").read_text() == "added"
    new_name = TEXTGRID_NAME.replace(".TextGrid", ".new.TextGrid")
    expected = (exported_recipe / "exp/export" / TEXTGRID_NAME).read_bytes()
    assert (export_directory / new_name).read_bytes() == expected
    assert (
        f"exp/export/{TEXTGRID_NAME} has been edited, and is kept; "
        f"the new version is exp/export/{new_name}"
    ) in caplog.text
    # ali.scp is readable only if it refers to the new archive.
    assert read_scp_table(writable_recipe, "exp/export/ali/words/ali.scp")


def test_changing_systems_removes_stale_outputs_except_edited_files(writable_recipe):
    export_directory = writable_recipe / "exp/export"
    (export_directory / TEXTGRID_NAME).write_text("edited")
    remove_stale_outputs(writable_recipe)
    assert (writable_recipe / "exp/report/index.html").exists()
    remove_stale_outputs(writable_recipe, systems="jhu-plp")
    assert list(compute_checksums(export_directory)) == [TEXTGRID_NAME]
    assert not (writable_recipe / "exp/report").exists()
    run_stage_7(writable_recipe, systems="jhu-plp")
    assert [path.name for path in (export_directory / "ctm").iterdir()] == ["jhu-plp.ctm"]


def test_stage_7_rejects_stale_earlier_stages(writable_recipe):
    (writable_recipe / "data/gold.wrd").unlink()
    with pytest.raises(InputError, match="needs stages 1 to 6 of phones in exp; run them first"):
        run_stage_7(writable_recipe)


def test_boundaries_inside_export_directory_are_rejected(exported_recipe):
    validate_boundaries_option(exported_recipe, systems="words", boundaries="exp/words/classes.txt")
    with pytest.raises(InputError, match="which this run rewrites; copy it elsewhere"):
        validate_boundaries_option(
            exported_recipe, systems="words", boundaries="exp/export/textgrid"
        )


def test_rerun_completes_exports_after_kill_during_commit(writable_recipe, exported_recipe):
    export_directory = writable_recipe / "exp/export"
    (export_directory / "tokens.csv").unlink()
    exit_at_third_move = (
        "import os, shutil\nmove, moves_left = shutil.move, iter(range(2, -1, -1))\n"
        "shutil.move = lambda *paths: move(*paths) if next(moves_left) else os._exit(9)"
    )
    run_stage_7_in_subprocess(writable_recipe, setup_code=exit_at_third_move, status=9)
    expected = compute_checksums(exported_recipe / "exp/export")
    committed = compute_checksums(export_directory, excluded_names=[".unfinished"])
    assert 2 < len(committed) < len(expected)
    assert committed.items() <= expected.items()
    run_stage_7(writable_recipe)
    assert compute_checksums(export_directory) == expected
