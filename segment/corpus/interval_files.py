"""Reading segments from a file or a directory in any format, for --boundaries and scoring."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from segment.core.errors import InputError, make_unknown_name_error
from segment.core.intervals import Intervals
from segment.core.speaker_intervals import concatenate_intervals
from segment.corpus.gold_tiers import list_annotations
from segment.corpus.index import RECIPE_MARKER, strip_text_suffixes
from segment.corpus.own_exports import (
    LABEL_TIER_SUFFIX,
    is_gold_copy,
    is_token_table,
    remove_layer_suffix,
)
from segment.io.alignments import UNLABELLED, read_table_tiers
from segment.io.classes import is_class_file, read_classes
from segment.io.elan import read_eaf
from segment.io.files import list_files
from segment.io.names import convert_name_to_id
from segment.io.rttm import read_rttm
from segment.io.textgrid import read_textgrid
from segment.io.tiers import Tier

PAUSE_LABELS = ("", "sp", "<sil>", "!sil", "<eps>", "<p:>")
"""The labels that forced aligners give to pauses in TextGrids and CTMs."""

_ANNOTATION_SUFFIXES = (".textgrid", ".eaf")
# A directory is read in the first of these groups of formats that it has.
_SUFFIX_GROUPS = (
    _ANNOTATION_SUFFIXES,
    (".ctm",),
    (".rttm",),
    (".wrd",),
    (".phn",),
    (".class", ".lab", ".vad", ".txt", ".csv", ".tsv"),
)


def is_annotation_file(path: Path) -> bool:
    """Return whether `path` is named as a TextGrid or an ELAN file."""
    return _has_suffix(path.name, _ANNOTATION_SUFFIXES)


def read_annotation_file(path: Path) -> tuple[list[Tier], list[str]]:
    """Return the tiers of a TextGrid or an ELAN file, and the URLs of the media that it links."""
    return read_eaf(path) if _has_suffix(path.name, (".eaf",)) else (read_textgrid(path), [])


def list_interval_files(
    path: Path, table_names: Sequence[str] = ("classes.txt",), suffixes: Sequence[str] = ()
) -> list[Path]:
    """Return `path` if it is no directory, and else the files in it that hold intervals.

    They are the first of `table_names` at its top, or else all files of one group of formats, of
    which `suffixes` is the preferred. Of a TextGrid and an ELAN file that differ only in their
    suffixes and their top directories, as exports do, only the TextGrid is listed.
    """
    if not path.is_dir():
        return [path]
    for table_name in table_names:
        if (path / table_name).is_file():
            return [path / table_name]
    all_names = list_files(path, skip_marker=RECIPE_MARKER)
    for group in (suffixes, *_SUFFIX_GROUPS):
        names = [name for suffix in group for name in all_names if _has_suffix(name, (suffix,))]
        twin_keys = {_get_twin_key(name) for name in names if _has_suffix(name, (".textgrid",))}
        if names := [
            name
            for name in dict.fromkeys(names)
            if not (_has_suffix(name, (".eaf",)) and _get_twin_key(name) in twin_keys)
        ]:
            return [path / name for name in names]
    raise InputError(
        f"{path} holds no TextGrids, ELAN files, CTMs or tables; name a file, or another directory"
    )


def get_recording_name(file: Path, path: Path) -> str:
    """Return the recording that `file` is named after: its stem, relative to the directory `path`."""
    name = file.name if file == path else str(file.relative_to(path))
    stem = os.path.splitext(name)[0]
    if _has_suffix(stem, (*_ANNOTATION_SUFFIXES, ".phn", ".wrd", ".ctm", ".rttm")):
        stem = os.path.splitext(stem)[0]
    return convert_name_to_id(stem)


def read_segmentations(
    path: Path, convert_keys: Callable[[Intervals], Intervals], tier_name: str = ""
) -> dict[str, Intervals]:
    """Read the segments, without pauses, in the file or directory `path`.

    `convert_keys` is applied to each table that may be keyed by utterance or by channel.
    `tier_name` selects one of the results, if they have names.

    Returns
    -------
    segmentations
        A table for each tier, for each system of tokens.csv, or for each of several files that cover
        the same recordings. If there is only one, its name may be "". Exported copies of the gold
        are left out unless `tier_name` selects one.
    """
    named_tables = [
        (name, stem, table)
        for file in list_interval_files(path)
        for stem in [get_recording_name(file, path)]
        for name, table in read_interval_file(file, stem, convert_keys)
        if tier_name or not is_gold_copy(name)
    ]
    recording_names = [name for _, _, table in named_tables for name in table.recording_names]
    stems = {stem for _, stem, _ in named_tables}
    is_one_system = len(set(recording_names)) == len(recording_names)
    is_one_system &= len(stems) == len(named_tables)
    tables: dict[str, list[Intervals]] = defaultdict(list)
    for name, stem, table in named_tables:
        if is_one_system:  # each file's only tier may be named after its speaker
            tables[name if tier_name else ""].append(table)
        else:
            tables[name or stem].append(table)
    if tier_name and set(tables) != {""}:
        matching_names = [name for name in tables if name.casefold() == tier_name.casefold()] or [
            name for name in tables if name == tier_name + LABEL_TIER_SUFFIX
        ]
        if not matching_names:
            raise InputError(f"{path}: {make_unknown_name_error('tier', tier_name, tables)}")
        tables = {tier_name: [table for name in matching_names for table in tables[name]]}
    return {
        name: replace(concatenate_intervals(parts), source=str(path)) if parts[1:] else parts[0]
        for name, parts in tables.items()
    }


def read_interval_file(
    path: Path, recording: str, convert_keys: Callable[[Intervals], Intervals]
) -> list[tuple[str, Intervals]]:
    """Return (tier name or "", intervals without pauses) for each table in the file `path`.

    `recording` is the name for intervals whose file does not name one.
    """
    if is_annotation_file(path):
        return [
            (remove_layer_suffix(tier.name), convert_tier(path, tier, recording))
            for tier in read_annotation_file(path)[0]
        ]
    if is_rttm_file(path):
        return [("", read_rttm(path).map_names(labels=lambda speaker: speaker or UNLABELLED))]
    if is_class_file(path):
        return [("", convert_keys(read_classes(path)))]
    tables = read_table_tiers(path, recording=recording)
    if is_token_table(path):
        return [
            (
                _unescape_cell(name),
                table.map_names(recordings=_unescape_cell, labels=_unescape_cell),
            )
            for name, table in tables.items()
        ]
    return [(name, _remove_pauses(convert_keys(table))) for name, table in tables.items()]


def is_rttm_file(path: Path) -> bool:
    """Return whether `path` is named as an RTTM file, with that suffix or as Kaldi's `rttm`."""
    return _has_suffix(f".{path.name}", (".rttm",))


def convert_tier(path: Path, tier: Tier, recording: str) -> Intervals:
    """Return the intervals of `tier`, from the file `path`, that are not pauses."""
    intervals = list_annotations(tier)
    # An empty label is a pause, unless the tier has only boundaries and no labels at all.
    if (len(intervals) > 1 or tier.annotation_texts) and not any(
        label for _, _, label in intervals
    ):
        intervals = [(start, end, UNLABELLED) for start, end, _ in intervals]
    table = Intervals.from_rows((recording, *interval) for interval in intervals)
    return replace(_remove_pauses(table), source=str(path))


def _unescape_cell(text: str) -> str:
    """Remove the apostrophes by which `format_text_cell` keeps spreadsheets from running formulas."""
    return re.sub(r"""(^|[,;])'(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""", r"\1", text)


def _remove_pauses(table: Intervals) -> Intervals:
    pauses = (name for name in table.label_names if name.casefold() in (*PAUSE_LABELS, "sil"))
    return table.select_rows(~table.match_labels(*pauses) & (table.ends > table.starts))


def _has_suffix(file_name: str, suffixes: Iterable[str]) -> bool:
    """Return whether `file_name` has one of the lowercase `suffixes`, perhaps before a ".txt"."""
    names = file_name.lower(), strip_text_suffixes(file_name).lower()
    return any(name.endswith(tuple(suffixes)) for name in names)


def _get_twin_key(name: str) -> str:
    return os.path.splitext(name)[0].removeprefix("textgrid/").removeprefix("eaf/")
