"""What a test cluster cannot show, on scripts that stand in for Slurm's commands."""

import os
import subprocess

import pytest

from segment.pipeline import slurm
from segment.pipeline.launchers import cancel_job_arrays, launch_job_array
from segment.pipeline.layout import ExperimentLayout
from tests.helpers import expect_error


@pytest.fixture
def write_client(tmp_path, monkeypatch):
    """A function that defines a command, whose calls are listed in the file "calls". All three succeed at first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write_script(name, body):
        (tmp_path / name).write_text(f'#!/bin/bash\necho {name} "$@" >>calls\n{body}\n')
        (tmp_path / name).chmod(0o755)

    for name in "sbatch", "squeue", "scancel":
        write_script(name, "")
    return write_script


def launch_array(directory, cmd):
    return launch_job_array(cmd, ExperimentLayout(directory), ["--version"], 2, directory / "log")


def test_wait_covers_other_clusters_and_hidden_partitions_and_outlasts_an_outage(
    write_client, tmp_path
):
    write_client(
        "squeue", 'echo CLUSTER: b; case $(wc -l <calls) in 2|3) exit 1;; 4) echo "7_[1-2]";; esac'
    )
    assert launch_array(tmp_path, "slurm -M b --mem 1G") == ""
    _, *calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == 4 and all("--clusters=b --all" in call for call in calls)


def test_jobs_that_cannot_be_cancelled_are_remembered(write_client, tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "MAX_OUTAGE_SECONDS", 0)
    for name in "squeue", "scancel":
        write_client(name, "echo no controller >&2; false")
    with expect_error("squeue keeps failing (no controller)"):
        launch_array(tmp_path, "slurm --clusters=b")
    with expect_error("may still be writing", "no controller"):
        cancel_job_arrays(ExperimentLayout(tmp_path))
    for name in "squeue", "scancel":
        write_client(name, "")
    cancel_job_arrays(ExperimentLayout(tmp_path))
    assert (
        "scancel --clusters=b --name=segment-" in (tmp_path / "calls").read_text().splitlines()[-2]
    )
    assert not list(tmp_path.glob(".*"))


def test_job_script_restores_dropped_variables_but_holds_no_token(
    write_client, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_HOME", value := "/my 'models'/$HOME")
    monkeypatch.setenv("HF_TOKEN", "secret")
    write_client("slurm.pl", "")
    launch_array(tmp_path, "slurm.pl")
    script = (tmp_path / "log/job.sh").read_text()
    assert "secret" not in script
    script = script[: script.index("exec ")] + "printenv HF_HOME"
    for environment, expected in ({}, value), ({"HF_HOME": "node"}, "node"):
        assert (
            subprocess.check_output(["/bin/bash", "-c", script], env=environment, text=True)
            == expected + "\n"
        )
