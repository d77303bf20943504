"""Storage for the large arrays of a run in memory."""

import tempfile
from threading import Lock
from typing import NamedTuple

import numpy as np

from segment.core.arrays import Array

_MAX_MEMORY_BYTES = 1 << 29


class SpooledArray(NamedTuple):
    """Where an array lies in an `ArraySpool`."""

    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class ArraySpool:
    """Holds arrays in memory, or past 512 MB in an anonymous temporary file. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES)  # noqa: SIM115 (see `close`)
        self._lock = Lock()

    def append_array(self, array: Array) -> SpooledArray:
        """Store a copy of `array`."""
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return SpooledArray(offset, array.dtype, array.shape)

    def read_array(self, spooled: SpooledArray, rows: slice = slice(None)) -> Array:
        """Return a new array with the consecutive `rows` of a stored array."""
        first_row, end_row, _ = rows.indices(spooled.shape[0])
        array = np.empty((max(end_row - first_row, 0), *spooled.shape[1:]), spooled.dtype)
        if array.size:
            with self._lock:
                self._file.seek(spooled.offset + first_row * array[:1].nbytes)
                # Python 3.10's SpooledTemporaryFile has no readinto of its own.
                self._file._file.readinto(array.reshape(-1).view(np.uint8).data)  # type: ignore[attr-defined]
        return array

    def close(self) -> None:
        """Free all stored arrays."""
        self._file.close()
