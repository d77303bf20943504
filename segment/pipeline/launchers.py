"""Job arrays on Slurm, or through a Kaldi launcher such as run.pl."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from segment.core.errors import Failure, InputError, make_unknown_name_error
from segment.io.files import write_text
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.settings import LOCAL_LAUNCHER
from segment.pipeline.slurm import SlurmArray, find_clusters, read_array_limit

_SLURM_LAUNCHER = "slurm"
_RUNNING_ARRAY_NAME = ".jobs"
"""A file with the name of the array that a run is waiting for, and for Slurm a line with its clusters."""
# Kaldi's slurm.pl exports only PATH, and sbatch --export=NONE nothing. No secret is among these.
_JOB_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT", "XDG_CACHE_HOME"),
    *("NUMBA_CACHE_DIR", "PYTHONPATH", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH"),
)


def validate_launcher(cmd: str) -> None:
    """Refuse a value of --cmd that cannot be started."""
    try:
        program, *options = shlex.split(cmd)
    except ValueError as error:
        raise InputError(f"--cmd {cmd}: {error}; quote it as in a shell") from None
    if program == LOCAL_LAUNCHER:
        if options:
            raise InputError("--cmd local takes no options; set the number of jobs with --nj")
    elif program == _SLURM_LAUNCHER:
        if not shutil.which("sbatch"):
            raise InputError(
                "--cmd slurm needs sbatch, which is not on the PATH; use a login node, or --cmd local"
            )
    elif not shutil.which(program):
        if program.endswith(".pl") or "/" in program:
            raise InputError(
                f"--cmd: {program} is not an executable on the PATH or in {Path.cwd()}; give its full path"
            )
        choices = [LOCAL_LAUNCHER, _SLURM_LAUNCHER, "run.pl", "queue.pl", "slurm.pl"]
        raise make_unknown_name_error("launcher", program, choices)


def limit_job_count(cmd: str, job_count: int) -> int:
    """Return `job_count`, or less if the launcher `cmd` is Slurm and allows no such array."""
    program, *options = shlex.split(cmd)
    if program != _SLURM_LAUNCHER or job_count == 1:
        return job_count
    return min(job_count, read_array_limit(find_clusters(options)) or job_count)


def get_job_log_path(log_directory: Path, job_number: int | str) -> Path:
    """Return the log of the job `job_number`, which may be a launcher's placeholder."""
    return log_directory / f"job.{job_number}.log"


def launch_job_array(
    cmd: str,
    layout: ExperimentLayout,
    arguments: Sequence[str],
    job_count: int,
    log_directory: Path,
) -> str:
    """Run ``segment *arguments N`` for N from 1 to `job_count` with the launcher `cmd`, and wait.

    Returns the launcher's error message, or "" if it succeeded.
    """
    program, *options = shlex.split(cmd)
    array_name = f"segment-{secrets.token_hex(6)}"
    log_directory.mkdir(parents=True, exist_ok=True)
    for old_log in log_directory.glob("job.*.log"):
        old_log.unlink()
    # Launchers substitute JOB and % in their arguments and quote nothing, so no path of the user's
    # may be among them. They get a symbolic link with a plain name, and a script behind it.
    link = Path(f".{array_name}")
    array = SlurmArray(array_name, find_clusters(options)) if program == _SLURM_LAUNCHER else None
    write_text(layout.path / _RUNNING_ARRAY_NAME, "\n".join(array or [array_name]))
    link.symlink_to(log_directory)
    write_text(log_directory / "job.sh", _format_job_script(arguments))
    script = f"{link}/job.sh"
    if array:
        argv = ["sbatch", *options, "--parsable", "--open-mode=append", f"--array=1-{job_count}"]
        argv += [f"--job-name={array_name}", f"--output={get_job_log_path(link, '%a')}", script]
    else:
        argv = [program, *options, f"JOB=1:{job_count}", str(get_job_log_path(link, "JOB"))]
        argv += ["bash", script, "JOB"]
    environment = os.environ | {"SBATCH_JOB_NAME": array_name}  # also names the jobs of slurm.pl
    process = subprocess.run(
        argv, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    # An sbatch that failed by a timeout may have submitted the jobs.
    if array and not (process.returncode and array.cancel_jobs()):
        array.wait_for_jobs()
    link.unlink()
    (layout.path / _RUNNING_ARRAY_NAME).unlink()
    if not process.returncode:
        return ""
    stdout = process.stdout.decode(errors="replace").strip()
    return f"{program} ended with status {process.returncode}: {stdout}"


def cancel_job_arrays(layout: ExperimentLayout) -> None:
    """Cancel the Slurm jobs that a run in this experiment left behind, and wait until they end."""
    for directory in layout.list_own_directories():
        if not (path := directory / _RUNNING_ARRAY_NAME).is_file():
            continue
        array = SlurmArray(*(lines := path.read_text().split("\n"))[:2])
        if not (error_message := array.cancel_jobs()):
            array.wait_for_jobs()
        elif len(lines) > 1:  # another launcher's jobs need not be Slurm's
            raise Failure(
                f"the Slurm jobs {array.name} may still be writing to {directory}, and cannot be "
                f"cancelled ({error_message}); run again when Slurm answers, or delete {path} if they have ended"
            )
        Path(f".{array.name}").unlink(missing_ok=True)
        path.unlink()


def _format_job_script(arguments: Sequence[str]) -> str:
    """Return a script that restores the `_JOB_VARIABLES` that its launcher dropped, and runs one job."""
    lines = ["#!/usr/bin/env bash", "set -euo pipefail"]
    lines += [
        f'[ -n "${{{name}+set}}" ] || export {name}={shlex.quote(os.environ[name])}'
        for name in _JOB_VARIABLES
        if name in os.environ
    ]
    command = shlex.join([sys.executable, "-m", "segment", *arguments])
    return "\n".join([*lines, f'exec {command} "${{1:-$SLURM_ARRAY_TASK_ID}}"', ""])
