"""Reading files of gold phones and words into normalised tiers."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import SILENCE, Intervals
from segment.core.speaker_intervals import (
    CHANNEL_PREFIX,
    attach_speakers,
    concatenate_intervals,
    get_speakers,
    has_channels,
)
from segment.corpus.gold_tiers import EXPORT_REJECTION, parse_gold_tier_name, select_gold_tiers
from segment.corpus.interval_files import PAUSE_LABELS, is_annotation_file, read_annotation_file
from segment.corpus.kaldi_keys import KaldiKeys
from segment.corpus.own_exports import is_exported_table, is_token_table
from segment.io.alignments import attach_speaker_table, read_table_tiers
from segment.io.classes import is_class_file, read_classes
from segment.io.files import read_text
from segment.io.names import convert_name_to_id
from segment.io.tiers import Tier
from segment.scoring.gold import (
    find_overlaps,
    normalize_gold_rows,
    normalize_phone_label,
    remove_silence,
    validate_overlap_amount,
)

GOLD_TITLES = {"phn": "phones", "wrd": "words"}
SYMBOL_TABLE_DIRECTORIES = (".", "lang", "../lang")
"""Where Kaldi's phones.txt and words.txt are looked for, relative to a CTM's directory."""

RecordingLocator = Callable[[Path, Sequence[str]], str | None]
"""Returns the recording of a file, given the URLs of the media that it links, or None."""


class GoldReader:
    """Reads gold files, and collects what a user should know about them.

    Parameters
    ----------
    read_keys
        Returns the meaning of Kaldi's keys. It is called only if a table is read.

    Attributes
    ----------
    warnings
        Remarks on the gold that was read.
    """

    def __init__(self, read_keys: Callable[[], KaldiKeys]) -> None:
        self._read_keys = read_keys
        self._rejected_paths: dict[tuple[str, str], list[Path]] = {}
        self.warnings: list[str] = []

    def read_table(self, path: Path, kind: str, recording: str | None = None) -> Intervals | None:
        """Read a table, CTM or class file of `kind`. Return None if it is a system's output.

        `recording` is the id for a file that does not name its recordings.
        """
        if is_token_table(path):
            self._record_rejection(path, kind, EXPORT_REJECTION)
            return None
        if is_classes := is_class_file(path):
            table = read_classes(path)
        else:
            table = _select_table_tiers(path, kind, recording)
        is_ctm = has_channels(table)
        if (is_ctm or is_classes) and is_exported_table(path, table):
            self._record_rejection(path, kind, EXPORT_REJECTION)
            return None
        has_speaker_column = not is_ctm and get_speakers(table)[0] != [""]
        if is_ctm:
            table = self._replace_symbol_ids(path, table, kind)
        elif not has_speaker_column:
            table = attach_speaker_table(path, table)
        table = _normalize_labels(table, kind, has_aligner_pauses=is_ctm, has_positions=is_ctm)
        table = self._keys.convert_table(table)
        if has_speaker_column:
            names, speakers = get_speakers(table)
            table = attach_speakers(table, list(map(convert_name_to_id, names)), speakers)
            _validate_speakers(normalize_gold_rows(table))
        return table

    def read_recording_files(
        self,
        paths: Iterable[Path],
        kinds: Sequence[str],
        find_recording: RecordingLocator,
        *,
        check_suffixes: bool = True,
    ) -> dict[str, list[Intervals]]:
        """Read, for each of `kinds`, each recording's first non-empty tier in `paths`.

        Exported copies of the gold come last. With `check_suffixes`, a .phn or .wrd file serves only
        its own kind.
        """
        tables: dict[str, dict[str, Intervals]] = {kind: {} for kind in kinds}
        copies: dict[str, dict[str, Intervals]] = {kind: {} for kind in kinds}
        for path in paths:
            if not is_annotation_file(path):
                suffixes = {suffix[1:].lower() for suffix in path.suffixes[-2:] if check_suffixes}
                for kind in set(kinds) & ((suffixes & set(GOLD_TITLES)) or set(kinds)):
                    if (recording := find_recording(path, [])) and recording not in tables[kind]:
                        table = self.read_table(path, kind, recording)
                        if table is not None and len(table):
                            tables[kind][recording] = table
                continue
            if path.suffix.lower() != ".eaf" and not find_recording(path, []):
                continue
            tiers, media_urls = read_annotation_file(path)
            if not (recording := find_recording(path, media_urls)):
                continue
            for kind in (kind for kind in kinds if recording not in tables[kind]):
                table, is_copy, rejections = select_gold_tiers(path, tiers, kind, recording)
                for reason in rejections:
                    self._record_rejection(path, kind, reason)
                if table is not None:
                    table = _normalize_labels(table, kind, has_aligner_pauses=True)
                    (copies if is_copy else tables)[kind].setdefault(recording, table)
        return {kind: list((copies[kind] | tables[kind]).values()) for kind in kinds}

    def describe_rejections(self, kind: str) -> list[str]:
        """Return a sentence for each reason why files that seemed to hold gold of `kind` do not."""
        return [
            f"the {GOLD_TITLES[kind]} of {format_truncated_list(paths, 3)} are not gold: they {reason}"
            for (rejected_kind, reason), paths in self._rejected_paths.items()
            if rejected_kind == kind
        ]

    @cached_property
    def _keys(self) -> KaldiKeys:
        return self._read_keys()

    def _record_rejection(self, path: Path, kind: str, reason: str) -> None:
        self._rejected_paths.setdefault((kind, reason), []).append(path)

    def _replace_symbol_ids(self, path: Path, table: Intervals, kind: str) -> Intervals:
        """Replace the integer labels of a CTM by the symbols of Kaldi's phones.txt or words.txt."""
        if not all(name.isdecimal() for name in table.label_names):
            return table
        file_name = f"{GOLD_TITLES[kind]}.txt"
        for directory in SYMBOL_TABLE_DIRECTORIES:
            if (symbol_path := path.parent / directory / file_name).is_file():
                rows = map(str.split, read_text(symbol_path).splitlines())
                symbols = {row[1]: row[0] for row in rows if len(row) == 2}
                if set(table.label_names) <= set(symbols.values()):
                    return table  # the words are numerals
                if set(table.label_names) <= set(symbols):
                    return table.map_names(labels=symbols.__getitem__)
        self.warnings.append(
            f"the labels of {path} are integers; if they are Kaldi's ids, put a {file_name} that has "
            "them all beside it, as silence is otherwise scored as speech"
        )
        return table


def join_gold_tables(tables: Sequence[Intervals]) -> Intervals:
    """Normalise one or more `tables` as one sorted tier. It has no source if they are several."""
    tables = list(map(normalize_gold_rows, tables))
    for table in tables:
        validate_overlap_amount(table, table.source)
    if len(tables) == 1:
        return tables[0]
    return replace(normalize_gold_rows(concatenate_intervals(tables)), source="")


def _select_table_tiers(path: Path, kind: str, recording: str | None) -> Intervals:
    """Read the rows of a table whose column "tier" names `kind`, or else all its rows."""
    label_column = GOLD_TITLES[kind].removesuffix("s")
    tables = read_table_tiers(
        path, recording=recording, label_column=label_column, needs_label=True
    )
    names = {key: parse_gold_tier_name(Tier(key, key, [])) for key in tables}
    selected = [
        attach_speakers(tables[key], [name.speaker], np.zeros(len(tables[key]), np.int64))
        if name.speaker
        else tables[key]
        for key, name in names.items()
        if name and name.kind == kind
    ]
    return concatenate_intervals(selected or list(tables.values()))


def _normalize_labels(
    table: Intervals, kind: str, *, has_aligner_pauses: bool, has_positions: bool = False
) -> Intervals:
    """Convert labels to ids, `PAUSE_LABELS` to silence, and drop Kaldi's word-position suffixes."""

    def normalize_label(label: str) -> str:
        if has_aligner_pauses and label.casefold() in PAUSE_LABELS:
            return SILENCE
        if kind == "phn":
            label = re.sub(r"(?<=.)_[BIES]$", "", label) if has_positions else label
            label = normalize_phone_label(label)
        return convert_name_to_id(label)

    return table.map_names(labels=normalize_label)


def _validate_speakers(tier: Intervals) -> None:
    """Raise `InputError` if two intervals of one named speaker in the sorted `tier` overlap."""
    if not find_overlaps(tier).any():
        return
    names, speakers = get_speakers(tier := remove_silence(tier))
    order = np.argsort(speakers, kind="stable")
    tier, speakers = tier.select_rows(order), speakers[order]
    is_named = np.array([bool(name) and not name.startswith(CHANNEL_PREFIX) for name in names])
    is_same_speaker = np.diff(speakers, prepend=-1) == 0
    for row in np.flatnonzero(find_overlaps(tier) & is_same_speaker & is_named[speakers])[:1]:
        raise InputError(
            f"{tier.format_location(row)}: the interval from {tier.starts[row]:g} s overlaps the one "
            f"that ends at {tier.ends[row - 1]:g} s ({tier.format_location(row - 1)}), and both have "
            f"the speaker {names[speakers[row]]}; correct the times or the speaker"
        )
