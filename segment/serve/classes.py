"""One system's classes and tokens with the decisions applied, in the form that the pages read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.decisions.editor import ReviewSession, TimeRange
from segment.decisions.matching import TokenIndex
from segment.decisions.queue import ReviewQueue, SpellingEvidence
from segment.decisions.review import CONFIRMED, PROPOSED, REJECTED, Review
from segment.report.budget import MAX_EXAMPLES_PER_CLASS
from segment.serve.recordings import RecordingTable
from segment.serve.statistics import SystemStatistics
from segment.spelling.tables import Spellings

TOKENS_PER_PAGE = 50
STATUS_FILTERS = {"proposed": PROPOSED, "confirmed": CONFIRMED, "rejected": REJECTED}
_CONTEXT_TOKEN_COUNT = 6
_MAX_EXAMPLE_CANDIDATES = 1000
_CONTEXT_SECONDS, _EXAMPLE_CONTEXT_SECONDS = 1.0, 0.06
_MAX_NEIGHBOUR_SECONDS = 2.5  # a token that is further away is not shown as context


class SystemView:
    """The system `name`. Its `statistics` are None until they have been computed."""

    def __init__(
        self,
        name: str,
        session: ReviewSession,
        recordings: RecordingTable,
        spellings: Spellings | None,
    ) -> None:
        self.name, self.session, self.spellings = name, session, spellings
        self.statistics: SystemStatistics | None = None
        self._recordings = recordings
        self._queue: tuple[ReviewQueue, SystemStatistics | None] | None = None

    def get_queue(self) -> ReviewQueue:
        """Return the queue, which is made anew once there are statistics."""
        if self._queue is None or self._queue[1] is not self.statistics:
            spellings, utterances = self.spellings, self._recordings.parts[0].data.utterances
            evidence = (
                SpellingEvidence(spellings.confidences, spellings.is_aligned) if spellings else None
            )
            queue = ReviewQueue(
                self.session.clustering, utterances, self._get_typicality(), evidence
            )
            self._queue = queue, self.statistics
        return self._queue[0]

    def describe_changes(self) -> dict[int, dict[str, Any]]:
        """Return what differs from the classes of `statistics`, by class number."""
        review, old_sizes = self.session.get_review(), self.session.clustering.sizes
        sizes, tokens = review.sizes, review.tokens
        is_changed = sizes != np.pad(
            old_sizes * bool(self.statistics), (0, len(sizes) - len(old_sizes))
        )
        is_changed[list(review.entries)] = True
        numbers = np.flatnonzero(is_changed)
        rows = np.flatnonzero(is_changed[tokens.labels] & (review.statuses != REJECTED))
        indices = np.cumsum(is_changed)[tokens.labels[rows]] - 1
        seconds = np.bincount(indices, tokens.ends[rows] - tokens.starts[rows], len(numbers))
        confirmed_counts = np.bincount(
            indices[review.statuses[rows] == CONFIRMED], minlength=len(numbers)
        )
        speaker_count = len(self._recordings.utterances.label_names)
        pairs = np.sort(indices * speaker_count + self._find_speakers(review, rows))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # several times as fast as np.unique
        speaker_counts = np.bincount(pairs // speaker_count, minlength=len(numbers))
        columns = numbers, sizes[numbers], seconds, speaker_counts, confirmed_counts
        changes: dict[int, dict[str, Any]] = {
            number: {
                "size": size,
                "durationMs": round(1000 * total / size) if size else None,
                "speakerCount": speakers,
                "confirmedCount": confirmed_count,
            }
            for number, size, total, speakers, confirmed_count in zip(
                *(each.tolist() for each in columns), strict=True
            )
        }
        for number, entry in review.entries.items():
            changes[number] |= {
                "name": entry.name,
                "gloss": entry.gloss,
                "isRejected": entry.is_discarded,
            }
        for number in np.flatnonzero(review.class_map != np.arange(len(old_sizes))).tolist():
            changes[number]["mergedInto"] = str(target := review.resolve_class(number))
            changes[target] |= {"tightness": None, "purity": None}
        state, _ = self.session.store.read_state()
        numbers_by_id = {entry.entry_id: number for number, entry in review.entries.items()}
        for entry_id in state.merge_targets:  # for the address of a class that was split off
            if (target := numbers_by_id.get(state.resolve_entry_id(entry_id), -1)) >= 0:
                changes[len(old_sizes) + entry_id] = {"mergedInto": str(target)}
        return changes

    def describe_class_spellings(self) -> dict[int, dict[str, Any]]:
        """Return each class's spelling, its confidence, and whether it is a word of the transcripts."""
        if not (spellings := self.spellings):
            return {}
        pairs = zip(spellings.class_spellings, spellings.class_confidences.tolist(), strict=True)
        return {
            number: {
                "spelling": text,
                "confidence": round(100 * confidence),
                "isTranscribed": text.lower() in spellings.transcript_words,
            }
            for number, (text, confidence) in enumerate(pairs)
        }

    def describe_examples(self, number: int) -> list[dict[str, Any]]:
        """Return a class's best token, and then others from all over the corpus."""
        review = self.session.get_review()
        labels, confirmed_rows = review.tokens.labels, review.confirmed_rows
        step = 1 + int(review.sizes[number : number + 1].sum()) // _MAX_EXAMPLE_CANDIDATES
        rows = np.union1d(
            step * np.flatnonzero(labels[::step] == number),
            confirmed_rows[labels[confirmed_rows] == number],
        )
        if not len(rows := rows[review.statuses[rows] != REJECTED]):
            return []
        scores = np.nan_to_num(self._look_up_typicality(review, rows), nan=-1)
        best_index = np.argmax(scores + 3 * (review.statuses[rows] == CONFIRMED))
        others = np.delete(rows, best_index)
        indices = np.linspace(0, len(others) - 1, min(len(others), MAX_EXAMPLES_PER_CLASS - 1))
        ranges = [
            get_range(review.tokens, row)
            for row in (rows[best_index], *others[indices.astype(int)])
        ]
        return self._recordings.describe_spans(ranges, _EXAMPLE_CONTEXT_SECONDS)

    def find_named_example(self, name: str) -> TimeRange:
        """Return the best token of the class `name`, in any letter case."""
        entries = self.session.get_review().entries.items()
        for number, entry in sorted(entries, key=lambda pair: pair[1].name != name):
            if entry.name.casefold() == name.casefold() and (
                examples := self.describe_examples(number)
            ):
                return self._recordings.parse_range(examples[0])
        raise InputError(
            f"no class is named “{name}”; to search for any word, type some transcripts and retrain with spellings"
        )

    def describe_concordance(
        self, number: int, order: str, status: str, page_index: int
    ) -> dict[str, Any]:
        """Return one page of a class's tokens of `status`, or of any if that is empty.

        `order` is "corpus", "doubtful" for the least typical first, or else the most typical first.
        """
        review = self.session.get_review()
        rows = np.flatnonzero(review.tokens.labels == number)
        if status in STATUS_FILTERS:
            rows = rows[review.statuses[rows] == STATUS_FILTERS[status]]
        if order != "corpus":
            sign = 1 if order == "doubtful" else -1
            rows = rows[np.argsort(sign * self._look_up_typicality(review, rows), kind="stable")]
        page_index = max(0, min(page_index, (len(rows) - 1) // TOKENS_PER_PAGE))
        first = page_index * TOKENS_PER_PAGE
        tokens = [
            self._describe_token(review, get_range(review.tokens, row), row)
            for row in rows[first : first + TOKENS_PER_PAGE].tolist()
        ]
        return {"tokens": tokens, "total": len(rows), "first": first, "pageIndex": page_index}

    def describe_hit(self, time_range: TimeRange) -> dict[str, Any]:
        """Return any span as a line of a concordance, with the class of the token that matches it."""
        review = self.session.get_review()
        rows = review.find_rows(*time_range)
        nearby = review.tokens.select_rows(rows)
        (index,) = TokenIndex(nearby).match_spans(time_range.to_intervals())
        return self._describe_token(review, time_range, rows[index] if index >= 0 else None)

    def format_tokens(self, review: Review, rows: Sequence[int] | IntArray) -> list[str]:
        """Return the text of each token: the name of its class, or else its spelling, or else ""."""
        texts = []
        for number, source_row in zip(
            review.tokens.labels[rows].tolist(), review.source_rows[rows].tolist(), strict=True
        ):
            text = entry.name if (entry := review.entries.get(number)) else ""
            if not text and self.spellings and source_row >= 0:
                text = self.spellings.model.orthography.format_word(
                    self.spellings.graphemes[source_row].tolist()
                )
            texts.append(text)
        return texts

    def _describe_token(
        self, review: Review, time_range: TimeRange, row: int | None
    ) -> dict[str, Any]:
        tokens, utterances = review.tokens, self._recordings.utterances
        index, start, end = time_range
        rows = review.find_rows(index, start - _MAX_NEIGHBOUR_SECONDS, end + _MAX_NEIGHBOUR_SECONDS)
        midpoints = (tokens.starts[rows] + tokens.ends[rows]) / 2

        def describe_context(rows: IntArray) -> list[tuple[str, str]]:
            ids = map(str, tokens.labels[rows].tolist())
            return [
                (key, text or key)
                for key, text in zip(ids, self.format_tokens(review, rows), strict=True)
            ]

        (speaker,) = utterances.labels[self._recordings.find_utterances(time_range.to_intervals())]
        description = self._recordings.describe_span(time_range, _CONTEXT_SECONDS) | {
            "speaker": utterances.label_names[speaker],
            "left": describe_context(rows[midpoints < start][-_CONTEXT_TOKEN_COUNT:]),
            "right": describe_context(rows[midpoints > end][:_CONTEXT_TOKEN_COUNT]),
        }
        if row is None:
            return description | {"text": "?"}
        ((class_id, text),) = describe_context(np.array([row]))
        return description | {
            "classId": class_id,
            "text": text,
            "status": int(review.statuses[row]),
        }

    def _get_typicality(self) -> FloatArray:
        token_count = len(self.session.clustering.tokens)
        return (
            self.statistics.typicality if self.statistics else np.broadcast_to(np.nan, token_count)
        )

    def _look_up_typicality(self, review: Review, rows: IntArray) -> FloatArray:
        values, source_rows = np.full(len(rows), np.nan), review.source_rows[rows]
        values[source_rows >= 0] = self._get_typicality()[source_rows[source_rows >= 0]]
        return values

    def _find_speakers(self, review: Review, rows: IntArray) -> IntArray:
        source_rows, speakers = review.source_rows[rows], np.empty(len(rows), np.int64)
        speakers[source_rows >= 0] = self._source_speakers[source_rows[source_rows >= 0]]
        new_tokens = review.tokens.select_rows(rows[source_rows < 0])
        speakers[source_rows < 0] = self._recordings.utterances.labels[
            self._recordings.find_utterances(new_tokens)
        ]
        return speakers

    @cached_property
    def _source_speakers(self) -> IntArray:
        recordings = self._recordings
        return recordings.utterances.labels[
            recordings.find_utterances(self.session.clustering.tokens)
        ]


def get_range(tokens: Intervals, row: int) -> TimeRange:
    """Return the recording and times of a token or an utterance."""
    return TimeRange(
        int(tokens.recordings[row]), float(tokens.starts[row]), float(tokens.ends[row])
    )
