"""Selecting the tiers of an ELAN or TextGrid file that are speakers, when --tiers is not given."""

from collections.abc import Iterable
from dataclasses import replace

from segment.core.arrays import FloatArray
from segment.corpus.gold import get_gold_kind
from segment.corpus.interval_labels import LabelKind, classify_label
from segment.corpus.spans import Span, measure_overlaps, sum_durations
from segment.corpus.tier_names import is_named_after_language, is_named_as_non_speech
from segment.corpus.vad import is_silent
from segment.io.tiers import Tier

_MIN_REPEATED_FRACTION = 0.8  # of a redundant tier's speech, which lies in turns of other tiers
_MIN_TURN_COVERAGE = 0.7  # of each such turn; a backchannel covers less
_UTTERANCE_SECONDS_RANGE = (0.6, 30.0)  # the mean interval of a tier of utterances
_SPEAKER_LIST_NAMES = ("speaker", "speakers", "spk", "locuteur", "sprecher", "hablante")
_MAX_LISTED_SPEAKERS = 10


def select_speaker_tiers(tiers: Iterable[Tier], levels: FloatArray | None) -> list[Tier]:
    """Return the `tiers` that hold a speaker's turns, and those that would if they were not empty.

    `levels` is the output of `compute_levels` for the recording, if it has audio.
    """
    candidates = [
        speaker_tier
        for tier in tiers
        if not (tier.dependent or get_gold_kind(tier) or is_named_as_non_speech(tier))
        for speaker_tier in _split_speaker_list(tier)
    ]
    speech = [list_spans(tier, LabelKind.SPEECH) for tier in candidates]
    active_indices = {index for index, spans in enumerate(speech) if spans}
    empty_indices = set(range(len(candidates))) - active_indices
    if levels is not None:
        active_indices = {index for index in active_indices if not is_silent(levels, speech[index])}
    # Beside another tier, "English" is a translation. Alone, it is the transcription.
    active_indices = {
        index for index in active_indices if not is_named_after_language(candidates[index])
    } or active_indices

    def count_repeated_tiers(index: int) -> int:
        other_speech = [
            speech[other]
            for other in active_indices - {index}
            if not _have_distinct_participants(candidates[index], candidates[other])
        ]
        return _count_repeated_tiers(speech[index], other_speech)

    def rank_for_removal(index: int) -> tuple[int, bool, bool, int]:
        min_seconds, max_seconds = _UTTERANCE_SECONDS_RANGE
        mean_seconds = sum_durations(speech[index]) / len(speech[index])
        return (
            count_repeated_tiers(index),  # one translation tier may serve all speakers
            not candidates[index].has_participant,
            not min_seconds <= mean_seconds <= max_seconds,
            index,  # the transcription is conventionally above its translation
        )

    for index in sorted(active_indices, key=rank_for_removal, reverse=True):
        if count_repeated_tiers(index):
            active_indices.remove(index)
    return [candidates[index] for index in sorted(active_indices | empty_indices)]


def list_spans(tier: Tier, kind: LabelKind) -> list[Span]:
    """List the intervals of `tier` whose labels are of `kind`."""
    is_alignment = bool(get_gold_kind(tier))
    return [
        (start, end)
        for start, end, text in tier.intervals
        if classify_label(text, is_alignment=is_alignment) is kind
    ]


def _split_speaker_list(tier: Tier) -> list[Tier]:
    """Split a tier called "speaker" whose labels are a few recurring names into a tier for each."""
    if tier.has_participant or tier.name.casefold() not in _SPEAKER_LIST_NAMES:
        return [tier]
    names = [text for _, _, text in tier.intervals if classify_label(text) is LabelKind.SPEECH]
    if not 1 < len(set(names)) <= min(len(names) * 2 // 3, _MAX_LISTED_SPEAKERS):
        return [tier]
    return [
        replace(
            tier,
            speaker=name,
            intervals=[interval for interval in tier.intervals if interval[2] == name],
            has_participant=True,
        )
        for name in sorted(set(names))
    ]


def _have_distinct_participants(left: Tier, right: Tier) -> bool:
    return left.has_participant and right.has_participant and left.speaker != right.speaker


def _count_repeated_tiers(spans: list[Span], other_tiers: list[list[Span]]) -> int:
    """Count the `other_tiers` whose turns `spans` repeat, or return 0 if `spans` add speech."""
    repeated_turns = [
        [
            (start, end)
            for (start, end), overlap in zip(turns, measure_overlaps(turns, spans), strict=True)
            if overlap >= _MIN_TURN_COVERAGE * (end - start)
        ]
        for turns in other_tiers
    ]
    overlaps = measure_overlaps(spans, (turn for turns in repeated_turns for turn in turns))
    if overlaps.sum() < _MIN_REPEATED_FRACTION * sum_durations(spans):
        return 0
    # A backchannel lies wholly within a turn, but is too short to be what `spans` repeat.
    return sum(sum_durations(turns) > 0.15 * overlaps.sum() for turns in repeated_turns) or 1
