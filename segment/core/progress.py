"""Progress reporting: a bar on a terminal, and plain lines in the log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

Item = TypeVar("Item")
log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 10
_log_prefix: ContextVar[str] = ContextVar("log_prefix", default="")


@contextmanager
def use_log_prefix(prefix: str) -> Iterator[None]:
    """Put `prefix` before the messages of this context, to distinguish concurrent tasks."""
    token = _log_prefix.set(prefix and f"{prefix}: ")
    try:
        yield
    finally:
        _log_prefix.reset(token)


def add_log_prefix(message: str) -> str:
    """Return `message` with the prefix of the enclosing `use_log_prefix`."""
    return _log_prefix.get() + message


@contextmanager
def report_progress(total: int, label: str | None) -> Iterator[Callable[[], None]]:
    """Yield a thread-safe function to call when one of `total` items is complete.

    Progress is shown under `label`; without a label, nothing is shown.
    """
    if not label:
        yield lambda: None
        return
    bar, lock, completed_count, last_log_time = None, Lock(), 0, time.monotonic()

    def advance_progress() -> None:
        nonlocal completed_count, last_log_time
        with lock:
            completed_count += 1
            if bar is not None:
                bar.update()
            if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS or completed_count == total:
                level = logging.INFO if bar is None and completed_count < total else logging.DEBUG
                log.log(level, "%s: %d of %d", label, completed_count, total)
                last_log_time = time.monotonic()

    with ExitStack() as stack:
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # a monitor thread would outlive the bar and prevent forking
            bar = tqdm(None, add_log_prefix(label), total, leave=False, delay=0.5, unit="")
            stack.enter_context(bar)
        yield advance_progress


def track_progress(items: Iterable[Item], total: int, label: str | None) -> Iterator[Item]:
    """Yield `items`, reporting under `label` how many of `total` have been produced."""
    with report_progress(total, label) as advance_progress:
        for item in items:
            advance_progress()
            yield item
