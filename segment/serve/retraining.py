"""Running the recipe's run.sh from the page."""

import fcntl
import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment.core.errors import InputError
from segment.core.stages import STAGES
from segment.pipeline.layout import ExperimentLayout

_LOG_LINE_COUNT = 40


def is_experiment_locked(layout: ExperimentLayout) -> bool:
    """Return whether a run, started anywhere, is using the experiment."""
    try:
        with layout.lock_path.open() as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Retraining:
    """The last run that this server started, in the recipe that is the working directory."""

    def __init__(self, layout: ExperimentLayout) -> None:
        self._layout, self._log_path = layout, layout.log_directory / "retrain.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopped = False

    @property
    def is_running(self) -> bool:
        """Whether the run has not ended yet."""
        return self._process is not None and self._process.poll() is None

    def start_run(self, options: Sequence[str]) -> None:
        """Start run.sh with the remembered options and `options`."""
        if self.is_running or is_experiment_locked(self._layout):
            raise InputError(f"a run is using {self._layout.path} already; wait for it to end")
        if not Path("run.sh").is_file():
            raise InputError(f"{Path.cwd()} has no run.sh; write it again with segment run")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("SEGMENT_")
        }
        self._log_path.parent.mkdir(exist_ok=True)
        with self._log_path.open("wb") as log_file:
            self._is_stopped = False
            self._process = subprocess.Popen(
                ["bash", "./run.sh", f"--exp={self._layout.path}", *options],
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=subprocess.STDOUT,
                env=environment,
            )

    def stop_run(self) -> None:
        """End the run, which a later one resumes."""
        if self._process and self.is_running:
            self._is_stopped = True
            self._process.terminate()
            self._process.wait()

    def describe_progress(self) -> dict[str, Any]:
        """Return the run's state, its current stage, and the end of its log."""
        if not self._process:
            return {"state": "idle"}
        exit_status, text = self._process.poll(), ""
        with suppress(OSError):
            text = self._log_path.read_text("utf-8", "replace")
        stage = STAGES[int(([0, *re.findall(r"^Stage ([0-7])", text, re.MULTILINE)])[-1])]
        states = {None: "running", 0: "finished"}
        return {
            "state": states.get(exit_status, "stopped" if self._is_stopped else "failed"),
            "stage": stage.number,
            "stageCount": len(STAGES),
            "title": stage.title,
            "log": "\n".join(text.splitlines()[-_LOG_LINE_COUNT:]),
        }
