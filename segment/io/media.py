"""Decoding with FFmpeg's libraries through PyAV: compressed audio, and the sound of video files.

PyAV is slow to import, so this module is imported only for a file that libsndfile cannot decode.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from segment.core.arrays import Array
from segment.io.audio_tags import skip_tags
from segment.io.audio_types import (
    BLOCK_SAMPLES,
    AudioBlock,
    CorruptAudioError,
    NoAudioTrackError,
    make_truncation_error,
)
from segment.io.file_view import FileView
from segment.io.media_headers import read_declared_size
from segment.io.media_timeline import TimedFrame, align_frames

# Formats are named by their FFmpeg demuxers. Each is in exactly one of the first four sets.
_TIMED_FORMATS = {"mov", "matroska", "avi", "asf", "flv", "ogg", "mxf", "rm"}
_BROADCAST_FORMATS = {"mpegts", "mpeg"}  # timed, with a clock that may be reset
_SIZED_FORMATS = {"wav", "w64", "aiff", "caf", "au", "flac", "wv", "tta", "ape", "tak", "dv", "dsf"}
_RAW_FORMATS = {"mp3", "aac", "loas", "ac3", "eac3", "dts", "amr", "qcp", "dss", "oma"}
# Playlists (hls, dash, concat, sdp) are not listed, and no protocol is, so FFmpeg opens nothing.
_CONTAINER_OPTIONS = {
    "format_whitelist": ",".join(
        _TIMED_FORMATS | _BROADCAST_FORMATS | _SIZED_FORMATS | _RAW_FORMATS
    ),
    "protocol_whitelist": "none",
}
# PyAV 17, the last for Python 3.10, raises an error for a tag that is not UTF-8 unless told otherwise.
_OPEN_ARGUMENTS: dict[str, Any] = {"container_options": _CONTAINER_OPTIONS} | (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)
_EXACT_DURATION_FORMATS = {"mov", "mxf", "flac", "wv", "tta", "ape", "tak"}
_ZERO_BASED_FORMATS = {"mov", "matroska"}
_MAX_LEADING_SECONDS = 60  # a later start of all tracks is the clock of a live stream
_MAX_BROADCAST_GAP_SECONDS = 600
_MAX_MISSING_SECONDS = 0.25
_PACKET_HEAD_BYTES = 16
_MAX_PLANE_COUNT = 7  # PyAV 17 crashes when it converts a frame with more planes to an array
_MIN_ZERO_TAIL_BYTES = 8192
_MAX_SKIPPED_BYTES = 1024
_MAX_INVALID_PACKETS = 3  # a stream that was cut from a longer one starts and ends with some
# In pauses these codecs send packets of comfort noise, which FFmpeg rejects.
_DISCONTINUOUS_CODECS = {"amrnb", "amrwb"}
_WINDOW_COUNT = 16
_WINDOW_BYTES = 1 << 16


def probe_media_format(view: FileView) -> str:
    """Return the name of the format that the content of `view` has."""
    with _open_container(view) as container:
        return _get_format_name(container)


def read_media_duration(view: FileView) -> float:
    """Return the duration in seconds without decoding, or 0 if it cannot be estimated."""
    with _open_container(view) as container:
        format_name, stream = _get_format_name(container), _select_track(container)
        if format_name in ("mp3", "aac", "ac3", "eac3"):
            return _estimate_raw_duration(view, format_name)
        # FFmpeg guesses the duration of a file that was written without its length.
        if format_name not in _SIZED_FORMATS | {"ogg", "mxf"} and not read_declared_size(view):
            return 0.0
        if stream.duration or (container.start_time or 0) > _MAX_LEADING_SECONDS * av.time_base:
            return _convert_to_seconds(stream, stream.duration)
        return (container.duration or 0) / av.time_base


def decode_media(view: FileView, format_name: str | None = None) -> Iterator[AudioBlock]:
    """Yield the audio track that a player would play, with its times.

    The format is detected from the content, unless `format_name` is given. Raise `InputError` if
    the file is truncated or corrupt, and `NoAudioTrackError` if it is a video without sound.
    """
    with _open_container(view, format_name) as container:
        format_name, stream = _get_format_name(container), _select_track(container)
        context = stream.codec_context
        is_high_resolution = context.codec.lossless and context.format and context.format.bits > 16
        packets = _read_packets(container, stream)
        if format_name == "aac":
            packets = _validate_adjacent_packets(packets, view)
        frames = _decode_packets(packets, stream)
        if (first_frame := next(frames, None)) is None:
            return
        frames = chain([first_frame], frames)
        if format_name in _TIMED_FORMATS | _BROADCAST_FORMATS:
            max_gap = _MAX_BROADCAST_GAP_SECONDS if format_name in _BROADCAST_FORMATS else math.inf
            frames = align_frames(frames, _find_origin(container, first_frame.time or 0), max_gap)
        seconds = 0.0
        for samples, sample_rate in _join_frames(frames):
            seconds += len(samples) / sample_rate
            yield AudioBlock(
                samples, sample_rate, bool(is_high_resolution), len(container.streams.audio)
            )
        declared_seconds = _read_required_duration(container, stream, view)
        if declared_seconds - seconds > _MAX_MISSING_SECONDS:
            raise CorruptAudioError(
                f"the audio is truncated to {seconds:.2f} of {declared_seconds:.2f} s"
            )


@contextmanager
def _open_container(view: FileView, format_name: str | None = None) -> Iterator[InputContainer]:
    """Open `view`, and convert FFmpeg's errors to `InputError`."""
    if (declared_bytes := read_declared_size(view)) > view.size:
        raise make_truncation_error(view.size, declared_bytes)
    view.seek(0)
    try:
        with av.open(view, "r", format_name, **_OPEN_ARGUMENTS) as container:
            yield container
    except av.FFmpegError as error:
        raise CorruptAudioError(f"not readable as audio ({error.strerror})") from None


def _get_format_name(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def _convert_to_seconds(stream: av.stream.Stream, ticks: int | None) -> float:
    return float(ticks * stream.time_base) if ticks and stream.time_base else 0.0


def _read_required_duration(
    container: InputContainer, stream: av.AudioStream, view: FileView
) -> float:
    """Return the seconds that `stream` must last if `view` is complete, or 0 if that is unknown."""
    if _get_format_name(container) in _EXACT_DURATION_FORMATS:
        start = max(_convert_to_seconds(stream, stream.start_time), 0)
        return _convert_to_seconds(stream, stream.duration) - start
    # An interrupted copy may have its full size, with zeros for the rest.
    tail = view.read_at(view.size - _MIN_ZERO_TAIL_BYTES, _MIN_ZERO_TAIL_BYTES)
    if tail == bytes(_MIN_ZERO_TAIL_BYTES) and read_declared_size(view):
        return (container.duration or 0) / av.time_base
    return 0.0


def _select_track(container: InputContainer) -> av.AudioStream:
    """Return the default audio track, or else the first that has a decoder."""
    if not container.streams.audio and container.streams.video:
        raise NoAudioTrackError("the video has no audio track")
    tracks = [stream for stream in container.streams.audio if stream.codec_context is not None]
    if not tracks:
        raise CorruptAudioError("not readable as audio (no track has a known codec)")
    return max(tracks, key=lambda stream: bool(stream.disposition & Disposition.default))


def _find_origin(container: InputContainer, audio_start: float) -> float:
    """Return the timestamp that a player shows as 0, given that of the first audio frame."""
    video_starts = [
        _convert_to_seconds(stream, stream.start_time)
        for stream in container.streams.video
        if stream.start_time is not None and not stream.disposition & Disposition.attached_pic
    ]
    start = min([audio_start, *video_starts])
    is_zero_based = _get_format_name(container) in _ZERO_BASED_FORMATS
    return 0.0 if is_zero_based and start <= _MAX_LEADING_SECONDS else start


def _read_packets(container: InputContainer, stream: av.AudioStream) -> Iterator[av.Packet]:
    """Return the packets of `stream`, without reading those of other streams."""
    for other_stream in container.streams:
        if other_stream.index != stream.index:
            other_stream.discard = Discard.all
    return container.demux(stream)


def _validate_adjacent_packets(packets: Iterable[av.Packet], view: FileView) -> Iterator[av.Packet]:
    """Yield the `packets` of a raw stream, and refuse it if FFmpeg skipped damaged bytes of `view`.

    Each packet is located by its first bytes, since its `pos` does not count what was skipped.
    """
    position = None
    for packet in packets:
        if head := bytes(packet)[:_PACKET_HEAD_BYTES]:
            if position is None:
                position = next(view.iterate_matches(head), 0)
            elif view.read_at(position, len(head)) != head:
                position = skip_tags(view, position)
                skipped_bytes = view.read_at(position, _MAX_SKIPPED_BYTES).find(head)
                if skipped_bytes < 0:
                    raise CorruptAudioError(f"the audio is corrupt after byte {position}")
                position += skipped_bytes
            position += packet.size
        yield packet


def _decode_packets(packets: Iterable[av.Packet], stream: av.AudioStream) -> Iterator[TimedFrame]:
    """Yield the frames of `stream`. An invalid packet is silence, but more than a few are refused."""
    invalid_count, seconds_per_tick = 0, _convert_to_seconds(stream, 1)

    def convert_timestamp(ticks: int | None) -> float | None:
        return None if ticks is None else ticks * seconds_per_tick

    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            invalid_count += stream.codec_context.name not in _DISCONTINUOUS_CODECS
            if invalid_count > _MAX_INVALID_PACKETS:
                raise CorruptAudioError(
                    f"the audio is corrupt near {_convert_to_seconds(stream, packet.pts):.2f} s "
                    f"({error.strerror})"
                ) from None
            if (sample_rate := stream.codec_context.sample_rate) and stream.codec_context.channels:
                sample_count = round(_convert_to_seconds(stream, packet.duration) * sample_rate)
                silence = np.zeros((sample_count, stream.codec_context.channels), np.float32)
                yield TimedFrame(silence, sample_rate, convert_timestamp(packet.pts))
            continue
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            yield TimedFrame(_get_samples(frame), frame.sample_rate, convert_timestamp(frame.pts))


def _get_samples(frame: av.AudioFrame) -> Array:
    """Return the samples of `frame`, of shape (n_samples, n_channels) and any signed type."""
    if frame.format.is_planar and frame.layout.nb_channels > _MAX_PLANE_COUNT:
        (frame,) = av.AudioResampler(frame.format.packed).resample(frame)
    array: Array = frame.to_ndarray()
    if array.dtype == np.uint8:
        array = (array ^ 0x80).view(np.int8)
    return array.T if frame.format.is_planar else array.reshape(frame.samples, -1)


def _join_frames(frames: Iterable[TimedFrame]) -> Iterator[tuple[Array, int]]:
    """Join consecutive `frames` of one format, and yield float32 blocks with their sample rate."""
    sample_count = 0

    def get_block_key(frame: TimedFrame) -> tuple[int, np.dtype, int, int]:
        nonlocal sample_count
        length, channel_count = frame.samples.shape
        sample_count += length
        return frame.sample_rate, frame.samples.dtype, channel_count, sample_count // BLOCK_SAMPLES

    for (sample_rate, dtype, _, _), group in groupby(frames, get_block_key):
        samples = np.concatenate([frame.samples for frame in group], dtype=np.float32)
        if dtype.kind == "i":
            samples /= np.float32(-np.iinfo(dtype).min)
        yield samples, sample_rate


def _estimate_raw_duration(view: FileView, format_name: str) -> float:
    """Estimate the seconds in a stream without a header from the bit rate of evenly spaced windows.

    FFmpeg's own estimate uses the first frames, and is many times too long if they are silent.
    """
    step = max(view.size // _WINDOW_COUNT, _WINDOW_BYTES)
    seconds = 0.0
    for start in range(0, view.size, step):
        window = view.select_range(start, start + _WINDOW_BYTES)
        try:
            with _open_container(window, format_name) as container:
                stream = container.streams.audio[0]
                ticks = sum(packet.duration or 0 for packet in container.demux(stream))
                weight = min(step, view.size - start) / window.size
                seconds += weight * _convert_to_seconds(stream, ticks)
        except CorruptAudioError:  # the window is inside a tag
            continue
    return seconds
