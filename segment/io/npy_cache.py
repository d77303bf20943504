"""A cached float32 matrix: an .npy file, followed by a checksum that reveals corruption."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from segment.core.arrays import FloatArray
from segment.io.files import open_atomic

_CHECKSUM_BYTES = 4


def write_checked_matrix(path: Path, shape: tuple[int, int], blocks: Iterable[FloatArray]) -> None:
    """Write the matrix of `shape` whose rows are the float32 `blocks`."""
    checksum = 0
    with open_atomic(path) as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": shape}
        )
        for block in blocks:
            file.write(block.data)
            checksum = (checksum + _sum_words(block)) % (1 << 32)
        file.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))


def map_checked_matrix(path: Path, row_count: int) -> FloatArray | None:
    """Map the matrix at `path`, or return None if it is missing, corrupt or has another `row_count`."""
    try:
        matrix = np.load(path, mmap_mode="r")
        checksum = np.fromfile(path, "<u4", offset=matrix.offset + matrix.nbytes).tolist()
    except Exception:  # a changed byte in the header can raise almost any type
        return None
    is_valid = (
        matrix.dtype == "<f4"
        and matrix.ndim == 2
        and matrix.flags.c_contiguous
        and len(matrix) == row_count
    )
    return matrix if is_valid and checksum == [_sum_words(matrix)] else None


def _sum_words(matrix: FloatArray) -> int:
    """Sum the 32-bit words modulo 2**32, which runs at the speed of memory."""
    return int(matrix.view("<u4").sum(dtype=np.uint32))
