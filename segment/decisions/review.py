"""A system's tokens after the user's decisions. The page and stage 5 both show this."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segment.core.arrays import Array, FloatArray, IntArray
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.decisions.matching import TokenIndex, locate_spans
from segment.decisions.records import RecordingLookup, Unit
from segment.decisions.state import DecisionState, Entry

PROPOSED, CONFIRMED, REJECTED = range(3)
_PHONE_DURATION_THRESHOLD = 0.17  # seconds; a shorter mean token duration means a phone inventory
_MIN_SAMPLED_MEMBERS = 3  # fewer of a large class's sample may be in another class by chance


def find_unit(tokens: Intervals) -> Unit:
    """Return whether `tokens` are like "phones" or like "words"."""
    is_short = (tokens.ends - tokens.starts).sum() < _PHONE_DURATION_THRESHOLD * len(tokens)
    return "phones" if is_short else "words"


def label_by_number(tokens: Intervals) -> Intervals:
    """Return `tokens`, whose label names are class numbers, with those numbers as their labels."""
    labels = np.array(list(map(int, tokens.label_names)), np.int64)[tokens.labels]
    return replace(tokens, label_names=_list_numbers(labels.max(initial=-1) + 1), labels=labels)


@dataclass(frozen=True)
class Review:
    """The tokens of a system, with the decisions about its `unit` applied.

    Attributes
    ----------
    tokens
        Sorted, and labelled by class number. The rejected ones are among them.
    statuses : shape (n_tokens,)
        `PROPOSED`, `CONFIRMED` or `REJECTED`.
    source_rows : shape (n_tokens,)
        Each token's row in the clustering, or -1 for a confirmed span that matches none.
    entries
        By class number. An entry has the number of its first class, or else one above the clustering's.
    class_map : shape (n_clustered_classes,)
        The number that each class of the clustering now has.
    """

    unit: Unit
    tokens: Intervals
    statuses: IntArray
    source_rows: IntArray
    entries: dict[int, Entry]
    class_map: IntArray

    @cached_property
    def kept_tokens(self) -> Intervals:
        """The tokens that are not rejected."""
        return self.tokens.select_rows(self.statuses != REJECTED)

    @cached_property
    def sizes(self) -> IntArray:
        """The number of `kept_tokens` of each class."""
        labels, class_count = self.tokens.labels, len(self.tokens.label_names)
        rejected_counts = np.bincount(labels[self.statuses == REJECTED], minlength=class_count)
        return np.bincount(labels, minlength=class_count) - rejected_counts

    @cached_property
    def confirmed_rows(self) -> IntArray:
        """The rows of the confirmed tokens."""
        return np.flatnonzero(self.statuses == CONFIRMED)

    def resolve_class(self, number: int) -> int:
        """Return the number of the class into which class `number` was merged, or else `number`."""
        return int(self.class_map[number]) if 0 <= number < len(self.class_map) else number

    def find_rows(self, recording_index: int, start: float, end: float) -> IntArray:
        """Return the rows of the tokens that overlap a span."""
        return self.tokens.find_span_rows(recording_index, start, end)


class Clustering:
    """The sorted `tokens` of stage 5 before any decision, labelled by class number.

    Parameters
    ----------
    lookup
        Has the recordings of `tokens`, in their order.
    gathered
        Tokens that stage 5 found to sound like an entry, labelled by entry id.
    inherited
        The result of `match_classes` in the corpus to which the same model was fitted.
    method
        The name of the method that found `tokens`.
    """

    def __init__(
        self,
        tokens: Intervals,
        lookup: RecordingLookup,
        gathered: Intervals | None = None,
        inherited: Sequence[tuple[int, int]] = (),
        method: str = "",
    ) -> None:
        self._inherited, self.method = inherited, method
        self.tokens, self.lookup, self.unit = tokens, lookup, find_unit(tokens)
        self.index = TokenIndex(tokens)
        self._member_classes: dict[Hashable, FloatArray] = {}
        self.sizes = np.bincount(tokens.labels, minlength=len(tokens.label_names))
        gathered = tokens.select_rows(slice(0)) if gathered is None else gathered
        rows = self.index.match_spans(gathered)
        self._gathered_rows, self._gathered_ids = rows[rows >= 0], gathered.labels[rows >= 0]

    def list_entries(self, state: DecisionState) -> list[Entry]:
        """Return the entries that are about these tokens.

        That another method's class was rejected says nothing against this method's tokens there.
        """
        return [
            replace(entry, members=[])
            if entry.is_discarded and entry.method != self.method
            else entry
            for entry in state.list_entries(self.unit)
        ]

    def apply_decisions(self, state: DecisionState) -> Review:
        """Relabel whole classes, then the gathered tokens, and then apply the verdicts on tokens."""
        entries, class_count = self.list_entries(state), len(self.sizes)
        class_map, numbers = np.arange(class_count), {0: -1}
        inherited = {number: state.resolve_entry_id(each) for number, each in self._inherited}
        inherited = {number: each for number, each in inherited.items() if each in state.entries}
        for number, entry_id in (inherited | dict(self.match_classes(entries))).items():
            class_map[number] = numbers.setdefault(entry_id, number)
        for entry in entries:
            numbers.setdefault(entry.entry_id, class_count + entry.entry_id)
        label_names = _list_numbers(max(class_count, max(numbers.values()) + 1))
        labels = class_map[self.tokens.labels]
        entry_ids, indices = np.unique(self._gathered_ids, return_inverse=True)
        targets = [numbers.get(state.resolve_entry_id(each), -1) for each in entry_ids.tolist()]
        gathered = np.array(targets, np.int64)[indices]
        labels[self._gathered_rows[gathered >= 0]] = gathered[gathered >= 0]
        class_statuses = np.full(len(label_names), PROPOSED, np.int8)
        class_statuses[[numbers[each.entry_id] for each in entries if each.is_discarded]] = REJECTED
        statuses = class_statuses[labels]

        def locate_verdicts(is_confirmed: bool) -> Intervals:
            verdicts = {
                span: numbers[verdict.entry_id]
                for span, verdict in state.verdicts[self.unit].items()
                if verdict.is_confirmed == is_confirmed
            }
            return locate_spans(verdicts, verdicts.values(), self.lookup, self.tokens)[0]

        rows = self.index.match_spans(rejected := locate_verdicts(False))
        rows, rejecting = rows[rows >= 0], rejected.labels[rows >= 0]
        statuses[rows[(rejecting < 0) | (rejecting == labels[rows])]] = REJECTED
        confirmed = locate_verdicts(True).sort_rows()
        confirmed_statuses = np.maximum(class_statuses[confirmed.labels], CONFIRMED)
        tokens = replace(self.tokens, label_names=label_names, labels=labels, line_numbers=None)
        return Review(
            self.unit,
            *self._insert_spans(tokens, statuses, confirmed, confirmed_statuses),
            {numbers[entry.entry_id]: entry for entry in entries},
            class_map,
        )

    def match_classes(self, entries: list[Entry]) -> list[tuple[int, int]]:
        """Return each class that consists mostly of an entry's members, with that entry's id.

        The classes are in the order of those members.
        """
        parts = self._locate_members(entries)
        classes, weights = np.concatenate([np.zeros((2, 0)), *parts], axis=1)
        entry_ids = np.repeat(
            [each.entry_id for each in entries], [part.shape[1] for part in parts]
        )
        keys = (entry_ids * len(self.sizes) + classes).astype(np.int64)
        keys, first_indices, indices, counts = np.unique(keys, True, True, True)
        entry_ids, classes = np.divmod(keys, max(len(self.sizes), 1))
        totals, sizes = np.bincount(indices, weights), self.sizes[classes]
        is_certain = (totals <= counts) | (counts >= np.minimum(_MIN_SAMPLED_MEMBERS, sizes))
        is_certain |= np.isclose(totals, sizes)
        pairs = np.flatnonzero(is_certain & (2 * totals > sizes))
        pairs = pairs[np.argsort(-totals[pairs], kind="stable")]
        pairs = pairs[np.unique(classes[pairs], return_index=True)[1]]
        pairs = pairs[np.argsort(first_indices[pairs])]
        return list(zip(classes[pairs].tolist(), entry_ids[pairs].tolist(), strict=True))

    def _locate_members(self, entries: list[Entry]) -> list[FloatArray]:
        """Return the classes and weights, of shape (2, n_matched), of each entry's members that match a token.

        They are cached, so that a click costs little however many entries there are.
        """
        keys = [(each.entry_id, len(each.members), *each.members[-1:]) for each in entries]
        pairs = zip(keys, entries, strict=True)
        missing = {key: entry.members for key, entry in pairs if key not in self._member_classes}
        members = [member for each in missing.values() for member in each]
        owners = np.repeat(np.arange(len(missing)), list(map(len, missing.values())) or 0)
        spans, is_located = locate_spans(
            [span for span, _ in members], owners, self.lookup, self.tokens
        )
        rows = self.index.match_spans(spans)
        weights = np.array([weight for _, weight in members])[is_located][rows >= 0]
        values = np.column_stack([self.tokens.labels[rows[rows >= 0]], weights])
        groups = RaggedArray.from_groups(values, spans.labels[rows >= 0], len(missing))
        self._member_classes |= {key: group.T for key, group in zip(missing, groups, strict=True)}
        return [self._member_classes[key] for key in keys]

    def _insert_spans(
        self, tokens: Intervals, statuses: IntArray, spans: Intervals, span_statuses: IntArray
    ) -> tuple[Intervals, IntArray, IntArray]:
        """Put the sorted `spans` among `tokens`. Return the tokens, statuses and source rows."""
        source_rows = np.arange(len(tokens))
        if not len(spans):
            return tokens, statuses, source_rows
        rows, starts, ends, remains = self.index.trim_tokens(spans)
        new_rows = np.append(self.index.match_spans(spans), rows[remains])
        new_columns: list[Array] = [
            np.append(spans.recordings, tokens.recordings[rows[remains]]),
            np.append(spans.starts, starts[remains]),
            np.append(spans.ends, ends[remains]),
            np.append(spans.labels, tokens.labels[rows[remains]]),
            np.append(span_statuses, statuses[rows[remains]]),
            new_rows,
        ]
        order = np.lexsort(new_columns[2::-1])
        keys = (new_columns[0] + 1j * new_columns[1])[order]
        positions = np.searchsorted(self.tokens.start_keys, keys)
        positions -= np.searchsorted(rows, positions)
        # One gather for each column is several times as fast as deleting from and inserting into each.
        indices = np.insert(np.delete(source_rows, rows), positions, 0)
        old_columns = tokens.recordings, tokens.starts, tokens.ends, tokens.labels, statuses
        columns: list[Array] = [
            column[indices] if len(tokens) else np.zeros(len(indices), column.dtype)
            for column in old_columns
        ]
        columns.append(indices)
        for column, values in zip(columns, new_columns, strict=True):
            column[positions + np.arange(len(positions))] = values[order]
        recordings, starts, ends, labels, statuses, source_rows = columns
        tokens = replace(tokens, recordings=recordings, starts=starts, ends=ends, labels=labels)
        return tokens, statuses, source_rows


def _list_numbers(count: int) -> list[str]:
    return list(map(str, range(count)))
