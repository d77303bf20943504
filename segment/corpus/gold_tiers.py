"""Selecting the gold words and phones among the tiers of a TextGrid or an ELAN file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment.core.intervals import Intervals
from segment.core.speaker_intervals import attach_speakers, concatenate_intervals, get_speakers
from segment.corpus.own_exports import (
    GOLD_SYSTEM_NAMES,
    find_exported_tiers,
    is_gold_copy,
    remove_layer_suffix,
)
from segment.io.names import convert_name_to_id
from segment.io.tiers import Tier

EXPORT_REJECTION = (
    "are exports of segment that have not been relabelled; if the numbers in a tier are your own "
    "labels, call it 'phn' or 'wrd'"
)
_KIND_PATTERNS = {
    "phn": r"phones?|phonemes?|phn|mau|ph(?=@)",
    "wrd": r"words?|wrd|ort|ort-mau|wd(?=@)",
}
# "phones", "Ana - phones", "phones@Ana", "gold phones", or "phones_2" if the name is repeated.
_NAME_PATTERNS = {
    kind: re.compile(rf"(?:(?P<prefix>.*) - |gold )?(?:{pattern})(?:@(?P<suffix>.+))?(?:_\d+)?")
    for kind, pattern in _KIND_PATTERNS.items()
}
_MAX_UNTIMED_FRACTION = 0.25  # of a tier's annotations; with more, it is no alignment
_MIN_REPEATED_FRACTION = 0.8  # of the speech of two tiers that annotate the same speaker


class GoldTierName(NamedTuple):
    """What a tier's name says: "phn" or "wrd", and the speaker or "" if there is none."""

    kind: str
    speaker: str


class TierSelection(NamedTuple):
    """A file's gold of one kind, and the reason for each kind of tier that was passed over.

    `is_copy` says that the intervals come from an exported copy of the gold.
    """

    intervals: Intervals | None
    is_copy: bool
    rejections: set[str]


def parse_gold_tier_name(tier: Tier) -> GoldTierName | None:
    """Return the kind and speaker of a gold tier, or None if `tier` is not named as one."""
    name, participant = remove_layer_suffix(tier.name.strip()).casefold(), ""
    if tier.has_participant:  # its name may be joined to the kind in any way, as in "Ana_words"
        participant = tier.speaker.casefold()
        escaped = re.escape(participant)
        name = re.sub(rf"^{escaped}[ _-]+|[ _-]+{escaped}$", "", name)
    for kind, pattern in _NAME_PATTERNS.items():
        if match := pattern.fullmatch(name):
            return GoldTierName(kind, participant or match["prefix"] or match["suffix"] or "")
    return None


def select_gold_tiers(
    path: Path, tiers: Sequence[Tier], kind: str, recording: str
) -> TierSelection:
    """Join those `tiers` of the file `path` that hold gold of `kind`, as intervals of `recording`.

    Exported copies of the gold serve only if the file has no other gold tier.
    """
    candidates = [
        (tier, name.speaker)
        for tier in tiers
        if (name := parse_gold_tier_name(tier)) and name.kind == kind
    ]
    # A user who calls a tier of numbers "wrd" or "Ana - words" means gold, whatever its timing.
    use_timing = any(tier.name in GOLD_SYSTEM_NAMES for tier, _ in candidates)
    exported_names = (
        find_exported_tiers(path, tiers, use_timing=use_timing) if candidates else set()
    )
    tables: dict[bool, list[Intervals]] = {False: [], True: []}
    own_tier_count, rejections = sum(t.name not in exported_names for t, _ in candidates), set()
    for tier, speaker in candidates:
        is_copy = is_gold_copy(tier.name)
        if tier.name in exported_names and not is_copy:
            rejections.add(EXPORT_REJECTION)
            continue
        intervals = list_annotations(tier)
        if len(intervals) - len(tier.intervals) > _MAX_UNTIMED_FRACTION * len(intervals):
            rejections.add("are subdivided in ELAN without times of their own")
            continue
        # With a tier per speaker, an empty interval in one tier does not imply silence.
        if is_copy or own_tier_count > 1:
            intervals = [interval for interval in intervals if interval[2]]
        if any(text for _, _, text in intervals):
            table = Intervals.from_rows((recording, *interval) for interval in intervals)
            table = replace(table, source=str(path))
            speakers = np.zeros(len(table), np.int64)
            tables[is_copy].append(
                attach_speakers(table, [speaker and convert_name_to_id(speaker)], speakers)
            )
    selected = list(_remove_repeated_tiers(tables[False])) or tables[True]
    return TierSelection(
        concatenate_intervals(selected) if selected else None, not tables[False], rejections
    )


def list_annotations(tier: Tier) -> list[tuple[float, float, str]]:
    """Return the intervals of `tier`, with one for each ELAN annotation and its own text.

    Annotations without times of their own share their span evenly, as ELAN displays them.
    """
    if not tier.annotation_texts:
        return tier.intervals
    intervals = []
    for (start, end, _), texts in zip(tier.intervals, tier.annotation_texts, strict=True):
        inner_times = (
            round(start + (end - start) * i / len(texts), 6) for i in range(1, len(texts))
        )
        spans = pairwise([start, *inner_times, end])
        intervals += [(*span, text.strip()) for span, text in zip(spans, texts, strict=True)]
    return intervals


def _remove_repeated_tiers(tables: list[Intervals]) -> Iterator[Intervals]:
    """Yield `tables` but those that annotate an earlier one's speech again, as "ort" does "words"."""

    def measure_speech(*parts: Intervals) -> float:
        spans = concatenate_intervals(parts).sort_rows().merge_overlaps()
        return float(np.sum(spans.ends - spans.starts))

    def is_repeated(left: Intervals, right: Intervals) -> bool:
        if len({*get_speakers(left)[0], *get_speakers(right)[0]} - {""}) > 1:
            return False
        union_seconds = measure_speech(left, right)
        shared_seconds = measure_speech(left) + measure_speech(right) - union_seconds
        return shared_seconds > _MIN_REPEATED_FRACTION * union_seconds

    for index, table in enumerate(tables):
        if not any(is_repeated(earlier_table, table) for earlier_table in tables[:index]):
            yield table
