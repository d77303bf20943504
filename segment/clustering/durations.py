"""The duration model of the phone loop: a log-normal distribution for each class.

An HMM's self-loop makes a sustained sound one token of any length, and joins two neighbours of one
class. This model divides such a run where its parts are likelier than the whole.
"""

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.numerics.lattice import build_lattice, find_best_paths
from segment.segmentation.boundaries import convert_mask_to_boundaries

_PRIOR_TOKENS = 10  # the weight of all classes' mean and variance in each class's
_MIN_DEVIATION = 0.3
_BOUNDARY_COST = 4.0
_MAX_SPAN = 8
_MIN_TOKEN_SECONDS = 0.03
_MAX_DEVIATIONS = 4.0  # a token this far above its class's mean log duration is not a phone,
_MAX_SECONDS_RANGE = (0.4, 0.6)  # with that limit clipped to this range


def fit_durations(seconds: FloatArray, classes: IntArray, class_count: int) -> FloatArray:
    """Return the mean and the deviation of each class's log `seconds`; shape (class_count, 2)."""
    log_seconds = np.log(seconds)
    counts = np.bincount(classes, minlength=class_count) + _PRIOR_TOKENS

    def average_values(values: FloatArray) -> FloatArray:
        return (np.bincount(classes, values, class_count) + _PRIOR_TOKENS * values.mean()) / counts

    means = average_values(log_seconds)
    deviations = np.sqrt(average_values((log_seconds - means[classes]) ** 2))
    return np.column_stack([means, np.maximum(deviations, _MIN_DEVIATION)])


def divide_runs(
    durations: FloatArray,
    runs: RaggedArray,
    candidate_mask: BoolArray,
    boundary_bonuses: FloatArray,
    *,
    frame_shift: float,
) -> tuple[IntArray, BoolArray]:
    """Return the first frame of each token, and whether the token is too long to be a phone.

    Parameters
    ----------
    durations
        The result of `fit_durations`.
    runs : shape (n_frames,)
        Each frame's class, with one row for each run of a class.
    candidate_mask, boundary_bonuses : shape (n_frames,)
        Where a run may be divided, and what a boundary there gains.
    """
    boundaries = convert_mask_to_boundaries(runs.with_values(candidate_mask))
    times = boundaries.with_values(boundaries.values * frame_shift)
    lattice = build_lattice(times, max_span=_MAX_SPAN, min_length=_MIN_TOKEN_SECONDS)
    rows = runs.offsets[boundaries.utterance_indices] + boundaries.values
    starts = rows[lattice.starts]
    seconds = (rows[lattice.ends] - starts) * frame_shift
    means, deviations = durations[runs.values[starts]].T
    max_seconds = np.exp(means + _MAX_DEVIATIONS * deviations).clip(*_MAX_SECONDS_RANGE)
    costs = ((np.log(seconds) - means) / deviations) ** 2 / 2
    costs += _BOUNDARY_COST - boundary_bonuses[starts]
    tokens = np.sort(find_best_paths(lattice, np.arange(len(runs)), costs))
    return starts[tokens], (seconds > max_seconds)[tokens]
