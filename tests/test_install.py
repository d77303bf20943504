"""A wheel installed outside the checkout."""

import os
import shutil
import sys

from tests.helpers import ROOT, compute_checksums, read_scores, run_command


def install_wheel(tmp_path):
    """Build a wheel from a copy of the sources, and return a new virtual environment that has it."""
    source_directory, venv_directory = tmp_path / "source", tmp_path / "my env"
    ignore_caches = shutil.ignore_patterns("__pycache__")
    for name in "segment", "steps", "utils", "local", "egs/template":
        shutil.copytree(ROOT / name, source_directory / name, ignore=ignore_caches)
    for name in "setup.py", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source_directory)
    run_command(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source_directory)
    shutil.rmtree(source_directory)
    run_command(sys.executable, "-m", "venv", venv_directory)
    run_command(venv_directory / "bin/python", "-m", "pip", "install", *tmp_path.glob("dist/*.whl"))
    return venv_directory


def test_wheel_runs_from_read_only_installation(small_corpus, tmp_path):
    venv_directory, work_directory = install_wheel(tmp_path), tmp_path / "work"
    (package_directory,) = venv_directory.glob("lib/*/site-packages/segment")
    # Permissions do not apply to root, so a regular file replaces each cache directory.
    for cache_path in list(package_directory.rglob("__pycache__")):
        shutil.rmtree(cache_path)
        cache_path.touch()
    run_command("chmod", "-R", "a-w", package_directory)
    expected, script = compute_checksums(package_directory), work_directory / "run.sh"
    run_options = {"env": {"PATH": os.defpath, "HOME": str(tmp_path)}, "cwd": tmp_path}
    try:
        argv = venv_directory / "bin/segment", "run", small_corpus, work_directory
        run_command(*argv, "--systems", "eskmeans", **run_options)
        assert "clustering is up to date" in run_command(script, **run_options)
        assert compute_checksums(package_directory) == expected
    finally:
        run_command("chmod", "-R", "u+w", package_directory)
    assert (work_directory / "steps").resolve().is_relative_to(package_directory)
    assert read_scores(work_directory, "eskmeans")["fragments"] > 100

    shutil.rmtree(venv_directory)
    assert "relink it with: segment run" in run_command(script, status=1)
    assert "clustering is up to date" in run_command("segment", "run", small_corpus, work_directory)
