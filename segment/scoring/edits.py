"""Edit distances between strings of phones."""

import numpy as np

from segment.core.arrays import IntArray, compute_row_ids
from segment.core.parallel import map_threads
from segment.numerics.edit_distance import (
    LANE_COUNT,
    MAX_PATTERN_LENGTH,
    compute_edit_distance,
    compute_lane_distances,
)
from segment.numerics.jit import jit_kernel
from segment.scoring.strings import compute_string_ids

_TASK_COUNT = 16


def compute_mean_edit_distance(
    labels: IntArray, starts: IntArray, ends: IntArray, classes: IntArray
) -> float | None:
    """Compute the mean normalised edit distance (NED) over all pairs of strings in a class.

    Two empty strings have distance 1. The result is None if there is no pair.

    Parameters
    ----------
    labels : shape (n_phones,)
    starts, ends : shape (n_strings,)
        String ``i`` is ``labels[starts[i]:ends[i]]``.
    classes : shape (n_strings,)
    """
    class_sizes = np.bincount(classes)
    pair_count = int((class_sizes * (class_sizes - 1) // 2).sum())
    if not pair_count:
        return None
    if not len(labels):
        return 1.0
    class_string_ids = compute_row_ids(classes, compute_string_ids(labels, starts, ends))
    _, rows, multiplicities = np.unique(class_string_ids, return_index=True, return_counts=True)
    order = np.lexsort(((ends - starts)[rows], classes[rows]))
    rows, multiplicities = rows[order], multiplicities[order]
    starts, ends, classes = starts[rows], ends[rows], classes[rows]
    class_ends = np.searchsorted(classes, classes, "right")
    positions = np.arange(len(rows)) - np.searchsorted(classes, classes)
    block_starts = np.flatnonzero(positions % LANE_COUNT == 0)

    def run_task(task_index: int) -> IntArray:
        own_starts = block_starts[task_index::_TASK_COUNT].copy()
        return _sum_distances_by_length(
            labels, starts, ends, class_ends, multiplicities, own_starts
        )

    totals = np.sum(map_threads(run_task, range(_TASK_COUNT)), axis=0)
    empty_counts = multiplicities[starts == ends]
    empty_pair_count = (empty_counts * (empty_counts - 1) // 2).sum()
    total = (totals[1:] / np.arange(1, len(totals))).sum() + empty_pair_count
    return float(total / pair_count)


@jit_kernel
def _sum_distances_by_length(
    labels: IntArray,
    starts: IntArray,
    ends: IntArray,
    class_ends: IntArray,
    multiplicities: IntArray,
    block_starts: IntArray,
) -> IntArray:
    """Sum the edit distances between the distinct strings of each class, by the longer's length.

    The strings must be sorted by class and length, and each pair is weighted by its `multiplicities`.
    Only those pairs are summed whose first string is in a block of up to `LANE_COUNT` strings of a
    class, from one of `block_starts`. `class_ends` has the exclusive end of each string's class.
    """
    lengths = ends - starts
    totals, row = np.zeros(lengths.max() + 1, np.int64), np.empty(lengths.max() + 1, np.int64)
    match_bits = np.zeros((labels.max() + 1, LANE_COUNT), np.uint32)
    length_masks, work = np.zeros(LANE_COUNT, np.uint32), np.zeros((2, LANE_COUNT), np.uint32)
    distances = np.zeros(LANE_COUNT, np.int32)
    for first in block_starts:
        end = min(first + LANE_COUNT, class_ends[first])
        short_end = first + np.searchsorted(lengths[first:end], MAX_PATTERN_LENGTH + 1)
        for i in range(first, short_end):
            length_masks[i - first] = (1 << lengths[i]) - 1
            for position in range(lengths[i]):
                match_bits[labels[starts[i] + position], i - first] |= 1 << position
        for j in range(first + 1, class_ends[first]):
            string, lane_count, total = labels[starts[j] : ends[j]], min(j, short_end) - first, 0
            compute_lane_distances(match_bits, length_masks[:lane_count], string, work, distances)
            weights = multiplicities[first:]
            for lane in range(lane_count):
                total += weights[lane] * distances[lane]
            for i in range(short_end, min(j, end)):
                total += multiplicities[i] * compute_edit_distance(
                    labels[starts[i] : ends[i]], string, row
                )
            totals[lengths[j]] += multiplicities[j] * total
        for i in range(first, short_end):
            for label in labels[starts[i] : ends[i]]:
                match_bits[label, i - first] = 0
    return totals
