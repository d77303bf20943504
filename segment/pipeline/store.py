"""Output directories with a manifest: building one, committing it by a rename, and deleting it.

Only files that a manifest lists, and that the user has not edited, are ever deleted.
"""

import filecmp
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from segment.core.errors import InputError
from segment.io.files import (
    TEMPORARY_SUFFIX,
    list_tree_files,
    read_json,
    write_bytes,
    write_json,
)
from segment.pipeline.managed_directory import set_aside_file
from segment.pipeline.manifest import (
    MANIFEST_NAME,
    CacheKey,
    find_edited_files,
    read_manifest_file,
    write_manifest,
)

STAGING_SUFFIX = ".partial"
_SCRATCH_NAME = "scratch"
_CACHE_KEY_NAME = "request.json"
_PENDING_MANIFEST_NAME = ".retired.json"  # lists the files of a directory that is being changed


def get_staging_directory(output_directory: Path) -> Path:
    """Return the directory in which `output_directory` is built."""
    return output_directory.with_name(output_directory.name + STAGING_SUFFIX)


def get_scratch_directory(output_directory: Path) -> Path:
    """Return the directory for the intermediate files of `output_directory`."""
    return get_staging_directory(output_directory) / _SCRATCH_NAME


def read_staged_cache_key(output_directory: Path) -> CacheKey | None:
    """Return the cache key for which `output_directory` is being built, if it is."""
    cache_key: CacheKey | None = read_json(
        get_scratch_directory(output_directory) / _CACHE_KEY_NAME
    )
    return cache_key


def open_staging_directory(output_directory: Path, cache_key: CacheKey) -> Path:
    """Return the staging directory, emptied unless an earlier run left it for `cache_key`."""
    staging_directory = get_staging_directory(output_directory)
    if read_staged_cache_key(output_directory) != cache_key:
        delete_staging_directory(output_directory)
        if staging_directory.exists():
            raise InputError(f"{staging_directory} has files that segment did not write; move it")
        (staging_directory / _SCRATCH_NAME).mkdir(parents=True)
        write_json(staging_directory / _SCRATCH_NAME / _CACHE_KEY_NAME, cache_key)
    return staging_directory


def delete_staging_directory(output_directory: Path) -> None:
    """Delete the staging directory, unless it is the user's. What identifies it is deleted last."""
    directory = get_staging_directory(output_directory)
    if (directory / _SCRATCH_NAME).is_dir() or (directory / MANIFEST_NAME).exists():
        (directory / _SCRATCH_NAME / _CACHE_KEY_NAME).unlink(missing_ok=True)
        markers = _SCRATCH_NAME, MANIFEST_NAME
        for entry in sorted(directory.iterdir(), key=lambda entry: entry.name in markers):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    with suppress(OSError):
        directory.rmdir()


def commit_output(
    directory: Path,
    cache_key: CacheKey,
    *,
    digest: str | None = None,
    optional_names: Iterable[str] = (),
) -> None:
    """Replace `directory` by its staging directory. By default `digest` is that of the files.

    `optional_names` are files that such an output has only sometimes, so that none may be left over.
    """
    staging_directory = get_staging_directory(directory)
    remove_temporary_files(staging_directory)
    names = [
        name
        for name in list_tree_files(staging_directory)
        if name != MANIFEST_NAME and not name.startswith(f"{_SCRATCH_NAME}/")
    ]
    write_manifest(staging_directory, names, cache_key, digest)
    delete_output(directory)
    (staging_directory / _SCRATCH_NAME / _CACHE_KEY_NAME).unlink()
    if not directory.exists():
        shutil.rmtree(staging_directory / _SCRATCH_NAME)
        staging_directory.rename(directory)
        return
    # The user keeps other files there, so move the new files in one by one, the manifest last.
    for name in dict.fromkeys([*names, *optional_names]):
        if os.path.lexists(directory / name):
            _remove_user_file(directory, name)
    write_bytes(
        directory / _PENDING_MANIFEST_NAME, (staging_directory / MANIFEST_NAME).read_bytes()
    )
    for name in [*names, MANIFEST_NAME]:
        (directory / name).parent.mkdir(exist_ok=True)
        shutil.move(staging_directory / name, directory / name)
    clean_output(directory)


def _remove_user_file(directory: Path, name: str) -> None:
    """Set aside a file that the user may have written, unless it equals the staged version."""
    path, staged_path = directory / name, get_staging_directory(directory) / name
    if path.is_file() and staged_path.is_file() and filecmp.cmp(path, staged_path, shallow=False):
        path.unlink()
    else:
        set_aside_file(path)


def clean_output(directory: Path) -> None:
    """Remove what a killed run left in and beside the committed output `directory`."""
    (directory / _PENDING_MANIFEST_NAME).unlink(missing_ok=True)
    remove_temporary_files(directory)
    delete_staging_directory(directory)


def remove_temporary_files(*directories: Path) -> None:
    """Remove the files that a killed run was writing in `directories`."""
    for directory in directories:
        for path in list(directory.glob(f".*{TEMPORARY_SUFFIX}")):
            path.unlink()


def is_replaceable(directory: Path) -> bool:
    """Return whether `directory` is missing, empty or an output."""
    return (
        not directory.exists()
        or any((directory / name).exists() for name in (MANIFEST_NAME, _PENDING_MANIFEST_NAME))
        or (directory.is_dir() and not any(directory.iterdir()))
    )


def delete_output(directory: Path) -> None:
    """Delete an output's files, setting aside those that were edited, and the directory if it is then empty."""
    pending_path = directory / _PENDING_MANIFEST_NAME
    with suppress(FileNotFoundError, NotADirectoryError):
        (directory / MANIFEST_NAME).replace(pending_path)
    names: Iterable[str] = ()
    if manifest := read_manifest_file(pending_path):
        for name in find_edited_files(directory, manifest):
            _remove_user_file(directory, name)
        names = manifest.file_sizes
    for name in names:
        (directory / name).unlink(missing_ok=True)
    for subdirectory in {Path(name).parent for name in names} - {Path()}:
        with suppress(OSError):
            (directory / subdirectory).rmdir()
    with suppress(OSError):
        if not set(os.listdir(directory)) - {pending_path.name} and not directory.is_symlink():
            pending_path.unlink(missing_ok=True)
            directory.rmdir()
