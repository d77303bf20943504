"""The run options and the fault injector's interface, for the tests of interruptions and launchers."""

import json
import os
from pathlib import Path

RUN_OPTIONS = [
    # The systems that are killed, resumed and sent to clusters. Add any with its own kind of task.
    "--systems=duran-context eskmeans phones words",
    # Small models keep the runs short.
    "--set=vq.size=60",
    "--set=clustering.iterations=2",
    "--set=clustering.batches=2",
    "--set=clustering.max_training=100",
    "--set=clustering.steps=20",
]


def make_injector_variables(
    work_directory,
    *,
    step=None,
    mutation_number=1,
    fault="SIGKILL",
    path_substring="",
    counts_path=None,
):
    """Return the environment variables that load fault_injector/sitecustomize.py.

    That module's docstring describes the parameters.
    """
    config = {
        "work_directory": str(work_directory),
        "step": step,
        "mutation_number": mutation_number,
        "fault": fault,
        "path_substring": path_substring,
        "counts_path": counts_path and str(counts_path),
    }
    return {
        "FAULT_INJECTOR_CONFIG": json.dumps(config),
        "PYTHONPATH": os.pathsep.join(
            filter(
                None,
                [str(Path(__file__).with_name("fault_injector")), os.environ.get("PYTHONPATH")],
            )
        ),
    }
