"""Labelled intervals that also record who speaks in each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from segment.core.arrays import BoolArray, IntArray
from segment.core.intervals import Intervals, encode_names

CHANNEL_PREFIX = "channel:"
"""Starts the name of a speaker who is known only by a CTM's channel."""


@dataclass(frozen=True)
class SpeakerIntervals(Intervals):
    """Intervals whose `speakers` index `speaker_names`. The name "" is an unknown speaker."""

    speaker_names: list[str] = field(kw_only=True)
    speakers: IntArray = field(kw_only=True)

    def select_rows(self, rows: IntArray | BoolArray | slice) -> SpeakerIntervals:
        """Return the rows that the indices, mask or slice `rows` selects."""
        selection = super().select_rows(rows)
        assert isinstance(selection, SpeakerIntervals)
        return replace(selection, speakers=self.speakers[rows])


def attach_speakers(table: Intervals, names: list[str], speakers: IntArray) -> SpeakerIntervals:
    """Return `table` with `speakers`, which index `names`. Equal names are merged."""
    distinct_names, new_indices = encode_names(names)
    columns = {column.name: getattr(table, column.name) for column in fields(Intervals)}
    return SpeakerIntervals(**columns, speaker_names=distinct_names, speakers=new_indices[speakers])


def get_speakers(table: Intervals) -> tuple[list[str], IntArray]:
    """Return the speaker names of `table`, and each row's index into them."""
    if isinstance(table, SpeakerIntervals):
        return table.speaker_names, table.speakers
    return [""], np.zeros(len(table), np.int64)


def has_channels(table: Intervals) -> bool:
    """Return whether the speakers of `table` are the channels of a CTM."""
    return isinstance(table, SpeakerIntervals) and any(
        name.startswith(CHANNEL_PREFIX) for name in table.speaker_names
    )


def concatenate_intervals(tables: Sequence[Intervals]) -> Intervals:
    """Return the rows of one or more `tables`, with their speakers and the source of the first."""
    if len(tables) == 1:
        return tables[0]

    def join_columns(columns: list[tuple[list[str], IntArray]]) -> tuple[list[str], IntArray]:
        names, codes = encode_names([name for table_names, _ in columns for name in table_names])
        offsets = np.cumsum([0, *(len(table_names) for table_names, _ in columns)])
        return names, codes[
            np.concatenate([indices + offsets[i] for i, (_, indices) in enumerate(columns)])
        ]

    joined = Intervals(
        *join_columns([(table.recording_names, table.recordings) for table in tables]),
        np.concatenate([table.starts for table in tables]),
        np.concatenate([table.ends for table in tables]),
        *join_columns([(table.label_names, table.labels) for table in tables]),
        tables[0].source,
    )
    if any(isinstance(table, SpeakerIntervals) for table in tables):
        return attach_speakers(joined, *join_columns(list(map(get_speakers, tables))))
    return joined
