"""The ZRSC class format: 'Class N', then a 'recording start end' line for each fragment."""

import re
from pathlib import Path

import numpy as np

from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.io.alignments import build_intervals
from segment.io.fields import parse_plain_columns, split_fields
from segment.io.files import open_atomic, read_text
from segment.io.table_layouts import read_start
from segment.io.tables import Table, split_numbered_lines

_COLUMN_INDICES = {"recording": 0, "start": 1, "end": 2}
# The lookahead excludes a fragment of a recording that is named Class.
_HEADER_PATTERN = re.compile(r"class(?:$|[\s,;](?!\s*\d+\.\d+\s+\d+\.\d+$))", re.IGNORECASE)
_CANONICAL_HEADER = r"Class (\d+)\n"


def is_class_file(path: Path) -> bool:
    """Return whether the first line that is neither blank nor a comment is a class header."""
    _, lines = split_numbered_lines(read_start(path))
    return any(map(_HEADER_PATTERN.match, lines[:1]))


def read_classes(path: Path) -> Intervals:
    """Read fragments labelled by class. A header starts a class even without a blank line before it."""
    text = read_text(path)
    table = _parse_canonical_format(path, text) or _parse_free_format(path, text)
    fragments = build_intervals(table, *table.parse_spans())
    for row_index in np.flatnonzero(fragments.starts == fragments.ends)[:1]:
        raise table.make_row_error(row_index, "the fragment has zero duration; remove it")
    return fragments


def _parse_canonical_format(path: Path, text: str) -> Table | None:
    """Parse exactly the format of `write_classes`, without a loop over lines.

    Return None for any other format. The headers are checked before any fragment is parsed.
    """
    if not re.match(_CANONICAL_HEADER, text):
        return None
    _, *parts = re.split(f"\n\n{_CANONICAL_HEADER}", f"\n\n{text.rstrip()}")
    class_ids, blocks = parts[::2], parts[1::2]
    if len(set(class_ids)) < len(class_ids):
        return None
    columns = parse_plain_columns("\n".join(blocks), list(_COLUMN_INDICES))
    if not columns or any(name.lower() == "class" for name in set(columns["recording"])):
        return None
    fragment_counts = [block.count("\n") + 1 for block in blocks]
    class_indices = np.repeat(np.arange(len(class_ids)), fragment_counts)
    columns["label"] = np.array(class_ids, object)[class_indices].tolist()
    # Each earlier class adds a header and a blank line.
    line_numbers = np.arange(len(class_indices)) + 2 * class_indices + 2
    return Table(path, line_numbers.tolist(), columns)


def _parse_free_format(path: Path, text: str) -> Table:
    """Parse line by line, accepting any delimiter, comments and annotated headers."""
    line_numbers, lines, labels = [], [], []
    header_line_numbers: dict[str, int] = {}
    class_id = None
    for line_number, line in zip(*split_numbered_lines(text), strict=True):
        if _HEADER_PATTERN.match(line):
            class_id = next(iter(re.findall(r"[^\s,;]+", line[len("class") :])), None)
            if class_id is None or class_id in header_line_numbers:
                reason = (
                    f"class {class_id} was already opened on line {header_line_numbers[class_id]}"
                    if class_id
                    else "the class header has no id"
                )
                raise InputError(f"{path}:{line_number}: {reason}; give each class a unique id")
            header_line_numbers[class_id] = line_number
        elif class_id is None:
            raise InputError(
                f"{path}:{line_number}: a class file must begin with a line like 'Class 0'"
            )
        else:
            line_numbers.append(line_number)
            lines.append(line)
            labels.append(class_id)
    if not header_line_numbers:
        raise InputError(
            f"{path} has no classes; write 'Class 0', then 'recording start end' lines"
        )
    rows = split_fields(lines, 3)
    for line_number, fields in zip(line_numbers, rows, strict=True):
        if len(fields) != 3:
            raise InputError(
                f"{path}:{line_number}: found {len(fields)} fields; write 'recording start end'"
            )
    table = Table.from_rows(path, line_numbers, rows, _COLUMN_INDICES)
    table.columns["label"] = labels
    return table


def write_classes(path: Path, fragments: Intervals) -> None:
    """Write `fragments` sorted by class, recording and start, with a precision of 0.1 ms.

    If there are none, one empty class is written, because the official scorer rejects an empty file.
    """
    sorted_fragments = fragments.select_rows(
        np.lexsort((fragments.starts, fragments.recordings, fragments.labels))
    )
    current_label = None
    with open_atomic(path) as file:
        for rows in sorted_fragments.iterate_row_blocks():
            lines = []
            for recording, start, end, label in rows:
                if label != current_label:
                    separator = "" if current_label is None else "\n"
                    lines.append(f"{separator}Class {label}\n")
                    current_label = label
                lines.append(f"{recording} {start:.4f} {end:.4f}\n")
            file.write("".join(lines).encode())
        file.write(b"Class 0\n\n" if current_label is None else b"\n")
