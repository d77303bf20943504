"""ID3 and APE tags, which taggers put before and after audio of any format."""

import struct

from segment.io.file_view import FileView

_ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10
_ID3V2_FOOTER_FLAG = 0x10
_APE_HEADER = struct.Struct("<8s4xI4xI8x")  # magic, size without the header, flags
_APE_IS_HEADER_FLAG = 1 << 29
_APE_HAS_HEADER_FLAG = 1 << 31


def skip_tags(view: FileView, offset: int) -> int:
    """Return the offset after the tags that start at `offset`, or `offset` if there are none."""
    while True:
        header = view.read_at(offset, _APE_HEADER.size)
        if header[:4] in (b"ID3\2", b"ID3\3", b"ID3\4") and len(header) >= _ID3V2_HEADER_BYTES:
            body_bytes = sum(byte << 7 * (3 - index) for index, byte in enumerate(header[6:10]))
            offset += body_bytes + _ID3V2_HEADER_BYTES * (1 + bool(header[5] & _ID3V2_FOOTER_FLAG))
        elif header.startswith(b"TAG"):
            offset += _ID3V1_BYTES
        elif header.startswith(b"APETAGEX") and len(header) == _APE_HEADER.size:
            _, tag_bytes, flags = _APE_HEADER.unpack(header)
            offset += _APE_HEADER.size + tag_bytes * bool(flags & _APE_IS_HEADER_FLAG)
        else:
            return offset


def find_trailing_tags(view: FileView) -> int:
    """Return the offset of the APE and ID3v1 tags that end `view`, or its size if there are none."""
    end = view.size
    if view.read_at(end - _ID3V1_BYTES, 3) == b"TAG":
        end -= _ID3V1_BYTES
    footer = view.read_at(end - _APE_HEADER.size, _APE_HEADER.size)
    if footer.startswith(b"APETAGEX"):
        _, tag_bytes, flags = _APE_HEADER.unpack(footer)
        end -= tag_bytes + _APE_HEADER.size * bool(flags & _APE_HAS_HEADER_FLAG)
    return max(end, 0)
