"""Finding the export and the recording that an edited TextGrid or ELAN file comes from."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment.core.errors import InputError
from segment.corpus.own_exports import TierName, is_gold_copy
from segment.corpus.source_files import get_annotation_format
from segment.decisions.records import Recording, RecordingLookup
from segment.export.baselines import Baseline, BaselineStore, Stamp
from segment.export.corrections import (
    Annotation,
    Correction,
    find_corrections,
    have_equal_times,
    list_labelled_annotations,
)
from segment.export.filenames import make_unique_stems, normalize_name
from segment.export.import_journal import CorrectionKey, ImportJournal, make_correction_key
from segment.io.elan import find_default_origin, read_eaf_document, read_eaf_header
from segment.io.textgrid import read_textgrid
from segment.io.tiers import Tier

_MIN_UNCHANGED_COUNT = 2  # of the tokens by which the recording of a renamed file is identified
_MAX_RENUMBERED_COUNT = 3  # of tokens that may get other numbers, even if they are most of a tier
_MAX_CANDIDATE_COUNT = 3  # of recordings with similar times, for each baseline


class EditedTable(NamedTuple):
    """The `corrections` that a file has to one recording of a `baseline`."""

    baseline: Baseline
    recording: Recording
    corrections: list[Correction]

    @property
    def keys(self) -> list[CorrectionKey]:
        """The journal's key for each of `corrections`."""
        table_name = self.baseline.tier_name.table_name
        return [make_correction_key(self.recording, table_name, each) for each in self.corrections]

    def remove_imported(self, journal: ImportJournal, file_name: str) -> "EditedTable":
        """Return this table without the corrections that `journal` has for the file."""
        pairs = zip(self.corrections, self.keys, strict=True)
        corrections = [each for each, key in pairs if not journal.is_imported(file_name, key)]
        return self._replace(corrections=corrections)


class _SavedTable(NamedTuple):
    """A file's tiers that are named as the layers of one table."""

    name: TierName
    layers: list[int]
    annotations: list[Annotation]


class EditedFile:
    """The annotation file at `path`, which the user knows as `name`."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self.base_name = name, os.path.basename(name)
        self._stamp, self._origin = None, 0.0
        if not (suffix := get_annotation_format(name)):
            raise InputError(
                f"{name} is not named as an ELAN file or a TextGrid; give an .eaf or a .TextGrid"
            )
        try:
            if suffix == ".eaf":
                tiers, links = read_eaf_document(path)
                self._stamp = stamp = Stamp.from_properties(read_eaf_header(path)[1])
                self._origin = stamp.origin if stamp else find_default_origin(Path(name), links)
            else:
                tiers = read_textgrid(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
        self._tiers = [tier.shift_times(self._origin) for tier in tiers]

    def match_tables(
        self, store: BaselineStore, journal: ImportJournal
    ) -> tuple[list[EditedTable], list[str]]:
        """Compare each exported table with its baseline.

        Return the tables, and the names of the tiers that are named as a system but hold only the
        user's labels. Raise `InputError` if any other tier of a system matches no baseline.
        """
        tables, skipped_names = [], []
        saved_tables = list(_group_tiers(self._tiers))
        exported_names = {each.tier_name.table_name for each in store.baselines.values()}
        has_own_tiers = any(each.name.table_name not in exported_names for each in saved_tables)
        for saved in saved_tables:
            baselines = {
                key: baseline
                for key, baseline in store.baselines.items()
                if baseline.tier_name.table_name == saved.name.table_name
            }
            if not (baselines or saved.name.suffix):
                continue
            if has_own_tiers and not (saved.annotations or saved.name.suffix or self._stamp):
                continue  # it may be an unused tier of the user's, and not an emptied one
            if table := self._find_best_match(saved, baselines, journal):
                tables.append(table)
            elif saved.name.suffix or any(each.text.isdecimal() for each in saved.annotations):
                raise InputError(
                    f"{self.name}: the tier '{saved.name}' matches none of the exports that this "
                    "experiment remembers, so corrections cannot be told from the model's labels; "
                    "check WORK and --exp, give the file its exported name, or correct a current export"
                )
            else:
                skipped_names.append(str(saved.name))
        return tables, skipped_names

    def _find_best_match(
        self, saved: _SavedTable, baselines: dict[str, Baseline], journal: ImportJournal
    ) -> EditedTable | None:
        """Return the comparison with the fewest new corrections, and of several the newest."""

        def compare_with(baseline: Baseline, index: int) -> tuple[EditedTable, list[Annotation]]:
            exported = baseline.list_annotations(index, saved.layers, self._origin)
            corrections = find_corrections(exported, saved.annotations)
            return EditedTable(baseline, baseline.lookup.recordings[index], corrections), exported

        def rank_table(table: EditedTable) -> tuple[bool, int, int]:
            # A tier that is not marked had only numbers, so any name in it is a correction.
            had_other_labels = bool(table.baseline.tier_name.suffix) and not saved.name.suffix
            new_corrections = table.remove_imported(journal, self.base_name).corrections
            return had_other_labels, len(new_corrections), len(table.corrections)

        if self._stamp:
            for baseline in filter(None, map(baselines.get, self._stamp.baseline_ids)):
                if (index := baseline.lookup.find_index(self._stamp.recording)) >= 0:
                    return compare_with(baseline, index)[0]
            return None
        for is_named in True, False:
            tables = []
            for baseline in baselines.values():
                for index in (
                    _find_named_recordings(baseline.lookup, self.name)
                    if is_named
                    else _find_similar_recordings(baseline, saved.annotations)
                ):
                    table, exported = compare_with(baseline, index)
                    if _is_plausible(table.corrections, exported, saved.annotations, is_named):
                        tables.append(table)
            if tables:
                ranks = list(map(rank_table, tables))
                best_rank = min(ranks)
                best = [
                    table for table, rank in zip(tables, ranks, strict=True) if rank == best_rank
                ]
                rivals = (table for table in best[1:] if table.baseline is best[0].baseline)
                if best[0].corrections and (rival := next(rivals, None)):
                    raise InputError(
                        f"{self.name} fits both {best[0].recording.name} and {rival.recording.name}; "
                        "give it the name and the directory with which it was exported"
                    )
                return best[0]
        return None


def _group_tiers(tiers: Sequence[Tier]) -> Iterator[_SavedTable]:
    """Yield the last generation of each table. Earlier ones are the user's own tiers by now."""
    groups: dict[str, list[tuple[TierName, Tier]]] = {}
    for tier in tiers:
        if not (tier.dependent or is_gold_copy(tier.name)):
            name = TierName.from_text(tier.name)
            groups.setdefault(name.table_name, []).append((name, tier))
    for group in groups.values():
        last = max((name for name, _ in group), key=lambda name: (name.suffix, name.generation))
        layers = {name.layer: tier for name, tier in group if name[:3] == last[:3]}
        yield _SavedTable(last, list(layers), list_labelled_annotations(layers.values()))


def _is_plausible(
    corrections: Sequence[Correction],
    exported: Sequence[Annotation],
    saved: Sequence[Annotation],
    is_named: bool,
) -> bool:
    """Return whether `corrections` are a person's edits, and not those of another export or recording.

    Half of the shorter list must keep its times or its labels, and most numbers must be unchanged.
    """
    kept_count = len(saved) - sum(old is None for old, _ in corrections)
    pairs = [(old, new) for old, new in corrections if old and new]
    renumbered_count = sum(old.text != new.text and new.text.isdecimal() for old, new in pairs)
    same_time_count = kept_count - sum(not have_equal_times(old, new) for old, new in pairs)
    return (
        2 * kept_count >= min(len(exported), len(saved))
        and renumbered_count <= max(kept_count / 2, _MAX_RENUMBERED_COUNT if is_named else 0)
        and (is_named or 2 * same_time_count >= max(len(exported), 2 * _MIN_UNCHANGED_COUNT))
    )


def _find_named_recordings(lookup: RecordingLookup, file_name: str) -> list[int]:
    """Return the recordings whose exports share the most final path components with `file_name`."""
    stem = normalize_name(file_name.replace("\\", "/")).removesuffix(".txt").rpartition(".")[0]
    for name in stem, re.sub(r"\.new\d*$", "", stem):
        components = name.split("/")
        for start in range(len(components)):
            if indices := _index_stems(lookup).get("/".join(components[start:])):
                return indices
    return []


@lru_cache(maxsize=8)
def _index_stems(lookup: RecordingLookup) -> dict[str, list[int]]:
    """Return the recordings' indices by each sequence of final components of their exported stems."""
    indices: dict[str, list[int]] = {}
    for index, stem in enumerate(make_unique_stems([each.name for each in lookup.recordings])):
        components = normalize_name(stem).split("/")
        for start in range(len(components)):
            indices.setdefault("/".join(components[start:]), []).append(index)
    return indices


def _find_similar_recordings(baseline: Baseline, annotations: Sequence[Annotation]) -> list[int]:
    """Return the recordings whose tokens agree best with the times of `annotations`."""
    similarities = baseline.measure_similarities(annotations)
    indices = np.argsort(-similarities, kind="stable")[:_MAX_CANDIDATE_COUNT]
    return [index for index in indices.tolist() if similarities[index] > 0]
