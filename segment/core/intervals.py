"""Labelled time intervals of recordings: gold phones or words, tokens, or VAD segments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segment.core.arrays import ROW_BLOCK_SIZE, Array, BoolArray, FloatArray, IntArray
from segment.core.blocks import split_into_blocks

SILENCE = "SIL"
NOISE = "SPN"
MIN_OVERLAP_SECONDS = 1e-3
"""A shorter overlap is a rounding error."""


def encode_names(names: Sequence[str]) -> tuple[list[str], IntArray]:
    """Return the sorted distinct `names`, and the index of each of `names` in that list."""
    distinct_names = sorted(set(names))
    index_by_name = {name: index for index, name in enumerate(distinct_names)}
    return distinct_names, np.fromiter(map(index_by_name.__getitem__, names), np.int64, len(names))


def encode_time_keys(recordings: IntArray, times: FloatArray) -> Array:
    """Encode (recording index, time) pairs as complex numbers, which NumPy orders as pairs."""
    return recordings + 1j * times


@dataclass(frozen=True)
class Intervals:
    """A table of (recording, start, end, label) rows, stored by column. Times are in seconds.

    `recordings` indexes `recording_names`, and `labels` indexes `label_names`. `source` and
    `line_numbers` give the file and lines that the rows were read from, for error messages.
    """

    recording_names: list[str]
    recordings: IntArray
    starts: FloatArray
    ends: FloatArray
    label_names: list[str]
    labels: IntArray
    source: str = ""
    line_numbers: IntArray | None = None

    @classmethod
    def from_columns(
        cls, recordings: Sequence[str], starts: FloatArray, ends: FloatArray, labels: Sequence[str]
    ) -> Intervals:
        """Build a table from columns in which `recordings` and `labels` are names."""
        return cls(*encode_names(recordings), starts, ends, *encode_names(labels))

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[str, float, float, str]]) -> Intervals:
        """Build a table from (recording, start, end, label) tuples."""
        recordings, starts, ends, labels = list(zip(*rows, strict=True)) or [()] * 4
        return cls.from_columns(recordings, np.array(starts, float), np.array(ends, float), labels)

    def __len__(self) -> int:
        return len(self.starts)

    def to_rows(self) -> list[tuple[str, float, float, str]]:
        """Return the rows as (recording, start, end, label) tuples."""
        recordings = [self.recording_names[i] for i in self.recordings.tolist()]
        labels = [self.label_names[i] for i in self.labels.tolist()]
        return list(zip(recordings, self.starts.tolist(), self.ends.tolist(), labels, strict=True))

    def iterate_row_blocks(self) -> Iterator[list[tuple[str, float, float, str]]]:
        """Yield the tuples of `to_rows`, `ROW_BLOCK_SIZE` at a time."""
        for block in split_into_blocks(len(self), ROW_BLOCK_SIZE):
            yield self.select_rows(block).to_rows()

    def select_rows(self, rows: IntArray | BoolArray | slice) -> Intervals:
        """Return the rows that the indices, mask or slice `rows` selects."""
        return replace(
            self,
            recordings=self.recordings[rows],
            starts=self.starts[rows],
            ends=self.ends[rows],
            labels=self.labels[rows],
            line_numbers=None if self.line_numbers is None else self.line_numbers[rows],
        )

    def format_location(self, row: int) -> str:
        """Return "source:line" for the row at index `row`, or the source if lines are unknown."""
        return (
            self.source if self.line_numbers is None else f"{self.source}:{self.line_numbers[row]}"
        )

    def map_names(
        self, *, recordings: Callable[[str], str] = str, labels: Callable[[str], str] = str
    ) -> Intervals:
        """Apply `recordings` and `labels` to the names, merging those that become equal."""
        recording_names, new_recording_indices = encode_names(
            [recordings(name) for name in self.recording_names]
        )
        label_names, new_label_indices = encode_names([labels(name) for name in self.label_names])
        return replace(
            self,
            recording_names=recording_names,
            recordings=new_recording_indices[self.recordings],
            label_names=label_names,
            labels=new_label_indices[self.labels],
        )

    def sort_rows(self) -> Intervals:
        """Return the rows sorted by recording, start, end and label."""
        if np.all(self.start_keys[:-1] < self.start_keys[1:]):
            return self
        return self.select_rows(np.lexsort((self.labels, self.ends, self.starts, self.recordings)))

    def select_recordings(self, names: list[str]) -> Intervals:
        """Return the rows of the recordings in the sorted list `names`, reindexed into it."""
        index_by_name = {name: index for index, name in enumerate(names)}
        new_indices = np.array(
            [index_by_name.get(name, -1) for name in self.recording_names], np.int64
        )
        reindexed = replace(self, recording_names=names, recordings=new_indices[self.recordings])
        return reindexed.select_rows(reindexed.recordings >= 0)

    def match_labels(self, *names: str) -> BoolArray:
        """Return the mask of the rows whose label is one of `names`."""
        return np.array([name in names for name in self.label_names], bool)[self.labels]

    @cached_property
    def start_keys(self) -> Array:
        """The starts as time keys; see `encode_time_keys`."""
        return encode_time_keys(self.recordings, self.starts)

    @cached_property
    def end_keys(self) -> Array:
        """The ends as time keys; see `encode_time_keys`."""
        return encode_time_keys(self.recordings, self.ends)

    def find_overlapping_rows(self, queries: Intervals) -> tuple[IntArray, IntArray]:
        """Return the start and exclusive end index of the rows that overlap each of `queries`.

        This table must be sorted and free of overlaps.
        """
        start_rows = np.searchsorted(self.end_keys, queries.start_keys, "right")
        end_rows = np.searchsorted(self.start_keys, queries.end_keys, "left")
        return start_rows, np.maximum(end_rows, start_rows)

    def find_span_rows(self, recording_index: int, start: float, end: float) -> IntArray:
        """Return the rows that extend more than `MIN_OVERLAP_SECONDS` into one span of a recording.

        This table must be sorted.
        """
        first, last = np.searchsorted(self.recordings, [recording_index, recording_index + 1])
        is_inside = self.ends[first:last] > start + MIN_OVERLAP_SECONDS
        is_inside &= self.starts[first:last] < end - MIN_OVERLAP_SECONDS
        return np.asarray(first + np.flatnonzero(is_inside))

    def find_covering_rows(self, time_keys: Array) -> IntArray:
        """Return the last row that starts at or before each of `time_keys`, or -1 if it has ended.

        This table must be sorted.
        """
        if not len(self):
            return np.full(len(time_keys), -1)
        rows = np.searchsorted(self.start_keys, time_keys, "right") - 1
        return np.where(time_keys < self.end_keys[rows], rows, -1)

    def merge_overlaps(self) -> Intervals:
        """Merge the rows that are adjacent or overlap. This table must be sorted."""
        if not len(self):
            return self
        max_end_keys = np.maximum.accumulate(self.end_keys)
        first_rows = np.flatnonzero(np.append(True, self.start_keys[1:] > max_end_keys[:-1]))
        last_rows = np.append(first_rows[1:], len(self)) - 1
        return replace(self.select_rows(first_rows), ends=max_end_keys[last_rows].imag)
