"""Selecting the tiers of an ELAN or TextGrid file that hold the transcription."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from segment.core.transcripts import TranscriptSpan
from segment.corpus.gold import get_gold_kind
from segment.corpus.interval_labels import LabelKind, classify_label
from segment.corpus.own_exports import find_exported_tiers
from segment.corpus.spans import measure_overlaps
from segment.corpus.speaker_tiers import list_spans, select_speaker_tiers
from segment.corpus.tier_names import is_named_as_text
from segment.io.tiers import Tier

_MIN_VARIED_LABEL_COUNT = 4  # of a tier, from which on equal labels only mark speech


def select_transcript_tiers(path: Path, tiers: Sequence[Tier], *, may_use_gold: bool) -> list[Tier]:
    """Return the tiers of timed words, and then those of utterances without translations or notes.

    A text tier that depends on a tier of references, as in Toolbox and FLEx files, replaces it.
    """
    exported_names = find_exported_tiers(path, tiers)
    tiers = [tier for tier in tiers if tier.name not in exported_names and _has_text(tier)]
    word_tiers = [tier for tier in tiers if may_use_gold and _has_word_times(tier)]
    text_tiers = [tier for tier in tiers if tier.dependent and is_named_as_text(tier)]
    speaker_tiers = select_speaker_tiers(tiers, None)
    if text_tiers and not any(map(is_named_as_text, speaker_tiers)):
        return word_tiers + text_tiers
    return word_tiers + speaker_tiers


def list_tier_spans(path: Path, tiers: Sequence[Tier], recording: str) -> Iterator[TranscriptSpan]:
    """Yield the intervals of speech in `tiers`, but for utterances whose words have times too."""
    words = [
        span
        for tier in tiers
        if _has_word_times(tier)
        for span in list_spans(tier, LabelKind.SPEECH)
    ]
    for tier in tiers:
        is_timed = _has_word_times(tier)
        overlaps = measure_overlaps([interval[:2] for interval in tier.intervals], words)
        for (start, end, text), overlap in zip(tier.intervals, overlaps, strict=True):
            kind = classify_label(text, is_alignment=is_timed)
            if kind is LabelKind.SPEECH and (is_timed or overlap < (end - start) / 4):
                location = f"{path}, tier {tier.name} at {start:.2f} s"
                yield TranscriptSpan(
                    recording, start, end, text, location, is_timed and " " not in text
                )


def _has_word_times(tier: Tier) -> bool:
    return get_gold_kind(tier) == "wrd" and all(len(texts) < 2 for texts in tier.annotation_texts)


def _has_text(tier: Tier) -> bool:
    """Return whether the labels of `tier` are more than numbers, or one word such as "sounding"."""
    texts = [text for _, _, text in tier.intervals if classify_label(text) is LabelKind.SPEECH]
    is_varied = len(texts) < _MIN_VARIED_LABEL_COUNT or len(set(texts)) > 1
    return is_varied and any(character.isalpha() for text in texts for character in text)
