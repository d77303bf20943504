"""Speaker turns from ELAN, TextGrid and RTTM files."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from segment.core.arrays import FloatArray
from segment.core.errors import InputError, format_truncated_list, make_unknown_name_error
from segment.core.intervals import Intervals
from segment.corpus.annotation_files import (
    AnnotationSource,
    list_annotation_files,
    read_annotation_files,
)
from segment.corpus.gold import get_gold_kind
from segment.corpus.index import CorpusIndex
from segment.corpus.interval_labels import LabelKind
from segment.corpus.own_exports import find_exported_tiers
from segment.corpus.spans import Span, merge_spans, sum_durations
from segment.corpus.speaker_tiers import list_spans, select_speaker_tiers
from segment.corpus.tier_names import extract_speaker, is_diarisation_label
from segment.corpus.times import validate_time_range
from segment.io.names import RecordingIdResolver, convert_name_to_id
from segment.io.tiers import Tier

log = logging.getLogger(__name__)

# A longer "pause" often fills what was not transcribed, or another speaker's turn.
_MAX_TRUSTED_PAUSE_SECONDS = 2.0
_MAX_SUBUNIT_SECONDS = 0.5  # the mean interval of a tier of words, syllables or phones


@dataclass(frozen=True)
class RecordingAnnotation:
    """What the file `file_name` says about one recording.

    `turns` are keyed by speaker, which is "" if a tier names none. A speaker may have no turns.
    `non_speech` are the labelled noises and short pauses.
    """

    file_name: str
    turns: dict[str, list[Span]]
    non_speech: list[Span]

    @property
    def speech(self) -> list[Span]:
        """The turns of all speakers."""
        return [span for spans in self.turns.values() for span in spans]


def read_annotations(
    corpus: CorpusIndex,
    resolve_id: RecordingIdResolver,
    durations: Mapping[str, float],
    levels: Mapping[str, FloatArray],
    requested_tiers: str | None,
) -> dict[str, RecordingAnnotation]:
    """Read, by recording id, the first annotation file that has speaker turns for the recording.

    Parameters
    ----------
    durations
        Seconds by recording id, to validate the times.
    levels
        The output of `compute_levels`, for each recording that has audio.
    requested_tiers
        The value of --tiers: names separated by commas or spaces, with ``*`` as a wildcard. None
        selects the tiers that are speakers.
    """
    sources = read_annotation_files(corpus, resolve_id)
    matched_files = {source.file_name for source in sources}
    if unmatched_files := [
        name for name in list_annotation_files(corpus) if name not in matched_files
    ]:
        log.warning(
            "ignoring annotation files that match no recording: %s",
            format_truncated_list(unmatched_files),
        )
    tier_names = {tier.name for source in sources for tier in source.tiers}
    patterns = (
        None
        if requested_tiers is None
        else parse_tier_patterns(requested_tiers, tier_names, "tiers")
    )
    annotations: dict[str, RecordingAnnotation] = {}
    ignored_tier_names = set()
    for source in sources:
        recording_id = source.recording_id
        if recording_id in annotations and annotations[recording_id].speech:
            continue
        tiers = source.tiers
        if patterns is not None:
            tiers = [tier for tier in tiers if matches_any_pattern(tier.name, patterns)]
        elif not source.is_rttm:
            exported_names = find_exported_tiers(corpus.root / source.file_name, tiers)
            tiers = [tier for tier in tiers if tier.name not in exported_names]
            tiers = select_speaker_tiers(tiers, levels.get(recording_id))
            ignored_tier_names |= {
                tier.name for tier in source.tiers if not (tier.dependent or get_gold_kind(tier))
            } - {tier.name for tier in tiers}
        max_end = durations.get(recording_id, math.inf) if source.is_secondary else math.inf
        annotation = _extract_annotation(source, tiers, max_end, is_exact=patterns is not None)
        speech = Intervals.from_rows((recording_id, *span, "") for span in annotation.speech)
        validate_time_range(replace(speech, source=str(corpus.root / source.file_name)), durations)
        if annotation.speech or annotation.non_speech:
            annotations[recording_id] = annotation
    if ignored_tier_names:
        log.info(
            "tiers that are not speakers, unless --tiers names them: %s",
            format_truncated_list(sorted(ignored_tier_names)),
        )
    return annotations


def _extract_annotation(
    source: AnnotationSource, tiers: list[Tier], max_end: float, *, is_exact: bool
) -> RecordingAnnotation:
    """Collect the turns of `tiers`, up to `max_end` seconds. `is_exact` is true with --tiers."""
    turns: dict[str, list[Span]] = {}
    non_speech = []
    for tier in tiers:
        spans = list_spans(tier, LabelKind.SPEECH)
        if is_exact and not spans:  # the requested tier marks speech by a symbol
            spans = list_spans(tier, LabelKind.AMBIGUOUS)
        has_subunits = sum_durations(spans) < _MAX_SUBUNIT_SECONDS * len(spans)
        if get_gold_kind(tier) or (has_subunits and not is_exact):
            # Merging keeps the boundaries of words and phones from becoming utterance boundaries.
            table = Intervals.from_rows(("", *span, "") for span in spans)
            spans = [row[1:3] for row in table.sort_rows().merge_overlaps().to_rows()]
        speaker = extract_speaker(tier)
        if source.is_rttm and is_diarisation_label(speaker):
            speaker = f"{source.recording_id}_{speaker}"
        if spans or speaker:
            turns.setdefault(speaker, []).extend(
                (start, min(end, max_end)) for start, end in spans if start < max_end
            )
        non_speech += list_spans(tier, LabelKind.NOISE) + [
            (start, end)
            for start, end in list_spans(tier, LabelKind.PAUSE)
            if end - start <= _MAX_TRUSTED_PAUSE_SECONDS
        ]
    if not is_exact:
        turns = {speaker: merge_spans(spans) for speaker, spans in turns.items()}
    return RecordingAnnotation(source.file_name, turns, non_speech)


def parse_tier_patterns(requested_tiers: str, tier_names: set[str], option_name: str) -> list[str]:
    """Split an option's value at commas, and at spaces unless the text with its spaces matches a tier."""

    def matches_any_tier(pattern: str) -> bool:
        return any(matches_any_pattern(name, [pattern]) for name in tier_names)

    if not tier_names:
        raise InputError(
            f"--{option_name} needs annotation files, such as .eaf or .TextGrid, that are named like "
            f"the recordings; add them, or --unset {option_name}"
        )
    patterns = []
    for item in map(str.strip, requested_tiers.split(",")):
        patterns += [item] if matches_any_tier(item) else item.split()
    for pattern in patterns:
        if not matches_any_tier(pattern):
            raise make_unknown_name_error("tier", pattern, tier_names)
    return patterns


def matches_any_pattern(tier_name: str, patterns: list[str]) -> bool:
    """Return whether `tier_name` matches a result of `parse_tier_patterns`, in any letter case."""
    return any(
        fnmatchcase(
            convert_name_to_id(tier_name).casefold(),
            convert_name_to_id(pattern).casefold().replace("[", "[[]"),
        )
        for pattern in patterns
    )
