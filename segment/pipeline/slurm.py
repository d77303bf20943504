"""Slurm's commands for one job array, which is known by its unique name."""

import argparse
import logging
import os
import re
import subprocess
import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from segment.core.errors import Failure

log = logging.getLogger(__name__)

MAX_OUTAGE_SECONDS = 900
_MAX_POLL_SECONDS = 15
_FILTER_PREFIXES = (
    "SQUEUE_",
    "SCANCEL_",
)  # of variables that would hide a job, or show an ended one


class SlurmArray(NamedTuple):
    """The jobs called `name`, on the comma-separated `clusters`, or by default on the local one."""

    name: str
    clusters: str = ""

    def cancel_jobs(self) -> str:
        """Ask Slurm to end the jobs. Returns its error message, or "" if it agreed."""
        process = _run_client(["scancel", f"--name={self.name}"], self.clusters)
        return (process.stderr.strip() or "scancel failed") if process.returncode else ""

    def wait_for_jobs(self) -> None:
        """Poll at growing intervals until no job is pending or active, as a requeued one is."""
        start_time = answer_time = time.monotonic()
        is_answering = True
        while True:
            argv = ["squeue", "--all", "--noheader", f"--name={self.name}", "--format=%i"]
            process = _run_client(argv, self.clusters)
            if not process.returncode:
                # With --clusters, there may be a line "CLUSTER: NAME" too.
                if not re.search(r"^\s*\d", process.stdout, re.MULTILINE):
                    return
                answer_time = time.monotonic()
            elif time.monotonic() - answer_time > MAX_OUTAGE_SECONDS:
                raise Failure(
                    f"squeue keeps failing ({process.stderr.strip()}); resume when Slurm answers again"
                )
            elif is_answering:
                log.warning("squeue failed (%s), and is tried again", process.stderr.strip())
            is_answering = not process.returncode
            time.sleep(min(0.1 + (time.monotonic() - start_time) / 20, _MAX_POLL_SECONDS))


def find_clusters(sbatch_options: Sequence[str]) -> str:
    """Return the clusters to which sbatch submits with these options, or "" for the default.

    >>> find_clusters(["--mem", "4G", "-Ma,b"]), find_clusters(["--clusters=c", "-c", "2"])
    ('a,b', 'c')
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-M", "--clusters", "--cluster", nargs="?")
    clusters = parser.parse_known_args(sbatch_options)[0].clusters
    return clusters or os.environ.get("SBATCH_CLUSTERS", "")


@cache
def read_array_limit(clusters: str) -> int | None:
    """Return the most jobs that an array from index 1 may have, or None if Slurm does not say."""
    limits = []
    for cluster in clusters.split(","):
        config = _run_client(["scontrol", "show", "config"], cluster).stdout
        limits += [
            int(size) - 1 for size in re.findall(r"^MaxArraySize\s*= (\d+)", config, re.MULTILINE)
        ]
        limits += map(int, re.findall(r"\bmax_array_tasks=(\d+)", config))
    return max(min(limits), 1) if limits else None


def _run_client(argv: list[str], clusters: str) -> subprocess.CompletedProcess[str]:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_FILTER_PREFIXES)
    }
    argv = [argv[0], *[f"--clusters={clusters}"] * bool(clusters), *argv[1:]]
    try:
        return subprocess.run(
            argv, env=environment, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 127, "", f"{argv[0]} is not on the PATH")
