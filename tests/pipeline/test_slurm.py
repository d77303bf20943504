"""Job arrays on a real Slurm cluster of two nodes, which these tests start on loopback and stop."""

import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from segment.pipeline.launchers import limit_job_count
from segment.pipeline.slurm import read_array_limit
from tests.helpers import (
    ENVIRONMENT,
    compute_result_checksums,
    read_rows,
    require_dependency,
    run_command,
    run_data_preparation,
    start_command,
    wait_until,
)
from tests.pipeline.faults import RUN_OPTIONS, make_injector_variables

SLURM_CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
MaxArraySize=4
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={directory}/munge.socket
SlurmUser=root
StateSaveLocation={directory}
SlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd-%n.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2
PartitionName=all Nodes=one,two Default=YES State=UP
PartitionName=other Nodes=one State=UP
"""
# The notation of /proc/net/tcp.
TCP_LISTEN_STATE, LOOPBACK_ADDRESS = "0A", "0100007F"


def find_free_ports():
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return [server.getsockname()[1] for server in servers]


def list_listening_addresses(ports):
    rows = read_rows("/proc/net/tcp")[1:]
    endpoints = [row[1].split(":") for row in rows if row[3] == TCP_LISTEN_STATE]
    return [address for address, port in endpoints if int(port, 16) in ports]


def list_job_ids(slurm_environment):
    argv = "squeue", "--noheader", "--array", "--format=%i"
    return run_command(*argv, env=slurm_environment).split()


@pytest.fixture(scope="module")
def slurm_environment():
    """An environment in which Slurm's commands reach the test cluster and no other."""
    programs = "munged", "mungekey", "slurmctld", "slurmd", "sbatch", "unshare"
    require_dependency(
        all(map(shutil.which, programs)), "Slurm (Debian: slurmctld slurmd slurm-client munge)"
    )
    require_dependency(
        not subprocess.run(["unshare", "--uts", "true"]).returncode, "root, to start Slurm"
    )
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        directory.chmod(0o755)
        config_path, ports = directory / "slurm.conf", find_free_ports()
        config_path.write_text(SLURM_CONFIG.format(directory=directory, ports=ports))
        environment = ENVIRONMENT | {"SLURM_CONF": str(config_path)}
        log_file = stack.enter_context((directory / "log").open("w"))

        def start_daemon(*argv):
            # Slurm listens on the address of its host name, so a UTS namespace sets that to localhost.
            wrapper_argv = "unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"
            process = start_command(*wrapper_argv, *argv, env=environment, stdout=log_file)
            stack.enter_context(process)
            stack.callback(process.terminate)

        run_command("mungekey", "--create", f"--keyfile={directory}/munge.key")
        file_options = [f"--{n}-file={directory}/munge.{n}" for n in ("key", "pid", "seed")]
        start_daemon("munged", "--foreground", f"--socket={directory}/munge.socket", *file_options)
        wait_until((directory / "munge.socket").exists)
        start_daemon("slurmctld", "-D")
        for node_name in "one", "two":
            start_daemon("slurmd", "-D", "-N", node_name)
        argv = "sinfo", "--partition=all", "--format=%D %T"
        wait_until(lambda: "2 idle\n" in run_command(*argv, env=environment, status=None), 60)
        assert list_listening_addresses(ports) == [LOOPBACK_ADDRESS] * 3
        yield environment
        run_command("scancel", "--partition=all", env=environment)
        wait_until(lambda: not list_job_ids(environment))


def start_run_with_hanging_job(slurm_environment, work_directory):
    """Start a run whose job for shard 2 hangs; return the process and job id once no other job is left."""
    environment = slurm_environment | make_injector_variables(
        work_directory, step="job", fault="hang", path_substring="feats.2.ark"
    )
    environment |= {
        "SQUEUE_PARTITION": "other",
        "SQUEUE_STATES": "all",
        "SCANCEL_PARTITION": "other",
    }
    options = "--cmd", "slurm --time=10", "--nj", 3
    process = start_command(work_directory / "run.sh", *options, env=environment)
    pattern = "exp/log/jobs/*/job.2.log"
    wait_until(lambda: any("hanging" in path.read_text() for path in work_directory.glob(pattern)))
    wait_until(lambda: len(list_job_ids(slurm_environment)) == 1)
    return process, list_job_ids(slurm_environment)[0]


def test_resume_reruns_only_cancelled_job_and_matches_local_run(
    slurm_environment, medium_corpus, reference_run, tmp_path
):
    work_directory = tmp_path / "100% my JOB"
    run_data_preparation(medium_corpus, work_directory, *RUN_OPTIONS)
    process, job_id = start_run_with_hanging_job(slurm_environment, work_directory)
    argv = "squeue", "--noheader", "--states=all", "--format=%N"
    assert set(run_command(*argv, env=slurm_environment).split()) == {"one", "two"}
    run_command("scancel", job_id, env=slurm_environment)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 1
    assert "job 2 of 3 did not finish" in output and "CANCELLED" in output
    log_directory = next(work_directory.glob("exp/log/jobs/*"))
    output = run_command(work_directory / "run.sh", env=slurm_environment)
    assert "2 of 3 tasks are already done" in output
    job_logs = [path.read_text().strip() for path in log_directory.glob("job.*.log")]
    assert job_logs == ["write_shard 2 is done"]
    assert compute_result_checksums(work_directory) == reference_run.checksums


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_jobs_of_interrupted_run_are_cancelled_before_next_run(
    slurm_environment, medium_corpus, tmp_path, signal_number
):
    work_directory = tmp_path / "work"
    run_data_preparation(medium_corpus, work_directory, *RUN_OPTIONS)
    process, job_id = start_run_with_hanging_job(slurm_environment, work_directory)
    process.send_signal(signal_number)
    process.communicate(timeout=120)
    assert list_job_ids(slurm_environment) == ([job_id] if signal_number == signal.SIGKILL else [])
    run_command(work_directory / "run.sh", "--stop-stage", 0, env=slurm_environment)
    assert not list_job_ids(slurm_environment) and not list(work_directory.glob(".segment-*"))


def test_sbatch_error_is_reported(slurm_environment, small_corpus, tmp_path):
    argv = "segment", "run", small_corpus, tmp_path / "work", "--systems", "eskmeans"
    output = run_command(*argv, "--cmd", "slurm --partition=none", env=slurm_environment, status=1)
    assert "invalid partition" in output.lower()


def test_array_is_limited_to_the_clusters_max_array_size(slurm_environment, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm_environment["SLURM_CONF"])
    read_array_limit.cache_clear()
    assert [limit_job_count("slurm --mem=1G", count) for count in (2, 3, 2000)] == [2, 3, 3]
    read_array_limit.cache_clear()
