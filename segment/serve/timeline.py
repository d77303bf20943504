"""A part of a recording with all its tiers, in the form that the report's timeline reads."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from segment.core.errors import Failure
from segment.decisions.editor import TimeRange
from segment.decisions.review import REJECTED
from segment.report.utterances import list_segments, quantize_curve, select_span
from segment.serve.classes import SystemView, get_range
from segment.serve.snapshot import Snapshot

_MARGIN_SECONDS = 0.25  # on each side of an utterance
_GAP_SECONDS = 3.0  # on each side of a time at which there is no utterance
_MAX_SECONDS = 60.0


def describe_timeline(snapshot: Snapshot, time_range: TimeRange) -> dict[str, Any]:
    """Describe the utterance that is most like `time_range` and holds its start, or else the audio around it."""
    recordings, utterances = snapshot.recordings, snapshot.recordings.utterances
    recording, duration = time_range.recording, recordings.get_duration(time_range.recording)
    time = min(max(time_range.start, 0), duration)
    first, last = np.searchsorted(utterances.recordings, [recording, recording + 1]).tolist()
    starts, ends = utterances.starts[first:last], utterances.ends[first:last]
    distances = np.abs(starts - time) + np.abs(ends - time_range.end)
    distances[(time < starts - 1e-3) | (time >= ends)] = np.inf
    index = first + int(np.argmin(distances)) if np.isfinite(distances.min()) else None
    if index is None:
        next_index = first + int(np.searchsorted(starts, time))
        previous_index, start, end = next_index - 1, time - _GAP_SECONDS, time + _GAP_SECONDS
    else:
        previous_index, next_index = index - 1, index + 1
        start = max(utterances.starts[index] - _MARGIN_SECONDS, time - _MAX_SECONDS)
        end = min(utterances.ends[index] + _MARGIN_SECONDS, time + _MAX_SECONDS)
    end = max(end, min(time_range.end, start + _MAX_SECONDS))
    view = TimeRange(recording, max(float(start), 0), min(float(end), duration))

    def describe_utterance(index: int) -> dict[str, Any]:
        return recordings.describe_span(get_range(utterances, index % len(utterances)), 0)

    description = recordings.describe_span(view, 0) | {
        "duration": duration,
        "systems": [
            {
                "segments": _list_tokens(system, view),
                "curve": _read_curve(snapshot, system.name, index),
            }
            for system in snapshot.systems
        ],
        "texts": [["typed", rows]] if (rows := _list_transcripts(snapshot, view, index)) else [],
        "gold": [
            [tier, list_segments(select_span(gold, *view))]
            for tier, gold in snapshot.statistics.gold.items()
        ],
        "previous": describe_utterance(previous_index),
        "next": describe_utterance(next_index),
    }
    if index is None:
        return description
    span = get_range(utterances, index)
    return description | {
        "speaker": utterances.label_names[utterances.labels[index]],
        "transcript": describe_utterance(index) | _describe_transcript(snapshot, span),
    }


def _list_tokens(system: SystemView, view: TimeRange) -> list[list[Any]]:
    review = system.session.get_review()
    rows = review.find_rows(*view)
    ids = list(map(str, review.tokens.labels[rows].tolist()))
    texts = [text or key for text, key in zip(system.format_tokens(review, rows), ids, strict=True)]
    return list_segments(
        review.tokens.select_rows(rows), texts, ids, review.statuses[rows].tolist()
    )


def _read_curve(snapshot: Snapshot, system_name: str, index: int | None) -> dict[str, Any] | None:
    reader, utterances = snapshot.run.systems[system_name].boundariness, snapshot.data.utterances
    if reader and index is not None and index < len(utterances):
        with suppress(OSError, Failure, KeyError):  # a run has replaced the archives
            return quantize_curve(*reader.read_curve(index), float(utterances.starts[index]))
    return None


def _iterate_transcripts(snapshot: Snapshot, span: TimeRange) -> Iterator[tuple[float, float, str]]:
    """Yield the start, end and text of the typed transcripts that overlap `span`."""
    for (recording, start, end), text in snapshot.store.read_state()[0].transcripts.items():
        is_overlapping = start < span.end and span.start < end
        if is_overlapping and snapshot.recordings.lookup.find_index(recording) == span.recording:
            yield start, end, text


def _list_transcripts(snapshot: Snapshot, view: TimeRange, index: int | None) -> list[list[Any]]:
    """Return as segments the transcripts in `view`, but for that of the utterance `index`."""
    own = None if index is None else get_range(snapshot.recordings.utterances, index)
    return [
        [start, end, 0, text]
        for start, end, text in sorted(_iterate_transcripts(snapshot, view))
        if not (own and own.is_similar_to(start, end))
    ]


def _describe_transcript(snapshot: Snapshot, span: TimeRange) -> dict[str, str]:
    """Return the typed `text` of `span`, and the names and spellings of its words.

    They are a `draft` if every word has one, and else an `outline` with gaps.
    """
    texts = (
        text
        for start, end, text in _iterate_transcripts(snapshot, span)
        if span.is_similar_to(start, end)
    )
    lexicons = [each for each in snapshot.systems if each.session.clustering.unit == "words"]
    words = []
    if system := max(lexicons, key=lambda each: bool(each.spellings), default=None):
        review = system.session.get_review()
        rows = review.find_rows(*span)
        midpoints = (review.tokens.starts[rows] + review.tokens.ends[rows]) / 2
        rows = rows[
            (span.start < midpoints) & (midpoints < span.end) & (review.statuses[rows] != REJECTED)
        ]
        words = system.format_tokens(review, rows)
    outline = " ".join(word or "…" for word in words) if any(words) else ""
    return {"text": next(texts, ""), "draft": outline if all(words) else "", "outline": outline}
