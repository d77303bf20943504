"""Stage 1 for one utterance, from NumPy arrays to NumPy arrays. Times are in seconds."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, overload

import numpy as np
import soxr
from numpy.typing import ArrayLike

from segment import SAMPLE_RATE
from segment.core.arguments import (
    build_config,
    convert_to_array,
    validate_array,
    validate_positive_number,
    validate_utterances,
)
from segment.core.arrays import Array, FloatArray
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_cepstra
from segment.features.config import EnvelopesConfig, FeaturesConfig, MfccConfig, PlpConfig
from segment.features.envelopes import compute_envelope_frames
from segment.features.mel import convert_seconds_to_samples
from segment.features.transforms import apply_cmvn, compute_cmvn_statistics
from segment.io.channels import CancellationDetector

FeaturesConfigT = TypeVar("FeaturesConfigT", bound=FeaturesConfig)

_MAX_CHANNEL_COUNT = 8
_MAX_AMPLITUDE = 2  # lossy decoders and resamplers overshoot 1 slightly
_CORPUS_OPTION_HINTS = {
    "cmvn": "pass the features of one speaker's utterances to segment.features.normalize_features",
    "vtln": "use segment.Model or a recipe, with the option features.vtln",
    "adapt_channel": "use segment.Model or a recipe, with the option features.adapt_channel",
}


def compute_mfcc(
    samples: ArrayLike, *, sample_rate: float = SAMPLE_RATE, **options: Any
) -> FloatArray:
    """Compute Kaldi's MFCCs, without dither or CMVN.

    Parameters
    ----------
    samples : shape (n_samples,) or (n_samples, n_channels)
        Floats in [-1, 1] or signed integers; see `convert_samples`.
    sample_rate
        Sample rate of `samples`, in Hz.
    **options
        The options of the method ``mfcc``, whose defaults are in `MfccConfig`: `frame_shift`,
        `frame_length` and `margin` (silence added to each end) in seconds, `low_freq` and
        `high_freq` in Hz, `window`, `preemphasis`, `num_mel_bins`, `num_ceps`, `use_energy`,
        `cepstral_lifter`, `masking`, `drop_first`, `deltas` and `unit_length`. `cmvn`, `vtln` and
        `adapt_channel` need a corpus, and cannot be true.

    Returns
    -------
    frames : shape (n_frames, n_dims), float32
        Frame ``i`` is centred at ``i * frame_shift + frame_length / 2 - margin`` seconds. Only
        complete frames are returned, but audio shorter than one frame is padded with zeros.

    Examples
    --------
    >>> samples = np.random.default_rng(0).uniform(-0.1, 0.1, 44100)
    >>> compute_mfcc(samples, sample_rate=44100, deltas=2).shape
    (98, 39)
    """
    return _compute_cepstra(samples, sample_rate, _build_features_config(MfccConfig, options))


def compute_plp(
    samples: ArrayLike, *, sample_rate: float = SAMPLE_RATE, **options: Any
) -> FloatArray:
    """Compute PLP cepstra (Hermansky 1990), without RASTA filtering or CMVN.

    Parameters
    ----------
    samples : shape (n_samples,) or (n_samples, n_channels)
        Floats in [-1, 1] or signed integers; see `convert_samples`.
    sample_rate
        Sample rate of `samples`, in Hz.
    **options
        The options of the method ``plp``, whose defaults are in `PlpConfig`: `frame_shift`,
        `frame_length` and `margin` in seconds, `high_freq` in Hz, `window`, `preemphasis`,
        `num_ceps`, `drop_first`, `deltas` and `unit_length`. `cmvn` cannot be true.

    Returns
    -------
    frames : shape (n_frames, n_dims), float32
        Framed as in `compute_mfcc`.

    Examples
    --------
    >>> compute_plp(np.zeros(16000), drop_first=True).shape
    (98, 12)
    """
    return _compute_cepstra(samples, sample_rate, _build_features_config(PlpConfig, options))


def compute_envelopes(
    samples: ArrayLike, *, sample_rate: float = SAMPLE_RATE, **options: Any
) -> FloatArray:
    """Compute gammatone band envelopes, the input of `segment.boundariness.compute_sonority`.

    Parameters
    ----------
    samples : shape (n_samples,) or (n_samples, n_channels)
        Floats in [-1, 1] or signed integers; see `convert_samples`.
    sample_rate
        Sample rate of `samples`, in Hz.
    **options
        The option of the method ``envelopes``, whose default is in `EnvelopesConfig`:
        `frame_shift` in seconds. `cmvn` cannot be true.

    Returns
    -------
    envelopes : shape (n_frames, 20), float32
        Linear amplitudes of bands whose centres are spaced logarithmically from 50 to 7,500 Hz.
        Frame ``i`` is centred at ``(i + 0.5) * frame_shift`` seconds.

    Examples
    --------
    >>> compute_envelopes(np.zeros(16000)).shape
    (100, 20)
    """
    config = _build_features_config(EnvelopesConfig, options)
    audio = RaggedArray.from_arrays([convert_samples(samples, sample_rate=sample_rate)])
    return compute_envelope_frames(audio, config).values


@overload
def normalize_features(frames: Array) -> FloatArray: ...
@overload
def normalize_features(frames: Sequence[Array]) -> list[FloatArray]: ...
def normalize_features(frames: Array | Sequence[Array]) -> FloatArray | list[FloatArray]:
    """Apply CMVN: give each dimension zero mean and unit variance. A constant dimension becomes 0.

    Parameters
    ----------
    frames : shape (n_frames, n_dims), or a list of such arrays
        The arrays of a list share one mean and variance. The pipeline normalises per speaker,
        which corresponds to a list of one speaker's utterances.

    Returns
    -------
    normalized : float32
        A new array, or a list of new arrays, with the shapes of `frames`.

    Examples
    --------
    >>> normalize_features(np.array([[1.0, 5.0], [3.0, 5.0]])).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """
    utterances = validate_utterances(frames)
    statistics = np.sum([compute_cmvn_statistics(values) for values in utterances], axis=0)
    normalized = apply_cmvn(utterances, statistics[None], np.zeros(len(utterances), np.int64))
    return list(normalized) if isinstance(frames, Sequence) else normalized.values


def convert_samples(samples: ArrayLike, *, sample_rate: float = SAMPLE_RATE) -> FloatArray:
    """Convert audio to 16 kHz mono floats in [-1, 1].

    Parameters
    ----------
    samples : shape (n_samples,) or (n_samples, n_channels)
        Floats in [-1, 1], or signed integers on the full scale of their type (that of int32 for
        int64). Up to 8 channels are averaged. Where their mean would cancel sound, as with an
        inverted channel, one channel is used instead.
    sample_rate
        Sample rate of `samples`, in Hz. Any rate but 16,000 is resampled with soxr.

    Returns
    -------
    samples : shape (about n_samples * 16000 / sample_rate,), float32

    Examples
    --------
    >>> convert_samples(np.array([[16384, 0], [-32768, -32768]], np.int16)).tolist()
    [0.25, -1.0]
    """
    sample_rate = validate_positive_number(sample_rate, "sample_rate")
    array = convert_to_array(samples, "samples")
    if array.dtype.kind not in "if":
        raise InputError(f"samples must be floats or signed integers, not {array.dtype}")
    if array.ndim not in (1, 2) or (array.ndim == 2 and array.shape[1] > _MAX_CHANNEL_COUNT):
        raise InputError(
            "samples must have shape (n_samples,) or (n_samples, n_channels) with at most "
            f"{_MAX_CHANNEL_COUNT} channels, not {array.shape}"
        )
    channels = validate_array(
        array[:, None] if array.ndim == 1 else array, "samples", ("n_samples", "n_channels")
    )
    if array.dtype.kind == "i":
        channels = channels / np.float32(min(np.iinfo(array.dtype).max + 1, 2**31))
    if (peak := np.abs(channels).max()) > _MAX_AMPLITUDE:
        raise InputError(
            f"samples must be in [-1, 1], but their peak is {peak:g}; divide them by their full scale"
        )
    mono = channels.mean(axis=1)
    if channels.shape[1] > 1:
        detector = CancellationDetector(sample_rate)
        detector.add_block(channels)
        if selection := detector.select_channels():
            mono = selection.repair_mean(mono, channels, 0)
    return mono if sample_rate == SAMPLE_RATE else soxr.resample(mono, sample_rate, SAMPLE_RATE)


def _build_features_config(
    config_type: type[FeaturesConfigT], options: Mapping[str, Any]
) -> FeaturesConfigT:
    config = build_config(config_type, options)
    for name, hint in _CORPUS_OPTION_HINTS.items():
        if options.get(name):
            raise InputError(f"{name} needs a corpus, not one utterance; {hint}")
    return config


def _compute_cepstra(
    samples: ArrayLike, sample_rate: float, config: MfccConfig | PlpConfig
) -> FloatArray:
    mono = convert_samples(samples, sample_rate=sample_rate)
    audio = RaggedArray.from_arrays([np.pad(mono, convert_seconds_to_samples(config.margin))])
    return compute_cepstra(audio, config).values
