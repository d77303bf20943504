"""The streams of an MP3 file, found from its frame headers.

An MP3 file is any sequence of frames and tags. A stream may start with a Xing frame, which declares
its length and the encoder's delay and padding; decoders apply only the first one in a file.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from segment.io.audio_tags import skip_tags
from segment.io.audio_types import CorruptAudioError
from segment.io.file_view import FileView

# By the header's version field (MPEG-2.5, 2, 1), and by whether it is MPEG-1 and its layer.
_SAMPLE_RATES = {0: (11025, 12000, 8000), 2: (22050, 24000, 16000), 3: (44100, 48000, 32000)}
_KILOBIT_RATES = {
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_SYNC_PATTERN = re.compile(rb"\xff[\xe2-\xfd]|ID3[\2-\4]\0|APETAGEX")
_HEAD_BYTES = 64  # enough for a frame's header, side information and Xing counts
_VBRI_OFFSET = 36
_READ_BYTES = 1 << 18
_SYNC_FRAME_COUNT = 3
_MAX_UNKNOWN_BYTES = 2048  # a little more than the largest frame


class Mp3Stream(NamedTuple):
    """The bytes of one stream. If `has_exact_header`, its Xing frame declares all its frames."""

    view: FileView
    has_exact_header: bool


class _Frame(NamedTuple):
    byte_count: int
    xing_offset: int
    encoding: tuple[int, int, bool]  # sample rate, layer, and whether it is mono


class _LengthHeader(NamedTuple):
    """The counts that a Xing or VBRI frame declares, or 0 for those that it omits."""

    frame_count: int
    byte_count: int
    is_xing: bool


def starts_with_mp3_frames(view: FileView, offset: int = 0) -> bool:
    """Return whether consecutive frames of one sample rate and layer start at `offset`."""
    encodings = set()
    for _ in range(_SYNC_FRAME_COUNT):
        if not (frame := _parse_header(view.read_at(offset, 4))):
            return False
        encodings.add(frame.encoding[:2])
        offset += frame.byte_count
        if offset == view.size:
            break
    return len(encodings) == 1


def has_xing_frame(view: FileView) -> bool:
    """Return whether `view` starts with a Xing frame that declares a frame count."""
    header = _parse_length_header(view.read_at(0, _HEAD_BYTES))
    return bool(header and header.is_xing and header.frame_count)


def split_mp3_streams(view: FileView) -> Iterator[Mp3Stream]:
    """Yield the streams of `view`, without tags. Raise `InputError` if one lacks frames."""
    start, _ = _find_next_frame(view, 0)
    while start < view.size:
        header = _parse_length_header(view.read_at(start, _HEAD_BYTES))
        declared_end = start + header.byte_count if header else start
        if start < declared_end <= view.size <= skip_tags(view, declared_end):
            # An intact file needs no scan, since the decoder counts its samples.
            stream = view.select_range(start, declared_end)
            yield Mp3Stream(stream, has_xing_frame(stream))
            return
        end, frame_count = _scan_frames(view, start)
        # Encoders differ on whether the declared count includes the frame that declares it.
        if header and frame_count < header.frame_count:
            raise CorruptAudioError(
                f"the audio is truncated to {frame_count} of {header.frame_count} MP3 frames"
            )
        stream = view.select_range(start, end)
        if frame_count > bool(header):
            is_counted = header is not None and frame_count <= header.frame_count + 1
            yield Mp3Stream(stream, is_counted and has_xing_frame(stream))
        start, unknown_bytes = _find_next_frame(view, end)
        if (
            start < view.size
            and unknown_bytes > _MAX_UNKNOWN_BYTES
            and not _parse_length_header(view.read_at(start, _HEAD_BYTES))
        ):
            raise CorruptAudioError(f"the audio is corrupt from byte {end} to byte {start}")


def _scan_frames(view: FileView, start: int) -> tuple[int, int]:
    """Return the end and the count of the consecutive frames that form the stream at `start`."""
    position, frame_count, encoding = start, 0, None
    block, block_start = b"", start
    while True:
        if position + _HEAD_BYTES > block_start + len(block):
            block, block_start = view.read_at(position, _READ_BYTES), position
        head = block[position - block_start : position - block_start + _HEAD_BYTES]
        frame = _parse_header(head[:4])
        if not frame or position + frame.byte_count > view.size:
            return max(position, start + 1), frame_count
        if frame_count and (frame.encoding != encoding or _parse_length_header(head)):
            return position, frame_count
        position += frame.byte_count
        frame_count, encoding = frame_count + 1, frame.encoding


def _find_next_frame(view: FileView, position: int) -> tuple[int, int]:
    """Return the offset of the next frame, or the size of `view`, and the non-tag bytes before it."""
    unknown_bytes = 0
    while (position := skip_tags(view, position)) < view.size:
        if starts_with_mp3_frames(view, position):
            break
        block = view.read_at(position + 1, _MAX_UNKNOWN_BYTES)
        match = _SYNC_PATTERN.search(block)
        # The next block overlaps this one, so that no pattern is split.
        step = 1 + (match.start() if match else max(len(block) - 8, 0))
        position, unknown_bytes = position + step, unknown_bytes + step
    return min(position, view.size), unknown_bytes


def _parse_header(header: bytes) -> _Frame | None:
    """Parse the four bytes of a frame header of layer II or III. Return None if they are not one."""
    if len(header) < 4 or header[0] != 0xFF or header[1] < 0xE0:
        return None
    return _make_frame(header[1], header[2], header[3] >> 6 == 3)


@cache
def _make_frame(format_byte: int, rate_byte: int, is_mono: bool) -> _Frame | None:
    version, layer = format_byte >> 3 & 3, 4 - (format_byte >> 1 & 3)
    bit_rate_index, sample_rate_index = rate_byte >> 4, rate_byte >> 2 & 3
    if version == 1 or layer not in (2, 3) or bit_rate_index in (0, 15) or sample_rate_index == 3:
        return None
    is_mpeg1, sample_rate = version == 3, _SAMPLE_RATES[version][sample_rate_index]
    bytes_per_second = 125 * _KILOBIT_RATES[is_mpeg1, layer][bit_rate_index - 1]
    sample_count = 1152 if is_mpeg1 or layer == 2 else 576
    side_information_bytes = ((17, 9), (32, 17))[is_mpeg1][is_mono]
    return _Frame(
        sample_count * bytes_per_second // sample_rate + (rate_byte >> 1 & 1),
        4 + side_information_bytes,
        (sample_rate, layer, is_mono),
    )


def _parse_length_header(head: bytes) -> _LengthHeader | None:
    """Parse the first bytes of a frame. Return None unless it is a Xing or VBRI frame."""

    def read_integer(offset: int) -> int:
        return int.from_bytes(head[offset : offset + 4], "big")

    if not (frame := _parse_header(head[:4])):
        return None
    if head.startswith((b"Xing", b"Info"), frame.xing_offset):
        flags, counts_offset = read_integer(frame.xing_offset + 4), frame.xing_offset + 8
        frame_count = read_integer(counts_offset) if flags & 1 else 0
        byte_count = read_integer(counts_offset + 4 * (flags & 1)) if flags & 2 else 0
        return _LengthHeader(frame_count, byte_count, True)
    if head.startswith(b"VBRI", _VBRI_OFFSET):
        return _LengthHeader(
            read_integer(_VBRI_OFFSET + 14), read_integer(_VBRI_OFFSET + 10), False
        )
    return None
