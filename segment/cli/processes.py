"""The lock on an experiment directory, and a child process that never outlives its parent."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import IO

from segment.core.errors import Failure, InputError
from segment.pipeline.layout import LOCK_NAME, ExperimentLayout

_LOCK_TIMEOUT_SECONDS = 0.5  # the jobs of a killed run take a moment to end
_LOCK_POLL_SECONDS = 0.025

# The command runs in its own process group, beside a shell that waits on a pipe from the parent.
# However the parent ends, the pipe closes, and that shell kills the whole group.
_WATCHDOG_SCRIPT = '{ read -r _; kill -KILL 0; } <&0 >/dev/null 2>&1 & exec "$@" </dev/null'


@contextmanager
def lock_experiment(layout: ExperimentLayout) -> Iterator[int]:
    """Hold the experiment's lock, and yield its descriptor. It is released when all holders end."""
    directory = layout.path
    foreign_entries = (path for path in directory.glob("*") if not (path / LOCK_NAME).exists())
    if directory.is_file() or (not layout.lock_path.exists() and any(foreign_entries)):
        raise InputError(
            f"{directory} has files that segment did not write; name a new or empty directory with --exp"
        )
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    with layout.lock_path.open("a+") as lock_file:
        if not _acquire_lock(lock_file):
            holder = layout.lock_path.read_text().strip()
            raise Failure(
                f"another run is using {directory} ({holder}); wait for it, or use another --exp"
            )
        lock_file.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", file=lock_file, flush=True)
        try:
            yield lock_file.fileno()
        finally:
            lock_file.truncate(0)
            if is_new and os.listdir(directory) == [LOCK_NAME]:
                shutil.rmtree(directory)


def run_process_group(
    argv: Sequence[str], environment: Mapping[str, str], lock_descriptor: int
) -> int:
    """Run `argv`, which inherits the lock, forwarding signals to all its processes; return its status."""
    received_signals: list[int] = []

    def kill_group(signal_number: int, _: FrameType | None) -> None:
        received_signals.append(signal_number)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def suspend_group(*_: object) -> None:
        os.killpg(child.pid, signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        os.killpg(child.pid, signal.SIGCONT)

    with subprocess.Popen(
        ["bash", "-c", _WATCHDOG_SCRIPT, "segment", *argv],
        stdin=subprocess.PIPE,
        env=environment,
        pass_fds=[lock_descriptor],
        preexec_fn=os.setpgrp,
    ) as child:
        signal.signal(signal.SIGTSTP, suspend_group)
        for signal_number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(signal_number) != signal.SIG_IGN:  # as under nohup
                signal.signal(signal_number, kill_group)
        exit_status = child.wait()
    if received_signals:
        return 128 + received_signals[0]
    return 128 - exit_status if exit_status < 0 else exit_status


def _acquire_lock(lock_file: IO[str]) -> bool:
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(_LOCK_POLL_SECONDS)
    return False
