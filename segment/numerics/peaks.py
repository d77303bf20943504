"""Peak picking in the scores of many utterances."""

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_kernel


def find_peak_mask(
    scores: RaggedArray, *, prominence: float, edge: int, spacing: int = 0
) -> BoolArray:
    """Find the peaks of `scores`. A plateau counts as one peak, at its centre.

    Parameters
    ----------
    scores : shape (n_frames,)
    prominence
        The score must rise by more than this before a peak, and fall by more than this after it.
    edge
        Peaks within this many frames of an utterance's start or end are discarded.
    spacing
        Of peaks within this many frames of each other, only the highest is kept.

    Returns
    -------
    peak_mask : shape (n_frames,)
    """
    values = np.require(scores.values, np.float32, ["C", "W"])
    peak_mask = _detect_peaks(values, scores.offsets, prominence, edge)
    if spacing:
        peak_rows = np.flatnonzero(peak_mask)
        peak_rows = peak_rows[np.argsort(-values[peak_rows], kind="stable")]
        utterance_indices = np.searchsorted(scores.offsets, peak_rows, "right") - 1
        starts = np.maximum(peak_rows - spacing, scores.offsets[utterance_indices])
        ends = np.minimum(peak_rows + spacing + 1, scores.offsets[utterance_indices + 1])
        _suppress_non_maxima(peak_mask, peak_rows, starts, ends)
    return peak_mask


@jit_kernel
def _detect_peaks(scores: FloatArray, offsets: IntArray, prominence: float, edge: int) -> BoolArray:
    """Track the running minimum and maximum alternately, with a hysteresis of `prominence`."""
    peak_mask = np.zeros(len(scores), np.bool_)
    for u in range(len(offsets) - 1):
        is_rising, extremum, plateau_first, plateau_last = False, np.inf, 0, 0
        for t in range(offsets[u] + 1, offsets[u + 1]):
            if not is_rising:
                extremum = min(extremum, scores[t])
                if scores[t] > extremum + prominence:
                    is_rising, extremum, plateau_first, plateau_last = True, scores[t], t, t
            elif scores[t] > extremum:
                extremum, plateau_first, plateau_last = scores[t], t, t
            elif scores[t] == extremum and plateau_last == t - 1:
                plateau_last = t
            elif scores[t] < extremum - prominence:
                peak = (plateau_first + plateau_last) // 2
                peak_mask[peak] = offsets[u] + edge < peak < offsets[u + 1] - edge
                is_rising, extremum = False, scores[t]
    return peak_mask


@jit_kernel
def _suppress_non_maxima(
    peak_mask: BoolArray, peak_rows: IntArray, starts: IntArray, ends: IntArray
) -> None:
    """Let each surviving peak, in the order of `peak_rows`, clear the others in its range."""
    for i, row in enumerate(peak_rows):
        if peak_mask[row]:
            peak_mask[starts[i] : ends[i]] = False
            peak_mask[row] = True
