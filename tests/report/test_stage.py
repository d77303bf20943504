"""The report and the exports as stage 7 of a recipe."""

import html
import re
import shlex

from tests.helpers import compute_checksums, run_command


def test_report_is_rewritten_only_with_stage_option(completed_recipe):
    script, page_path = completed_recipe / "run.sh", completed_recipe / "exp/report/index.html"
    run_command(script)
    original_mtime = page_path.stat().st_mtime_ns
    expected_exports = compute_checksums(completed_recipe / "exp/export")
    assert f"open {page_path} in a browser (up to date)" in run_command(script)
    output = run_command("steps/make_report.sh", "data", "exp", cwd=completed_recipe)
    assert "(up to date)" in output
    assert page_path.stat().st_mtime_ns == original_mtime
    output = run_command(script, "--stage", 7)
    assert "Stage 7: report" in output and "Stage 6" not in output
    assert page_path.stat().st_mtime_ns > original_mtime
    assert compute_checksums(completed_recipe / "exp/export") == expected_exports


def test_partial_run_removes_stale_report_and_keeps_edited_exports(completed_recipe):
    script = completed_recipe / "run.sh"
    (completed_recipe / "exp/export/tokens.csv").write_text("edited")
    run_command(script, "--seed", 3, "--stop-stage", 0)
    assert not (completed_recipe / "exp/report").exists()
    assert list(compute_checksums(completed_recipe / "exp/export")) == ["tokens.csv"]
    assert "the new version is exp/export/tokens.new.csv" in run_command(script)


def test_command_in_report_reproduces_results(completed_recipe):
    run_command(completed_recipe / "run.sh", "--set", "vq.size=40", "--seed", 2)
    page = (completed_recipe / "exp/report/index.html").read_text("utf-8")
    argv = shlex.split(html.unescape(re.search('id="command">(.*)</pre>', page)[1]))
    run_command(*argv, "--exp", "rerun", cwd=completed_recipe)
    expected = compute_checksums(completed_recipe / "exp/export/ctm")
    assert compute_checksums(completed_recipe / "rerun/export/ctm") == expected
