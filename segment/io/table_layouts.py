"""Inferring the columns of a table of intervals from its first rows."""

import math
from itertools import pairwise
from pathlib import Path

from segment.io.fields import parse_number, split_fields
from segment.io.files import make_access_error
from segment.io.table_headers import find_named_columns, is_header
from segment.io.tables import split_numbered_lines

CTM_LAYOUT = "recording channel start duration label"
_SAMPLED_CHARACTERS = 1 << 13
_MAX_CHANNEL_COUNT = 2  # in a CTM whose file name does not say that it is one


def read_start(path: Path) -> str:
    """Read enough of `path` to recognise its format. Bytes that are not UTF-8 are replaced."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_SAMPLED_CHARACTERS)
    except OSError as error:
        raise make_access_error(path, error) from None


def infer_layout(
    path: Path, text: str, *, label_column: str, needs_label: bool, needs_recording: bool
) -> str:
    """Return the layout, for `parse_table`, of `text`, which is the content of `path`.

    Parameters
    ----------
    label_column
        The name in the result of the column of labels: "label", or "phone" or "word" to choose
        among the columns of a table that has both. The column may also be named "class".
    needs_label, needs_recording
        Whether the layout has that column even if the table does not seem to.
    """
    sample = text[:_SAMPLED_CHARACTERS]
    if len(sample) < len(text):
        sample = sample.rpartition("\n")[0]
    rows = split_fields(split_numbered_lines(sample)[1], 3)
    data_rows = [row for row in rows if sum(map(_is_number, row)) >= 2]
    columns = list(zip(*(row for row in data_rows if len(row) == len(data_rows[-1])), strict=True))
    for row in rows[: rows.index(data_rows[0]) if data_rows else None][::-1]:
        if (
            is_header(row, ["start"])
            and len(find_named_columns(row, ["start", "end", "duration"])) > 1
        ):
            return _describe_header(row, columns, label_column, needs_label, needs_recording)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if ".ctm" in suffixes or _is_ctm(columns):
        return CTM_LAYOUT
    if not needs_label and (layout := _find_unlabelled_layout(path, columns)):
        return layout
    if len(columns) == 3 and not needs_recording:
        return "start end label"
    if len(columns) == 5:
        if _is_counter(columns[0]) and _are_times(columns[2], columns[3]):
            return "row recording start end label"
        if _are_times(columns[1], columns[2]) and _are_decimals(columns[4]):
            return "recording start end label confidence"
        if _is_counter(columns[1]) and _are_times(columns[2], columns[3]):
            return "recording row start end label"
    return "recording start end label"


def _describe_header(
    header: list[str],
    columns: list[tuple[str, ...]],
    label_column: str,
    needs_label: bool,
    needs_recording: bool,
) -> str:
    """Return the layout of the columns of `header` that describe an interval."""
    optional_names = ["speaker", "channel", "tier"]
    indices = find_named_columns(
        header, ["start", "end", "duration", "class", label_column, *optional_names, "recording"]
    )
    if "class" in indices and (label_column not in indices or "tier" in indices):
        label_column = "class"
    names = ["start", "end" if "end" in indices else "duration"]
    if needs_label or label_column in indices:
        names.append(label_column)
    if "recording" in indices:
        index = indices["recording"]
        has_recording = index >= len(columns) or not _is_counter(columns[index])
        has_recording |= header[index].casefold() != "id"
    else:
        has_recording = 0 not in indices.values() and not (columns and _is_counter(columns[0]))
    if needs_recording or (has_recording and len(header) > len(names)):
        names.insert(0, "recording")
    spare_count = max(len(header) - len(names), 0)
    return " ".join(names + [name for name in optional_names if name in indices][:spare_count])


def _find_unlabelled_layout(path: Path, columns: list[tuple[str, ...]]) -> str | None:
    """Return the layout of a VAD table or of Kaldi's `segments`, if `columns` are one."""
    if len(columns) == 2:
        return "start end"
    if len(columns) == 3 and _are_numbers(columns[2]) and not _are_decimals(columns[0]):
        return "recording start end"
    if len(columns) == 4 and _are_numbers(columns[3]):
        has_unique_keys = len(set(columns[0])) == len(columns[0])
        if (
            path.stem == "segments"
            or not _are_numbers(columns[1])
            or (has_unique_keys and _are_decimals(columns[3]))
        ):
            return "utterance recording start end"
    return None


def _is_ctm(columns: list[tuple[str, ...]]) -> bool:
    """Return whether `columns` are a CTM's, and not those of a table with numbered rows."""
    if len(columns) not in (5, 6) or not _are_numbers(columns[2] + columns[3]):
        return False
    has_row_numbers = any(len(set(column)) > 1 and _is_counter(column) for column in columns[:2])
    return (
        len(set(columns[1])) <= _MAX_CHANNEL_COUNT
        and not _are_decimals(columns[1])
        and not (has_row_numbers and _are_times(columns[2], columns[3]))
    )


def _is_counter(column: tuple[str, ...]) -> bool:
    """Return whether `column` numbers the rows, throughout or anew in each recording."""
    if not all(field.isdecimal() for field in column):
        return False
    numbers = list(map(int, column))
    return numbers[0] <= 1 and all(b == a + 1 or a >= b == numbers[0] for a, b in pairwise(numbers))


def _are_times(starts: tuple[str, ...], ends: tuple[str, ...]) -> bool:
    return all(parse_number(a) <= parse_number(b) for a, b in zip(starts, ends, strict=True))


def _are_decimals(column: tuple[str, ...]) -> bool:
    """Return whether `column` holds numbers, of which some have a fractional part."""
    return _are_numbers(column) and not all(field.lstrip("-").isdecimal() for field in column)


def _are_numbers(column: tuple[str, ...]) -> bool:
    return all(map(_is_number, column))


def _is_number(field: str) -> bool:
    return not math.isnan(parse_number(field)) and "_" not in field
