"""Turning the corrections to an exported table into decisions about today's classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segment.core.errors import InputError
from segment.decisions.editor import Editor, TimeRange
from segment.decisions.matching import TokenIndex
from segment.decisions.records import RecordingLookup
from segment.decisions.review import CONFIRMED, PROPOSED, REJECTED
from segment.decisions.state import DecisionState
from segment.export.baselines import Baseline
from segment.export.corrections import Annotation, Correction, have_equal_times

_MAX_SAMPLED_TOKENS = 500  # of an exported class, which identify it among today's


class _NewClass(NamedTuple):
    """A class without a name that is yet to be started. Tokens with an equal `key` share it."""

    key: object


class _Token(NamedTuple):
    """A token of the review."""

    annotation: Annotation
    status: int


class TokenEditor:
    """Applies corrections to the recording with index `recording` in `lookup`, which is `editor`'s.

    The labels in the file are those of `baseline`. The classes may have been retrained, renumbered or
    edited since, so an exported class stands for the one that now holds most of its tokens.
    """

    def __init__(
        self, editor: Editor, lookup: RecordingLookup, recording: int, baseline: Baseline
    ) -> None:
        self._editor, self._review, self._baseline = editor, editor.review, baseline
        self._lookup, self._recording = lookup, recording
        self._index = TokenIndex(editor.review.tokens)
        entries = editor.review.entries
        self._numbers_by_name = {each.name: number for number, each in entries.items() if each.name}
        self._numbers_by_label: dict[int, int | None] = {}

    def apply_corrections(self, corrections: Sequence[Correction]) -> Counter[str]:
        """Make the decisions for those `corrections` that do not hold yet, and count them by kind."""
        counts, rejected = Counter[str](), []
        confirmed: dict[int | str | _NewClass, list[TimeRange]] = {}
        for old, new in corrections:
            current = self._find_token(old) if old else None
            if old and current and current.status == CONFIRMED:
                # The user may have adjusted this token in the browser since the export.
                if new and have_equal_times(old, new):
                    new = new._replace(start=current.annotation.start, end=current.annotation.end)
                old = old._replace(start=current.annotation.start, end=current.annotation.end)
            if new is None:
                if old and not (current and current.status == REJECTED):
                    rejected.append(self._make_range(old))
                    counts["deleted"] += 1
                continue
            is_moved = old is not None and old.text == new.text
            target = (
                self._find_own_class(old, current) if old and is_moved else self._find_class(new)
            )
            if self._is_confirmed(new, target):
                continue
            if old and not have_equal_times(old, new):
                rejected.append(self._make_range(old))
            confirmed.setdefault(target, []).append(self._make_range(new))
            counts["moved" if is_moved else "relabelled" if old else "added"] += 1
        # Rejections come first, because one of them may have the times of a new token.
        self._editor.reject_tokens(rejected)
        for target, ranges in confirmed.items():
            self._editor.confirm_tokens(ranges, None if isinstance(target, _NewClass) else target)
        return counts

    def _find_class(self, new: Annotation) -> int | str | _NewClass:
        """Return the number of the class that the user's label means, or else a new class or its name."""
        if not new.text:
            return _NewClass(new)
        if new.text in self._numbers_by_name:
            return self._numbers_by_name[new.text]
        label = self._baseline.find_label(new.text)
        if label is not None and (number := self._find_current_number(label)) is not None:
            return number
        if not new.text.isdecimal():
            return new.text
        if label is None:
            raise InputError(
                f"the label '{new.text}' at {new.start:.3f} s is the number of no exported class; "
                "correct it, or type a name"
            )
        return _NewClass(label)

    def _find_own_class(self, old: Annotation, current: _Token | None) -> int | _NewClass:
        """Return the class for a token of which only the times have changed."""
        if current and current.status == CONFIRMED:
            return current.annotation.label
        number = self._find_current_number(old.label)
        if number is None:
            number = self._numbers_by_name.get(old.text)
        if number is None and current and current.status == PROPOSED:
            number = current.annotation.label
        entry = None if number is None else self._review.entries.get(number)
        return _NewClass(old.label) if number is None or (entry and entry.is_discarded) else number

    def _find_current_number(self, label: int) -> int | None:
        """Return the class that has more than half of the remaining tokens of an exported class."""
        if label not in self._numbers_by_label:
            tokens = self._baseline.select_class(label)
            tokens = tokens.select_rows(slice(None, None, len(tokens) // _MAX_SAMPLED_TOKENS + 1))
            recordings = self._baseline.lookup.recordings
            indices = [self._lookup.find_index(recordings[i]) for i in tokens.recordings.tolist()]
            rows = self._index.match_spans(replace(tokens, recordings=np.array(indices, np.int64)))
            counts = np.bincount(self._review.tokens.labels[rows[rows >= 0]], minlength=1)
            has_majority = 2 * counts.max() > counts.sum()
            self._numbers_by_label[label] = int(counts.argmax()) if has_majority else None
        return self._numbers_by_label[label]

    def _find_token(self, annotation: Annotation) -> _Token | None:
        """Return the token of the review that is most like `annotation`, if any is."""
        span = self._make_range(annotation).to_intervals()
        if (row := self._index.match_spans(span)[0]) < 0:
            return None
        tokens = self._review.tokens
        times = float(tokens.starts[row]), float(tokens.ends[row])
        return _Token(Annotation(*times, "", int(tokens.labels[row])), self._review.statuses[row])

    def _is_confirmed(self, annotation: Annotation, target: int | str | _NewClass) -> bool:
        token = self._find_token(annotation)
        return bool(
            token
            and token.status == CONFIRMED
            and have_equal_times(token.annotation, annotation)
            and token.annotation.label == target
        )

    def _make_range(self, annotation: Annotation) -> TimeRange:
        return TimeRange(self._recording, annotation.start, annotation.end)


def transcribe_corrections(
    editor: Editor,
    state: DecisionState,
    lookup: RecordingLookup,
    recording: int,
    corrections: Sequence[Correction],
) -> Counter[str]:
    """Record as transcripts the annotations of a draft whose text the user typed, and count them.

    An annotation that was only moved or deleted says nothing, because its text is still a guess.
    """
    transcripts: dict[str, list[Annotation]] = {}
    for span, text in state.transcripts.items():
        if lookup.find_index(span.recording) == recording:
            transcripts.setdefault(text, []).append(Annotation(span.start, span.end, text))
    counts = Counter[str]()
    for old, new in corrections:
        if (
            new
            and new.text not in ("", old and old.text)
            and not any(have_equal_times(new, each) for each in transcripts.get(new.text, ()))
        ):
            editor.transcribe_range(TimeRange(recording, new.start, new.end), new.text)
            counts["transcribed"] += 1
    return counts
