"""Files that users may edit. Checksums tell an edited file from one that may be replaced.

Among the exports an edited file keeps its name, and the new version gets another. Anywhere else the
pipeline needs the name for the current version, so the edited file is set aside under another.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from segment.core.parallel import map_processes
from segment.io.files import list_tree_files, read_json, write_bytes, write_json

log = logging.getLogger(__name__)

_MANIFEST_NAME = ".written.json"  # the version of the contents and each written file's checksum
_STAGING_NAME = ".unfinished"
_FILES_PER_TASK = 512
COPY_SECONDS = 2.0
"""By how much copying a directory may reorder the times of its files."""


class ManagedDirectory:
    """A directory in which only files that are unchanged since they were written are deleted.

    File names are relative to `path`. Files are written to a staging directory and are moved to
    `path` only after all of them are complete.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._staging_directory = f"{path}/{_STAGING_NAME}"

    def read_version(self) -> str | None:
        """Return the last committed version, or None if there is none or it has been removed."""
        version: str | None = self._read_manifest().get("version")
        return version

    def is_up_to_date(self, version: str) -> bool:
        """Return whether `version` is the committed version and all its files still exist."""
        return self.read_version() == version and all(
            os.path.lexists(f"{self.path}/{name}") for name in self._read_checksums()
        )

    def remove_unedited_files(self) -> None:
        """Delete the files that match their recorded checksums, and the directories left empty."""
        shutil.rmtree(self._staging_directory, ignore_errors=True)
        checksums = self._read_checksums()

        def remove_if_unedited(name: str) -> None:
            if _compute_checksum(path := f"{self.path}/{name}") == checksums[name]:
                os.unlink(path)

        map_processes(
            remove_if_unedited, list(reversed(checksums)), None, chunk_size=_FILES_PER_TASK
        )
        with suppress(FileNotFoundError, NotADirectoryError):
            (self.path / _MANIFEST_NAME).unlink()
        directories = {Path(name) for name in set(map(os.path.dirname, checksums))}
        ancestors = {parent for directory in directories for parent in directory.parents}
        for directory in sorted(directories | ancestors, reverse=True):
            with suppress(OSError):
                (self.path / directory).rmdir()

    @contextmanager
    def stage_files(self, version: str = "") -> Iterator["ManagedDirectory"]:
        """Remove the previous version, then commit the files staged in this context as `version`.

        Any process may stage files. Nothing is committed if the context raises an exception.
        """
        self.remove_unedited_files()
        os.makedirs(self._staging_directory)
        try:
            yield self
            self._commit_files(version)
        finally:
            shutil.rmtree(self._staging_directory, ignore_errors=True)

    def get_staging_path(self, name: str) -> Path:
        """Return the path at which to write the file `name`, and create its parent directory."""
        path = f"{self._staging_directory}/{name}"
        if not os.path.isdir(parent := os.path.dirname(path)):
            os.makedirs(parent, exist_ok=True)
        return Path(path)

    def write(self, name: str, chunks: Iterable[str]) -> None:
        """Stage the UTF-8 text file `name`, writing `chunks` one at a time."""
        try:
            with self.get_staging_path(name).open(
                "w", encoding="utf-8", errors="replace", newline=""
            ) as file:
                file.writelines(chunks)
        except OSError as error:
            error.filename = error.filename or str(self.path / name)
            raise

    def get_destination_name(self, name: str) -> str:
        """Return the name under which the staged file `name` will be committed.

        This is `name` unless a file with different contents exists there. In that case it is the
        first unused name among <stem>.new<suffix>, <stem>.new2<suffix> and so on.
        """
        alternatives, candidate = _iterate_alternative_names(name, "new"), name
        while os.path.lexists(f"{self.path}/{candidate}") or (
            candidate != name and os.path.lexists(f"{self._staging_directory}/{candidate}")
        ):
            paths = f"{self.path}/{name}", f"{self._staging_directory}/{name}"
            if candidate == name and len(set(map(_compute_checksum, paths))) == 1:
                break
            candidate = next(alternatives)
        return candidate

    @property
    def has_manifest(self) -> bool:
        """Whether any checksums have been recorded here."""
        return bool(self._read_manifest())

    def is_recorded(self, name: str) -> bool:
        """Return whether a checksum of the file `name` has been recorded."""
        return name in self._read_checksums()

    def select_edited_files(self, names: Iterable[str]) -> list[str]:
        """Return those of the files `names` that the user has edited or added."""
        checksums = self._read_checksums()
        return [
            name
            for name in names
            if _compute_checksum(f"{self.path}/{name}") != checksums.get(name)
        ]

    def replace_file(self, name: str, content: bytes) -> None:
        """Give the single file `name` the `content`, first setting aside a user's version of it."""
        path, checksum = self.path / name, _format_checksum(hashlib.sha256(content))
        is_unchanged = _compute_checksum(str(path)) == checksum
        if not is_unchanged:
            self.remove_file(name)
        self._write_checksums(self._read_checksums() | {name: checksum})
        if not is_unchanged:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(path, content)

    @contextmanager
    def replace_files(self, names: Iterable[str]) -> Iterator[Path]:
        """Yield an empty directory, whose files `names` then replace those here.

        Of the `names` that it lacks, only the files that the user has edited or added remain.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as directory:
            yield Path(directory)
            for name in names:
                if (new_path := Path(directory, name)).exists():
                    self.replace_file(name, new_path.read_bytes())
                elif _compute_checksum(f"{self.path}/{name}") == self._read_checksums().get(name):
                    self.remove_file(name)

    def remove_file(self, name: str) -> None:
        """Delete the single file `name`, or set it aside if the user has edited or added it."""
        checksums, path = self._read_checksums(), self.path / name
        recorded_checksum = checksums.pop(name, None)
        if os.path.lexists(path):
            is_unedited = recorded_checksum and _compute_checksum(str(path)) == recorded_checksum
            path.unlink() if is_unedited else set_aside_file(path)
        if recorded_checksum:
            self._write_checksums(checksums)

    def adopt_files(self, names: Iterable[str]) -> None:
        """Record the existing files `names` as unedited."""
        checksums = {name: _compute_checksum(f"{self.path}/{name}") for name in names}
        self._write_checksums(self._read_checksums() | checksums)

    def adopt_older_files(self, names: Iterable[str], marker_path: Path) -> None:
        """If no checksums exist, adopt those of `names` that were unchanged when `marker_path` was written."""
        if marker_path.exists() and not self.has_manifest:
            deadline = marker_path.stat().st_ctime + COPY_SECONDS
            paths = (self.path / name for name in names)
            self.adopt_files(p.name for p in paths if p.exists() and p.stat().st_ctime < deadline)

    def _read_manifest(self) -> dict[str, Any]:
        return read_json(self.path / _MANIFEST_NAME, version=str, files=dict) or {}

    def _write_checksums(self, checksums: Mapping[str, str | None]) -> None:
        write_json(
            self.path / _MANIFEST_NAME, {"version": "", "files": dict(sorted(checksums.items()))}
        )

    def _read_checksums(self) -> dict[str, str]:
        return dict(self._read_manifest().get("files", {}))

    def _commit_files(self, version: str) -> None:
        """Write the manifest of `version`, then move the staged files to their destinations."""
        staging = self._staging_directory
        # Top-level files such as index.html refer to the others, so they are moved last. The
        # manifest has the same order, and `remove_unedited_files` deletes in reverse.
        names = sorted(list_tree_files(Path(staging)), key=lambda name: ("/" not in name, name))

        def make_manifest_entry(name: str) -> tuple[str, str | None]:
            return self.get_destination_name(name), _compute_checksum(f"{staging}/{name}")

        entries = map_processes(make_manifest_entry, names, None, chunk_size=_FILES_PER_TASK)
        # With the manifest written first, the next run recognises every moved file even if this
        # process is killed.
        write_json(self.path / _MANIFEST_NAME, {"version": version, "files": dict(entries)})
        # A top-level file or directory that has no counterpart in `path` is moved as a whole.
        new_roots = {root for root in os.listdir(staging) if not os.path.lexists(self.path / root)}
        for name, (destination_name, _) in zip(names, entries, strict=True):
            if (root := name.partition("/")[0]) in new_roots:
                if os.path.lexists(f"{staging}/{root}"):
                    shutil.move(f"{staging}/{root}", self.path / root)
                continue
            (self.path / destination_name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(f"{staging}/{name}", self.path / destination_name)
            if destination_name != name:
                log.warning(
                    "%s has been edited, and is kept; the new version is %s",
                    self.path / name,
                    self.path / destination_name,
                )


def set_aside_file(path: Path) -> None:
    """Rename a user's file to the first unused of <stem>.edited<suffix>, <stem>.edited2<suffix>, ..."""
    names = (path.with_name(name) for name in _iterate_alternative_names(path.name, "edited"))
    new_path = next(candidate for candidate in names if not os.path.lexists(candidate))
    path.rename(new_path)
    log.warning("%s is not as segment wrote it, so it is kept as %s", path, new_path)


def _iterate_alternative_names(name: str, tag: str) -> Iterator[str]:
    stem, suffix = os.path.splitext(name)
    return (f"{stem}.{tag}{number if number > 1 else ''}{suffix}" for number in count(1))


def _format_checksum(hasher: "hashlib._Hash") -> str:
    return hasher.hexdigest()[:32]


def _compute_checksum(path: str) -> str | None:
    """Return a file's truncated SHA-256, a symbolic link's target, or None if `path` is unreadable."""
    if os.path.islink(path):
        return f"-> {os.readlink(path)}"
    hasher = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 16):
                hasher.update(block)
    except OSError:
        return None
    return _format_checksum(hasher)
