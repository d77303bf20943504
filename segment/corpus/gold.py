"""Finding a corpus's gold phones and words. Only scoring and the report use them."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from segment.core.errors import format_truncated_list
from segment.core.intervals import Intervals
from segment.corpus.gold_reader import (
    GOLD_TITLES,
    SYMBOL_TABLE_DIRECTORIES,
    GoldReader,
    join_gold_tables,
)
from segment.corpus.gold_tiers import parse_gold_tier_name
from segment.corpus.index import CorpusIndex
from segment.corpus.kaldi_keys import KEY_TABLE_NAMES, KaldiKeys
from segment.corpus.times import resolve_recording_ids, validate_time_range
from segment.io.names import RecordingIdResolver
from segment.io.tiers import Tier
from segment.scoring.gold import normalize_silence_words

log = logging.getLogger(__name__)

_TABLE_FILE_NAMES = {
    "phn": ("gold.phn", "gold.phn.ctm", "phones.ctm"),
    "wrd": ("gold.wrd", "gold.wrd.ctm", "words.ctm"),
}
RECORDING_FILE_SUFFIXES = (".phn", ".wrd", ".textgrid", ".eaf")
"""The suffixes of the files that hold one recording's gold, in their order of precedence."""


def get_gold_kind(tier: Tier) -> str | None:
    """Return "phn" or "wrd" for a tier named like "phones" or "Ana - words", and None for others."""
    return name.kind if (name := parse_gold_tier_name(tier)) else None


def list_gold_files(corpus: CorpusIndex) -> list[str]:
    """List, relative to its root, every file that may hold the gold of `corpus` or decode it."""
    names = corpus.find_files_by_suffix(".ctm", *RECORDING_FILE_SUFFIXES)
    if corpus.find_files_by_suffix(".ctm", ".phn", ".wrd"):
        names += [path.name for name in KEY_TABLE_NAMES if (path := corpus.find_file(name))]
    if corpus.find_files_by_suffix(".ctm"):
        symbol_tables = (
            os.path.normpath(f"{directory}/{title}.txt")
            for directory in SYMBOL_TABLE_DIRECTORIES
            for title in GOLD_TITLES.values()
        )
        names += [name for name in symbol_tables if (corpus.root / name).is_file()]
    return names


def find_gold(
    corpus: CorpusIndex, resolve_id: RecordingIdResolver, durations: Mapping[str, float]
) -> dict[str, Intervals]:
    """Read the sorted gold tiers "phn" and "wrd" that `corpus` has.

    Each comes from a table in the corpus root, or else from per-recording files. Times are
    validated against `durations`, in seconds by recording id.
    """

    def find_recording(path: Path, media_urls: Sequence[str]) -> str | None:
        recording_id = corpus.find_recording_id(str(path.relative_to(corpus.root)), resolve_id)
        return recording_id or next(filter(None, map(resolve_id, media_urls)), None)

    reader = GoldReader(lambda: KaldiKeys.from_tables(corpus.find_file, corpus.recordings))
    tables = {
        kind: [resolve_recording_ids(table, resolve_id, allow_unknown=True)]
        for kind in GOLD_TITLES
        if (table := read_root_table(corpus.find_file, reader, kind)) is not None
    }
    if missing_kinds := [kind for kind in GOLD_TITLES if kind not in tables]:
        paths = (
            corpus.root / name
            for suffix in RECORDING_FILE_SUFFIXES
            for name in corpus.find_files_by_suffix(suffix)
        )
        for kind, file_tables in reader.read_recording_files(
            paths, missing_kinds, find_recording
        ).items():
            tables[kind] = [resolve_recording_ids(table, resolve_id) for table in file_tables]
    tiers = {}
    for kind, kind_tables in tables.items():
        for table in kind_tables:
            validate_time_range(table, durations)
        if len(kind_tables) > 1:
            sources = format_truncated_list((table.source for table in kind_tables), 2)
            log.info("reading gold %s from %s", GOLD_TITLES[kind], sources)
        if kind_tables:
            tiers[kind] = join_gold_tables(kind_tables)
        reader.warnings += reader.describe_rejections(kind)
    for message in reader.warnings:
        log.warning("%s", message)
    if "wrd" in tiers:
        tiers["wrd"] = normalize_silence_words(tiers["wrd"], tiers.get("phn")).sort_rows()
    return tiers


def read_root_table(
    find_table: Callable[[str], Path | None], reader: GoldReader, kind: str
) -> Intervals | None:
    """Read the first table of gold of `kind` that `find_table` finds and that is no export."""
    for path in filter(None, map(find_table, _TABLE_FILE_NAMES[kind])):
        if (table := reader.read_table(path, kind)) is not None:
            return table
    return None
