"""Finding the ELAN files and TextGrids that the recordings came with, which the exports copy.

Listing them decides whether the exports are current, so what needs NumPy is imported on demand.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from segment.core.errors import InputError
from segment.corpus.index import RECIPE_MARKER, CorpusIndex, Recording
from segment.corpus.transcript_options import ANNOTATION_SUFFIXES, TranscriptOptions
from segment.io.files import list_files, make_recipe_relative
from segment.io.names import AUDIO_SUFFIXES, RecordingIdResolver
from segment.io.pipes import find_base_directory, is_pipe, list_candidate_paths
from segment.io.signatures import get_file_signature


class SourceFile(NamedTuple):
    """An annotation file, whose time 0 is `origin` seconds into the recording."""

    path: Path
    origin: float = 0.0


Sources = dict[tuple[str, str], SourceFile]
"""Annotation files by recording id and format, which is one of `ANNOTATION_SUFFIXES`."""


@dataclass(frozen=True)
class SourceFinder:
    """Searches the corpus, then beside the audio that its scp file names, then --transcripts.

    Relative paths in the scp file start at `base_directory`. What is missing or unreadable has no files.
    """

    corpus_directory: Path
    base_directory: Path = Path()
    transcripts: TranscriptOptions | None = None

    def get_signatures(self) -> dict[str, str]:
        """Return the signature of each annotation file that may belong to a recording, by path."""
        paths = [root / name for root, names in self._listings for name in names]
        paths += [path for _, path in self._adjacent_files]
        return {make_recipe_relative(path): get_file_signature(path) for path in paths}

    def match_recordings(self, recording_names: Mapping[str, str]) -> Sources:
        """Return each recording's first file of each format. `recording_names` is keyed by id."""
        from segment.io.elan import find_default_origin, read_eaf_header

        sources: Sources = {}
        (_, corpus_names), (root, transcript_names) = self._listings
        if corpus_names:
            base_directory = self.base_directory.absolute()
            corpus = CorpusIndex.from_directory(
                self.corpus_directory, base_directory=base_directory
            )
            sources = _match_files(corpus, corpus_names, recording_names)
        for recording_id, path in self._adjacent_files:
            suffix, origin = get_annotation_format(path.name), 0.0
            if suffix == ".eaf":
                with suppress(InputError):  # reported when the file is copied
                    origin = find_default_origin(path, read_eaf_header(path)[0])
            sources.setdefault((recording_id, suffix), SourceFile(path, origin))
        if transcript_names:
            recordings = {key: Recording(name, name, root) for key, name in recording_names.items()}
            index = CorpusIndex(root, transcript_names, recordings)
            sources = _match_files(index, transcript_names, recording_names) | sources
        return sources

    @cached_property
    def _corpus_files(self) -> list[str]:
        with suppress(InputError):
            return list_files(self.corpus_directory, skip_marker=RECIPE_MARKER)
        return []

    @cached_property
    def _listings(self) -> list[tuple[Path, list[str]]]:
        """The root and the annotation files of the corpus, and those of --transcripts."""
        root, names = Path(), list[str]()
        if self.transcripts:
            with suppress(InputError):
                root, names = self.transcripts.list_files()
        return [
            (self.corpus_directory, list(filter(get_annotation_format, self._corpus_files))),
            (root, list(filter(get_annotation_format, names))),
        ]

    @cached_property
    def _adjacent_files(self) -> list[tuple[str, Path]]:
        """Recording ids with the files that differ from their audio only in the suffix."""
        if not (scp_names := [name for name in self._corpus_files if ".scp" in name.lower()]):
            return []
        from segment.io.tables import read_audio_script

        root = self.corpus_directory.absolute()
        base_directories = [self.base_directory.absolute(), root, *root.parents]
        files_by_directory: dict[str, dict[str, list[Path]]] = {}
        files = []
        with suppress(InputError):
            scp_path = CorpusIndex(root, scp_names, {}).audio_scp_path
            for recording_id, location in (read_audio_script(scp_path) if scp_path else {}).items():
                for directory, name in map(os.path.split, _list_audio_paths(location)):
                    if directory not in files_by_directory:
                        base_directory = find_base_directory(location, base_directories)
                        files_by_directory[directory] = _group_by_stem(base_directory / directory)
                    paths = files_by_directory[directory].get(os.path.splitext(name)[0], ())
                    files += [(recording_id, path) for path in paths]
        return files


def get_annotation_format(file_name: str) -> str:
    """Return which of `ANNOTATION_SUFFIXES` `file_name` has, perhaps before a ".txt", or else ""."""
    name = file_name.lower().removesuffix(".txt")
    return name[name.rfind(".") :] if name.endswith(ANNOTATION_SUFFIXES) else ""


def _list_audio_paths(location: str) -> list[str]:
    """List the audio files in `location`. A command is parsed only if it has quotes, as that is slow."""
    if not is_pipe(location):
        return [location]
    words = (
        list_candidate_paths(location) if re.search(r"""['"\\]""", location) else location.split()
    )
    return [word for word in words if os.path.splitext(word)[1].lower() in AUDIO_SUFFIXES]


def _group_by_stem(directory: Path) -> dict[str, list[Path]]:
    """Return the annotation files in `directory` by their names without the suffix."""
    paths: dict[str, list[Path]] = {}
    with suppress(OSError):
        for name in sorted(filter(get_annotation_format, os.listdir(directory))):
            paths.setdefault(os.path.splitext(name)[0], []).append(directory / name)
    return paths


def _match_files(
    index: CorpusIndex, file_names: Iterable[str], recording_names: Mapping[str, str]
) -> Sources:
    """Match files as stage 0 does. One that is named after a recording, and lies beside it, prevails."""
    from segment.corpus.annotation_files import find_time_origins
    from segment.io.elan import read_eaf_header

    resolve_id, matches = RecordingIdResolver(recording_names), []
    for name in file_names:
        suffix, named_ids = get_annotation_format(name), index.find_recording_ids(name, resolve_id)
        origins = dict.fromkeys(named_ids, 0.0)
        if suffix == ".eaf":
            with suppress(InputError):  # reported when the file is copied
                links = read_eaf_header(index.root / name)[0]
                origins = find_time_origins(index, name, links, named_ids, resolve_id)
        for recording_id, origin in origins.items():
            is_beside = os.path.dirname(name) == os.path.dirname(
                recording_names.get(recording_id, "")
            )
            rank = recording_id not in named_ids, not is_beside, name
            matches.append((rank, (recording_id, suffix), SourceFile(index.root / name, origin)))
    return {key: source for _, key, source in sorted(matches, reverse=True)}
