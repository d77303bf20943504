"""Kaldi archives.

This module parses archives itself, and validates each record's key, type and size. kaldiio is
imported only to decode a compressed matrix: its table readers unpickle some records and misread
others, and its licence is restrictive.
"""

import io
import math
import mmap
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from segment.core.arrays import Array, compute_offsets
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.io.files import make_access_error, open_atomic

Buffer = bytes | mmap.mmap

_KEY_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\S+)(?:[ \t]|(?=[\r\n])|\Z)")
_UNCOMPRESSED_PATTERN = re.compile(rb"\0B(?:[FD][MV] |(?=\x04))")
_KEYLESS_PATTERN = re.compile(rb"\0B|(?:\xef\xbb\xbf)?\s*\[\s")
_COMPRESSED_PATTERN = re.compile(rb"\0B(CM[23]?) ")
_TEXT_PATTERN = re.compile(rb"\s*\[([^\]]*)\]|([-\d \t\r]*)(?:\n|\Z)")
# Kaldi writes its size in bytes before every binary integer.
_INTEGER_BYTES = 4
_INTEGER_DTYPE = np.dtype([("size", "u1"), ("value", "<i4")])
_COMPRESSED_HEADER = struct.Struct("<8xii")  # minimum and range (skipped), rows, columns
_PAGE_RELEASE_BYTES = 1 << 26


class MissingDecoderError(InputError):
    """A record is compressed, and kaldiio is not installed."""


class _RecordType:
    """The layout of an uncompressed binary record: `tag`, the shape, then values of `dtype`."""

    def __init__(self, tag: bytes, dtype: np.dtype, ndim: int) -> None:
        self.tag, self.dtype, self.is_matrix = tag, dtype, ndim == 2
        self._holds_integers = dtype == _INTEGER_DTYPE
        # The fields are (tag, 4, rows) for a vector, and (tag, 4, rows, 4, columns) for a matrix.
        self.header = struct.Struct(f"<{len(tag)}s{'bi' * ndim}")

    def decode_values(self, stored_values: Array, shape: tuple[int, ...]) -> Array:
        """Convert a flat array of `dtype` to an array of numbers with `shape`."""
        if self._holds_integers:
            return stored_values["value"].copy()
        return stored_values.reshape(shape)


_RECORD_TYPES = {
    record_type.tag: record_type
    for record_type in (
        _RecordType(b"\0BFM ", np.dtype("<f4"), 2),
        _RecordType(b"\0BFV ", np.dtype("<f4"), 1),
        _RecordType(b"\0BDM ", np.dtype("<f8"), 2),
        _RecordType(b"\0BDV ", np.dtype("<f8"), 1),
        _RecordType(b"\0B", _INTEGER_DTYPE, 1),
    )
}


def write_archive(path: Path, keys: Iterable[str], batches: Iterable[RaggedArray]) -> list[int]:
    """Write float matrices, float vectors or integer vectors, one record for each of `keys`.

    Return the byte offset of each record, for an scp file.
    """
    offsets, position, remaining_keys = [], 0, iter(keys)
    with open_atomic(path) as file:
        for batch in batches:
            chunks: list[bytes | memoryview] = []
            for (header, body), key in zip(_encode_records(batch), remaining_keys, strict=False):
                chunks += (encoded_key := f"{key} ".encode(), header, body)
                offsets.append(position + len(encoded_key))
                position = offsets[-1] + len(header) + len(body)
            file.writelines(chunks)
    return offsets


def _encode_records(batch: RaggedArray) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the header and the values of each array in `batch`, as bytes."""
    values = np.ascontiguousarray(batch.values)
    if values.dtype.kind == "f":
        precision = b"F" if values.itemsize == 4 else b"D"
        tag = b"\0B" + precision + (b"M " if values.ndim == 2 else b"V ")
    else:
        tag, values = b"\0B", np.empty(len(values), _INTEGER_DTYPE)
        values["size"], values["value"] = _INTEGER_BYTES, batch.values
    header, row_shape = _RECORD_TYPES[tag].header, values.shape[1:]
    content = values.reshape(-1).view(np.uint8).data
    row_bytes = values.itemsize * math.prod(row_shape)
    for start, end in pairwise(batch.offsets.tolist()):
        # In Kaldi, a matrix without rows has no columns.
        column_fields = (_INTEGER_BYTES, row_shape[0] * (end > start)) if row_shape else ()
        yield (
            header.pack(tag, _INTEGER_BYTES, end - start, *column_fields),
            content[start * row_bytes : end * row_bytes],
        )


def read_ragged_archive(path: Path, keys: Sequence[str]) -> RaggedArray | None:
    """Read an archive that `write_archive` wrote into one ragged array.

    Return None unless the file holds exactly `keys`, in order, with records of one type.
    """
    buffer = _map_file(path)
    record_type = _find_record_type(buffer, len(keys[0].encode()) + 1)
    if record_type is None:
        return None
    # The loop runs once per utterance for every table of every stage, so it uses only locals.
    tag, is_matrix, value_bytes = record_type.tag, record_type.is_matrix, record_type.dtype.itemsize
    unpack_header, header_bytes = record_type.header.unpack_from, record_type.header.size
    content, file_bytes = memoryview(buffer), len(buffer)
    position, column_count, bodies, row_counts = 0, 0, [], []
    for key in keys:
        encoded_key = f"{key} ".encode()
        header_start = position + len(encoded_key)
        body_start = header_start + header_bytes
        if body_start > file_bytes or buffer[position:header_start] != encoded_key:
            return None
        fields = unpack_header(buffer, header_start)
        row_count, record_columns = fields[2], fields[4] if is_matrix else 1
        if fields[0] != tag or row_count < 0:
            return None
        column_count = max(column_count, record_columns)
        position = body_start + row_count * record_columns * value_bytes
        bodies.append(content[body_start:position])
        row_counts.append(row_count)
    if position != file_bytes:
        return None
    offsets = compute_offsets(row_counts)
    shape = (offsets[-1], column_count) if is_matrix else (offsets[-1],)
    stored_values = np.frombuffer(bytearray().join(bodies), record_type.dtype)
    return RaggedArray(record_type.decode_values(stored_values, shape), offsets)


def read_archive(path: Path) -> Iterator[tuple[str, int, Array]]:
    """Yield each record's key, byte offset and array. Uncompressed floats are views of the file."""
    buffer, position, released_position = _map_file(path), 0, 0
    if _KEYLESS_PATTERN.match(buffer):
        raise InputError(
            f"{path} is a single Kaldi matrix or vector without a key, not an archive; "
            "list it in an scp file, on a line 'KEY FILE', and give scp:FILE"
        )
    while match := _KEY_PATTERN.match(buffer, position):
        key = match[1].decode(errors="replace")
        array, position = _parse_record(buffer, match.end(), f"{path}: record '{key[:60]}'")
        yield key, match.end(), array
        released_position = _release_pages(buffer, position, released_position)


def read_archive_keys(path: Path) -> dict[int, str]:
    """Return the key of each record by its offset, up to the first record that is unreadable."""
    buffer, position, released_position = _map_file(path), 0, 0
    keys: dict[int, str] = {}
    if _KEYLESS_PATTERN.match(buffer):
        return keys
    with suppress(ValueError, struct.error):
        while match := _KEY_PATTERN.match(buffer, position):
            position = _find_record_end(buffer, match.end())
            keys[match.end()] = match[1].decode(errors="replace")
            released_position = _release_pages(buffer, position, released_position)
    return keys


def read_record(path: Path, offset: int, key: str) -> Array:
    """Read the record at byte `offset`, as given in an scp line. `key` is for error messages."""
    return _parse_record(_map_file(path), offset, f"{path}:{offset}: record '{key}'")[0]


def _map_file(path: Path) -> Buffer:
    """Memory-map `path` for reading. An empty file cannot be mapped, and gives empty bytes."""
    try:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""
    except OSError as error:
        raise make_access_error(path, error) from None


def _release_pages(buffer: Buffer, position: int, released_position: int) -> int:
    """Release the mapped pages if many were read since `released_position`, and return its new value."""
    if isinstance(buffer, mmap.mmap) and position - released_position > _PAGE_RELEASE_BYTES:
        buffer.madvise(mmap.MADV_DONTNEED)  # pages that were read count as resident memory
        return position
    return released_position


def _find_record_end(buffer: Buffer, start: int) -> int:
    """Return the end offset of the record at `start`, without decoding its values."""
    if record_type := _find_record_type(buffer, start):
        return _parse_uncompressed_record(buffer, start, record_type)[1]
    if match := _COMPRESSED_PATTERN.match(buffer, start):
        return _find_compressed_end(buffer, match.end(), match[1])
    if match := _TEXT_PATTERN.match(buffer, start):
        return match.end()
    raise ValueError("it is not a Kaldi matrix or vector")


def _find_record_type(buffer: Buffer, start: int) -> _RecordType | None:
    """Return the type of the record at `start`, or None unless it is uncompressed binary."""
    match = _UNCOMPRESSED_PATTERN.match(buffer, start)
    return _RECORD_TYPES[match[0]] if match else None


def _parse_record(buffer: Buffer, start: int, location: str) -> tuple[Array, int]:
    """Return the array at `start` and the offset of its end. `location` is for error messages."""
    if buffer[start : start + 3] == b"PKL":
        raise InputError(
            f"{location} is pickled, and loading it could run code; write Kaldi matrices instead"
        )
    try:
        if start >= len(buffer):
            raise ValueError("it starts after the end of the file")
        if record_type := _find_record_type(buffer, start):
            return _parse_uncompressed_record(buffer, start, record_type)
        if match := _COMPRESSED_PATTERN.match(buffer, start):
            end = _find_compressed_end(buffer, match.end(), match[1])
            return _decompress_matrix(buffer[start:end], location), end
        if match := _TEXT_PATTERN.match(buffer, start):
            return _parse_text_record(match[1], match[2]), match.end()
        raise ValueError("it is not a complete Kaldi matrix or vector")
    except MissingDecoderError:  # a ValueError too
        raise
    except (ValueError, struct.error) as error:
        raise InputError(
            f"{location} is truncated or corrupt ({error}); write the archive and its scp again"
        ) from None


def _parse_uncompressed_record(
    buffer: Buffer, start: int, record_type: _RecordType
) -> tuple[Array, int]:
    shape = record_type.header.unpack_from(buffer, start)[2::2]
    value_count, body_start = math.prod(shape), start + record_type.header.size
    end = body_start + value_count * record_type.dtype.itemsize
    if min(shape) < 0 or end > len(buffer):
        raise ValueError(f"the file is too short for its {value_count} values")
    stored_values = np.frombuffer(buffer, record_type.dtype, value_count, body_start)
    return record_type.decode_values(stored_values, shape), end


def _find_compressed_end(buffer: Buffer, header_start: int, tag: bytes) -> int:
    """Return the end offset of a compressed matrix, after validating its shape and size."""
    row_count, column_count = shape = _COMPRESSED_HEADER.unpack_from(buffer, header_start)
    value_bytes = 2 if tag == b"CM2" else 1
    column_header_bytes = 8 if tag == b"CM" else 0
    body_bytes = column_count * (column_header_bytes + row_count * value_bytes)
    end = header_start + _COMPRESSED_HEADER.size + body_bytes
    if min(shape) <= 0 or end > len(buffer):
        raise ValueError(f"it does not hold a compressed matrix of shape {shape}")
    return end


def _decompress_matrix(record: bytes, location: str) -> Array:
    try:
        from kaldiio.matio import read_matrix_or_vector
    except ImportError:
        raise MissingDecoderError(
            f"{location} is a compressed matrix, which needs kaldiio, and kaldiio is not installed; "
            "run 'pip install kaldiio' (its licence is restrictive), "
            "or decompress the archive with Kaldi's 'copy-feats --compress=false'"
        ) from None
    return read_matrix_or_vector(io.BytesIO(record))


def _parse_text_record(float_text: bytes | None, integer_text: bytes) -> Array:
    """Parse the bracketed `float_text`, or `integer_text` if that is None.

    The text format does not distinguish a float vector from a one-row matrix; both give the matrix.
    """
    if float_text is None:
        return np.array(integer_text.split(), np.int32)
    if not float_text.strip():
        return np.zeros((0, 0), np.float32)
    return np.loadtxt(float_text.decode().splitlines(), np.float32, ndmin=2)
