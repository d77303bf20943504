"""Deciding which tiers a copy of the user's annotation file keeps, which it gains, and their names."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Protocol

from segment.corpus.gold_tiers import select_gold_tiers
from segment.corpus.own_exports import (
    GOLD_COPY_PREFIX,
    LABEL_TIER_SUFFIX,
    TierName,
    find_exported_tiers,
    has_class_file_format,
    is_gold_copy,
)
from segment.corpus.source_files import SourceFile
from segment.decisions.records import Recording
from segment.export.baselines import BaselineStore
from segment.export.corrections import find_corrections, list_labelled_annotations
from segment.export.results import GOLD_SUFFIXES
from segment.io.tiers import OutputTier, Tier


class Document(Protocol):
    """A TextGrid or an ELAN file."""

    @property
    def tiers(self) -> list[Tier]: ...

    @property
    def tier_names(self) -> list[str]: ...

    def remove_tiers(self, names: Collection[str]) -> None: ...


def prepare_document(
    document: Document,
    source: SourceFile,
    tiers: Sequence[OutputTier],
    recording: Recording,
    baselines: BaselineStore,
) -> list[OutputTier]:
    """Remove the unedited tiers of an earlier export from `document`, and return the tiers to add.

    They are `tiers`, under names that are free in `document`, without copies of gold that it has.
    """
    if exported_names := find_exported_tiers(source.path, document.tiers):
        # Without labels, a tier of an export is known only by the other tiers in its file.
        candidates = [
            tier
            for tier in document.tiers
            if tier.name in exported_names or not any(text for _, _, text in tier.intervals)
        ]
        document.remove_tiers(
            {tier.name for tier in candidates if _is_unedited(tier, source, recording, baselines)}
        )
    own_tiers = document.tiers
    tiers = [
        tier
        for tier in tiers
        if not is_gold_copy(tier.name) or _is_new_gold(tier, document, source)
    ]
    new_tiers = _rename_tiers(tiers, document.tier_names, mark_all=False)
    if any(map(has_class_file_format, own_tiers)) or not _are_recognised(new_tiers, own_tiers):
        return _rename_tiers(tiers, document.tier_names, mark_all=True)
    return new_tiers


def _is_unedited(
    tier: Tier, source: SourceFile, recording: Recording, baselines: BaselineStore
) -> bool:
    """Return whether `tier` equals a tier that was exported for `recording`."""
    name, texts = TierName.from_text(tier.name), [text for _, _, text in tier.intervals]
    has_unlabelled_edit = any(left == right == "" for left, right in pairwise(texts)) or any(
        not all(each) for each in tier.annotation_texts
    )
    if has_unlabelled_edit or tier.dependent:
        return False
    saved = list_labelled_annotations([tier])
    for baseline in baselines.baselines.values():
        if (
            baseline.tier_name.table_name == name.table_name
            and (index := baseline.lookup.find_index(recording)) >= 0
            and not find_corrections(
                baseline.list_annotations(index, [name.layer], source.origin), saved
            )
        ):
            return True
    return False


def _is_new_gold(tier: OutputTier, document: Document, source: SourceFile) -> bool:
    """Return whether `tier`, a copy of the gold, has intervals of a kind that `document` lacks."""
    name = TierName.from_text(tier.name).system
    kind = GOLD_SUFFIXES[name.removeprefix(GOLD_COPY_PREFIX)]
    return (
        len(tier.labels) > 0
        and name not in {TierName.from_text(each).system for each in document.tier_names}
        and select_gold_tiers(source.path, document.tiers, kind, "").intervals is None
    )


def _rename_tiers(
    tiers: Sequence[OutputTier], used_names: Sequence[str], *, mark_all: bool
) -> list[OutputTier]:
    """Mark the tiers of tokens whose names are used, or all, and give each table its next generation."""
    generations: dict[str, int] = {}
    for name in map(TierName.from_text, used_names):
        key = name.table_name.casefold()
        generations[key] = max(generations.get(key, 0), name.generation if name.suffix else 0)

    def rename_tier(tier: OutputTier) -> OutputTier:
        name = TierName.from_text(tier.name)
        key = name.table_name.casefold()
        if is_gold_copy(tier.name) or not (mark_all or key in generations):
            return tier
        suffix, generation = name.suffix or LABEL_TIER_SUFFIX, generations.get(key, 0) + 1
        return tier._replace(name=str(name._replace(suffix=suffix, generation=generation)))

    return list(map(rename_tier, tiers))


def _are_recognised(new_tiers: Sequence[OutputTier], own_tiers: Sequence[Tier]) -> bool:
    """Return whether stage 0 would tell `new_tiers` from the user's, in a file that has both."""
    tiers = []
    for name, starts, ends, labels, texts in (tier for tier in new_tiers if len(tier.labels)):
        columns = starts.tolist(), ends.tolist(), [texts[label] for label in labels.tolist()]
        tiers.append(Tier(name, name, list(zip(*columns, strict=True))))
    return find_exported_tiers(None, [*own_tiers, *tiers]) >= {tier.name for tier in tiers}
