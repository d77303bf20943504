"""Turning what a user does with numbered classes and their tokens into decisions."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.decisions.matching import TokenIndex
from segment.decisions.records import TIME_DECIMALS, Action, Decision, Span
from segment.decisions.review import REJECTED, Clustering, Review
from segment.decisions.state import DecisionState
from segment.decisions.store import DecisionStore

MAX_NAME_LENGTH, MAX_TRANSCRIPT_LENGTH = 200, 5000
_MAX_MEMBER_COUNT = 32
_MAX_SUMMARY_LENGTH = 1000


class TimeRange(NamedTuple):
    """A span of the recording with index `recording` in a clustering's tokens."""

    recording: int
    start: float
    end: float

    def to_intervals(self) -> Intervals:
        """Return a table of this span alone, without names."""
        recordings, starts, ends = (np.array([value]) for value in self)
        return Intervals([], recordings, starts, ends, [], 0 * recordings)

    def is_similar_to(self, start: float, end: float) -> bool:
        """Return whether this span and that from `start` to `end` each cover more than half of the other."""
        shared_seconds = min(end, self.end) - max(start, self.start)
        return 2 * shared_seconds > max(end - start, self.end - self.start)


def normalize_text(text: str, max_length: int) -> str:
    """Return `text` in NFC, on one line and with single spaces, refusing more than `max_length` characters."""
    words = unicodedata.normalize("NFC", text).split()
    printable = (c for c in " ".join(words) if unicodedata.category(c) not in ("Cc", "Cs"))
    if len(text := "".join(printable)) > max_length:
        raise InputError(f"the text has {len(text)} characters; type at most {max_length}")
    return text


class Editor:
    """Collects the `decisions` of one step. Class numbers are those of `review`.

    Its `summary` for the history may be replaced. `step_id` is set once the step is stored.
    """

    summary: str = ""
    step_id: int | None = None

    def __init__(
        self, clustering: Clustering, review: Review, state: DecisionState, last_entry_id: int
    ) -> None:
        self.review, self.decisions = review, list[Decision]()
        self._clustering, self._state, self._last_entry_id = clustering, state, last_entry_id
        self._decided_spans: set[Span] = set()  # in this step, and so not yet in `state`
        entries = review.entries
        self._ids_by_number = {number: entry.entry_id for number, entry in entries.items()}
        self._ids_by_name = {each.name: each.entry_id for each in entries.values() if each.name}
        self._discarded_ids = {each.entry_id for each in entries.values() if each.is_discarded}

    def name_class(self, number: int, name: str) -> bool:
        """Name a class, or return true after merging it into the class `name`. An empty name removes any."""
        entry_id, name = self._open_class(number), normalize_text(name, MAX_NAME_LENGTH)
        if (owner_id := self._ids_by_name.get(name, entry_id)) != entry_id:
            self._add_decision("merge", entry_id, str(owner_id))
        else:
            self._add_decision("name", entry_id, name)
            self._ids_by_name = {k: v for k, v in self._ids_by_name.items() if v != entry_id}
            self._ids_by_name |= {name: entry_id} if name else {}
        self._restore_entry(owner_id)
        return owner_id != entry_id

    def gloss_class(self, number: int, gloss: str) -> None:
        """Give a class a meaning in another language."""
        self._add_decision(
            "gloss", self._open_class(number), normalize_text(gloss, MAX_NAME_LENGTH)
        )

    def merge_class(self, number: int, target: int | str) -> None:
        """Make a class part of the class with the number or name `target`."""
        source_id, target_id = self._open_class(number), self._open_target(target)
        if source_id == target_id:
            raise InputError(f"class {number} cannot be merged with itself; choose another class")
        self._add_decision("merge", source_id, str(target_id))

    def reject_class(self, number: int) -> None:
        """Reject a class, and with it all its tokens."""
        self._add_decision("discard", entry_id := self._open_class(number))
        self._discarded_ids.add(entry_id)

    def restore_class(self, number: int) -> None:
        """Revert `reject_class`."""
        self._restore_entry(self._open_class(number))

    def confirm_tokens(
        self,
        ranges: Sequence[TimeRange],
        target: int | str | None,
        *,
        replaced: Sequence[TimeRange] = (),
    ) -> None:
        """Confirm `ranges` as tokens of the class with the number or name `target`.

        This accepts or moves tokens, and adds new ones. A new name, or None, starts a class, which
        splits the tokens off. `replaced` are the tokens whose boundaries were moved to `ranges`.
        """
        spans, entry_id = list(map(self._make_span, ranges)), self._open_target(target)
        self.reject_tokens(replaced)
        self._decided_spans.update(spans)
        self._trim_confirmed_tokens(ranges)
        for span in spans:
            self._add_decision("confirm", entry_id, span=span)

    def reject_tokens(self, ranges: Sequence[TimeRange]) -> None:
        """Reject tokens as members of the classes that they are in."""
        tokens = self.review.tokens
        for time_range, span in zip(ranges, map(self._make_span, ranges), strict=True):
            rows = self.review.find_rows(*time_range)
            rows = rows[
                np.abs(tokens.starts[rows] - span.start) + np.abs(tokens.ends[rows] - span.end)
                < 4e-3
            ]
            stored_span, is_confirmed = self._find_verdict(time_range)
            # A confirmed token that is rejected must not return to the class that proposed it.
            number = int(tokens.labels[rows[0]]) if len(rows) and not is_confirmed else -1
            self._decided_spans.add(span := stored_span or span)
            self._add_decision("reject", self._ids_by_number.get(number, 0), span=span)

    def clear_tokens(self, ranges: Sequence[TimeRange]) -> None:
        """Withdraw the verdicts on tokens."""
        for span, _ in map(self._find_verdict, ranges):
            if span:
                self._add_decision("clear", span=span)

    def transcribe_range(self, time_range: TimeRange, text: str) -> None:
        """Record the `text` of a span, in place of the transcripts that it overlaps by half or more."""
        span, lookup = self._make_span(time_range), self._clustering.lookup
        for old in self._state.transcripts:
            is_replaced = time_range.is_similar_to(old.start, old.end)
            if is_replaced and lookup.find_index(old.recording) == time_range.recording:
                self.decisions.append(Decision("text", span=old))
        if text := normalize_text(text, MAX_TRANSCRIPT_LENGTH):
            self.decisions.append(Decision("text", value=text, span=span))

    def _add_decision(
        self, action: Action, entry_id: int = 0, value: str = "", span: Span | None = None
    ) -> None:
        self.decisions.append(Decision(action, self.review.unit, entry_id, value, span))

    def _make_span(self, time_range: TimeRange) -> Span:
        index, start, end = time_range
        recording = self._clustering.lookup.recordings[index]
        if not (start >= 0 and start + 1e-4 <= end <= recording.duration + 0.02):
            raise InputError(
                f"{start:g} to {end:g} s is no span of {recording.name}, which lasts {recording.duration:g} s"
            )
        return Span(recording, round(float(start), TIME_DECIMALS), round(float(end), TIME_DECIMALS))

    def _find_verdict(self, time_range: TimeRange) -> tuple[Span | None, bool]:
        """Return the stored span at `time_range`, to ELAN's precision, and whether it is confirmed."""
        for span, verdict in self._state.verdicts[self.review.unit].items():
            if (
                abs(span.start - time_range.start) + abs(span.end - time_range.end) < 2e-3
                and self._clustering.lookup.find_index(span.recording) == time_range.recording
            ):
                return span, verdict.is_confirmed
        return None, False

    def _trim_confirmed_tokens(self, ranges: Sequence[TimeRange]) -> None:
        """Shorten or withdraw the confirmed tokens that `ranges` displace, unless this step decided them."""
        review = self.review
        for time_range in ranges:
            neighbours = review.tokens.select_rows(review.find_rows(*time_range))
            query = time_range.to_intervals()
            for row, start, end, remains in zip(
                *TokenIndex(neighbours).trim_tokens(query), strict=True
            ):
                old_range = time_range._replace(
                    start=neighbours.starts[row], end=neighbours.ends[row]
                )
                span, is_confirmed = self._find_verdict(old_range)
                if span and is_confirmed and span not in self._decided_spans:
                    self._add_decision("clear", span=span)
                    if remains:
                        entry_id = self._state.verdicts[review.unit][span].entry_id
                        new_span = self._make_span(time_range._replace(start=start, end=end))
                        self._add_decision("confirm", entry_id, span=new_span)

    def _open_target(self, target: int | str | None) -> int:
        """Return the id of the entry with the number or name `target`, which is started if need be."""
        if target is not None and not isinstance(target, str):
            entry_id = self._open_class(target)
        elif (name := normalize_text(target or "", MAX_NAME_LENGTH)) in self._ids_by_name:
            entry_id = self._ids_by_name[name]
        else:
            entry_id = self._last_entry_id = self._last_entry_id + 1
            self._add_decision("name", entry_id, name)
            self._ids_by_name |= {name: entry_id} if name else {}
        self._restore_entry(entry_id)
        return entry_id

    def _open_class(self, number: int) -> int:
        """Return the id of a class's entry. A new entry records an even sample of the class's tokens."""
        review = self.review
        if (number := review.resolve_class(number)) not in self._ids_by_number:
            rows = np.flatnonzero(review.tokens.labels == number)
            if not len(rows):
                raise InputError(f"there is no class {number}; choose one from the list of classes")
            rows = rows[review.statuses[rows] != REJECTED] if review.sizes[number] else rows
            rows = rows[
                np.linspace(0, len(rows) - 1, min(len(rows), _MAX_MEMBER_COUNT)).astype(int)
            ]
            self._ids_by_number[number] = self._last_entry_id = self._last_entry_id + 1
            self._add_decision("method", self._last_entry_id, self._clustering.method)
            weight = f"{self._clustering.sizes[number] / len(rows):.8g}"
            tokens = self._clustering.tokens.select_rows(review.source_rows[rows])
            for columns in zip(tokens.recordings, tokens.starts, tokens.ends, strict=True):
                span = self._make_span(TimeRange(*columns))
                self._add_decision("member", self._last_entry_id, weight, span)
        return self._ids_by_number[number]

    def _restore_entry(self, entry_id: int) -> None:
        if entry_id in self._discarded_ids:
            self._discarded_ids.remove(entry_id)
            self._add_decision("restore", entry_id)


class ReviewSession:
    """The `Review` of a `clustering`, kept current with a `store` that others may write to as well."""

    def __init__(self, store: DecisionStore, clustering: Clustering) -> None:
        self.store, self.clustering = store, clustering
        self._cached: tuple[object, Review] | None = None

    def get_review(self) -> Review:
        """Return the tokens with all decisions that are in force."""
        state, _ = self.store.read_state()
        revision = state.revisions.get(self.clustering.unit)
        if not self._cached or self._cached[0] is not revision:
            self._cached = revision, self.clustering.apply_decisions(state)
        return self._cached[1]

    @contextmanager
    def record_step(self, summary: str) -> Iterator[Editor]:
        """Store all that is done with the editor as one step, or nothing if an exception is raised."""
        with self.store.open_transaction(writable=True):
            review, (state, _) = self.get_review(), self.store.read_state()
            editor = Editor(self.clustering, review, state, self.store.get_last_entry_id())
            editor.summary = summary
            yield editor
            if editor.decisions:
                summary = normalize_text(
                    editor.summary[:_MAX_SUMMARY_LENGTH], MAX_TRANSCRIPT_LENGTH
                )
                editor.step_id = self.store.add_step(summary, editor.decisions)
