"""The sizes that MP4, Matroska, AVI, ASF and FLV files declare. FFmpeg accepts a truncated one."""

import struct

from segment.io.audio_headers import iterate_chunks
from segment.io.file_view import FileView

_MP4_FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_MP4_MEDIA_BOX_TYPES = (b"moov", b"mdat", b"moof")
_EBML_MAGIC = bytes.fromhex("1a45dfa3")
_ASF_MAGIC = bytes.fromhex("3026b2758e66cf11")
_ASF_PROPERTIES_ID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_PROPERTIES = struct.Struct("<40xQ40xI")  # file size, flags
_ASF_BROADCAST_FLAG = 1
_FLV_SIZE_KEY = b"\0\x08filesize\0"
_FLV_METADATA_BYTES = 4096
_UNKNOWN_RIFF_SIZE = 0xFFFFFFFF


def split_media_files(view: FileView) -> list[FileView]:
    """Return each of the files that are concatenated in `view`. FFmpeg would read only the first."""
    files = []
    while 0 < (end := read_declared_size(view)) < view.size:
        if not read_declared_size(remainder := view.select_range(end)):
            break
        files.append(view.select_range(0, end))
        view = remainder
    return [*files, view]


def read_declared_size(view: FileView) -> int:
    """Return the bytes that the container in `view` declares, or 0 if it declares none."""
    header = view.read_at(0, 12)
    if header[4:8] in _MP4_FIRST_BOX_TYPES:
        return _read_mp4_size(view)
    if header.startswith(_EBML_MAGIC):
        return _find_ebml_end(view, _find_ebml_end(view, 0))  # the header, then the segment
    if header.startswith(b"RIFF") and header.endswith(b"AVI "):
        return _read_avi_size(view)
    if header.startswith(_ASF_MAGIC):
        return _read_asf_size(view)
    return _read_flv_size(view) if header.startswith(b"FLV") else 0


def _read_mp4_size(view: FileView) -> int:
    """Return the end of the last box of media, or the start of the next file.

    Phones append data that is not a box.
    """
    position = media_end = 0
    while len(header := view.read_at(position, 16)) >= 8:
        if media_end and header[4:8] == b"ftyp":
            return position
        box_bytes = int.from_bytes(header[:4], "big")
        if box_bytes == 1:
            box_bytes = int.from_bytes(header[8:], "big")
        if box_bytes < 8:
            break
        position += box_bytes
        if header[4:8] in _MP4_MEDIA_BOX_TYPES:
            media_end = position
    return media_end


def _find_ebml_end(view: FileView, offset: int) -> int:
    """Return the end of the element with a 4-byte id at `offset`, or 0 if its size is unknown."""
    field = view.read_at(offset + 4, 8)
    if not field or not field[0]:
        return 0
    field_bytes = 9 - field[0].bit_length()
    unknown_size = (1 << 7 * field_bytes) - 1
    size = int.from_bytes(field[:field_bytes], "big") & unknown_size
    return 0 if size == unknown_size else offset + 4 + field_bytes + size


def _read_avi_size(view: FileView) -> int:
    """Return the end of the last RIFF chunk. A file over 1 GiB has several."""
    end = 0
    for chunk_id, offset, chunk_bytes in iterate_chunks(view, start=0):
        is_next_file = end and view.read_at(offset, 4) != b"AVIX"
        if chunk_id != b"RIFF" or chunk_bytes == _UNKNOWN_RIFF_SIZE or is_next_file:
            break
        end = offset + chunk_bytes
    return end


def _read_asf_size(view: FileView) -> int:
    offset = next(view.iterate_matches(_ASF_PROPERTIES_ID), view.size)
    properties = view.read_at(offset, _ASF_PROPERTIES.size).ljust(_ASF_PROPERTIES.size, b"\0")
    file_bytes, flags = _ASF_PROPERTIES.unpack(properties)
    return 0 if flags & _ASF_BROADCAST_FLAG else file_bytes


def _read_flv_size(view: FileView) -> int:
    field = view.read_at(0, _FLV_METADATA_BYTES).partition(_FLV_SIZE_KEY)[2][:8]
    (file_bytes,) = struct.unpack(">d", field.ljust(8, b"\0"))
    return int(file_bytes) if 0 < file_bytes < 2**63 else 0
