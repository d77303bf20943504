"""Only compressed matrices need kaldiio."""

import os
import struct
import sys

import numpy as np
import pytest
import soundfile

from tests.helpers import ENVIRONMENT, copy_demo, read_scores, run_command
from tests.io.helpers import write_records


@pytest.fixture(scope="module")
def environment_without_kaldiio(tmp_path_factory):
    """Environment variables under which every Python process fails to import kaldiio."""
    directory = tmp_path_factory.mktemp("import_blocker")
    (directory / "kaldiio.py").write_text("raise ModuleNotFoundError('kaldiio is blocked')\n")
    search_path = filter(None, [str(directory), ENVIRONMENT.get("PYTHONPATH")])
    environment = ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(search_path)}
    output = run_command(
        sys.executable,
        "-c",
        "try: import kaldiio\nexcept ImportError as error: print(error)",
        env=environment,
    )
    assert "kaldiio is blocked" in output
    return environment


@pytest.fixture(scope="module")
def tiny_corpus(tmp_path_factory):
    return copy_demo(tmp_path_factory.mktemp("corpora") / "tiny", 4)


@pytest.fixture
def run_eskmeans(environment_without_kaldiio, tiny_corpus, tmp_path):
    def run_recipe(*options, **keyword_arguments):
        argv = "segment", "run", tiny_corpus, tmp_path / "work", "--systems", "eskmeans", *options
        return run_command(*argv, env=environment_without_kaldiio, **keyword_arguments)

    return run_recipe


def assert_all_stages_completed(recipe_directory):
    assert read_scores(recipe_directory, "eskmeans")["fragments"] > 0
    assert list((recipe_directory / "exp/export").rglob("*.TextGrid"))
    assert (recipe_directory / "exp/report/index.html").is_file()


def test_recipe_runs_on_audio(run_eskmeans, tmp_path):
    run_eskmeans()
    assert_all_stages_completed(tmp_path / "work")


def test_recipe_runs_on_uncompressed_archive(run_eskmeans, tiny_corpus, tmp_path):
    rng = np.random.default_rng(0)
    matrices = {
        path.stem: rng.standard_normal((soundfile.info(path).frames // 160, 13), np.float32)
        for path in sorted(tiny_corpus.rglob("*.wav"))
    }
    write_records(tmp_path / "feats.ark", matrices)
    run_eskmeans("--feats", f"ark:{tmp_path}/feats.ark", "--frame-shift", 0.01)
    assert_all_stages_completed(tmp_path / "work")


@pytest.mark.parametrize("specifier", ["ark:{}/feats.ark", "scp,p:{}/feats.scp"])
def test_compressed_matrix_reports_missing_kaldiio(run_eskmeans, tmp_path, specifier):
    record = b"\0BCM3 " + struct.pack("<ffii", 0, 1, 2, 3) + bytes(2 * 3)
    (tmp_path / "feats.ark").write_bytes(b"key " + record)
    (tmp_path / "feats.scp").write_text("key feats.ark:4\n")
    output = run_eskmeans("--feats", specifier.format(tmp_path), "--frame-shift", 0.01, status=2)
    assert "record 'key' is a compressed matrix" in output and "pip install kaldiio" in output
    assert "corrupt" not in output
