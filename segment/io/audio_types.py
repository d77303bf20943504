"""The block type and the errors that all audio decoders share."""

from typing import NamedTuple

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray
from segment.core.errors import InputError

BLOCK_SAMPLES = 60 * SAMPLE_RATE


class AudioBlock(NamedTuple):
    """Float32 `samples` of shape (n_samples, n_channels), at `sample_rate` in Hz.

    `is_high_resolution` says that the source has more than 16 bits. `track_count` is the number of
    audio tracks in the source, of which the samples are one.
    """

    samples: FloatArray
    sample_rate: int
    is_high_resolution: bool
    track_count: int = 1


class CorruptAudioError(InputError):
    """A recording cannot be decoded completely. The message is the cause; a remedy is appended."""

    def __str__(self) -> str:
        return f"{super().__str__()}; restore it, or convert it to WAV or FLAC"


class NoAudioTrackError(InputError):
    """A valid video file has no audio track."""


def make_truncation_error(actual_bytes: int, declared_bytes: int) -> CorruptAudioError:
    """Return the error for a file that has `actual_bytes` of its `declared_bytes`."""
    return CorruptAudioError(f"the audio is truncated to {actual_bytes} of {declared_bytes} bytes")
