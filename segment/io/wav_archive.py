"""Kaldi archives of audio, as `wav-copy` and kaldiio write them."""

import re
from pathlib import Path

from segment.core.errors import InputError
from segment.io.audio_types import make_truncation_error
from segment.io.file_view import FileView

_KEY_PATTERN = re.compile(rb"\s*(\S+) ")
_MAX_KEY_BYTES = 4096
_KALDIIO_MAGIC = b"AUDIO"  # followed by the width of the size, the size, and a file of any format


def select_wav_record(archive: FileView, offset: int) -> FileView:
    """Return the audio file that is stored at byte `offset` of `archive`."""
    if not (byte_range := _find_record_range(archive, offset)):
        raise InputError("no audio starts at this offset; write the archive and its scp again")
    start, end = byte_range
    if end > archive.size:
        raise make_truncation_error(archive.size - start, end - start)
    return archive.select_range(start, end)


def read_wav_archive_keys(path: Path) -> dict[int, str]:
    """Return the key of each record by its offset, up to the first record that is unreadable."""
    keys, position = {}, 0
    try:
        with path.open("rb", buffering=0) as file:
            archive = FileView.from_descriptor(file.fileno())
            while match := _KEY_PATTERN.match(archive.read_at(position, _MAX_KEY_BYTES)):
                offset = position + match.end()
                if not (byte_range := _find_record_range(archive, offset)):
                    break
                keys[offset], position = match[1].decode(errors="replace"), byte_range[1]
    except OSError:
        pass  # reported when the record is decoded
    return keys


def _find_record_range(archive: FileView, offset: int) -> tuple[int, int] | None:
    """Return the declared start and end of the file in the record at `offset`, if there is one."""
    header = archive.read_at(offset, 16)
    if header.startswith(b"RIFF"):
        return offset, offset + 8 + int.from_bytes(header[4:8], "little")
    if header.startswith(_KALDIIO_MAGIC) and len(header) == 16:
        size_start = len(_KALDIIO_MAGIC) + 1
        size_end = size_start + header[size_start - 1]
        start = offset + size_end
        return start, start + int.from_bytes(header[size_start:size_end], "little")
    return None
