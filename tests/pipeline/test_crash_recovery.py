"""Recovery from a kill before each file system mutation in turn. Forking makes that cheap."""

import itertools
import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import pytest
import soundfile

from segment.pipeline.data_preparation import prepare_data
from segment.pipeline.experiment import Experiment
from segment.pipeline.planner import plan_run
from segment.pipeline.runner import run_pipeline
from segment.pipeline.settings import Settings
from tests.helpers import compute_result_checksums, copy_demo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forking is only safe on Linux")
MUTATION_EVENTS = ("os.mkdir", "os.symlink", "os.rename", "os.remove", "os.rmdir")
KILLED_STATUS = 9


def run_in_fork(action, max_mutations):
    """Run `action` for `max_mutations` mutations, or all if negative; return whether it completed."""

    def run_until_killed():
        mutations_left = itertools.count(max_mutations, -1)

        def inject_fault(event, _):
            if event in MUTATION_EVENTS and next(mutations_left) == 0:
                os._exit(KILLED_STATUS)

        sys.addaudithook(inject_fault)
        action()

    process = multiprocessing.get_context("fork").Process(target=run_until_killed)
    process.start()
    process.join()
    assert process.exitcode in (0, KILLED_STATUS)
    return process.exitcode == 0


def assert_recovers(work_directory, action, recovery):
    """Assert that `recovery` gives the same files after any prefix of `action` as after all of it."""
    snapshot = shutil.copytree(work_directory, work_directory.with_name("snapshot"), symlinks=True)
    expected = None
    for max_mutations in itertools.count(-1):
        for entry in work_directory.iterdir():
            shutil.rmtree(entry)
        shutil.copytree(snapshot, work_directory, symlinks=True, dirs_exist_ok=True)
        is_complete = run_in_fork(action, max_mutations)
        recovery()
        actual = compute_result_checksums(work_directory)
        expected = expected or actual
        assert actual == expected, f"killed after {max_mutations} mutations"
        if is_complete and max_mutations >= 0:
            assert max_mutations > 10
            return


@pytest.fixture
def work_directory(tmp_path, monkeypatch):
    """An empty current directory, beside a corpus in which stage 0 must convert one recording."""
    path = copy_demo(tmp_path / "corpus", 3) / "ann/activated.wav"
    soundfile.write(path, soundfile.read(path)[0], 16000, subtype="PCM_24")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def run_data_stage(**settings):
    prepare_data(Path("../corpus"), Path("data"), Settings(**settings), Path())


def run_later_stages(class_count=3, stage=None):
    overrides = {"vq.size": "8", "clustering.classes": str(class_count)}
    Path("exp/log").mkdir(parents=True, exist_ok=True)
    experiment = Experiment(Path("data"), Path("exp"), Settings(["duran-distance"], overrides))
    first_stage = plan_run(experiment, first_stage=stage or 0, last_stage=6, redo=bool(stage))
    run_pipeline(experiment, first_stage=first_stage, last_stage=6)


@pytest.mark.parametrize("initial_state", ["missing", "current", "stale"])
def test_data_preparation_recovers_from_every_kill_point(work_directory, tmp_path, initial_state):
    if initial_state != "missing":
        run_data_stage()
    if initial_state == "stale":
        (tmp_path / "corpus/vad.txt").write_text("added 0.1 0.6\n")
    assert_recovers(work_directory, lambda: run_data_stage(stage=0), run_data_stage)


@pytest.mark.parametrize(("class_count", "stage"), [(3, 5), (4, None)])
def test_later_stages_recover_from_every_kill_point(work_directory, class_count, stage):
    run_data_stage()
    run_later_stages()
    Path("exp/duran-distance/clustering/notes.txt").write_text("user data")
    assert_recovers(
        work_directory,
        lambda: run_later_stages(class_count, stage),
        lambda: run_later_stages(class_count),
    )
