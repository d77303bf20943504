"""Validation of a user's table of intervals against the recordings that it refers to."""

from collections.abc import Mapping

import numpy as np

from segment.core.arrays import FloatArray
from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import Intervals
from segment.io.names import RecordingIdResolver

_MAX_OVERSHOOT_SECONDS = 0.5  # by which a time may lie outside its recording, as in Kaldi
_UNIT_NAMES_BY_RATE = {100: "10 ms frames", 1000: "milliseconds", 16000: "samples"}


def resolve_recording_ids(
    table: Intervals, resolve_id: RecordingIdResolver, *, allow_unknown: bool = False
) -> Intervals:
    """Replace the recording names in `table` by recording ids.

    An unknown name is an error. With `allow_unknown` its rows are dropped, unless no name is known.
    """
    ids = {name: resolve_id(name) for name in table.recording_names}
    unknown_names = [name for name, recording_id in ids.items() if recording_id is None]
    if unknown_names and (not allow_unknown or len(unknown_names) == len(ids)):
        row_index = int(
            np.argmax(table.recordings == table.recording_names.index(unknown_names[0]))
        )
        raise InputError(
            f"{table.format_location(row_index)}: no recording is called {format_truncated_list(unknown_names)}; "
            "name each by its audio file without the extension, or remove those lines"
        )
    known_rows = table.select_recordings([name for name in table.recording_names if ids[name]])
    return known_rows.map_names(recordings=lambda name: ids[name] or name)


def validate_time_units(
    table: Intervals, durations: Mapping[str, float], *, max_typical_seconds: float = 0
) -> None:
    """Reject times that exceed `durations` (seconds by recording id) but fit in another unit.

    If `durations` are only lower bounds, such as the ends of the gold, then times count as seconds
    unless the median row is longer than `max_typical_seconds`.
    """
    row_durations = _get_row_durations(table, durations)
    max_ends = row_durations + _MAX_OVERSHOOT_SECONDS
    overshoot_mask = table.ends > max_ends
    if not (table.ends > 2 * max_ends).any():
        return
    if np.median(table.ends - table.starts) <= max_typical_seconds:
        return
    # Among fractional times, a few that are too large are typing errors.
    if (table.starts > max_ends).mean() <= 0.5 and (np.append(table.starts, table.ends) % 1).any():
        return
    for rate, unit_name in _UNIT_NAMES_BY_RATE.items():
        if (table.ends / rate <= max_ends).all():
            row_index = int(overshoot_mask.argmax())
            raise InputError(
                f"{table.format_location(row_index)}: the end {table.ends[row_index]:.10g} exceeds the "
                f"recording's {row_durations[row_index]:.2f} s, so the times seem to be in {unit_name}, "
                f"not seconds; divide them by {rate}"
            )


def validate_typical_length(table: Intervals, max_seconds: float) -> None:
    """Reject a non-empty `table` whose median row is longer than `max_seconds`."""
    lengths = table.ends - table.starts
    if len(table) and (median := np.median(lengths)) > max_seconds:
        raise InputError(
            f"{table.format_location(int(np.argmax(lengths >= median)))}: the median interval lasts "
            f"{median:.10g}, so the times seem to be in frames, milliseconds or samples; "
            "convert them to seconds"
        )


def validate_time_range(table: Intervals, durations: Mapping[str, float]) -> None:
    """Reject intervals that lie outside their recordings. `durations` is seconds by recording id."""
    validate_time_units(table, durations)
    row_durations = _get_row_durations(table, durations)
    outside_mask = table.starts < -_MAX_OVERSHOOT_SECONDS
    outside_mask |= table.ends > row_durations + _MAX_OVERSHOOT_SECONDS
    for row_index in np.flatnonzero(outside_mask)[:1]:
        recording_id = table.recording_names[table.recordings[row_index]]
        raise InputError(
            f"{table.format_location(row_index)}: {table.starts[row_index]:g} to {table.ends[row_index]:g} s "
            f"lies outside '{recording_id}', which lasts {row_durations[row_index]:.2f} s; "
            "give the times in seconds from the start of the recording"
        )


def _get_row_durations(table: Intervals, durations: Mapping[str, float]) -> FloatArray:
    """Return the duration of each row's recording, or infinity where it is unknown."""
    recording_durations = np.array([durations.get(name, np.inf) for name in table.recording_names])
    return recording_durations[table.recordings]
