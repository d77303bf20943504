"""Audio of any format, sample rate and channel count, read as 16 kHz mono."""

import tempfile
import wave
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np
import soxr

from segment import SAMPLE_RATE
from segment.core.arrays import Array, FloatArray
from segment.core.blocks import split_into_blocks
from segment.core.errors import InputError
from segment.io.audio_decoders import AudioDecoder, estimate_duration
from segment.io.audio_headers import iterate_chunks
from segment.io.audio_types import BLOCK_SAMPLES, AudioBlock
from segment.io.channels import CancellationDetector, ChannelSelection
from segment.io.file_view import FileView
from segment.io.files import open_atomic
from segment.io.pipes import is_pipe, resolve_location, run_pipe
from segment.io.wav_archive import select_wav_record


@dataclass(frozen=True)
class AudioStream:
    """A recording as blocks of 16 kHz mono int16 samples.

    `channel_count` is that of the source, and `track_count` its number of audio tracks, of which
    one is read. If `is_native`, the source is a WAV file that already holds exactly these samples.
    """

    blocks: Iterator[Array]
    channel_count: int
    track_count: int
    is_native: bool


def read_header_duration(path: Path, offset: int = 0) -> float:
    """Return the duration in seconds that a file's header declares, or 0 if it cannot be read.

    A nonzero `offset` is that of a record in an archive.
    """
    try:
        with path.open("rb", buffering=0) as file:
            return estimate_duration(_make_view(file, offset))
    except (OSError, InputError):
        return 0.0


@contextmanager
def open_audio(
    location: str, base_directory: Path, *, channel: int | None, scratch_directory: Path
) -> Iterator[AudioStream]:
    """Decode a file or a command's output in bounded memory.

    Parameters
    ----------
    location
        A path, an archive's path with ``:offset``, or a command that ends in ``|``.
    base_directory
        The directory in which `location` is resolved or run.
    channel
        The index of the channel to read, or None to mix all channels.
    scratch_directory
        The directory for temporary files.

    Raises
    ------
    InputError
        If any part of the recording is corrupt. For a video without sound, `NoAudioTrackError`.
    """
    with ExitStack() as stack:
        file: IO[bytes]
        if is_pipe(location):
            file = stack.enter_context(tempfile.TemporaryFile(dir=scratch_directory, buffering=0))
            run_pipe(location, base_directory, file)
            offset = 0
        else:
            path, offset = resolve_location(location, base_directory)
            try:
                file = stack.enter_context(path.open("rb", buffering=0))
            except OSError as error:
                raise InputError(f"{error.strerror}; check its path and permissions") from None
        decoder = AudioDecoder(_make_view(file, offset))
        converter = _MonoConverter(stack.enter_context(_open_spool(scratch_directory)), channel)
        converter.convert_blocks(decoder.decode_blocks)
        if not converter.channel_count:
            raise InputError("the audio has no samples; restore it, or remove it")
        yield AudioStream(
            converter.read_int16_blocks(),
            converter.channel_count,
            converter.track_count,
            decoder.is_native and not is_pipe(location),
        )


def read_audio(path: Path) -> Array:
    """Read a whole file as 16 kHz int16 samples of shape (n_samples,), mixing its channels."""
    try:
        with open_audio(
            path.name, path.parent, channel=None, scratch_directory=Path(tempfile.gettempdir())
        ) as audio:
            return np.concatenate(list(audio.blocks))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def convert_audio(samples: FloatArray, sample_rate: int) -> Array:
    """Convert float32 `samples` of shape (n_samples, n_channels) as `read_audio` converts a file."""
    blocks = [
        AudioBlock(samples[rows], sample_rate, is_high_resolution=True)
        for rows in split_into_blocks(len(samples), BLOCK_SAMPLES)
    ]
    with _open_spool(Path(tempfile.gettempdir())) as spool:
        converter = _MonoConverter(spool, None)
        converter.convert_blocks(lambda: blocks)
        return np.concatenate([np.zeros(0, "<i2"), *converter.read_int16_blocks()])


def write_wav(path: Path, blocks: Iterable[Array]) -> None:
    """Write `blocks` of int16 samples as the 16 kHz mono WAV file that Kaldi expects."""
    with open_atomic(path) as file, wave.open(file, "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            writer.writeframesraw(block.data)


def read_spans(path: str | Path, starts: FloatArray, ends: FloatArray) -> list[Array]:
    """Read spans of a 16 kHz mono int16 WAV file.

    Parameters
    ----------
    starts, ends : shape (n_spans,)
        Seconds from the start of the recording.

    Returns
    -------
    spans
        The int16 samples of each span, zero-padded where it extends outside the recording.
    """
    spans = []
    with open(path, "rb", buffering=0) as file:
        data_offset, sample_count = next(
            (offset, chunk_bytes // 2)
            for chunk_id, offset, chunk_bytes in iterate_chunks(
                FileView.from_descriptor(file.fileno())
            )
            if chunk_id == b"data"
        )
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            start_sample, end_sample = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
            samples = np.zeros(end_sample - start_sample, "<i2")
            left_padding = max(-start_sample, 0)
            file.seek(data_offset + 2 * max(start_sample, 0))
            file.readinto(
                samples[left_padding : max(sample_count - start_sample, left_padding)].data
            )
            spans.append(samples)
    return spans


class WavAudio:
    """The `AudioSource` of 16 kHz mono int16 WAV files, whose `paths` are keyed by recording id."""

    def __init__(self, paths: Mapping[str, str | Path]) -> None:
        self._paths = paths

    def read_spans(self, recording: str, starts: FloatArray, ends: FloatArray) -> list[Array]:
        """Read int16 spans of `recording`, given in seconds."""
        return read_spans(self._paths[recording], starts, ends)


def convert_int16_to_float(samples: Array) -> FloatArray:
    """Scale int16 `samples` to float32 in [-1, 1)."""
    return samples * np.float32(1 / 32768)


def _make_view(file: IO[bytes], offset: int) -> FileView:
    """Return all of `file`, or the archive record at `offset` if that is not 0."""
    view = FileView.from_descriptor(file.fileno())
    return select_wav_record(view, offset) if offset else view


def _open_spool(scratch_directory: Path) -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(16 * BLOCK_SAMPLES, dir=str(scratch_directory))


class _MonoConverter:
    """Converts `channel`, or the mix of all channels, to 16 kHz int16.

    The gain depends on the peak, so all samples first go to `spool` as float32. A section is a run
    of blocks with one sample rate and channel count.
    """

    def __init__(self, spool: IO[bytes], channel: int | None) -> None:
        self.channel_count = self.track_count = 0
        self._spool, self._channel = spool, channel
        self._peak, self._is_high_resolution = 0.0, False

    def convert_blocks(self, decode_blocks: Callable[[], Iterable[AudioBlock]]) -> None:
        """Spool the result of `decode_blocks`, which is called again if the channels' mean cancels."""
        if selections := self._spool_sections(decode_blocks(), {}):
            self._spool.seek(0)
            self._peak = 0.0
            self._spool_sections(decode_blocks(), selections)

    def read_int16_blocks(self) -> Iterator[Array]:
        """Yield the converted samples."""
        # 16 bits hold neither floats beyond full scale nor the detail of a very quiet 24-bit file.
        is_quiet = 0 < self._peak < 2**-7 and self._is_high_resolution
        gain = 32768 * (1 / self._peak if self._peak > 2 else 0.25 / self._peak if is_quiet else 1)
        self._spool.seek(0)
        while content := self._spool.read(4 * BLOCK_SAMPLES):
            scaled = np.frombuffer(content, np.float32) * np.float32(gain)
            yield np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled).astype("<i2")

    def _spool_sections(
        self, blocks: Iterable[AudioBlock], selections: Mapping[int, ChannelSelection]
    ) -> dict[int, ChannelSelection]:
        """Spool `blocks` with `selections`, and return those that are needed, by section index."""
        needed_selections = {}
        sections = groupby(blocks, lambda block: (block.sample_rate, block.samples.shape[1]))
        for index, ((sample_rate, channel_count), section) in enumerate(sections):
            self.channel_count = max(self.channel_count, channel_count)
            detector = CancellationDetector(sample_rate)
            mono_blocks = self._mix_blocks(section, detector, selections.get(index))
            for mono in _resample_blocks(mono_blocks, sample_rate):
                self._peak = max(self._peak, float(np.abs(mono).max(initial=0)))
                self._spool.write(mono.data)
            if selection := detector.select_channels():
                needed_selections[index] = selection
        return needed_selections

    def _mix_blocks(
        self,
        section: Iterable[AudioBlock],
        detector: CancellationDetector,
        selection: ChannelSelection | None,
    ) -> Iterator[FloatArray]:
        """Yield `section` as mono blocks. A mean is repaired by `selection`, or else analysed."""
        start = 0
        for samples, _, is_high_resolution, track_count in section:
            self._is_high_resolution |= is_high_resolution
            self.track_count, channel_count = max(self.track_count, track_count), samples.shape[1]
            is_mixed = channel_count > 1 and self._channel is None
            if is_mixed:
                mono = np.einsum("ij->i", samples) / np.float32(channel_count)
            else:
                mono = np.ascontiguousarray(samples[:, min(self._channel or 0, channel_count - 1)])
            if not np.isfinite(mono).all():
                raise InputError("the audio has NaN or infinite samples; export it again")
            if selection:
                mono = selection.repair_mean(mono, samples, start)
            elif is_mixed:
                detector.add_block(samples)
            start += len(samples)
            yield mono


def _resample_blocks(blocks: Iterable[FloatArray], sample_rate: int) -> Iterator[FloatArray]:
    """Yield the mono `blocks` at 16 kHz."""
    if sample_rate == SAMPLE_RATE:
        yield from blocks
        return
    resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
