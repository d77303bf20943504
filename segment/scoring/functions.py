"""Scoring of segments that are held in Python, without files."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from segment.core.arrays import Array, FloatArray
from segment.core.errors import InputError, format_count, format_truncated_list
from segment.core.intervals import Intervals
from segment.scoring.gold import (
    normalize_gold_rows,
    normalize_phone_label,
    normalize_silence_words,
    validate_overlap_amount,
)
from segment.scoring.summary import compute_scores

log = logging.getLogger(__name__)

Rows = Array | Sequence[Sequence[Any]]
RowsPerRecording = Sequence[Rows] | Mapping[str, Rows]


def score_segments(
    segments: RowsPerRecording,
    *,
    phones: RowsPerRecording | None = None,
    words: RowsPerRecording | None = None,
    speech: RowsPerRecording | None = None,
) -> dict[str, float | None]:
    """Score labelled segments against gold phones and words, as ``segment score`` does.

    The arguments are either all lists with one item per recording, in the same order, or all
    mappings from recording name to item. An item is a structured array with the fields `start`,
    `end` and `label`, or a sequence of ``(start, end, label)`` tuples. Times are in seconds.

    Parameters
    ----------
    segments
        The segments to score, as `segment.Model.predict` returns them. Equal labels form a class.
    phones, words
        Gold intervals with string labels. "SIL" is silence and the phone "SPN" is noise.
        Intervals that overlap belong to simultaneous speakers. A recording without gold intervals
        is not scored against that tier, and a warning is logged.
    speech
        ``(start, end)`` rows. Metrics in time count only these intervals; by default, all that
        the gold does not label as silence.

    Returns
    -------
    scores
        The keys of scores.json, with fractions rather than percentages. A metric that is undefined
        or lacks its gold is None.

    Raises
    ------
    InputError
        If an argument is malformed, an interval is reversed, the gold overlaps throughout, or
        the arguments do not describe the same recordings.

    Examples
    --------
    >>> segments = [[(0.0, 0.21, 7), (0.21, 0.3, 2)]]
    >>> phones = [[(0.0, 0.1, "p"), (0.1, 0.2, "a"), (0.2, 0.3, "t")]]
    >>> scores = score_segments(segments, phones=phones)
    >>> scores["phone_boundary_precision"], scores["phone_boundary_recall"]
    (1.0, 0.5)
    """
    fragments = _convert_to_intervals("segments", segments)
    tables = {}
    for argument, recordings in {"phones": phones, "words": words, "speech": speech}.items():
        if recordings is not None:
            tables[argument] = _convert_to_intervals(argument, recordings)
            _validate_same_recordings(argument, recordings, segments)
    if "phones" in tables:
        phone_tier = tables["phones"].map_names(labels=normalize_phone_label)
        tables["phones"] = _prepare_gold_tier("phones", phone_tier, fragments)
    if "words" in tables:
        word_tier = _prepare_gold_tier("words", tables["words"], fragments)
        tables["words"] = normalize_silence_words(word_tier, tables.get("phones"))
    gold_tiers = (tables[argument] for argument in ("phones", "words") if argument in tables)
    gold_names = {name for tier in gold_tiers for name in tier.recording_names}
    if missed_names := sorted(gold_names - set(fragments.recording_names)):
        log.warning(
            "segments has no rows for %s with gold, which lowers coverage and recall: %s",
            format_count(len(missed_names), "recording"),
            format_truncated_list(missed_names),
        )
    return compute_scores(fragments, **tables)


def _convert_to_intervals(argument: str, recordings: RowsPerRecording) -> Intervals:
    """Validate one argument. A recording's name is its subscript in messages: 0, or 'name'."""
    if isinstance(recordings, np.ndarray):
        raise InputError(
            f"{argument} is a single array, but must be a list with one array per recording; "
            f"for one recording, pass [{argument}]"
        )
    if isinstance(recordings, Mapping):
        rows_by_name = {repr(str(name)): rows for name, rows in recordings.items()}
    elif isinstance(recordings, Sequence) and not isinstance(recordings, str | bytes):
        rows_by_name = {str(index): rows for index, rows in enumerate(recordings)}
    else:
        raise InputError(
            f"{argument} must be a list or a mapping with one item per recording, "
            f"got {type(recordings).__name__}"
        )
    fields = ("start", "end") if argument == "speech" else ("start", "end", "label")
    names: list[str] = []
    labels: list[str] = []
    time_arrays: list[FloatArray] = [np.empty((0, 2))]
    for name, rows in rows_by_name.items():
        location = f"{argument}[{name}]"
        times, row_labels = _parse_rows(location, rows, fields)
        _validate_times(location, times, allow_zero_length=argument != "segments")
        names += [name] * len(times)
        labels += row_labels
        time_arrays.append(times)
    starts, ends = np.ascontiguousarray(np.concatenate(time_arrays).T)
    return Intervals.from_columns(names, starts, ends, labels)


def _parse_rows(location: str, rows: Any, fields: tuple[str, ...]) -> tuple[FloatArray, list[str]]:
    """Return one recording's times, of shape (n_rows, 2), and labels ("" without that field)."""
    row_format = f"({', '.join(fields)})"
    if isinstance(rows, np.ndarray):
        if rows.dtype.names:
            if missing_fields := [field for field in fields if field not in rows.dtype.names]:
                raise InputError(
                    f"{location} has no field '{missing_fields[0]}'; it needs {row_format}"
                )
            rows = rows[list(fields)]
        rows = rows.tolist()
    if not isinstance(rows, Iterable) or isinstance(rows, str | bytes):
        raise InputError(
            f"{location} must be a sequence of {row_format} rows, got {type(rows).__name__}"
        )
    times, labels = [], []
    for index, row in enumerate(rows):
        if not isinstance(row, Iterable | np.void) or isinstance(row, str | bytes):
            raise InputError(
                f"{location}[{index}] must be a {row_format} row, got {row!r}; "
                "for one recording, put its rows in an outer list"
            )
        values = tuple(row)  # type: ignore[arg-type]
        if len(values) != len(fields):
            raise InputError(f"{location}[{index}] must be a {row_format} row, got {row!r}")
        try:
            times.append((float(values[0]), float(values[1])))
        except (TypeError, ValueError):
            raise InputError(
                f"{location}[{index}]: start and end must be numbers of seconds, got {row!r}"
            ) from None
        label = values[2] if "label" in fields else ""
        labels.append(label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    return np.array(times).reshape(-1, 2), labels


def _validate_times(location: str, times: FloatArray, *, allow_zero_length: bool) -> None:
    starts, ends = times.T
    for cause, is_invalid in (
        ("has a time that is not finite", ~np.isfinite(times).all(axis=1)),
        ("ends before it starts", ends < starts),
        ("has zero length", (ends == starts) & (not allow_zero_length)),
    ):
        if is_invalid.any():
            row = is_invalid.argmax()
            raise InputError(f"{location}[{row}] {cause}: start {starts[row]}, end {ends[row]}")


def _validate_same_recordings(
    argument: str, recordings: RowsPerRecording, segments: RowsPerRecording
) -> None:
    if isinstance(recordings, Mapping) != isinstance(segments, Mapping):
        raise InputError(
            f"{argument} and segments must both be lists, or both be mappings from recording name"
        )
    if isinstance(segments, Mapping):
        if segments and set(map(str, segments)).isdisjoint(map(str, recordings)):
            raise InputError(
                f"{argument} has none of the recording names of segments "
                f"({format_truncated_list(segments)}); "
                f"it has: {format_truncated_list(recordings) or 'none'}"
            )
    elif len(recordings) != len(segments):
        raise InputError(
            f"{argument} has {format_count(len(recordings), 'recording')}, but segments has "
            f"{len(segments)}; pass one item per recording, in the same order"
        )


def _prepare_gold_tier(argument: str, tier: Intervals, fragments: Intervals) -> Intervals:
    """Sort and validate `tier`, and warn about the recordings of `fragments` that it lacks."""
    tier = normalize_gold_rows(tier)
    if not len(tier):
        raise InputError(f"{argument} has no intervals; omit it to score without this tier")
    validate_overlap_amount(tier, argument)
    if missing_names := sorted(set(fragments.recording_names) - set(tier.recording_names)):
        log.warning(
            "%s has no intervals for %s, which it therefore does not score: %s",
            argument,
            format_count(len(missing_names), "recording"),
            format_truncated_list(missing_names),
        )
    return tier
