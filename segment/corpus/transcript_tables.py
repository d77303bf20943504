"""Tables of transcripts: Kaldi's ``text``, ``recording start end text``, and one recording's lines."""

import csv
from collections.abc import Callable
from pathlib import Path

from segment.core.errors import InputError, format_truncated_list
from segment.core.transcripts import TranscriptSpan
from segment.corpus.kaldi_keys import UtteranceSpan
from segment.io.fields import parse_number
from segment.io.files import read_text
from segment.io.table_headers import find_named_columns
from segment.io.tables import Table, split_numbered_lines

KeyResolver = Callable[[str], UtteranceSpan | None]
"""Returns the span of a recording or an utterance, or None for an unknown name."""
_DELIMITERS = ("\t", ";", ",", " ")
_TIMED_COLUMNS = ["recording", "start", "end", "label"]
_SAMPLED_LINE_COUNT = 50


def read_transcript_table(
    path: Path, resolve_key: KeyResolver, notes: list[str]
) -> list[TranscriptSpan]:
    """Read lines of ``key text`` or ``key start end text``, with any usual delimiter or a header.

    Unknown keys are named in `notes`.
    """
    line_numbers, lines = split_numbered_lines(read_text(path))
    if not lines:
        return []

    def count_known_keys(delimiter: str) -> int:
        rows = (_split_line(line, delimiter) for line in lines[:_SAMPLED_LINE_COUNT])
        return sum(
            len(row) > 1 and any(map(resolve_key, row[: 1 if delimiter == " " else 4]))
            for row in rows
        )

    delimiter = max(_DELIMITERS, key=count_known_keys)
    rows = [_split_line(line, delimiter) for line in lines]
    indices = _read_header(rows[0]) if not resolve_key(rows[0][0]) else None
    if indices:
        line_numbers, rows = line_numbers[1:], rows[1:]
    else:
        is_timed = 2 * sum(_are_times(row[1:3]) for row in rows) > len(rows)
        names = _TIMED_COLUMNS if is_timed else ["recording", "label"]
        indices = {name: index for index, name in enumerate(names)}
    last_index = max(indices.values())
    if indices["label"] != last_index:
        rows = [row + [""] * last_index for row in rows]
    else:  # the text may contain the delimiter
        rows = [
            [*(row + [""] * last_index)[:last_index], " ".join(row[last_index:])] for row in rows
        ]
    return _make_spans(Table.from_rows(path, line_numbers, rows, indices), resolve_key, notes)


def read_recording_text(path: Path, span: UtteranceSpan) -> list[TranscriptSpan]:
    """Read the text of `span`. If every line starts with two times, as Audacity's do, they are used."""
    line_numbers, lines = split_numbered_lines(read_text(path))
    rows = [["", *line.split(maxsplit=2), ""] for line in lines]
    if not (rows and all(_are_times(row[1:3]) and row[3] for row in rows)):
        return [TranscriptSpan(*span, " ".join(lines), str(path))]
    indices = {name: index for index, name in enumerate(_TIMED_COLUMNS)}
    return _make_spans(Table.from_rows(path, line_numbers, rows, indices), lambda _: span, [])


def _split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    return [
        field.strip()
        for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _are_times(fields: list[str]) -> bool:
    return len(fields) == 2 and parse_number(fields[0]) < parse_number(fields[1])


def _read_header(fields: list[str]) -> dict[str, int] | None:
    """Return the index of each column that `fields` names, or None if it is no header."""
    indices = find_named_columns(fields, _TIMED_COLUMNS)
    if not {"start", "end"} <= indices.keys():
        indices = {name: indices[name] for name in indices.keys() - {"start", "end"}}
    return indices if {"recording", "label"} <= indices.keys() else None


def _make_spans(table: Table, resolve_key: KeyResolver, notes: list[str]) -> list[TranscriptSpan]:
    keys, is_timed = table.columns["recording"], "start" in table.columns
    key_spans = {key: resolve_key(key) for key in keys}
    if unknown_keys := [key for key, span in key_spans.items() if span is None]:
        message = f"no recording or utterance is called {format_truncated_list(unknown_keys)}"
        error = table.make_row_error(keys.index(unknown_keys[0]), message)
        if len(unknown_keys) == len(key_spans):
            raise InputError(
                f"{error}; start each line with an audio file's name or an utterance id"
            )
        notes.append(f"{error}; those lines are left out")
    times = table.parse_spans() if is_timed else None
    transcripts = []
    for row, (key, text) in enumerate(zip(keys, table.columns["label"], strict=True)):
        if span := key_spans[key]:
            if times:
                # Times count from the start of an utterance only if they cannot be the recording's.
                offset = span.start if times[0][row] < span.start - 0.05 else 0
                span = span._replace(
                    start=float(times[0][row]) + offset, end=float(times[1][row]) + offset
                )
            transcripts.append(
                TranscriptSpan(*span, text, f"{table.path}:{table.line_numbers[row]}")
            )
    return transcripts
