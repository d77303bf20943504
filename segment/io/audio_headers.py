"""The headers of WAV, RF64, Wave64, AIFF, CAF, AU and SPHERE files, checked against their data.

libsndfile accepts a truncated file, and stops where a header that declares too little says so.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from segment.core.errors import InputError
from segment.io.audio_tags import find_trailing_tags, skip_tags
from segment.io.audio_types import make_truncation_error
from segment.io.file_view import FileView

_SPHERE_HEADER_BYTES = 1024
_MAX_UINT32 = 0xFFFFFFFF
# Programs that write to a pipe declare a size just under 2 GiB, 4 GiB or the maximum of 64 bits.
_PLACEHOLDER_SIZES = (
    range(0x7EFFFF00, 0x7F000100),
    range(0x7FFF0000, 0x80000100),
    range(0xFFFF0000, 1 << 32),
    range(1 << 62, 1 << 64),
)
_MIN_UNDECLARED_AUDIO_BYTES = 1024
_SEARCH_BYTES = 1 << 20
_CHUNK_ID_PATTERN = re.compile(rb"[ -~]{4}")
_METADATA_ID_PATTERN = re.compile(
    rb"LIST|list|id3 |ID3[ \2-\4]|cue |bext|iXML|axml|_PMX|smpl|inst|acid|cart|levl|PEAK|JUNK|junk"
    rb"|PAD |DISP|NAME|AUTH|ANNO|COMT|MARK|INST|APPL|info|free"
)


class _ChunkFormat(NamedTuple):
    """The layout of a container of chunks."""

    first_offset: int
    id_bytes: int
    size_field: struct.Struct
    alignment: int
    data_id: bytes = b"data"
    counted_header_bytes: int = 0  # the part of a chunk's header that its size includes


_RIFF = _ChunkFormat(12, 4, struct.Struct("<I"), 2)
_RIFX = _ChunkFormat(12, 4, struct.Struct(">I"), 2)
_AIFF = _RIFX._replace(data_id=b"SSND")
_WAVE64 = _ChunkFormat(40, 16, struct.Struct("<Q"), 8, counted_header_bytes=24)
_CAF = _ChunkFormat(8, 4, struct.Struct(">Q"), 1)
_HEADER_PATTERN = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....WAVE|(FORM)....AIF[FC]|(riff|caff|\.snd|dns\.|NIST)", re.DOTALL
)
_CHUNK_FORMATS = {b"RIFX": _RIFX, b"FORM": _AIFF, b"riff": _WAVE64, b"caff": _CAF}


def has_pcm_header(content: bytes) -> bool:
    """Return whether `content`, the first 12 bytes of a file, belong to one of these containers."""
    return bool(_HEADER_PATTERN.match(content))


def split_pcm_streams(view: FileView) -> list[FileView]:
    """Return each of the files that are concatenated in `view`, with a header that fits its data.

    An intact file gives `view` itself. Raise `InputError` if a file is truncated.
    """
    streams = []
    while True:
        magic = view.read_at(0, 4)
        if magic == b"NIST":
            stream, end = _validate_sphere(view)
        elif magic in (b".snd", b"dns."):
            stream, end = _repair_au(view, ">" if magic == b".snd" else "<")
        else:
            stream, end = _repair_chunks(view, _CHUNK_FORMATS.get(magic, _RIFF))
        streams.append(stream)
        if end >= view.size:
            return streams
        view = view.select_range(end)


def iterate_chunks(
    view: FileView, chunk_format: _ChunkFormat = _RIFF, start: int | None = None
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the id of each chunk from `start` on, and the offset and declared size of its content."""
    position = chunk_format.first_offset if start is None else start
    header_bytes = chunk_format.id_bytes + chunk_format.size_field.size
    while len(header := view.read_at(position, header_bytes)) == header_bytes:
        (size,) = chunk_format.size_field.unpack_from(header, chunk_format.id_bytes)
        chunk_bytes = max(size - chunk_format.counted_header_bytes, 0)
        yield header[:4], position + header_bytes, chunk_bytes
        position += header_bytes + chunk_bytes + -chunk_bytes % chunk_format.alignment


def _validate_sphere(view: FileView) -> tuple[FileView, int]:
    """Return the first SPHERE file in `view` and its end. libsndfile ignores its sample count."""
    header = view.read_at(0, _SPHERE_HEADER_BYTES)
    if b"shorten" in header:
        raise InputError(
            "SPHERE with shorten compression is not supported; convert it with sph2pipe"
        )
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d+) (\d+)", header))
    declared_bytes = int(fields.get(b"sample_count", 0))
    for name in b"sample_n_bytes", b"channel_count":
        declared_bytes *= int(fields.get(name, 1))
    size_match = re.match(rb"NIST_1A\s+(\d+)", header)
    data_offset = int(size_match[1]) if size_match else _SPHERE_HEADER_BYTES
    data_end, end = _find_data_end(view, _RIFF, data_offset, declared_bytes, 0)
    return view.select_range(0, data_end), end


def _repair_au(view: FileView, byte_order: str) -> tuple[FileView, int]:
    """Return the first AU file in `view` with a correct data size, and its end."""
    header = view.read_at(0, 12).ljust(12, b"\0")
    data_offset, declared_bytes = struct.unpack(f"{byte_order}4xII", header)
    data_end, end = _find_data_end(view, _RIFF, data_offset, declared_bytes, 0)
    if data_end == data_offset + declared_bytes:
        return view.select_range(0, end), end
    return view.select_range(12, data_end, header[:8] + b"\xff" * 4), end


def _repair_chunks(view: FileView, chunk_format: _ChunkFormat) -> tuple[FileView, int]:
    """Return the first file of `chunk_format` in `view` with a correct data size, and its end."""
    chunks = {}
    for chunk_id, offset, chunk_bytes in iterate_chunks(view, chunk_format):
        chunks[chunk_id] = offset, chunk_bytes
        if chunk_id == chunk_format.data_id or not _CHUNK_ID_PATTERN.match(chunk_id):
            break
    if chunk_format.data_id not in chunks:
        return view, view.size  # the decoder reports what is wrong
    data_offset, declared_bytes = chunks[chunk_format.data_id]
    if b"ds64" in chunks:
        declared_bytes = int.from_bytes(view.read_at(chunks[b"ds64"][0] + 8, 8), "little")
    wave_format = b""
    if b"fmt " in chunks:
        wave_format = view.read_at(chunks[b"fmt "][0], min(chunks[b"fmt "][1], _SEARCH_BYTES))
    byte_rate = int.from_bytes(wave_format[8:12], "big" if chunk_format is _RIFX else "little")
    data_end, end = _find_data_end(view, chunk_format, data_offset, declared_bytes, byte_rate // 10)
    is_bw64 = view.read_at(0, 4) == b"BW64"  # RF64 with a magic that libsndfile does not know
    if data_end == data_offset + declared_bytes and not is_bw64:
        # libsndfile reads the chunks that follow the data of a Wave64 file as samples.
        return view.select_range(0, data_end if chunk_format is _WAVE64 else end), end
    data_bytes, size_field = data_end - data_offset, chunk_format.size_field
    if chunk_format is _RIFF and (b"ds64" in chunks or data_end > _MAX_UINT32):
        header = _make_rf64_header(wave_format, data_bytes)
    elif size_field.size == 4 and data_end > _MAX_UINT32:
        raise InputError("the audio exceeds the 4 GiB of its format; convert it to RF64 or FLAC")
    else:
        header = view.read_at(0, data_offset - size_field.size)
        header += size_field.pack(data_bytes + chunk_format.counted_header_bytes)
        if size_field.size == 4:
            header = header[:4] + size_field.pack(data_end - 8) + header[8:]
    return view.select_range(data_offset, data_end, header), end


def _make_rf64_header(wave_format: bytes, data_bytes: int) -> bytes:
    """Return the header for `data_bytes` of samples that the ``fmt`` chunk `wave_format` describes."""
    chunks = struct.pack("<4sI", b"fmt ", len(wave_format)) + wave_format + b"data\xff\xff\xff\xff"
    frame_count = data_bytes // max(int.from_bytes(wave_format[12:14], "little"), 1)
    sizes = struct.pack("<IQQQI", 28, 40 + len(chunks) + data_bytes, data_bytes, frame_count, 0)
    return b"RF64\xff\xff\xff\xffWAVEds64" + sizes + chunks


def _find_data_end(
    view: FileView,
    chunk_format: _ChunkFormat,
    data_offset: int,
    declared_bytes: int,
    tolerance_bytes: int,
) -> tuple[int, int]:
    """Return the offsets at which the samples and the file end. Another file may follow in `view`.

    A header that is wrong by up to `tolerance_bytes` is accepted: some recorders count a last
    buffer that they never write.
    """
    declared_end, actual_bytes = data_offset + declared_bytes, max(view.size - data_offset, 0)
    if declared_end == view.size:
        return declared_end, view.size
    if declared_end > view.size:
        if not any(declared_bytes in sizes for sizes in _PLACEHOLDER_SIZES):
            if declared_end - view.size > min(tolerance_bytes, declared_bytes // 20):
                raise make_truncation_error(actual_bytes, declared_bytes)
            return declared_end, view.size
    else:
        # A 32-bit size wraps around at 4 GiB. Some writers omit the padding after an odd size.
        for data_end in reversed(range(declared_end, view.size + 1, 1 << 32)):
            for start in data_end + -declared_bytes % chunk_format.alignment, data_end:
                if end := _skip_metadata(view, chunk_format, start):
                    return data_end, end
        max_excess_bytes = max(tolerance_bytes, _MIN_UNDECLARED_AUDIO_BYTES)
        if declared_bytes and (
            view.size - declared_end <= max_excess_bytes
            or _METADATA_ID_PATTERN.match(view.read_at(declared_end + declared_bytes % 2, 4))
        ):
            return declared_end, view.size
    tail_offset = max(data_offset, view.size - _SEARCH_BYTES)
    for match in _METADATA_ID_PATTERN.finditer(view.read_at(tail_offset, _SEARCH_BYTES)):
        if _skip_metadata(view, chunk_format, tail_offset + match.start()) == view.size:
            return tail_offset + match.start(), view.size
    return max(find_trailing_tags(view), data_offset), view.size


def _skip_metadata(view: FileView, chunk_format: _ChunkFormat, position: int) -> int | None:
    """Skip chunks, tags and zero padding, and return the offset of the next file or of the end.

    Return None if there is anything else after `position`.
    """
    while position < view.size and not has_pcm_header(view.read_at(position, 12)):
        if position < (tags_end := skip_tags(view, position)) <= view.size:
            position = tags_end
            continue
        chunk_id, offset, chunk_bytes = next(
            iterate_chunks(view, chunk_format, position), (b"", 0, 0)
        )
        if _CHUNK_ID_PATTERN.match(chunk_id) and offset + chunk_bytes <= view.size:
            position = offset + chunk_bytes
            continue
        block = view.read_at(position, _SEARCH_BYTES)
        if not (padding_bytes := len(block) - len(block.lstrip(b"\0"))):
            return None
        position += padding_bytes
    return min(position, view.size)
