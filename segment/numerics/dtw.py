"""Dynamic time warping (DTW) that maximises the total of a matrix of gains (similarities)."""

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.numerics.jit import jit_kernel


@jit_kernel
def compute_dtw_totals(gains: FloatArray, penalty: float) -> FloatArray:
    """Compute the total gain of the best path from cell (0, 0) to every cell.

    A diagonal step counts its cell twice and any other step once, so every path to the last cell
    has the weight n + m.

    Parameters
    ----------
    gains : shape (n, m)
    penalty
        Subtracted for each step that is not diagonal.

    Returns
    -------
    totals : shape (n + 1, m + 1)
        The total for cell (i, j) is at ``[i + 1, j + 1]``.
    """
    totals = np.full((gains.shape[0] + 1, gains.shape[1] + 1), -np.inf, np.float32)
    totals[0, 0], step_cost = 0, np.float32(penalty)
    for i in range(gains.shape[0]):
        previous_row, current_row = totals[i], totals[i + 1]
        total = current_row[0]
        for j in range(gains.shape[1]):
            gain = gains[i, j]
            from_previous_row = max(previous_row[j] + gain, previous_row[j + 1] - step_cost) + gain
            total = max(from_previous_row, total + (gain - step_cost))
            current_row[j + 1] = total
    return totals


@jit_kernel
def compute_mean_dtw_gain(gains: FloatArray, penalty: float) -> float:
    """Return the mean gain along the best path from the first cell of `gains` to the last."""
    return compute_dtw_totals(gains, penalty)[-1, -1] / (gains.shape[0] + gains.shape[1])


@jit_kernel
def find_dtw_path(gains: FloatArray, penalty: float) -> IntArray:
    """Find the best path from the first cell of `gains` to the last.

    Returns
    -------
    path : shape (n_steps, 2)
        The (row, column) of each cell, in order.
    """
    totals = compute_dtw_totals(gains, penalty)
    i, j = gains.shape
    path, path_start = np.empty((i + j, 2), np.int64), i + j
    while i > 0 and j > 0:
        path_start -= 1
        path[path_start, 0], path[path_start, 1] = i - 1, j - 1
        diagonal_total = totals[i - 1, j - 1] + gains[i - 1, j - 1] + penalty
        if diagonal_total >= max(totals[i - 1, j], totals[i, j - 1]):
            i, j = i - 1, j - 1
        elif totals[i - 1, j] >= totals[i, j - 1]:
            i -= 1
        else:
            j -= 1
    return path[path_start:]
