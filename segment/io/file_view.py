"""A byte range of an open file, presented to a decoder as a file of its own."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from typing import Any

_SEARCH_BLOCK_BYTES = 1 << 18


class FileView(io.RawIOBase):
    """The bytes of `prefix`, followed by bytes `start` to `end` of the file `descriptor`.

    `prefix` replaces a wrong header without copying the file. The view does not own `descriptor`.
    """

    def __init__(self, descriptor: int, start: int, end: int, prefix: bytes = b"") -> None:
        self.descriptor, self.size = descriptor, len(prefix) + end - start
        self.is_whole_file = False
        self._start, self._prefix, self._position = start, prefix, 0

    @classmethod
    def from_descriptor(cls, descriptor: int) -> FileView:
        """Return a view of the whole file."""
        view = cls(descriptor, 0, os.fstat(descriptor).st_size)
        view.is_whole_file = True
        return view

    def select_range(self, start: int, end: int | None = None, prefix: bytes = b"") -> FileView:
        """Return `prefix` and bytes `start` to `end` of this view, which must have no prefix."""
        end = self.size if end is None else min(end, self.size)
        if (start, end, prefix) == (0, self.size, b""):
            return self
        return FileView(self.descriptor, self._start + min(start, end), self._start + end, prefix)

    def read_at(self, offset: int, byte_count: int) -> bytes:
        """Read up to `byte_count` bytes at `offset`, without moving the position."""
        end = min(offset + byte_count, self.size)
        if not 0 <= offset < end:
            return b""
        content = self._prefix[offset:end]
        if offset + len(content) < end:
            file_offset = self._start + offset + len(content) - len(self._prefix)
            content += os.pread(self.descriptor, end - offset - len(content), file_offset)
        return content

    def iterate_matches(self, pattern: bytes, start: int = 0) -> Iterator[int]:
        """Yield the offset of each occurrence of `pattern` from `start` on."""
        for offset in range(start, self.size, _SEARCH_BLOCK_BYTES):
            block, index = self.read_at(offset, _SEARCH_BLOCK_BYTES + len(pattern) - 1), -1
            while (index := block.find(pattern, index + 1)) >= 0:
                yield offset + index

    def iterate_matches_backward(self, pattern: bytes) -> Iterator[int]:
        """Yield the offset of each occurrence of `pattern`, beginning with the last."""
        for end in range(self.size, 0, -_SEARCH_BLOCK_BYTES):
            offset = max(end - _SEARCH_BLOCK_BYTES, 0)
            block = self.read_at(offset, end - offset + len(pattern) - 1)
            index = len(block)
            while (index := block.rfind(pattern, 0, index + len(pattern) - 1)) >= 0:
                yield offset + index

    def readinto(self, buffer: Any) -> int:
        content = self.read_at(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
