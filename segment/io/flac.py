"""FLAC files that are concatenated, or that hold more samples than their header declares."""

from itertools import islice, pairwise

from segment.io.audio_tags import find_trailing_tags
from segment.io.file_view import FileView

_MAGIC = b"fLaC"
_STREAMINFO_HEADERS = (b"\0\0\0\x22", b"\x80\0\0\x22")
_BLOCK_SIZE_FIELD = slice(10, 12)
_SAMPLE_COUNT_FIELD = slice(21, 26)  # its low 36 bits
_SAMPLE_COUNT_MASK = (1 << 36) - 1
_FRAME_SYNC = b"\xff\xf8"  # of a stream with a fixed block size
_MAX_FRAME_HEADER_BYTES = 16
_MAX_SYNC_CANDIDATES = 16


def split_flac_streams(view: FileView) -> list[FileView]:
    """Return each of the FLAC files that are concatenated in `view`. An intact file gives `view`."""
    starts = [
        offset
        for offset in view.iterate_matches(_MAGIC, len(_MAGIC))
        if view.read_at(offset + len(_MAGIC), 4) in _STREAMINFO_HEADERS
    ]
    return [
        _repair_header(view.select_range(start, end))
        for start, end in pairwise([0, *starts, view.size])
    ]


def _repair_header(stream: FileView) -> FileView:
    """Declare the length of `stream` unknown if its last frame starts after the declared end."""
    stream = stream.select_range(0, find_trailing_tags(stream))
    header = stream.read_at(0, _SAMPLE_COUNT_FIELD.stop)
    field = int.from_bytes(header[_SAMPLE_COUNT_FIELD], "big")
    block_size = int.from_bytes(header[_BLOCK_SIZE_FIELD], "big")
    if not 0 < field & _SAMPLE_COUNT_MASK <= block_size * _find_last_frame_index(stream):
        return stream
    prefix = header[: _SAMPLE_COUNT_FIELD.start] + (field & ~_SAMPLE_COUNT_MASK).to_bytes(5, "big")
    return stream.select_range(len(prefix), None, prefix)


def _find_last_frame_index(stream: FileView) -> int:
    """Return the index in the last valid frame header of `stream`, or 0 if none is found."""
    for offset in islice(stream.iterate_matches_backward(_FRAME_SYNC), _MAX_SYNC_CANDIDATES):
        header = stream.read_at(offset, _MAX_FRAME_HEADER_BYTES).ljust(_MAX_FRAME_HEADER_BYTES)
        # The index is coded as a UTF-8 character. An unusual block size or sample rate follows it.
        index_end = 4 + max(8 - (header[4] ^ 0xFF).bit_length(), 1)
        size_code, rate_code = divmod(header[2], 16)
        end = index_end + {6: 1, 7: 2}.get(size_code, 0) + {12: 1, 13: 2, 14: 2}.get(rate_code, 0)
        if _compute_crc8(header[: end + 1]) == 0:
            try:
                return ord(header[4:index_end].decode(errors="surrogatepass"))
            except UnicodeDecodeError:
                continue
    return 0


def _compute_crc8(content: bytes) -> int:
    remainder = 0
    for byte in content:
        remainder ^= byte
        for _ in range(8):
            remainder = remainder << 1 ^ (0x107 if remainder & 0x80 else 0)
    return remainder
