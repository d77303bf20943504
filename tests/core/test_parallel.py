import os
import sys
import threading
import time

import pytest

from segment.core.errors import Failure, InputError
from segment.core.parallel import map_blocks, map_processes, map_threads, use_workers
from tests.helpers import run_command


@pytest.mark.parametrize("worker_count", [1, 2, 5])
def test_nested_map_threads_keeps_order_and_worker_limit(worker_count):
    active_count, max_active_count, lock = 0, 0, threading.Lock()

    def process_item(item):
        nonlocal active_count, max_active_count
        with lock:
            active_count += 1
            max_active_count = max(max_active_count, active_count)
        time.sleep(0.001 * (item % 3))
        with lock:
            active_count -= 1
        return item

    sizes = [1, 40, 0, 7]
    with use_workers(worker_count):
        for _ in range(2):  # the second iteration needs the first to release every worker
            max_active_count = 0
            actual = map_threads(lambda size: map_threads(process_item, range(size)), sizes)
            assert actual == [list(range(size)) for size in sizes]
            assert max_active_count <= worker_count
        barrier = threading.Barrier(worker_count, timeout=60)
        arrival_indices = map_threads(lambda _: barrier.wait(), range(worker_count))
        assert sorted(arrival_indices) == list(range(worker_count))


def test_idle_worker_joins_running_nested_map():
    thread_ids = set()

    def record_thread(_):
        thread_ids.add(threading.get_ident())
        time.sleep(0.001 * (len(thread_ids) == 1))

    with use_workers(2):
        map_threads(lambda size: map_threads(record_thread, range(size)), [20_000, 0])
    assert len(thread_ids) == 2


def test_error_cancels_concurrent_maps():
    completed_items = []

    def run_task(should_fail):
        if should_fail:
            raise InputError("the cause")
        map_threads(lambda item: time.sleep(0.001) or completed_items.append(item), range(20_000))

    with use_workers(2), pytest.raises(InputError, match="the cause"):
        map_threads(run_task, [False, True])
    assert len(completed_items) < 20_000


def test_map_blocks_covers_all_rows():
    assert map_blocks(lambda rows: (rows.start, rows.stop), 7, 3) == [(0, 3), (3, 6), (6, 7)]
    assert map_blocks(print, 0, 3) == []


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only safe on Linux")
def test_map_processes_returns_results_and_errors_from_children():
    code = "from tests.core.test_parallel import check_map_processes; check_map_processes()"
    assert run_command(sys.executable, "-W", "ignore", "-c", code).strip() == "forked"


def check_map_processes():
    """Run in a new process, because `map_processes` forks only if there is no other thread."""

    def raise_error(item):
        raise InputError(f"invalid item {item}")

    with use_workers(2):
        results = map_processes(lambda item: (item, os.getpid()), range(9), None, chunk_size=2)
        assert [item for item, _ in results] == list(range(9))
        assert os.getpid() not in dict(results).values()
        process_ids = map_processes(lambda _: os.getpid(), range(3), None, chunk_size=2)
        assert process_ids == [os.getpid()] * 3
        with pytest.raises(InputError, match="invalid item 0"):
            map_processes(raise_error, range(2), None, chunk_size=1)
        with pytest.raises(Failure, match="a worker was killed"):
            map_processes(os._exit, [1, 1], None, chunk_size=1)
    print("forked")
