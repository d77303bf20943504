"""The manifest of an output: what it was made from, and the sizes and checksums of its files."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from segment.core.config import format_option_value
from segment.core.errors import InputError
from segment.core.parallel import map_threads
from segment.io.files import compute_digest, has_fields, read_json, write_json

CacheKey = dict[str, Any]
"""All that an output depends on, as JSON. Under "files" it maps input files to their signatures."""

MANIFEST_FORMAT = 1
MANIFEST_NAME = "stage.json"
_BULK_SUFFIXES = (
    ".ark",
    ".wav",
)  # files that are only checksummed if they are newer than the manifest


class OutputManifest(NamedTuple):
    """The `cache_key` that an output answers, the `digest` of its content, and its files.

    `checksums` is empty in a manifest of release 0.1.0. `mtime_ns` is the manifest's own.
    """

    cache_key: CacheKey
    digest: str
    file_sizes: dict[str, int]
    checksums: dict[str, str]
    mtime_ns: int


def write_manifest(
    directory: Path, names: list[str], cache_key: CacheKey, digest: str | None
) -> None:
    """Write the manifest of the files `names`. Without a `digest`, that of the files is recorded."""
    checksums = dict(
        zip(
            names,
            map_threads(lambda name: compute_digest(name, directory / name), names),
            strict=True,
        )
    )
    record = {
        "format": MANIFEST_FORMAT,
        "request": cache_key,
        "digest": _combine_checksums(checksums) if digest is None else digest,
        "files": {name: os.stat(f"{directory}/{name}").st_size for name in names},
        "checksums": checksums,
    }
    (directory / MANIFEST_NAME).unlink(missing_ok=True)  # so that it is newer than all its files
    write_json(directory / MANIFEST_NAME, record)


def read_manifest(directory: Path) -> OutputManifest | None:
    """Return the manifest of `directory`, or None if it has none or a corrupt one."""
    return read_manifest_file(directory / MANIFEST_NAME)


def read_manifest_file(path: Path) -> OutputManifest | None:
    """Return the manifest at `path`, or None if it is missing or corrupt."""
    if (record := read_json(path, format=int)) is None:
        return None
    if record["format"] != MANIFEST_FORMAT:
        raise InputError(
            f"{path} is not in format {MANIFEST_FORMAT}; use the release that wrote it, or another --exp"
        )
    checksums = record.setdefault("checksums", {})
    if not has_fields(record, request=dict, digest=str, files=dict, checksums=dict):
        return None
    if not _is_valid_cache_key(record["request"]) or not all(map(_is_inner_path, record["files"])):
        return None
    return OutputManifest(
        record["request"], record["digest"], record["files"], checksums, path.stat().st_mtime_ns
    )


def find_integrity_error(
    directory: Path, manifest: OutputManifest, *, allow_edits: bool = False
) -> str | None:
    """Describe the first file of `manifest` that is missing or altered.

    With `allow_edits`, the files directly in `directory` may be altered.
    """
    for name in manifest.file_sizes:
        if not os.path.exists(f"{directory}/{name}"):
            return f"{directory / name} is missing"
    names = [name for name in manifest.file_sizes if "/" in name] if allow_edits else None
    edited_names = find_edited_files(directory, manifest, names)
    return f"{directory / edited_names[0]} has been altered" if edited_names else None


def find_edited_files(
    directory: Path, manifest: OutputManifest, names: list[str] | None = None
) -> list[str]:
    """Return those of `names`, by default all files of `manifest`, that exist with other content."""
    edited_names, statuses = [], {}
    for name in manifest.file_sizes if names is None else names:
        try:
            status = statuses[name] = os.stat(f"{directory}/{name}")
        except OSError:
            continue
        is_newer = status.st_mtime_ns > manifest.mtime_ns
        if status.st_size != manifest.file_sizes[name] or (
            name in manifest.checksums
            and (is_newer or not name.endswith(_BULK_SUFFIXES))
            and _compute_checksum(directory, name, status) != manifest.checksums[name]
        ):
            edited_names.append(name)
    if edited_names or manifest.checksums:
        return edited_names
    return _find_edits_without_checksums(directory, manifest, statuses)


def _find_edits_without_checksums(
    directory: Path, manifest: OutputManifest, statuses: dict[str, os.stat_result]
) -> list[str]:
    """Return the files that may have been edited at the same size, by the digest and by their age."""
    newer_names = [
        name for name, status in statuses.items() if status.st_mtime_ns > manifest.mtime_ns
    ]
    small_names = [name for name in statuses if not name.endswith(_BULK_SUFFIXES)]
    if "inputs" not in manifest.cache_key:  # the digest of a data directory is that of its audio
        return [name for name in newer_names if name in small_names]
    if len(statuses) < len(manifest.file_sizes):
        return []
    checksums = {
        name: _compute_checksum(directory, name, status) for name, status in statuses.items()
    }
    return [] if _combine_checksums(checksums) == manifest.digest else newer_names or small_names


def _compute_checksum(directory: Path, name: str, status: os.stat_result) -> str:
    return _compute_cached_checksum(
        os.path.abspath(directory), name, status.st_ino, status.st_ctime_ns
    )


@lru_cache(maxsize=1 << 14)
def _compute_cached_checksum(directory: str, name: str, *_version: int) -> str:
    return compute_digest(name, Path(directory, name))


def _combine_checksums(checksums: dict[str, str]) -> str:
    """Return the digest of an output's content. The scp files only say where the others are."""
    return compute_digest(
        *(checksum for name, checksum in checksums.items() if not name.endswith(".scp"))
    )


def _is_valid_cache_key(cache_key: CacheKey) -> bool:
    if "the corpus" in cache_key:
        return has_fields(cache_key, files=dict, **{"the corpus": str, "in place": dict})
    is_study = "method" not in cache_key and "files" in cache_key and "--seed" not in cache_key
    return (
        has_fields(cache_key, options=dict, data=dict, inputs=dict)
        and all(
            isinstance(state, list) and len(state) == 2 for state in cache_key["inputs"].values()
        )
        and (is_study or ("--seed" in cache_key and has_fields(cache_key, method=str, version=int)))
    )


def _is_inner_path(name: str) -> bool:
    return not name.startswith("/") and ".." not in name.split("/")


def describe_changes(old_key: CacheKey, new_key: CacheKey, prefix: str = "") -> list[str]:
    """Describe each difference between two cache keys. `prefix` precedes the names of options."""
    changes = []
    for name in old_key | new_key:
        old, new = old_key.get(name), new_key.get(name)
        if old == new:
            continue
        if name == "files":
            changes += _describe_file_changes(old or {}, new or {})
        elif isinstance(old, dict) and isinstance(new, dict):
            changes += describe_changes(old, new, prefix)
        else:
            old, new = (
                "unset" if each is None else format_option_value(each) for each in (old, new)
            )
            changes.append(
                f"{'' if name.startswith('--') else prefix}{name} was {old} and is now {new}"
            )
    return changes


def _describe_file_changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [
        f"{name} {'is new' if name not in old else 'is gone' if name not in new else 'has changed'}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
