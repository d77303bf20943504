"""``segment decisions``."""

import csv
import io

import pytest

from segment.cli.decisions import main
from segment.decisions.editor import TimeRange
from segment.io.textgrid import read_textgrid
from tests.decisions.helpers import open_session
from tests.helpers import expect_error, run_command, write_textgrid


def read_decisions(work_directory, capsys):
    capsys.readouterr()
    main(["export", str(work_directory)])
    file = io.StringIO(capsys.readouterr().out)
    assert next(file) == "# segment decisions format 1\n"
    return list(csv.DictReader(file, delimiter="\t"))


def test_imported_correction_is_in_the_next_export(completed_recipe, capsys):
    main(["import", str(completed_recipe)])
    assert "no edited exports" in capsys.readouterr().out
    path = sorted(completed_recipe.glob("exp/export/textgrid/*/*"))[0]
    tiers = {tier.name: tier.intervals for tier in read_textgrid(path)}
    index = next(i for i, row in enumerate(tiers["eskmeans"]) if row[2])
    expected = tiers["eskmeans"][index] = (*tiers["eskmeans"][index][:2], "ŋa")
    write_textgrid(path, tiers["eskmeans"][-1][1], tiers)
    main(["import", str(completed_recipe)])
    assert f"{path}: imported 1 correction (1 relabelled)" in capsys.readouterr().out
    assert [row["action"] for row in read_decisions(completed_recipe, capsys)] == [
        "name",
        "confirm",
    ]
    run_command(completed_recipe / "run.sh")
    tiers = {tier.name: tier for tier in read_textgrid(path.with_suffix(".new.TextGrid"))}
    assert expected in tiers["eskmeans (model's labels)"].intervals
    assert "ŋa" in (completed_recipe / "exp/export/lift/eskmeans/lexicon.lift").read_text("utf-8")
    main(["import", str(completed_recipe), str(path), "--exp", "exp"])
    assert "no new corrections in 1 file" in capsys.readouterr().out


def test_export_lists_decisions_in_force_as_text(tmp_path, capsys):
    (tmp_path / "exp").mkdir()
    assert read_decisions(tmp_path, capsys) == []
    session = open_session(tmp_path / "decisions.sqlite", [("a\tb.wav", 1, 1.5, 0)])
    for name in '=SUM("x")', "undone":
        with session.record_step(name) as editor:
            editor.confirm_tokens([TimeRange(0, 1, 1.5)], name)
    session.store.set_undone(2, True)
    _, row = read_decisions(tmp_path, capsys)
    assert row.pop("time") == session.store.list_steps()[0].time
    expected = ["1", "confirm", "words", "1", '\'=SUM("x")', "", "a\tb.wav", "100.0", "1.0", "1.5"]
    assert list(row.values()) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("improt .", "did you mean 'import'"),
        ("import nowhere", "nowhere/exp does not exist"),
        ("import . x.eaf", "x.eaf does not exist"),
        ("export . out.tsv", "> out.tsv"),
    ],
)
def test_wrong_arguments_are_refused(tmp_path, monkeypatch, arguments, message):
    (tmp_path / "exp").mkdir()
    monkeypatch.chdir(tmp_path)
    with expect_error(message):
        main(arguments.split())
