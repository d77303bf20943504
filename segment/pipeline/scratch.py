"""The `Scratch` space of an output that is being built: in files, or in memory."""

import json
import mmap
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from segment.core.arrays import Array, ArrayDict
from segment.io.files import open_atomic
from segment.io.npz import read_arrays, write_arrays

_HEADER_BYTES = 64  # of JSON, with the type and the row shape of a mapped array


class FileScratch:
    """Files in `directory`, which jobs share and which outlast an interrupted run."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory.mkdir(exist_ok=True)

    def save_arrays(self, name: str, arrays: ArrayDict) -> None:
        """Store small `arrays` under `name`."""
        write_arrays(self._directory / f"{name}.npz", arrays)

    def load_arrays(self, name: str) -> ArrayDict | None:
        """Return what `save_arrays` stored under `name`, or None."""
        return read_arrays(path) if (path := self._directory / f"{name}.npz").exists() else None

    def save_blocks(self, name: str, blocks: Iterable[Array]) -> None:
        """Store the concatenation of `blocks` under `name`, consuming one block at a time."""
        with open_atomic(self._directory / name) as file:
            for block in blocks:
                if not file.tell():
                    header = json.dumps([block.dtype.str, block.shape[1:]])
                    file.write(header.encode().ljust(_HEADER_BYTES))
                file.write(np.ascontiguousarray(block).data)

    def map_array(self, name: str) -> Array:
        """Map what `save_blocks` stored under `name`. It takes memory only as it is read."""
        with open(f"{self._directory}/{name}", "rb", buffering=0) as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        dtype, row_shape = json.loads(content[:_HEADER_BYTES])
        return np.frombuffer(content, dtype, offset=_HEADER_BYTES).reshape(-1, *row_shape)

    def delete_array(self, name: str) -> None:
        """Delete what `save_blocks` stored."""
        (self._directory / name).unlink()


class MemoryScratch:
    """Dictionaries, for a run within one process."""

    def __init__(self) -> None:
        self._named_arrays: dict[str, ArrayDict] = {}
        self._blocks: dict[str, Array] = {}

    def save_arrays(self, name: str, arrays: ArrayDict) -> None:
        """Store a copy of `arrays` under `name`."""
        self._named_arrays[name] = copy_arrays(arrays)

    def load_arrays(self, name: str) -> ArrayDict | None:
        """Return what `save_arrays` stored under `name`, or None."""
        return self._named_arrays.get(name)

    def save_blocks(self, name: str, blocks: Iterable[Array]) -> None:
        """Store the concatenation of `blocks` under `name`."""
        self._blocks[name] = np.concatenate(list(blocks))

    def map_array(self, name: str) -> Array:
        """Return what `save_blocks` stored under `name`."""
        return self._blocks[name]

    def delete_array(self, name: str) -> None:
        """Forget what `save_blocks` stored."""
        del self._blocks[name]


def copy_arrays(arrays: ArrayDict) -> ArrayDict:
    """Copy `arrays` in the memory order that an .npz file gives them, on which sums can depend."""
    return {name: np.array(array, order="A") for name, array in arrays.items()}
