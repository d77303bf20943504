"""Write a corpus directory for one language of the Zero Resource Speech Challenge 2015 or 2017.

usage: segment script local/zrsc.py YEAR LANGUAGE AUDIO_DIRECTORY VAD GOLD CORPUS_DIRECTORY

VAD and GOLD may be empty. The VAD and gold files are then searched for in AUDIO_DIRECTORY, and
after that in the data files of zerospeech-tde, if it is installed.
"""

import logging
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from segment.core.errors import InputError, format_truncated_list, make_unknown_name_error
from segment.core.intervals import Intervals
from segment.io.alignments import read_vad_table
from segment.io.files import list_files, read_text
from segment.io.tables import read_table, split_numbered_lines
from segment.pipeline.corpus_writer import write_corpus

log = logging.getLogger("segment")

# The names that identify each language in paths, with the more specific first.
LANGUAGE_ALIASES = {
    "2015": {"english": ("buckeye", "english"), "xitsonga": ("xitsonga",)},
    "2017": {
        "english": ("english",),
        "french": ("french",),
        "mandarin": ("mandarin",),
        "german": ("lang1", "german"),
        "wolof": ("lang2", "wolof"),
    },
}
TEST_SET_DIRECTORIES = {"test", "1s", "10s", "120s"}
VAD_FRAMES_PER_SECOND = 100


def find_audio_paths(year: str, aliases: tuple[str, ...], directory: Path) -> dict[str, Path]:
    """Return the audio files by recording. The test set of 2017 is for track 1, and is excluded."""
    audio_paths: dict[str, Path] = {}
    for name in list_files(directory):
        parents = {*name.lower().split("/")[:-1], directory.name.lower()}
        is_included = year == "2015" or (
            parents & set(aliases) and not parents & TEST_SET_DIRECTORIES
        )
        if is_included and name.lower().endswith((".wav", ".flac")):
            audio_paths.setdefault(Path(name).stem, directory / name)
    if not audio_paths:
        location = "" if year == "2015" else f"a directory named {' or '.join(aliases)} under "
        raise InputError(
            f"no WAV files in {location}{directory}; give the corpus as it is distributed"
        )
    return audio_paths


def find_matching_files(search_paths: list[Path], patterns: list[str]) -> Iterator[Path]:
    """Yield the files whose lowercase names match `patterns`, by search path and then by pattern.

    A search path that is a file matches whatever its name.
    """
    for root in search_paths:
        if root.is_file():
            yield root
            continue
        names = [name for name in list_files(root) if not name.endswith(".wav")]
        for pattern in patterns:
            yield from (
                root / name for name in names if re.fullmatch(f"(.*/)?{pattern}", name.lower())
            )


def extract_vad_archives(search_paths: list[Path], output_directory: Path) -> list[Path]:
    """Extract the VAD zip files of the first search path, and return the updated search paths."""
    for archive_path in find_matching_files(search_paths[:1], [r".*vads?\.zip"]):
        if archive_path.suffix.lower() != ".zip":
            continue
        if not zipfile.is_zipfile(archive_path):
            raise InputError(f"{archive_path} is not a complete zip file; download it again")
        with zipfile.ZipFile(archive_path) as archive:
            archive.extractall(output_directory)
        search_paths = [output_directory, *(path for path in search_paths if path != archive_path)]
    return search_paths


def read_vad_segments(
    search_paths: list[Path], aliases: tuple[str, ...], recordings: list[str]
) -> Intervals:
    """Read the first VAD data that cover some of `recordings`, in any of the four formats."""
    patterns = [rf"{alias}[._]vad(\.txt|\.csv)?" for alias in aliases]
    for root in search_paths:
        for path in find_matching_files([root], patterns):
            if len(segments := read_vad_table(path).select_recordings(sorted(recordings))):
                return convert_vad_to_seconds(segments)
        names = list_files(root) if root.is_dir() else []
        paths_by_name = {Path(name).name: root / name for name in names}
        tables = {
            recording: read_table(paths_by_name[recording], "start end", may_be_empty=True)
            for recording in recordings
            if recording in paths_by_name
        }
        if rows := [
            (recording, *span, "")
            for recording, table in tables.items()
            for span in zip(*table.parse_spans(), strict=True)
        ]:
            return convert_vad_to_seconds(Intervals.from_rows(rows))
    raise InputError(
        f"found no VAD file for {format_truncated_list(recordings, 2)}, "
        f"such as {aliases[-1]}_vad.txt; give its directory with --vad"
    )


def convert_vad_to_seconds(segments: Intervals) -> Intervals:
    """Drop empty `segments`, and convert their times to seconds if they are in frames.

    Files in frames have the same header as files in seconds, but contain only integers.
    """
    segments = segments.select_rows(segments.ends > segments.starts)
    if (np.append(segments.starts, segments.ends) % 1).any():
        return segments
    return replace(
        segments,
        starts=segments.starts / VAD_FRAMES_PER_SECOND,
        ends=segments.ends / VAD_FRAMES_PER_SECOND,
    )


def read_challenge_recordings(search_paths: list[Path], language: str, vad: Intervals) -> set[str]:
    """Return the subset of a corpus that the 2015 challenge uses, from its file list or else `vad`."""
    directories = [path for path in search_paths if path.is_dir()]
    if path := next(find_matching_files(directories, [f"{language}_files.txt"]), None):
        return {Path(line).stem for line in split_numbered_lines(read_text(path))[1]}
    return {row[0] for row in vad.to_rows()}


def get_speaker(year: str, language: str, recording: str) -> str:
    """Return the speaker of `recording`. In 2017, each recording counts as a speaker."""
    if year == "2017":
        return recording
    return recording[:3] if language == "english" else recording.split("_")[2]


def link_gold_files(
    search_paths: list[Path],
    aliases: tuple[str, ...],
    recordings: list[str],
    corpus_directory: Path,
) -> None:
    """Link to the first gold files that cover `recordings`. They can be large, so are not copied."""
    for tier in ("phn", "wrd"):
        link = corpus_directory / f"gold.{tier}"
        if link.exists() and not link.is_symlink():  # the user's own gold
            continue
        link.unlink(missing_ok=True)
        for path in find_matching_files(search_paths, [rf"{alias}\.{tier}" for alias in aliases]):
            content = b"\n" + path.read_bytes()
            if any(f"\n{recording} ".encode() in content for recording in recordings[:20]):
                link.symlink_to(os.path.abspath(path))
                break


def main(
    year: str, language: str, audio_root: str, vad_path: str, gold_path: str, output_path: str
) -> None:
    """Write the corpus directory `output_path`."""
    if language not in LANGUAGE_ALIASES[year]:
        raise make_unknown_name_error("language", language, LANGUAGE_ALIASES[year])
    for path in filter(None, (audio_root, vad_path, gold_path)):
        if not os.path.exists(path):
            raise InputError(f"{path} does not exist; check the path")
    if os.path.isfile(gold_path):
        raise InputError(
            f"--gold {gold_path} is a file; give the directory with the .phn and .wrd files"
        )
    aliases = LANGUAGE_ALIASES[year][language]
    audio_paths = find_audio_paths(year, aliases, Path(audio_root))
    default_search_paths = [Path(audio_root)]
    if (scorer_spec := find_spec("tde")) and scorer_spec.origin:
        default_search_paths.append(Path(scorer_spec.origin).with_name("share"))
    with tempfile.TemporaryDirectory() as temporary_directory:
        vad_search_paths = extract_vad_archives(
            [Path(vad_path)] if vad_path else default_search_paths, Path(temporary_directory)
        )
        vad = read_vad_segments(vad_search_paths, aliases, list(audio_paths))
    if year == "2015":
        recordings = read_challenge_recordings(vad_search_paths, language, vad)
        if missing_recordings := sorted(recordings - set(audio_paths)):
            log.warning(
                "%d of the challenge's recordings are not in %s: %s",
                len(missing_recordings),
                audio_root,
                format_truncated_list(missing_recordings),
            )
        audio_paths = {name: path for name, path in audio_paths.items() if name in recordings}
    speakers = {recording: get_speaker(year, language, recording) for recording in audio_paths}
    corpus_directory = Path(output_path)
    write_corpus(
        corpus_directory, audio_paths, speakers, speech=vad.select_recordings(sorted(audio_paths))
    )
    gold_search_paths = [Path(gold_path)] if gold_path else default_search_paths
    link_gold_files(gold_search_paths, aliases, list(audio_paths), corpus_directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
