"""Measuring the wall time and peak memory of commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from segment.core.stages import STAGES

SEGMENT_ARGV = [sys.executable, "-m", "segment"]
OTHER_SYSTEMS = (
    *("eskmeans-2015", "besgmm", "sylseg", "jhu-plp"),
    *(f"duran-{name}" for name in ("context", "mpd", "distance", "transition", "entropy")),
)
ALL_SYSTEMS = ("eskmeans", "phones", "words", *OTHER_SYSTEMS)
"""The systems that need no pretrained model."""
# A child process inherits its parent's peak RSS, so a small process must start the command.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.monotonic()
result = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
print(time.monotonic() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(result.stderr if result.returncode else 0)
"""
_COMPUTED_OUTPUT_PATTERN = re.compile(r" took |of speech in|in a browser$", re.MULTILINE)
_ACCOUNTING_PATTERN = re.compile(r"accounting: (\S+) s, \S+ s of CPU, (\d+) MB")


class ResourceUsage(NamedTuple):
    """The wall time of a command, and the peak RSS of its largest process."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 2 else 1}f} s {self.megabytes:.0f} MB"


def measure_command(*argv: object, **environment: str) -> ResourceUsage:
    """Run `argv` with the additional variables `environment`."""
    command = [sys.executable, "-c", _MEASUREMENT_SCRIPT, *map(str, argv)]
    stdout = subprocess.check_output(command, env=os.environ | environment)
    seconds, max_rss = map(float, stdout.split())
    return ResourceUsage(seconds, max_rss / (1e6 if sys.platform == "darwin" else 1e3))


def measure_clean_run(
    corpus_directory: Path, work_directory: Path, *options: object, **environment: str
) -> ResourceUsage:
    """Delete `work_directory` and call ``segment run``, by default with --stop-stage 6."""
    shutil.rmtree(work_directory, ignore_errors=True)
    arguments = "run", corpus_directory, work_directory, "--stop-stage", 6, *options
    return measure_command(*SEGMENT_ARGV, *arguments, **environment)


def consume_stage_logs(work_directory: Path) -> dict[int, ResourceUsage]:
    """Return the logged usage of each stage that computed an output, and delete the logs."""
    usage_by_stage = {}
    for stage in STAGES:
        if (log_path := work_directory / f"exp/log/{stage.name}.log").exists():
            text = log_path.read_text()
            if _COMPUTED_OUTPUT_PATTERN.search(text):
                fields = _ACCOUNTING_PATTERN.findall(text)[-1]
                usage_by_stage[stage.number] = ResourceUsage(*map(float, fields))
            log_path.unlink()
    return usage_by_stage
