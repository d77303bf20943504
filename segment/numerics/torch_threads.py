"""Keeping torch to one thread per caller, so that --nj decides the cores and changes no result."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

_lock = Lock()
_previous_thread_counts: list[int] = []  # one for each open context


@contextmanager
def use_one_torch_thread() -> Iterator[None]:
    """Limit torch's own thread pool to one, until the last of any concurrent such contexts ends."""
    with _lock:
        _previous_thread_counts.append(torch.get_num_threads())
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            thread_count = _previous_thread_counts.pop()
            if not _previous_thread_counts:
                torch.set_num_threads(thread_count)
