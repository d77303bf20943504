"""Text tables, delimited by spaces, tabs, commas or semicolons, with or without a header."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from segment.core.arrays import FloatArray
from segment.core.errors import InputError
from segment.io.fields import TIME_COLUMNS, parse_number, parse_plain_columns, split_fields
from segment.io.files import read_text, write_chunks
from segment.io.names import convert_name_to_id
from segment.io.table_headers import count_title_rows, find_column_indices, is_header

_WRITE_BLOCK_ROWS = 1 << 14
_MAX_TITLE_ROWS = 10
_PATH_HEADING_PATTERN = re.compile(r"((audio|wav|file|path|name|location)[ _]?)+", re.IGNORECASE)
_PLAIN_SCRIPT_LINE_PATTERN = re.compile(r"^([^\s#;,]\S*) (\S+)$", re.MULTILINE)
_QUOTED_PATTERN = re.compile(r'^"([^"]+)"$')


@dataclass(frozen=True)
class Table:
    """Columns of text, with each row's line number in `path`. Time columns may be float arrays."""

    path: Path
    line_numbers: Sequence[int]
    columns: dict[str, Sequence[Any]]

    @classmethod
    def from_rows(
        cls,
        path: Path,
        line_numbers: Sequence[int],
        rows: Sequence[Sequence[str]],
        column_indices: Mapping[str, int],
    ) -> "Table":
        """Build a table whose column `name` is field `column_indices[name]` of each of `rows`."""
        return cls(
            path,
            line_numbers,
            {name: [row[index] for row in rows] for name, index in column_indices.items()},
        )

    def make_row_error(self, row_index: int, message: str) -> InputError:
        """Return an error that prefixes `message` with the file and line of a row."""
        return InputError(f"{self.path}:{self.line_numbers[row_index]}: {message}")

    def parse_seconds(self, column_name: str) -> FloatArray:
        """Parse a column of finite times in seconds, with decimal points or decimal commas."""
        fields = self.columns[column_name]
        try:
            times = np.array(fields, float)
        except ValueError:
            # In a column with decimal points, a comma would be a thousands separator.
            has_points = any("." in field for field in fields)
            times = np.array(
                [math.nan if has_points and "," in text else parse_number(text) for text in fields]
            )
        for row_index in np.flatnonzero(~np.isfinite(times))[:1]:
            raise self.make_row_error(
                row_index,
                f"the {column_name} '{fields[row_index]}' is not a number; give seconds, as in 1.25",
            )
        return times

    def parse_spans(self) -> tuple[FloatArray, FloatArray]:
        """Parse the columns "start" and "end". An end may equal its start but not precede it."""
        starts, ends = self.parse_seconds("start"), self.parse_seconds("end")
        for row_index in np.flatnonzero(ends < starts)[:1]:
            raise self.make_row_error(
                row_index,
                f"the end {ends[row_index]:g} is before the start {starts[row_index]:g}; "
                "give the start and then the end, not a duration",
            )
        return starts, ends

    def parse_duration_spans(self) -> tuple[FloatArray, FloatArray]:
        """Parse the columns "start" and "duration" into starts and ends."""
        starts, durations = self.parse_seconds("start"), self.parse_seconds("duration")
        for row_index in np.flatnonzero(durations < 0)[:1]:
            raise self.make_row_error(
                row_index,
                f"the duration {durations[row_index]:g} is negative; give the start and then the duration",
            )
        return starts, np.round(starts + durations, 9)

    def build_mapping(self, key_column: str, value_column: str) -> dict[str, str]:
        """Map one column to another. A key may be repeated only with the same value."""
        mapping: dict[str, str] = {}
        pairs = zip(self.columns[key_column], self.columns[value_column], strict=True)
        for row_index, (key, value) in enumerate(pairs):
            if mapping.setdefault(key, value) != value:
                raise self.make_row_error(
                    row_index,
                    f"'{key}' has a different {value_column} on an earlier line; keep one line for it",
                )
        return mapping


def split_numbered_lines(text: str) -> tuple[list[int], list[str]]:
    """Return the line numbers and stripped lines of `text`, omitting blank lines and comments."""
    lines = list(map(str.strip, text.split("\n")))
    line_numbers = [
        line_number
        for line_number, line in enumerate(lines, 1)
        if line.strip(",;") and line[:2] not in ("# ", ";;")
    ]
    return line_numbers, [lines[line_number - 1] for line_number in line_numbers]


def read_table(path: Path, layout: str, *, may_be_empty: bool = False) -> Table:
    """Read the columns that `layout` names, such as "recording start end". See `parse_table`."""
    return parse_table(path, read_text(path), layout, may_be_empty=may_be_empty)


def parse_table(
    path: Path, text: str, layout: str, *, max_extra_columns: int = 0, may_be_empty: bool = False
) -> Table:
    """Parse `text`, the content of `path`, into the columns that `layout` names.

    Up to `max_extra_columns` further columns are ignored. A header, if there is one, determines the
    order of the columns and the number of extra ones.
    """
    column_names = layout.split()
    if columns := parse_plain_columns(text, column_names):
        return Table(path, range(1, len(columns["start"]) + 1), columns)
    column_count = len(column_names)
    line_numbers, lines = split_numbered_lines(text)
    time_column_count = sum(name in TIME_COLUMNS for name in column_names)
    rows = split_fields(lines, column_count, time_column_count=time_column_count)
    title_row_count = count_title_rows(rows, column_names)
    line_numbers, rows = line_numbers[title_row_count:], rows[title_row_count:]
    indices, max_field_count = list(range(column_count)), column_count + max_extra_columns
    if rows and len(rows[0]) >= column_count and is_header(rows[0], column_names):
        indices = find_column_indices(rows[0], column_names, f"{path}:{line_numbers[0]}")
        max_field_count, line_numbers, rows = len(rows[0]), line_numbers[1:], rows[1:]
    if not rows and not may_be_empty:
        raise InputError(f"{path} has no rows; fill it with lines of '{layout}', or remove it")
    field_counts = range(max(indices) + 1, max_field_count + 1)
    if not set(map(len, rows)) <= set(field_counts):
        row_index = next(i for i, fields in enumerate(rows) if len(fields) not in field_counts)
        fields = rows[row_index]
        raise InputError(
            f"{path}:{line_numbers[row_index]}: found {len(fields)} fields in '{' '.join(fields)[:80]}'; "
            f"write '{layout}', delimited by tabs if a name has spaces"
        )
    return Table.from_rows(path, line_numbers, rows, dict(zip(column_names, indices, strict=True)))


def read_script(path: Path) -> dict[str, str]:
    """Read a Kaldi script (scp) file, which maps each line's first field to the rest of the line."""
    text = read_text(path)
    script = dict(_PLAIN_SCRIPT_LINE_PATTERN.findall(text))
    if script and len(script) == text.count("\n") + (not text.endswith("\n")):
        return script
    line_numbers, lines = split_numbered_lines(text)
    return _build_script(path, line_numbers, [line.split(maxsplit=1) for line in lines])


def read_audio_script(path: Path) -> dict[str, str]:
    """Read a user's wav.scp, which may also be CSV, have a header, or have paths in quotes."""
    line_numbers, lines = split_numbered_lines(read_text(path))
    rows = [line.split(maxsplit=1) for line in lines]
    is_delimited = path.suffix.lower() in (".csv", ".tsv") or any(
        len(fields) < 2 and ("," in fields[0] or ";" in fields[0]) for fields in rows
    )
    if is_delimited:
        rows = split_fields(lines, 2, time_column_count=0)
    for header_index, header in enumerate(rows[:_MAX_TITLE_ROWS]):
        path_indices = [i for i, text in enumerate(header) if _PATH_HEADING_PATTERN.fullmatch(text)]
        # In Kaldi's own format, "audio" in the first field is a key.
        is_header_row = path_indices if is_delimited else not header_index and 1 in path_indices
        if is_header_row and len(header) > 1 and not any("." in text for text in header):
            indices = (0, path_indices[-1]) if path_indices[-1] else (1, 0)
            line_numbers = line_numbers[header_index + 1 :]
            rows = [[row[i] for i in indices if i < len(row)] for row in rows[header_index + 1 :]]
            break
    for line_number, fields in zip(line_numbers, rows, strict=True):
        if len(fields) > 2:
            raise InputError(
                f"{path}:{line_number}: found {len(fields)} fields; "
                "write 'recording path' on every line, or add a header that names the path"
            )
    return {
        convert_name_to_id(key) if " " in key else key: _QUOTED_PATTERN.sub(r"\1", location)
        for key, location in _build_script(path, line_numbers, rows).items()
    }


def _build_script(path: Path, line_numbers: list[int], rows: list[list[str]]) -> dict[str, str]:
    """Map the first field of each of `rows` to its second."""
    if not rows:
        raise InputError(f"{path} is empty; fill it with lines of 'key value', or remove it")
    table = Table.from_rows(path, line_numbers, rows, {"key": 0, "value": -1})
    for row_index, fields in enumerate(rows):
        if len(fields) < 2:
            raise table.make_row_error(
                row_index, f"the key '{fields[0]}' has no value; write 'key value'"
            )
    return table.build_mapping("key", "value")


def write_table(path: Path, rows: Mapping[str, object] | Iterable[Sequence[object]]) -> None:
    """Stream space-delimited `rows` to `path`, unless the file already has that content.

    A mapping is written in the byte order of its keys, as Kaldi requires.
    """
    write_chunks(path, _encode_rows(sorted(rows.items()) if isinstance(rows, Mapping) else rows))


def _encode_rows(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """Yield the lines of `rows` in blocks. One format operation per block avoids a loop over rows."""
    rows = iter(rows)
    while block := list(islice(rows, _WRITE_BLOCK_ROWS)):
        template = "".join(map(_get_line_template, map(len, block)))
        yield (template % tuple(chain.from_iterable(block))).encode()


@cache
def _get_line_template(field_count: int) -> str:
    return " ".join(["%s"] * field_count) + "\n"
