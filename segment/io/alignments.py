"""Tables of intervals: ZRSC .phn and .wrd files, CTM, VAD tables and their CSV equivalents."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from segment.core.arrays import FloatArray
from segment.core.intervals import Intervals, encode_names
from segment.core.speaker_intervals import CHANNEL_PREFIX, attach_speakers, get_speakers
from segment.io.files import read_text
from segment.io.table_layouts import CTM_LAYOUT, infer_layout
from segment.io.tables import Table, parse_table, read_table, write_table

UNLABELLED = "?"
"""The label of the intervals of a table that has no labels."""
SPEAKER_SUFFIX = ".spk"
"""Appended to an alignment's file name, it names a table of the same rows labelled by speaker."""
_UNKNOWN_SPEAKER = "?"


def read_alignment(path: Path) -> Intervals:
    """Read 'recording start end label' lines, or a CTM."""
    return _read_intervals(path, None, "label", True)[0]


def read_table_tiers(
    path: Path, *, recording: str | None, label_column: str = "label", needs_label: bool = False
) -> dict[str, Intervals]:
    """Read a table of intervals in any layout that `infer_layout` knows.

    Parameters
    ----------
    recording
        The recording of all rows, if the table has no such column. None requires the column.
    label_column, needs_label
        See `infer_layout`.

    Returns
    -------
    tiers
        The rows for each value of the column "tier" or "system", or else all of them under "".
        They have speakers if the table has a column of speakers or of channels.
    """
    intervals, table = _read_intervals(path, recording, label_column, needs_label)
    if "tier" not in table.columns:
        return {"": intervals}
    names, tier_indices = encode_names(table.columns["tier"])
    return {
        name: intervals.select_rows(tier_indices == names.index(name))
        for name in dict.fromkeys(table.columns["tier"])
    }


def read_vad_table(path: Path) -> Intervals:
    """Read 'recording start end' lines as intervals with empty labels."""
    table = read_table(path, "recording start end")
    table.columns["label"] = [""] * len(table.line_numbers)
    return build_intervals(table, *table.parse_spans())


def write_alignment(path: Path, intervals: Intervals) -> None:
    """Write sorted 'recording start end label' lines, with times at full precision."""
    write_table(path, chain.from_iterable(intervals.sort_rows().iterate_row_blocks()))


def write_speaker_table(alignment_path: Path, intervals: Intervals) -> None:
    """Write the speakers of the sorted `intervals` beside their alignment at `alignment_path`."""
    names, speakers = get_speakers(intervals)
    rows = replace(intervals, label_names=[n or _UNKNOWN_SPEAKER for n in names], labels=speakers)
    write_table(Path(f"{alignment_path}{SPEAKER_SUFFIX}"), chain(*rows.iterate_row_blocks()))


def attach_speaker_table(alignment_path: Path, intervals: Intervals) -> Intervals:
    """Add the speakers that `write_speaker_table` wrote, unless the alignment's times have changed."""
    if not (path := Path(f"{alignment_path}{SPEAKER_SUFFIX}")).exists():
        return intervals
    rows = read_alignment(path)
    if not np.array_equal([rows.starts, rows.ends], [intervals.starts, intervals.ends]):
        return intervals
    names = ["" if name == _UNKNOWN_SPEAKER else name for name in rows.label_names]
    return attach_speakers(intervals, names, rows.labels)


def build_intervals(
    table: Table, starts: FloatArray, ends: FloatArray, *, label_column: str = "label"
) -> Intervals:
    """Combine the recordings and labels of `table` with `starts` and `ends`, in seconds.

    The result keeps the table's path and line numbers for error messages.
    """
    intervals = Intervals.from_columns(
        table.columns["recording"], starts, ends, table.columns[label_column]
    )
    return replace(
        intervals, source=str(table.path), line_numbers=np.array(table.line_numbers, np.int64)
    )


def _read_intervals(
    path: Path, recording: str | None, label_column: str, needs_label: bool
) -> tuple[Intervals, Table]:
    text = read_text(path)
    layout = infer_layout(
        path,
        text,
        label_column=label_column,
        needs_label=needs_label,
        needs_recording=not recording,
    )
    # The extra column of a CTM is a confidence.
    table = parse_table(path, text, layout, max_extra_columns=int(layout == CTM_LAYOUT))
    del text  # as large as the file, and not needed while the columns are encoded
    columns, row_count = table.columns, len(table.line_numbers)
    if "recording" not in columns:
        columns["recording"] = [recording] * row_count
    label_names = (name for name in (label_column, "label", "class") if name in columns)
    if (label_column := next(label_names, "label")) not in columns:
        columns["label"] = [UNLABELLED] * row_count
    spans = table.parse_spans() if "end" in columns else table.parse_duration_spans()
    intervals = build_intervals(table, *spans, label_column=label_column)
    for name, prefix in ("speaker", ""), ("channel", CHANNEL_PREFIX):
        if name in columns:
            names, speakers = encode_names(columns[name])
            return attach_speakers(intervals, [prefix + n for n in names], speakers), table
    return intervals, table
