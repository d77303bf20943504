"""File system utilities: text input, atomic output, digests and directory listings."""

import hashlib
import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from segment.core.errors import InputError

TEMPORARY_SUFFIX = ".writing"
"""The suffix of a file that `open_atomic` has not yet renamed."""
_READ_BLOCK_BYTES = 1 << 18


def make_access_error(path: str | Path, error: OSError) -> InputError:
    """Return the error for an input at `path` that the operating system cannot open."""
    return InputError(f"{path}: {error.strerror}; check its path and permissions")


def read_text(path: Path) -> str:
    """Read UTF-8 text, with or without a byte-order mark and with any line ending."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line_number}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise make_access_error(path, error) from None


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file for writing, and rename it to `path` if the block succeeds."""
    temporary_path = path.with_name(f".{secrets.token_hex(6)}{TEMPORARY_SUFFIX}")
    try:
        with temporary_path.open("wb", buffering=1 << 17) as file:
            yield file
        temporary_path.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    """Stream `chunks` to `path` atomically, unless the file already has that content.

    An unchanged file keeps its modification time, which decides whether later stages are stale.
    """
    chunks = iter(chunks)
    if path.is_file():
        matched_bytes = 0
        with path.open("rb") as existing_file:
            for chunk in chunks:
                if existing_file.read(len(chunk)) != chunk:
                    chunks = chain([chunk], chunks)
                    break
                matched_bytes += len(chunk)
            else:
                if not existing_file.read(1):
                    return
        # The matching chunks have been consumed, so they are copied from the existing file.
        chunks = chain(_read_prefix(path, matched_bytes), chunks)
    with open_atomic(path) as file:
        file.writelines(chunks)


def _read_prefix(path: Path, byte_count: int) -> Iterator[bytes]:
    """Yield the first `byte_count` bytes of `path` in blocks."""
    with path.open("rb") as file:
        for offset in range(0, byte_count, _READ_BLOCK_BYTES):
            yield file.read(min(_READ_BLOCK_BYTES, byte_count - offset))


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` atomically, unless the file already has it."""
    write_chunks(path, [content])


def write_text(path: Path, text: str) -> None:
    """Write `text` atomically as UTF-8, unless the file already has it."""
    write_bytes(path, text.encode())


def read_json(path: Path, **field_types: type) -> Any:
    """Read the object that `write_json` wrote. Return None if it is missing or corrupt.

    An object that lacks one of `field_types`, or has it with another type, is corrupt.
    """
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    return record if has_fields(record, **field_types) else None


def has_fields(record: object, **field_types: type) -> bool:
    """Return whether `record` is a dictionary with a value of each of `field_types`."""
    return isinstance(record, dict) and all(
        isinstance(record.get(name), field_type) for name, field_type in field_types.items()
    )


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    """Write `value` atomically as JSON, unless the file already has it."""
    write_text(path, json.dumps(value, indent=1) + "\n")


def compute_digest(*parts: bytes | memoryview | str | Path) -> str:
    """Return 16 hex digits of the SHA-256 of `parts`. A `Path` contributes its file's content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb", buffering=0) as file:
                while block := file.read(_READ_BLOCK_BYTES):
                    hasher.update(block)
        else:
            hasher.update(os.fsencode(part) if isinstance(part, str) else part)
        hasher.update(b"\0")
    return hasher.hexdigest()[:16]


def compute_file_digest(path: Path) -> str:
    """Return the digest of a file's content, or "missing", to detect changes to small files."""
    try:
        return compute_digest(path)
    except OSError:
        return "missing"


def make_recipe_relative(path: str | Path) -> str:
    """Make `path` relative to the recipe (the working directory) if it is inside, else absolute.

    A relative path stays valid when the recipe is moved.
    """
    recipe_prefix = os.path.join(os.getcwd(), "")
    return os.path.join(os.path.abspath(path), "").removeprefix(recipe_prefix)[:-1] or "."


def list_files(directory: Path, *, skip_marker: str = "") -> list[str]:
    """Return the sorted relative paths of the files under `directory`, following symbolic links.

    Hidden files such as ``._x.wav`` are omitted, as are subdirectories that contain a file named
    `skip_marker`.
    """

    def raise_access_error(error: OSError) -> None:
        raise make_access_error(error.filename, error)

    relative_paths, visited_directories, root = [], set(), os.path.join(directory, "")
    for parent, subdirectories, file_names in os.walk(
        root, onerror=raise_access_error, followlinks=True
    ):
        real_path = os.path.realpath(parent)
        if real_path in visited_directories or (skip_marker in file_names and parent != root):
            subdirectories.clear()
            continue
        visited_directories.add(real_path)
        subdirectories[:] = sorted(
            name for name in subdirectories if name[0] != "." and name != "__MACOSX"
        )
        prefix = os.path.join(parent, "")[len(root) :]
        relative_paths += [prefix + name for name in file_names if name[0] != "."]
    return sorted(relative_paths)


def list_tree_files(directory: str | Path) -> list[str]:
    """Return the sorted relative paths of all files under `directory`, including hidden ones.

    Symbolic links are not followed: a link to a directory is omitted, and any other counts as a file.
    """
    root = os.path.join(directory, "")
    return sorted(
        os.path.join(parent, name)[len(root) :]
        for parent, _, file_names in os.walk(root)
        for name in file_names
    )


@contextmanager
def write_temporary_file(content: bytes) -> Iterator[Path]:
    """Yield the path of a file with `content`, which is deleted afterwards."""
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "upload")).write_bytes(content)
        yield path
