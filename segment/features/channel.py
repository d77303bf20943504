"""What the recordings have done to the speech: limited its bandwidth, or smeared it by reverberation.

If only some speakers have the high mel bands, the units divide the speakers instead of the sounds.
"""

from collections.abc import Sequence

import numpy as np

from segment.core.arrays import FloatArray

_REFERENCE_HZ = (1000, 3400)
_MAX_CUTOFF_HZ = 6000  # above which a missing band matters too little
_MISSING_LOG_ENERGY = -6.0  # 26 dB, of a band's loud frames against those of the reference bands
_MIN_SPEECH_FRACTION = 0.15  # that must lack a band for all speakers to lose it
_DECAY_BAND_HZ = (250, 3000)
_DECAY_PERCENTILE = 3
# The fastest decays of log energy per second, in dry and in reverberant speech.
_DECAY_RATES = (-117.0, -73.0)


def count_shared_bands(
    speaker_log_mels: Sequence[FloatArray], speaker_seconds: FloatArray, centres_hz: FloatArray
) -> int:
    """Return how many of the lowest mel bands nearly all of the speech has.

    Parameters
    ----------
    speaker_log_mels : one array of shape (n_frames, n_bands) per speaker
        A sample of the speaker's log mel energies.
    speaker_seconds : shape (n_speakers,)
        The duration of each speaker's speech.
    centres_hz : shape (n_bands,)
    """
    counts = np.array([_count_present_bands(each, centres_hz) for each in speaker_log_mels])
    order = np.argsort(counts, kind="stable")
    fractions = np.cumsum(speaker_seconds[order]) / speaker_seconds.sum()
    return int(counts[order[np.searchsorted(fractions, _MIN_SPEECH_FRACTION)]])


def estimate_reverberation(
    log_mel: FloatArray, centres_hz: FloatArray, frame_shift: float
) -> float:
    """Rate `log_mel` frames from 0, if the energy can drop as at a stop closure, to 1 if it cannot."""
    band_mask = (centres_hz >= _DECAY_BAND_HZ[0]) & (centres_hz <= _DECAY_BAND_HZ[1])
    if len(log_mel) < 2 or not band_mask.any():
        return 0.0
    rates = np.diff(log_mel[:, band_mask].mean(axis=1)) / frame_shift
    return float(np.interp(np.percentile(rates, _DECAY_PERCENTILE), _DECAY_RATES, (0, 1)))


def _count_present_bands(log_mel: FloatArray, centres_hz: FloatArray) -> int:
    levels = np.percentile(log_mel, 97, axis=0)
    is_reference = (centres_hz >= _REFERENCE_HZ[0]) & (centres_hz <= _REFERENCE_HZ[1])
    if not is_reference.any():
        return len(levels)
    is_present = levels >= np.median(levels[is_reference]) + _MISSING_LOG_ENERGY
    last_index = int(np.flatnonzero(is_present | (centres_hz <= _REFERENCE_HZ[1]))[-1])
    is_narrow = centres_hz[last_index] < _MAX_CUTOFF_HZ and last_index < len(levels) - 1
    # The last band that is present straddles the cutoff.
    return last_index if is_narrow else len(levels)
