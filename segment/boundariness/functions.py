"""Stage 3 for one utterance, from NumPy arrays to NumPy arrays. Times are in seconds.

Score ``t`` of each measure is for the boundary before frame ``t``. The pipeline applies CMVN first
unless the option `cmvn` is false; `segment.features.normalize_features` does the same. The measures
``context``, ``transition`` and ``entropy`` are fitted on a corpus, so they need `segment.Model`.
"""

from typing import Any

from numpy.typing import ArrayLike

from segment.boundariness.config import (
    ChangeConfig,
    DissimilarityConfig,
    MinimumPairDistanceConfig,
    SonorityConfig,
)
from segment.boundariness.distances import (
    compute_frame_distances,
)
from segment.boundariness.methods import (
    Change,
    Dissimilarity,
    FrameMeasure,
    MinimumPairDistance,
    Sonority,
)
from segment.core.arguments import (
    build_config,
    validate_array,
    validate_frame_shift,
    validate_frames,
)
from segment.core.arrays import FloatArray
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray

_NEGATIVE_TOLERANCE = 1e-3  # of the maximum; rounding can make an envelope slightly negative


def compute_distance(frames: ArrayLike) -> FloatArray:
    """Compute the Euclidean distance of each frame from the previous one (Duran et al. 2011, b_d).

    Parameters
    ----------
    frames : shape (n_frames, n_dims)

    Returns
    -------
    boundariness : shape (n_frames,), float32
        0 at frame 0.

    Examples
    --------
    >>> compute_distance([[0, 0], [3, 4], [3, 4]]).tolist()
    [0.0, 5.0, 0.0]
    """
    return compute_frame_distances(RaggedArray.from_arrays([validate_frames(frames)])).values


def compute_mpd(frames: ArrayLike, *, frame_shift: float, **options: Any) -> FloatArray:
    """Compute the minimum pair distance (Duran et al. 2011, b_m).

    This is the minimum Euclidean distance between a frame in the window before a boundary and a
    frame in the window after it, so a brief outlier gets a low score.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    frame_shift
        Seconds between frames.
    **options
        The option of the method ``mpd``, whose default is in `MinimumPairDistanceConfig`:
        `width`, the length of each window in seconds.

    Returns
    -------
    boundariness : shape (n_frames,), float32
        0 at frame 0.

    Examples
    --------
    >>> compute_mpd([[0], [9], [0], [0], [4], [4]], frame_shift=0.01, width=0.02).tolist()
    [0.0, 0.0, 0.0, 0.0, 4.0, 0.0]
    """
    measure = MinimumPairDistance(build_config(MinimumPairDistanceConfig, options))
    return _score_utterance(measure, validate_frames(frames), frame_shift)


def compute_change(frames: ArrayLike, *, frame_shift: float, **options: Any) -> FloatArray:
    """Compute the distance between the mean frames of the windows before and after each boundary.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    frame_shift
        Seconds between frames.
    **options
        The option of the method ``change``, whose default is in `ChangeConfig`: `width`, the
        length of each window in seconds.

    Returns
    -------
    boundariness : shape (n_frames,), float32
        In [0, 1], as a fraction of the utterance's maximum; 0 at frame 0.

    Examples
    --------
    >>> compute_change([[0], [0], [0], [4], [4], [4]], frame_shift=0.01, width=0.02).tolist()
    [0.0, 0.0, 0.5, 1.0, 0.5, 0.0]
    """
    measure = Change(build_config(ChangeConfig, options))
    return _score_utterance(measure, validate_frames(frames), frame_shift)


def compute_dissimilarity(frames: ArrayLike, *, frame_shift: float, **options: Any) -> FloatArray:
    """Compute a moving average of the cosine distance between adjacent frames.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    frame_shift
        Seconds between frames.
    **options
        The option of the method ``dissimilarity``, whose default is in `DissimilarityConfig`:
        `width`, the length of the moving average in seconds.

    Returns
    -------
    boundariness : shape (n_frames,), float32
        In standard deviations from the utterance's mean.

    Examples
    --------
    >>> frames = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> int(compute_dissimilarity(frames, frame_shift=0.01, width=0.01).argmax())
    2
    """
    measure = Dissimilarity(build_config(DissimilarityConfig, options))
    return _score_utterance(measure, validate_frames(frames), frame_shift)


def compute_sonority(envelopes: ArrayLike, *, frame_shift: float, **options: Any) -> FloatArray:
    """Compute negative sonority (Räsänen, Doyle and Frank 2018), which peaks between syllables.

    Parameters
    ----------
    envelopes : shape (n_frames, n_bands)
        The result of `segment.features.compute_envelopes`, without CMVN.
    frame_shift
        Seconds between frames.
    **options
        The options of the method ``sonority``, whose defaults are in `SonorityConfig`: the
        oscillator's `frequency` in Hz and its quality factor `q`, and `bands`, the number of
        strongest bands that are combined.

    Returns
    -------
    boundariness : shape (n_frames,), float32
        From -1 at the most sonorous frame to 0 at the least sonorous.
    """
    config = build_config(SonorityConfig, options)
    values = validate_array(envelopes, "envelopes", ("n_frames", "n_bands"))
    if values.min() < -_NEGATIVE_TOLERANCE * values.max():
        raise InputError(
            f"envelopes must not be negative, but their minimum is {values.min():g}; "
            "use segment.features.compute_envelopes, without normalize_features"
        )
    return _score_utterance(Sonority(config), values, frame_shift)


def _score_utterance(
    measure: FrameMeasure[Any], frames: FloatArray, frame_shift: float
) -> FloatArray:
    utterance = RaggedArray.from_arrays([frames])
    return measure.score_frames(utterance, validate_frame_shift(frame_shift)).values
