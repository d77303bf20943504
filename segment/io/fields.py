"""Splitting the lines of a text table into fields."""

import csv
import io
import math
import sys
from typing import Any

import numpy as np

TIME_COLUMNS = ("start", "end", "duration")
_SAMPLED_LINE_COUNT = 99  # final lines that decide whether whitespace could be the delimiter


def parse_number(text: str) -> float:
    """Parse a number with a decimal point or a decimal comma. Return NaN for any other text."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def split_fields(
    lines: list[str], column_count: int, *, time_column_count: int = 2
) -> list[list[str]]:
    """Split `lines` at the delimiter that gives the last line at least `column_count` fields.

    Tab, semicolon and comma are tried in that order, and whitespace is the fallback.
    `time_column_count` of the columns are numbers.
    """
    for delimiter in "\t;,":
        last_fields = next(csv.reader(lines[-1:], delimiter=delimiter), [])
        if len(last_fields) >= column_count and not _is_space_delimited(
            lines[-_SAMPLED_LINE_COUNT:], delimiter, column_count, time_column_count
        ):
            rows = (
                next(
                    csv.reader([line.rstrip(delimiter)], delimiter=delimiter, skipinitialspace=True)
                )
                for line in lines
            )
            return [
                [field.strip() for field in row] if len(row) >= column_count else line.split()
                for row, line in zip(rows, lines, strict=True)
            ]
    return list(map(str.split, lines))


def _is_space_delimited(
    lines: list[str], delimiter: str, column_count: int, time_column_count: int
) -> bool:
    """Return whether whitespace delimits `lines`, although the last one contains `delimiter`."""
    if delimiter == "\t" or any(len(line.split()) < column_count for line in lines):
        return False
    if not time_column_count:  # "a,Ana Li" has two fields, unless commas are rare in the table
        return 2 * sum(delimiter in line for line in lines) <= len(lines)
    # In "a 0,5 1,5" the commas are decimal marks, but in "a, 0.5, 1.5" they are delimiters.
    fields = lines[-1].split()
    if delimiter in fields or fields[0].endswith(delimiter):
        return False
    return sum(not math.isnan(parse_number(field)) for field in fields) >= time_column_count


def parse_plain_columns(text: str, column_names: list[str]) -> dict[str, Any] | None:
    """Parse a table of times in which every line is a space-delimited data row.

    This is the fast path for gold alignments, which have millions of rows: time columns become
    float arrays and other fields are interned, so no object is kept per row.

    Return None for any other table. Other delimiters, comments and empty lines are detected before
    parsing, and a header or an extra column stops the parser at its first line.
    """
    if "start" not in column_names or not (text := text.rstrip()):
        return None
    if text[0] == "\n" or any(marker in text for marker in ("\t", ",", ";", "#", "\n\n")):
        return None
    dtype = [(name, float if name in TIME_COLUMNS else object) for name in column_names]
    converters: Any = {
        index: sys.intern for index, name in enumerate(column_names) if name not in TIME_COLUMNS
    }
    stream = io.BytesIO(text.encode())
    try:
        rows = np.loadtxt(stream, dtype, None, converters=converters, ndmin=1, encoding="utf-8")
    except ValueError:
        return None
    if len(rows) != text.count("\n") + 1:  # loadtxt skipped a line that has only whitespace
        return None
    return {
        name: rows[name].copy() if name in TIME_COLUMNS else rows[name].tolist()
        for name in column_names
    }
