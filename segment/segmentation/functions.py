"""Stage 4 for one utterance, from NumPy arrays to NumPy arrays. Options are in seconds.

Boundary ``i`` lies half a frame shift before the centre of frame ``i``. The pipeline reaches a
`mean_length` with one threshold for the whole corpus; these functions reach it within the utterance.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segment.core.arguments import (
    build_config,
    validate_array,
    validate_frame_shift,
    validate_seed,
)
from segment.core.arrays import IntArray
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.segmentation.boundaries import (
    convert_boundaries_to_segments,
    convert_mask_to_boundaries,
    filter_segment_lengths,
    find_rank_threshold,
    rank_scores,
)
from segment.segmentation.config import PeaksConfig, ThresholdConfig
from segment.segmentation.methods import Peaks, RankingMethod, Threshold


def find_peak_boundaries(
    boundariness: ArrayLike, *, frame_shift: float, seed: int = 0, **options: Any
) -> IntArray:
    """Find boundaries at the peaks of `boundariness`.

    Parameters
    ----------
    boundariness : shape (n_frames,)
        The score of the boundary before each frame.
    frame_shift
        Seconds between frames.
    seed
        Seed that breaks ties between peaks of equal height, if there is a `mean_length`.
    **options
        The options of the method ``peaks``, whose defaults are in `PeaksConfig`:

        - `prominence`: the score must rise and fall by more than this around a peak.
        - `edge`: peaks within this many seconds of either end are discarded.
        - `spacing`: of peaks within this many seconds of each other, the highest is kept.
        - `mean_length`: unless 0, only as many of the highest peaks are kept as give segments
          of this many seconds on average.

    Returns
    -------
    boundaries : shape (n_segments + 1,), int32
        Increasing frame indices, from 0 to `n_frames` inclusive.

    Examples
    --------
    >>> find_peak_boundaries([0, 0, 3, 0, 1, 0], frame_shift=0.01, edge=0).tolist()
    [0, 2, 4, 6]
    """
    config = build_config(PeaksConfig, options)
    return _find_boundaries(boundariness, Peaks(config), frame_shift, seed).values


def find_threshold_boundaries(
    boundariness: ArrayLike, *, frame_shift: float, seed: int = 0, **options: Any
) -> IntArray:
    """Find boundaries at the highest scores, as many as give a mean length (Duran et al. 2011).

    Parameters
    ----------
    boundariness : shape (n_frames,)
        The score of the boundary before each frame.
    frame_shift
        Seconds between frames.
    seed
        Seed that breaks ties between equal scores.
    **options
        `mean_length`, the mean segment length in seconds, whose default is in `ThresholdConfig`.
        The method's length limits move no boundary; `find_threshold_segments` applies them.

    Returns
    -------
    boundaries : shape (n_segments + 1,), int32
        Increasing frame indices, from 0 to `n_frames` inclusive. `n_segments` is
        ``ceil(n_frames * frame_shift / mean_length)``, and at most `n_frames`.

    Examples
    --------
    >>> find_threshold_boundaries([0, 1, 5, 4, 2, 0], frame_shift=0.01, mean_length=0.02).tolist()
    [0, 2, 3, 6]
    """
    for name in "min_length", "max_length":
        if name in options:
            raise InputError(
                f"{name} filters segments and moves no boundary; use find_threshold_segments"
            )
    config = build_config(ThresholdConfig, options)
    return _find_boundaries(boundariness, Threshold(config), frame_shift, seed).values


def find_threshold_segments(
    boundariness: ArrayLike, *, frame_shift: float, seed: int = 0, **options: Any
) -> IntArray:
    """Find the segments of `find_threshold_boundaries` whose lengths are within limits.

    Parameters
    ----------
    boundariness, frame_shift, seed
        As in `find_threshold_boundaries`.
    **options
        The options of the method ``threshold``, whose defaults are in `ThresholdConfig`:
        `mean_length`, and the inclusive limits `min_length` and `max_length`, all in seconds.

    Returns
    -------
    segments : shape (n_segments, 2), int32
        The first frame and the exclusive last frame of each segment.

    Examples
    --------
    >>> scores = [0, 1, 5, 4, 2, 0]
    >>> find_threshold_segments(scores, frame_shift=0.01, mean_length=0.02, min_length=0.02).tolist()
    [[0, 2], [3, 6]]
    """
    config = build_config(ThresholdConfig, options)
    boundaries = _find_boundaries(boundariness, Threshold(config), frame_shift, seed)
    keep_mask = filter_segment_lengths(
        boundaries,
        min_frames=config.min_length / frame_shift,
        max_frames=config.max_length / frame_shift,
    )
    return convert_boundaries_to_segments(boundaries).values[keep_mask.values]


def _find_boundaries(
    boundariness: ArrayLike, method: RankingMethod[Any], frame_shift: float, seed: int
) -> RaggedArray:
    scores = RaggedArray.from_arrays([validate_array(boundariness, "boundariness", ("n_frames",))])
    frame_shift, rng = validate_frame_shift(frame_shift), np.random.default_rng(validate_seed(seed))
    ranks = rank_scores(scores, method.find_eligible_frames(scores, frame_shift), rng)
    boundary_mask = ranks > 0
    if mean_length := method.config.mean_length:
        boundary_mask = ranks >= find_rank_threshold(
            [ranks],
            frame_count=len(ranks),
            utterance_count=1,
            mean_length=mean_length / frame_shift,
        )
    return convert_mask_to_boundaries(scores.with_values(boundary_mask))
