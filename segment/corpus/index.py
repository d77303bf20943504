"""The index of a corpus: its recordings and its other files."""

from __future__ import annotations

import filecmp
import os
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import product, takewhile
from pathlib import Path

from segment.core.errors import InputError
from segment.io.files import list_files
from segment.io.names import (
    AUDIO_SUFFIXES,
    RecordingIdResolver,
    assign_recording_ids,
    assign_unique_ids,
    convert_name_to_id,
)
from segment.io.pipes import find_base_directory, is_pipe, list_candidate_paths, resolve_location
from segment.io.signatures import get_file_signature

# audio.scp lists the audio of a corpus that is not a Kaldi data directory.
_AUDIO_SCP_NAMES = ("wav.scp", "audio.scp")
_TEXT_SUFFIX_PATTERN = re.compile(r"(\.(txt|csv|tsv))+$", re.IGNORECASE)
_DOCUMENT_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers", ".rtf")
RECIPE_MARKER = ".segment"
"""The file that marks a recipe directory, whose audio copies are not part of any corpus."""


def strip_text_suffixes(file_name: str) -> str:
    """Remove the suffixes that editors and spreadsheets append to `file_name`.

    >>> strip_text_suffixes("gold.wrd.TXT")
    'gold.wrd'
    """
    return _TEXT_SUFFIX_PATTERN.sub("", file_name)


@dataclass(frozen=True)
class Recording:
    """The audio at `location`, a path or command that is resolved in `base_directory`.

    `name` is the path relative to the corpus root, or the key in an scp file.
    """

    name: str
    location: str
    base_directory: Path

    def get_signature(self) -> str:
        """Return a string that changes with the audio. A command's covers the files that it names."""
        if not is_pipe(self.location):
            return get_file_signature(resolve_location(self.location, self.base_directory)[0])
        paths = [
            os.path.join(self.base_directory, path) for path in list_candidate_paths(self.location)
        ]
        return "; ".join(
            [self.location, *(get_file_signature(path) for path in paths if os.path.isfile(path))]
        )


@dataclass(frozen=True)
class CorpusIndex:
    """A directory of audio files, or a Kaldi data directory.

    `files` are relative to `root`, and `recordings` is keyed and sorted by recording id.
    """

    root: Path
    files: list[str]
    recordings: dict[str, Recording]

    @classmethod
    def from_directory(cls, root: Path, *, base_directory: Path) -> CorpusIndex:
        """Index the corpus at `root`.

        Relative paths in an scp file are resolved in `base_directory`, or else in `root` or its parents.
        """
        if not root.is_dir():
            reason = "is not a directory" if root.exists() else "does not exist"
            raise InputError(
                f"the corpus {root} {reason}; give a directory of audio or a Kaldi data directory"
            )
        files = list_files(root, skip_marker=RECIPE_MARKER)
        if scp_path := cls(root, files, {}).audio_scp_path:
            from segment.io.tables import read_audio_script  # which loads NumPy

            directories = [base_directory, root.absolute(), *root.absolute().parents]
            recordings = {
                key: Recording(key, location, find_base_directory(location, directories))
                for key, location in read_audio_script(scp_path).items()
            }
        else:
            recordings = {
                recording_id: Recording(name, name, root)
                for name, recording_id in assign_recording_ids(files).items()
            }
        return cls(root, files, dict(sorted(recordings.items())))

    @property
    def audio_scp_path(self) -> Path | None:
        """The scp file that lists the recordings, if there is one."""
        return self.find_file(*_AUDIO_SCP_NAMES)

    @property
    def is_kaldi(self) -> bool:
        """Whether the corpus is a Kaldi data directory."""
        return bool(self.find_file("segments")) or (
            not self.find_file("vad.txt") and bool(self.find_file("wav.scp", "feats.scp"))
        )

    def find_file(self, *names: str) -> Path | None:
        """Return the file in `root` for the first of the lowercase table `names` that has one.

        Letter case and the suffixes .txt, .csv and .tsv are ignored. Raise `InputError` if two files
        for one name differ, or if the only one is a spreadsheet.
        """
        for name in names:
            key = strip_text_suffixes(name)
            if paths := self._root_paths.get(key):
                for path in paths[1:]:
                    if not filecmp.cmp(paths[0], path, shallow=False):
                        raise InputError(
                            f"{paths[0]} and {path} differ, and either could be the table {name}; "
                            "remove or rename one"
                        )
                return paths[0]
        for name, suffix in product(names, _DOCUMENT_SUFFIXES):
            for path in self._root_paths.get(strip_text_suffixes(name) + suffix, []):
                raise InputError(
                    f"{path} is not plain text; save it as CSV or text, "
                    f"or rename it if it is not the table {name}"
                )
        return None

    def find_files_by_suffix(self, *suffixes: str) -> list[str]:
        """List the files that end in one of the lowercase `suffixes`.

        Letter case and a further .txt, .csv or .tsv are ignored.
        """
        return [
            name
            for name, normalized_name in self._normalized_names.items()
            if normalized_name.endswith(suffixes) or name.lower().endswith(suffixes)
        ]

    def find_recording_id(self, file_name: str, resolve_id: RecordingIdResolver) -> str | None:
        """Return the first of `find_recording_ids`, if any."""
        return next(iter(self.find_recording_ids(file_name, resolve_id)), None)

    def find_recording_ids(self, file_name: str, resolve_id: RecordingIdResolver) -> list[str]:
        """List the recordings that `file_name` is named after.

        There are several if they differ only in their format, and a WAV file is then the first.
        """
        stem = os.path.splitext(strip_text_suffixes(file_name))[0]
        if recording_id := resolve_id(stem):
            return [recording_id]
        return self.match_audio_path(stem) or self.match_audio_path(f"{stem}.wav", any_suffix=True)

    def match_audio_path(self, path: str, *, any_suffix: bool = False) -> list[str]:
        """List the recordings whose paths share the most final components with `path`.

        The list is empty if they are in several directories. With `any_suffix`, the suffix of `path`
        only decides which recording is first.
        """
        directories, stem, suffix = _split_path(path)
        ids_by_depth: dict[int, dict[tuple[str, ...], list[str]]] = {}
        for recording_id in self._recording_ids_by_stem.get(stem, []):
            candidate_directories, _, candidate_suffix = self._audio_paths[recording_id]
            if any_suffix or candidate_suffix == suffix:
                # The empty name stands for the root, so an equal path outranks a deeper one.
                matches = map(str.__eq__, (*directories, ""), (*candidate_directories, ""))
                depth = sum(takewhile(bool, matches))
                ids = ids_by_depth.setdefault(depth, {}).setdefault(candidate_directories, [])
                ids.insert(0 if candidate_suffix == suffix else len(ids), recording_id)
        groups = list(ids_by_depth[max(ids_by_depth)].values()) if ids_by_depth else []
        return groups[0] if len(groups) == 1 else []

    def get_default_speakers(self) -> dict[str, str]:
        """Map each recording id to a speaker: its directory, or itself if it comes from an scp file."""
        if self.audio_scp_path:
            return {recording_id: recording_id for recording_id in self.recordings}
        root_name = convert_name_to_id(self.root.resolve().name)
        directories = {
            recording_id: f"{root_name}/{os.path.dirname(recording.name)}".rstrip("/")
            for recording_id, recording in self.recordings.items()
        }
        speakers = assign_unique_ids(set(directories.values()), keep_suffix=True)
        return {recording_id: speakers[path] for recording_id, path in directories.items()}

    @cached_property
    def _normalized_names(self) -> dict[str, str]:
        """The lowercase name without text suffixes, for each of `files`."""
        return {name: strip_text_suffixes(name).lower() for name in self.files}

    @cached_property
    def _root_paths(self) -> dict[str, list[Path]]:
        """The files directly in `root` that are not audio, by normalised name."""
        paths: dict[str, list[Path]] = {}
        for name, normalized_name in self._normalized_names.items():
            if "/" not in name and os.path.splitext(normalized_name)[1] not in AUDIO_SUFFIXES:
                paths.setdefault(normalized_name, []).append(self.root / name)
        return paths

    @cached_property
    def _audio_paths(self) -> dict[str, tuple[tuple[str, ...], str, str]]:
        """The result of `_split_path` for each recording that is not a command."""
        return {
            recording_id: _split_path(recording.location)
            for recording_id, recording in self.recordings.items()
            if not is_pipe(recording.location)
        }

    @cached_property
    def _recording_ids_by_stem(self) -> dict[str, list[str]]:
        ids_by_stem: dict[str, list[str]] = {}
        for recording_id, (_, stem, _) in self._audio_paths.items():
            ids_by_stem.setdefault(stem, []).append(recording_id)
        return ids_by_stem


def _split_path(path: str) -> tuple[tuple[str, ...], str, str]:
    """Return the directories, innermost first, the stem and the suffix of `path`, in lowercase."""
    normalized_path = os.path.normpath(convert_name_to_id(path).casefold().replace("\\", "/"))
    file_name, *directories = reversed(normalized_path.split("/"))
    stem, suffix = os.path.splitext(file_name)
    return tuple(directories), stem, suffix
