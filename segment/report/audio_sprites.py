"""The report's audio: clips concatenated into sprites of FLAC, which every browser decodes exactly."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray
from segment.io.audio import convert_int16_to_float, read_spans
from segment.report.budget import MAX_AUDIO_BYTES_PER_SECOND

MAX_CLIP_JSON_BYTES = 80
"""Upper bound on the JSON size of the clip that `AudioSpriteBuilder.add_clip` returns."""

_SPRITE_SAMPLES = 20 * SAMPLE_RATE  # a new sprite starts once the current one has this length
_TARGET_PEAK = 0.8
_MAX_GAIN = 16  # keeps silence from being amplified to the level of speech
_MIN_QUANTIZATION_STEP = 16  # in 16-bit sample values


class AudioSpriteBuilder:
    """A collector of clips from the recordings in `audio_paths`, which has None for no audio."""

    def __init__(self, audio_paths: Sequence[Path | None]) -> None:
        self._audio_paths = audio_paths
        self._sprites: list[list[tuple[Path, int, int]]] = []
        self._next_offset = _SPRITE_SAMPLES  # makes the first clip start a sprite
        self.total_seconds = 0.0

    def add_clip(self, recording_index: int, start: float, end: float) -> dict[str, int] | None:
        """Add the audio from `start` to `end` seconds of a recording, and return its location.

        Samples "first" up to "last" of the recording are stored from sample "offset" of the sprite
        with index "sprite". The result is None if the recording has no audio.
        """
        if (path := self._audio_paths[recording_index]) is None:
            return None
        if self._next_offset >= _SPRITE_SAMPLES:
            self._sprites.append([])
            self._next_offset = 0
        first_sample, last_sample = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
        clip = {
            "sprite": len(self._sprites) - 1,
            "offset": self._next_offset,
            "first": first_sample,
            "last": last_sample,
        }
        self._sprites[-1].append((path, first_sample, last_sample))
        self._next_offset += last_sample - first_sample
        self.total_seconds += end - start
        return clip

    def encode_sprites(self) -> Iterator[bytes]:
        """Yield each sprite as a FLAC file, with every clip peak-normalised."""
        for sprite in self._sprites:
            yield _encode_flac(np.concatenate([read_normalized_clip(*clip) for clip in sprite]))


def read_normalized_clip(path: Path, first_sample: int, last_sample: int) -> FloatArray:
    """Read samples of a recording, scaled to a common peak."""
    starts, ends = np.array([[first_sample], [last_sample]]) / SAMPLE_RATE
    samples = convert_int16_to_float(read_spans(path, starts, ends)[0])
    return samples * (_TARGET_PEAK / np.abs(samples).max(initial=_TARGET_PEAK / _MAX_GAIN))


def _encode_flac(samples: FloatArray) -> bytes:
    """Encode `samples` with the finest quantisation that fits `MAX_AUDIO_BYTES_PER_SECOND`."""
    max_bytes = MAX_AUDIO_BYTES_PER_SECOND * max(len(samples) / SAMPLE_RATE, 1)
    step = _MIN_QUANTIZATION_STEP
    while True:
        quantized = (np.rint(samples * (32768 / step)) * step).astype(np.int16)
        soundfile.write(file := io.BytesIO(), quantized, SAMPLE_RATE, "PCM_16", format="FLAC")
        if (excess_bytes := len(file.getbuffer()) - max_bytes) <= 0:
            return file.getvalue()
        # Each doubling of the step saves about one bit per sample.
        step <<= math.ceil(8 * excess_bytes / len(samples))
