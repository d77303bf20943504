"""User-supplied feature matrices: an rspecifier, a data directory, a directory of files or an .npz."""

import mmap
import os
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment.core.arrays import Array
from segment.core.errors import InputError
from segment.io.archive import MissingDecoderError, read_archive, read_archive_keys, read_record
from segment.io.files import list_files, open_atomic, read_text
from segment.io.names import assign_unique_ids
from segment.io.pipes import find_base_directory, is_pipe, list_candidate_paths, run_pipe
from segment.io.scp_keys import find_stale_entries
from segment.io.signatures import get_file_signature
from segment.io.tables import read_script, split_numbered_lines

_RSPECIFIER_PATTERN = re.compile(r"((?:\w+,)*(?:ark|scp)(?:,\w+)*):(.*)", re.DOTALL)
_SCP_VALUE_PATTERN = re.compile(r"(.*?)(?::(\d+))?(?:\[([^\[\]]*)\])?", re.DOTALL)
_MIN_EXTRACTED_MEMBER_BYTES = 1 << 25
_FORMAT_HINT = (
    "give scp:FILE, ark:FILE, a Kaldi data directory, a directory of .npy or .txt files, or an .npz"
)


class MatrixEntry(NamedTuple):
    """The location of one matrix."""

    file_format: str  # "ark", "npy", "npz" or "txt"
    path: str
    offset: int = 0  # bytes into an archive
    selector: str = ""  # the range of an archive's record, or the name of an .npz member

    def load_matrix(self, key: str) -> Array:
        """Load the (frames, dimensions) matrix, memory-mapped if the format allows.

        `key` is for error messages.
        """
        return convert_to_matrix(self._load_array(key), f"{self.path}: '{key}'")

    def _load_array(self, key: str) -> Array:
        if self.file_format == "ark":
            matrix = read_record(Path(self.path), self.offset, key)
            return _apply_range(matrix, self.selector, key) if self.selector else matrix
        try:
            if self.file_format == "txt":
                return _read_text_matrix(Path(self.path))
            if self.file_format == "npy":
                return np.lib.format.open_memmap(self.path, "r")
            with np.load(self.path) as members:
                return np.asarray(members[self.selector])
        except InputError:
            raise
        except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
            is_pickled = "pickle" in str(error) or "Python objects" in str(error)
            reason = (
                "is pickled, and loading it could run code"
                if is_pickled
                else f"is unreadable ({error})"
            )
            raise InputError(f"{self.path}: '{key}' {reason}; save a numeric array") from None


def convert_to_matrix(array: Array, name: str) -> Array:
    """Return `array`, which errors call `name`, as a numeric (frames, dimensions) matrix."""
    if array.ndim == 3 and len(array) == 1:  # a batch of one, as a neural network returns it
        array = array[0]
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise InputError(
            f"{name} holds {array.dtype} of shape {array.shape}; "
            "give a numeric matrix with a row for each frame"
        )
    return array


def is_mapped(array: Array) -> bool:
    """Return whether `array` is memory-mapped. Its pages then stay resident until it is freed."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base.obj if isinstance(base, memoryview) else base, mmap.mmap)


class MatrixSource:
    """The matrices that `specifier`, the value of --feats, refers to.

    Relative paths are resolved in `base_directory`, where the user gave the option.
    """

    def __init__(self, specifier: str, base_directory: Path) -> None:
        self.base_directory, self.is_permissive = base_directory, False
        if match := _RSPECIFIER_PATTERN.fullmatch(specifier):
            flags = match[1].split(",")
            self.source_format = "scp" if "scp" in flags else "ark"
            self.location, self.is_permissive = match[2].strip(), "p" in flags
        elif (base_directory / specifier / "feats.scp").is_file():
            self.source_format, self.location = "scp", os.path.join(specifier, "feats.scp")
        else:
            self.location = specifier
            self.source_format = "directory" if self.path.is_dir() else self.path.suffix.lower()[1:]
        if not is_pipe(self.location) and not self.path.exists():
            raise InputError(f"--feats: {self.path} does not exist; {_FORMAT_HINT}")
        if self.source_format not in ("scp", "ark", "directory", "npz"):
            raise InputError(f"--feats: {self.path} has an unknown format; {_FORMAT_HINT}")

    @property
    def path(self) -> Path:
        """The file or directory, if `location` is not a command."""
        return self.base_directory / self.location

    def read_frame_shift(self) -> float | None:
        """Return the seconds in the source's `frame_shift` file, or None if it has none."""
        path = self._get_frame_shift_path()
        if not os.path.isfile(path):
            return None
        try:
            return float(read_text(path))
        except ValueError:
            raise InputError(f"{path}:1: not a number; write the frame shift in seconds") from None

    def get_file_signatures(self) -> dict[str, str]:
        """Return the signature of every input file. A command's inputs are the files that it names."""
        if self.source_format == "directory":
            return {
                name: get_file_signature(self.path / name)
                for name in [*self._list_matrix_files(), "frame_shift"]
            }
        signatures = _get_input_signatures(self.location, self.base_directory)
        for name in list(signatures):
            if name.endswith(".scp") or (
                self.source_format == "scp" and not is_pipe(self.location)
            ):
                scp_path = self.base_directory / name
                locations = {_parse_scp_value(value)[0] for value in read_script(scp_path).values()}
                for location in sorted(locations):
                    directory = self._find_base_directory(location, scp_path)
                    signatures |= _get_input_signatures(location, directory)
        return signatures | {"frame_shift": get_file_signature(self._get_frame_shift_path())}

    def index_entries(self, scratch_directory: Path) -> dict[str, MatrixEntry]:
        """Locate the matrix of every key. The output of commands is saved in `scratch_directory`."""
        path = _materialize_input(self.location, self.base_directory, scratch_directory / "table")
        entries: dict[str, MatrixEntry] = {}
        for key, entry in self._iterate_entries(path, scratch_directory):
            if entries.setdefault(key, entry) != entry:
                raise InputError(
                    f"{self.location}: the key '{key}' occurs twice; keep one record for it"
                )
        if not entries:
            raise InputError(f"--feats: {self.location} holds no matrices; {_FORMAT_HINT}")
        return entries

    def _iterate_entries(
        self, path: Path, scratch_directory: Path
    ) -> Iterator[tuple[str, MatrixEntry]]:
        if self.source_format == "ark":
            for key, offset, _ in read_archive(path):
                yield key, MatrixEntry("ark", str(path), offset)
        elif self.source_format == "directory":
            for name, key in assign_unique_ids(self._list_matrix_files()).items():
                yield key, MatrixEntry(name[-3:].lower(), str(path / name))
        elif self.source_format == "npz":
            yield from _iterate_npz_entries(path, scratch_directory)
        else:
            entries = dict(self._iterate_scp_entries(path, scratch_directory))
            stale_messages = _find_stale_offsets(entries)
            if stale_messages and not self.is_permissive:
                raise InputError(f"{self.location}: {next(iter(stale_messages.values()))}")
            yield from (item for item in entries.items() if item[0] not in stale_messages)

    def _iterate_scp_entries(
        self, path: Path, scratch_directory: Path
    ) -> Iterator[tuple[str, MatrixEntry]]:
        """Yield an scp file's entries. With Kaldi's permissive flag, skip the corrupt ones."""
        paths_by_location: dict[str, Path] = {}
        for key, value in read_script(path).items():
            location, offset, range_text = _parse_scp_value(value)
            try:
                if location not in paths_by_location:
                    paths_by_location[location] = _materialize_input(
                        location,
                        self._find_base_directory(location, self.path),
                        scratch_directory / f"pipe{len(paths_by_location)}",
                    )
                file_format = "npy" if location.endswith(".npy") else "ark"
                entry = MatrixEntry(
                    file_format, str(paths_by_location[location]), offset, range_text
                )
                if self.is_permissive:
                    entry.load_matrix(key)
                yield key, entry
            except InputError as error:
                if not self.is_permissive or isinstance(error, MissingDecoderError):
                    raise

    def _get_frame_shift_path(self) -> Path:
        directory = self.path if self.source_format == "directory" else self.path.parent
        return directory / "frame_shift"

    def _list_matrix_files(self) -> list[str]:
        """List a directory's .npy files, or its .txt files if it has none."""
        names = [name for name in list_files(self.path) if name.lower() != "vad.txt"]
        for suffix in ".npy", ".txt":
            if matrix_files := [name for name in names if name.lower().endswith(suffix)]:
                return matrix_files
        return []

    def _find_base_directory(self, location: str, scp_path: Path) -> Path:
        return find_base_directory(location, [self.base_directory, *scp_path.absolute().parents])


def _find_stale_offsets(entries: Mapping[str, MatrixEntry]) -> dict[str, str]:
    """Return an error message for each key of `entries` that points at another key's record."""
    offsets_by_path: dict[str, dict[str, int]] = defaultdict(dict)
    for key, entry in entries.items():
        if entry.offset:
            offsets_by_path[entry.path][key] = entry.offset
    excerpt_keys = {key for key, entry in entries.items() if entry.selector}
    return {
        key: f"{path}: {message}"
        for path, offsets in offsets_by_path.items()
        for key, message in find_stale_entries(
            offsets, read_archive_keys(Path(path)), excerpt_keys
        ).items()
    }


def _get_input_signatures(location: str, base_directory: Path) -> dict[str, str]:
    """Return the signature of each existing file that the path or command `location` names."""
    return {
        name: get_file_signature(base_directory / name)
        for name in list_candidate_paths(location)
        if os.path.isfile(base_directory / name)
    }


def _materialize_input(location: str, base_directory: Path, spool_path: Path) -> Path:
    """Return a file with the content of `location`. A command's output is saved to `spool_path`."""
    if not is_pipe(location):
        return base_directory / location
    with spool_path.open("w+b") as file:
        run_pipe(location, base_directory, file)
    return spool_path


def _iterate_npz_entries(path: Path, scratch_directory: Path) -> Iterator[tuple[str, MatrixEntry]]:
    """Yield the arrays of an .npz. A large one is extracted, so that it can be memory-mapped."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a valid .npz file; write it with numpy.savez")
    with zipfile.ZipFile(path) as archive:
        for member_index, member in enumerate(archive.infolist()):
            key = member.filename.removesuffix(".npy")
            if member.file_size < _MIN_EXTRACTED_MEMBER_BYTES:
                yield key, MatrixEntry("npz", str(path), selector=key)
                continue
            extracted_path = scratch_directory / f"{path.stem}.{member_index}.npy"
            try:
                with archive.open(member) as source, open_atomic(extracted_path) as target:
                    shutil.copyfileobj(source, target)
            except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise InputError(f"{path}: '{key}' is corrupt ({error}); save it again") from None
            yield key, MatrixEntry("npy", str(extracted_path))


def _parse_scp_value(value: str) -> tuple[str, int, str]:
    """Split ``location:offset[range]`` into the path or command, the byte offset and the range."""
    match = _SCP_VALUE_PATTERN.fullmatch(value)
    assert match
    return match[1], int(match[2] or 0), match[3] or ""


def _apply_range(matrix: Array, range_text: str, key: str) -> Array:
    """Apply an inclusive range such as ``10:19,0:12``. As in Kaldi, it may overshoot by three rows."""
    axis_ranges, slices = range_text.split(","), []
    for axis_range, length, overshoot in zip(axis_ranges, matrix.shape, (3, 0), strict=False):
        if axis_range.strip() == ":":
            slices.append(slice(None))
        elif match := re.fullmatch(r"\s*(\d+):(\d+)\s*", axis_range):
            first, last = int(match[1]), int(match[2])
            if first <= last < length + overshoot and first < length:
                slices.append(slice(first, last + 1))
    if len(slices) != len(axis_ranges):
        raise InputError(
            f"the range [{range_text}] of '{key}' does not fit its shape {matrix.shape}; correct the scp"
        )
    return matrix[tuple(slices)]


def _read_text_matrix(path: Path) -> Array:
    """Read a matrix delimited by spaces or commas, skipping a first line that has no numbers."""
    lines = [line.replace(",", " ") for line in split_numbered_lines(read_text(path))[1]]
    if lines and not any(re.match(r"[-+.\d]|nan|inf", field.lower()) for field in lines[0].split()):
        del lines[0]
    return np.loadtxt(lines, np.float32, ndmin=2) if lines else np.zeros((0, 0))
