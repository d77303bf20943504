"""Signatures of large input files, which change when the file does, without reading it whole.

A signature is a file's size and modification time. Within `track_file_contents` it also tells apart
two files that have both in common, as after swapping the names of two recordings.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from segment.io.files import list_files, make_recipe_relative, read_json, write_json

MISSING_SIGNATURE = "missing"
_SAMPLE_BLOCK_COUNT, _SAMPLE_BLOCK_BYTES = 8, 2048


class _ContentRecord:
    """For each path: its signature, the digest that it first had with it, and its last inode state and digest."""

    def __init__(self, old_entries: dict[str, str]) -> None:
        self.old_entries = old_entries
        self.entries: dict[str, str] = {}

    def extend_signature(self, path: str, status: os.stat_result, signature: str) -> str:
        """Return `signature`, with the file's digest added if it has changed under that signature."""
        key, inode_state = make_recipe_relative(path), f"{status.st_ino} {status.st_ctime_ns}"
        fields = str(self.entries.get(key) or self.old_entries.get(key)).split(";")
        is_known = len(fields) == 4 and fields[0] == signature
        digest = (
            fields[3]
            if is_known and fields[2] == inode_state
            else _sample_content(path, status.st_size)
        )
        first_digest = fields[1] if is_known else digest
        self.entries[key] = f"{signature};{first_digest};{inode_state};{digest}"
        return signature if digest == first_digest else f"{signature}, content {digest}"


_active_record: ContextVar[_ContentRecord | None] = ContextVar("content_record", default=None)


def get_file_signature(path: str | Path) -> str:
    """Return the signature of `path`, or `MISSING_SIGNATURE`."""
    try:
        status = os.stat(path)
    except OSError:
        return MISSING_SIGNATURE
    signature = f"{status.st_size} bytes, time {status.st_mtime_ns}"
    if (record := _active_record.get()) and stat.S_ISREG(status.st_mode):
        return record.extend_signature(os.fspath(path), status, signature)
    return signature


def get_directory_signatures(directory: Path) -> dict[str, str]:
    """Return the signature of each file under `directory`, by its relative path."""
    return {name: get_file_signature(directory / name) for name in list_files(directory)}


@contextmanager
def track_file_contents(record_path: Path, *, read_only: bool = False) -> Iterator[None]:
    """Let signatures follow a sample of each file's content, as recorded in `record_path`.

    A file is sampled again only if its inode has changed. Unless `read_only`, the record is updated
    if the block succeeds.
    """
    record = _ContentRecord(read_json(record_path) or {})
    token = _active_record.set(record)
    try:
        yield
    finally:
        _active_record.reset(token)
    if not read_only and not record.entries.items() <= record.old_entries.items():
        remaining = {
            key: entry
            for key, entry in record.old_entries.items()
            if key in record.entries or os.path.exists(key)
        }
        write_json(record_path, dict(sorted((remaining | record.entries).items())))


def _sample_content(path: str, size: int) -> str:
    """Return a digest of evenly spaced blocks of the file `path`, or of all of a small one."""
    hasher = hashlib.sha256()
    stride = max((size - _SAMPLE_BLOCK_BYTES) // (_SAMPLE_BLOCK_COUNT - 1), _SAMPLE_BLOCK_BYTES)
    try:
        with open(path, "rb", buffering=0) as file:
            for offset in range(0, size, stride):
                hasher.update(os.pread(file.fileno(), _SAMPLE_BLOCK_BYTES, offset))
    except OSError:
        return "unreadable"
    return hasher.hexdigest()[:16]
