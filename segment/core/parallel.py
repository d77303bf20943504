"""Parallel maps that share the --nj workers of a process, however deeply they are nested.

Work is partitioned by the data alone and results are returned in order, so no result depends on
the worker count.
"""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from threading import Lock, Thread, active_count
from typing import Any, Generic, TypeVar

from segment.core.blocks import split_into_blocks
from segment.core.errors import Failure
from segment.core.progress import report_progress, track_progress

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _WorkerBudget:
    """The state that nested maps share. The first error cancels all their remaining items."""

    idle_worker_count: int
    error: BaseException | None = None
    lock: Lock = field(default_factory=Lock)


_worker_budget: ContextVar[_WorkerBudget | None] = ContextVar("worker_budget", default=None)
_worker_cpu_times: ContextVar[list[float] | None] = ContextVar("worker_cpu_times", default=None)
_child_task: list[Any] = []  # in a forked process: the function and items that it inherited


@contextmanager
def use_workers(worker_count: int) -> Iterator[None]:
    """Let the maps in this context use `worker_count` threads in total, including the caller."""
    token = _worker_budget.set(_WorkerBudget(worker_count - 1))
    try:
        yield
    finally:
        _worker_budget.reset(token)


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> list[Result]:
    """Map `function` over `items`, in this thread and in any worker that is or becomes idle.

    If `label` is given, progress is reported under it.
    """
    with report_progress(len(items), label) as advance_progress:
        return _ThreadMap(function, items, _get_worker_budget(), advance_progress).compute_results()


def map_blocks(
    function: Callable[[slice], Result], row_count: int, block_size: int
) -> list[Result]:
    """Call `map_threads` on the slices that split `row_count` rows into blocks of `block_size`."""
    return map_threads(function, split_into_blocks(row_count, block_size))


def map_processes(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None, *, chunk_size: int
) -> list[Result]:
    """Map `function` over `items` as `map_threads` does, for work that holds the GIL.

    Where forking is safe, child processes take `chunk_size` items at a time, so `function` must
    have no side effects other than writing files. Otherwise threads are used.
    """
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    process_count = min(1 + _get_worker_budget().idle_worker_count, len(items) // chunk_size)
    can_fork = (
        sys.platform == "linux"
        and active_count() == 1
        and not multiprocessing.current_process().daemon
    )
    if process_count < 2 or not can_fork:
        return map_threads(function, items, label)
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(process_count, context, _initialize_child, (function, items))
    try:
        results = pool.map(_process_item_in_child, range(len(items)), chunksize=chunk_size)
        return list(track_progress(results, len(items), label))
    except BrokenProcessPool:
        raise Failure("a worker was killed; if memory ran out, use a smaller --nj") from None
    finally:
        pool.shutdown(cancel_futures=True)


def measure_time(action: Callable[[], object]) -> dict[str, float]:
    """Call `action`; return its "wall" seconds and the "cpu" seconds of the threads that ran it."""
    worker_cpu_times: list[float] = []
    token = _worker_cpu_times.set(worker_cpu_times)
    wall_start, cpu_start = time.monotonic(), time.thread_time()
    try:
        action()
    finally:
        _worker_cpu_times.reset(token)
    return {
        "wall": time.monotonic() - wall_start,
        "cpu": time.thread_time() - cpu_start + sum(worker_cpu_times),
    }


def _get_worker_budget() -> _WorkerBudget:
    """Return the budget of the enclosing `use_workers`, or else one without idle workers."""
    return _worker_budget.get() or _WorkerBudget(0)


def _initialize_child(*task: Any) -> None:
    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    _child_task[:] = task
    _worker_budget.set(None)
    Thread(target=exit_with_parent, daemon=True).start()


def _process_item_in_child(index: int) -> Any:
    function, items = _child_task
    return function(items[index])


class _ThreadMap(Generic[Item, Result]):
    """One call of `map_threads`, in which the calling thread processes items too.

    Each thread that finishes returns its worker to the budget, except the last: the caller
    continues on that one.
    """

    def __init__(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        budget: _WorkerBudget,
        advance_progress: Callable[[], None],
    ) -> None:
        self._function, self._items = function, items
        self._budget, self._advance_progress = budget, advance_progress
        self._results: dict[int, Result] = {}
        self._worker_threads: list[Thread] = []
        self._next_index, self._active_thread_count = 0, 1

    def compute_results(self) -> list[Result]:
        self._process_items()
        self._release_worker()
        try:
            for thread in self._worker_threads:  # a thread may append others during this loop
                thread.join()
        except KeyboardInterrupt as error:
            self._budget.error = error
            raise
        if self._budget.error:
            raise self._budget.error
        return [self._results[index] for index in range(len(self._items))]

    def _process_items(self) -> None:
        try:
            while (index := self._claim_next_index()) is not None:
                self._results[index] = self._function(self._items[index])
                self._advance_progress()
        except BaseException as error:
            self._budget.error = self._budget.error or error

    def _claim_next_index(self) -> int | None:
        """Return the next item's index, and start a thread if items and idle workers remain."""
        with self._budget.lock:
            if self._budget.error or self._next_index == len(self._items):
                return None
            self._next_index += 1
            if self._budget.idle_worker_count and self._next_index < len(self._items):
                thread = Thread(target=copy_context().run, args=[self._run_worker], daemon=True)
                thread.start()
                self._worker_threads.append(thread)
                self._budget.idle_worker_count -= 1
                self._active_thread_count += 1
            return self._next_index - 1

    def _run_worker(self) -> None:
        self._process_items()
        if (cpu_times := _worker_cpu_times.get()) is not None:
            cpu_times.append(time.thread_time())
        self._release_worker()

    def _release_worker(self) -> None:
        with self._budget.lock:
            self._active_thread_count -= 1
            if self._active_thread_count > 0:
                self._budget.idle_worker_count += 1
