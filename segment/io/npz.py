"""Models and other named arrays, as .npz files with a format version and no pickles."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np

from segment.core.arrays import ArrayDict
from segment.core.errors import Failure
from segment.io.files import open_atomic

FORMAT = 1


def write_arrays(path: Path, arrays: ArrayDict) -> None:
    """Write `arrays` atomically. The same arrays give the same bytes."""
    with open_atomic(path) as file:
        _save_arrays(file, arrays)


def serialize_arrays(arrays: ArrayDict) -> bytes:
    """Return the bytes that `write_arrays` writes."""
    _save_arrays(buffer := io.BytesIO(), arrays)
    return buffer.getvalue()


def _save_arrays(file: BinaryIO, arrays: ArrayDict) -> None:
    np.savez(file, allow_pickle=False, format=FORMAT, **dict(sorted(arrays.items())))


def read_arrays(path: Path, *, hint: str = "delete it, and run again") -> ArrayDict:
    """Read what `write_arrays` wrote. `hint` ends the error message about a corrupt file."""
    with path.open("rb") as file:
        try:
            with np.load(file) as stored:
                arrays = dict(stored)
        except MemoryError:
            raise
        except Exception as error:  # a changed byte can raise almost any type in zipfile or NumPy
            raise Failure(f"{path} is corrupt ({error}); {hint}") from None
    if not np.array_equal(arrays.pop("format", 0), FORMAT):
        raise Failure(f"{path} is not in format {FORMAT}; use the release of segment that wrote it")
    return arrays
