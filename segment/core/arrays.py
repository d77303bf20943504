"""Array types, and the index arithmetic that several algorithms share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segment.core.blocks import split_into_blocks

Array = NDArray[Any]
FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
ArrayDict = dict[str, Array]

ROW_BLOCK_SIZE = 1 << 14
"""The number of rows converted to Python objects at a time, which bounds their memory use."""


def compute_offsets(lengths: ArrayLike) -> IntArray:
    """Return the cumulative sums of `lengths`, preceded by 0."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate_ranges(starts: IntArray, ends: IntArray) -> IntArray:
    """Concatenate ``arange(start, end)`` over all pairs of `starts` and `ends`."""
    offsets = compute_offsets(ends - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def iterate_row_blocks(*columns: Array) -> Iterator[Iterator[Any]]:
    """Yield the rows of `columns` as tuples of Python scalars, `ROW_BLOCK_SIZE` rows at a time."""
    for block in split_into_blocks(len(columns[0]), ROW_BLOCK_SIZE):
        yield zip(*(column[block].tolist() for column in columns), strict=True)


def find_runs(mask: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the start and exclusive end indices of the runs of true values in `mask`."""
    change_indices = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return change_indices[::2], change_indices[1::2]


def compute_row_ids(*columns: Array) -> IntArray:
    """Return each row's rank, from 0, among the sorted distinct rows of the table `columns`."""
    order = np.lexsort(columns[::-1])
    differs_from_previous = np.zeros(len(order), bool)
    for column in columns:
        sorted_column = column[order]
        differs_from_previous[1:] |= sorted_column[1:] != sorted_column[:-1]
    row_ids = np.empty(len(order), np.int64)
    row_ids[order] = np.cumsum(differs_from_previous)
    return row_ids


def normalize_l2(rows: FloatArray) -> FloatArray:
    """Scale each of `rows` to unit Euclidean norm. A row of zeros is unchanged."""
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.maximum(norms, np.finfo(np.float32).tiny)
