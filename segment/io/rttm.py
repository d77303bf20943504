"""NIST's RTTM format, in which diarisation systems write speaker turns."""

import math
from pathlib import Path

from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.io.alignments import build_intervals
from segment.io.fields import parse_number, split_fields
from segment.io.files import read_text
from segment.io.tables import Table, split_numbered_lines

_LAYOUT = "SPEAKER recording channel start duration <NA> <NA> speaker"
_MIN_FIELD_COUNT = 8
_START_INDEX = 3  # of the start time, if the recording's name is one field
_COLUMN_INDICES = {"recording": 0, "start": 1, "duration": 2, "label": 3}
_NULL_FIELDS = ("<NA>", "NA", "")
_IGNORED_TYPES = (
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
    "TYPE",  # a header
)


def read_rttm(path: Path) -> Intervals:
    """Read the SPEAKER lines of an RTTM file as intervals labelled by speaker.

    The names of recordings and speakers may contain spaces. A speaker of ``<NA>`` becomes "".
    """
    line_numbers, lines = split_numbered_lines(read_text(path))
    turn_line_numbers, rows = [], []
    for line_number, fields in zip(
        line_numbers, split_fields(lines, _MIN_FIELD_COUNT), strict=True
    ):
        if fields[0].upper() in _IGNORED_TYPES:
            continue
        if not (row := _parse_turn(fields)):
            raise InputError(f"{path}:{line_number}: not a speaker turn; write '{_LAYOUT}'")
        turn_line_numbers.append(line_number)
        rows.append(row)
    table = Table.from_rows(path, turn_line_numbers, rows, _COLUMN_INDICES)
    return build_intervals(table, *table.parse_duration_spans())


def _parse_turn(fields: list[str]) -> list[str] | None:
    """Return the recording, start, duration and speaker in `fields`, or None if one is missing."""
    if len(fields) < _MIN_FIELD_COUNT or fields[0].upper() != "SPEAKER":
        return None
    # The times are the two numbers before the null orthography field.
    start_indices = (
        index
        for index in range(_START_INDEX - 1, len(fields) - 2)
        if fields[index + 2].upper() in _NULL_FIELDS
        and not any(math.isnan(parse_number(field)) for field in fields[index : index + 2])
    )
    start_index = next(start_indices, _START_INDEX)
    name_fields = fields[start_index + 4 :]
    if start_index < _START_INDEX or not name_fields:
        return None
    for _ in range(2):  # the confidence and the lookahead time
        is_decimal = "." in name_fields[-1] and not math.isnan(parse_number(name_fields[-1]))
        if len(name_fields) > 1 and (is_decimal or name_fields[-1].upper() in _NULL_FIELDS):
            name_fields.pop()
    speaker = " ".join(field for field in name_fields if field.upper() != "<NA>")
    return [" ".join(fields[1 : start_index - 1]), *fields[start_index : start_index + 2], speaker]
