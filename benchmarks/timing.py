"""Measuring CPU time within this process."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import TypeVar

from segment.core.stages import STAGES
from segment.pipeline.experiment import Experiment

ResultT = TypeVar("ResultT")

_CALIBRATION_SCRIPT = """
import time
start_time = time.process_time()
s = 0
for i in range(30_000_000): s += i
print(time.process_time() - start_time)
"""
_REFERENCE_CALIBRATION_SECONDS = 1.38  # on the machine that timed the original implementations


def time_call(function: Callable[[], ResultT], call_count: int = 3) -> tuple[float, ResultT]:
    """Return the minimum CPU seconds over `call_count` calls, and the last result.

    The first call may include JIT compilation.
    """
    min_seconds = float("inf")
    for _ in range(call_count):
        start_time = time.process_time()
        result = function()
        min_seconds = min(min_seconds, time.process_time() - start_time)
    return min_seconds, result


def rescale_reference_time(reference_seconds: float) -> float:
    """Convert a CPU time of the reference machine to the current one, by a pure-Python loop."""
    argv = [sys.executable, "-c", _CALIBRATION_SCRIPT]
    calibration_seconds = median(float(subprocess.check_output(argv)) for _ in range(3))
    return reference_seconds * calibration_seconds / _REFERENCE_CALIBRATION_SECONDS


def sum_cpu_seconds(experiment: Experiment, *stage_numbers: int) -> float:
    """Return the recorded CPU seconds of the stages `stage_numbers`, including their I/O."""
    times = experiment.layout.read_times()
    nodes = (node for number in stage_numbers for node in experiment.list_nodes(STAGES[number]))
    return sum(times[node.name]["cpu"] for node in nodes)
