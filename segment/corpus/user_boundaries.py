"""The user's own segments (--boundaries), converted to the tables of stage 4."""

import logging
from functools import cache
from pathlib import Path

import numpy as np

from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import Intervals, encode_time_keys
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.corpus.interval_files import (
    list_interval_files,
    read_segmentations,
)
from segment.corpus.kaldi_keys import KaldiKeys
from segment.corpus.times import resolve_recording_ids, validate_time_range
from segment.io.datadir import DataDir
from segment.io.names import RecordingIdResolver
from segment.io.npz import read_arrays, write_arrays
from segment.segmentation.boundaries import convert_boundaries_to_segments

log = logging.getLogger(__name__)

_PLAN_NAME = "user_boundaries.npz"
_FRAME_SHIFT = 1e-4  # the resolution at which the boundaries are kept
_EDGE_TOLERANCE = 0.005  # a boundary within this many seconds of an utterance's end is that end


class UserBoundaries:
    """The `UserTables` of stage 4. Gaps between the user's segments, and silences, are not kept."""

    def __init__(self, data: DataDir, scratch_directory: Path) -> None:
        """Open what `prepare_user_boundaries` saved."""
        self.timing = FrameTiming(_FRAME_SHIFT, np.full(len(data.durations), _FRAME_SHIFT / 2))
        self._data, self._time_keys = data, read_arrays(scratch_directory / _PLAN_NAME)

    def load_tables(self, shard_index: int) -> dict[str, RaggedArray]:
        """Return the boundaries and the kept segments of one shard."""
        utterances = self._data.utterances.select_rows(self._data.get_shard_slice(shard_index))
        keys = self._time_keys["boundaries"]
        firsts = np.searchsorted(keys, utterances.start_keys + 1j * _EDGE_TOLERANCE, "right")
        lasts = np.searchsorted(keys, utterances.end_keys - 1j * _EDGE_TOLERANCE, "left")
        times = (
            np.r_[start, keys[first:last].imag, end] - start
            for first, last, start, end in zip(
                firsts, lasts, utterances.starts, utterances.ends, strict=True
            )
        )
        boundaries = RaggedArray.from_arrays(
            np.unique(np.rint(seconds / _FRAME_SHIFT)).astype(np.int32) for seconds in times
        )
        segments = convert_boundaries_to_segments(boundaries)
        rows = segments.utterance_indices
        midpoints = encode_time_keys(
            utterances.recordings[rows],
            utterances.starts[rows] + segments.values.mean(axis=1) * _FRAME_SHIFT,
        )
        start_counts = np.searchsorted(self._time_keys["covered_starts"], midpoints)
        end_counts = np.searchsorted(self._time_keys["covered_ends"], midpoints)
        return {"boundaries": boundaries, "kept": segments.with_values(start_counts > end_counts)}


def list_boundary_files(path: Path) -> list[Path]:
    """Return the files of segments under `path` if it is a directory, and else `path` itself."""
    return list_interval_files(path)


def prepare_user_boundaries(
    data: DataDir, path: Path, tier_name: str, scratch_directory: Path
) -> None:
    """Read and validate the segments at `path`, and save their times for `UserBoundaries`."""
    if (plan_path := scratch_directory / _PLAN_NAME).exists():
        return
    keys = KaldiKeys.from_data(data)
    names = {key: key for key in keys.utterances} | data.read_recording_names()
    segments = _read_segments(path, tier_name)
    segments = resolve_recording_ids(segments, RecordingIdResolver(names), allow_unknown=True)
    segments = keys.convert_table(segments)
    durations = {name: float(text) for name, text in data.read_table("reco2dur").items()}
    validate_time_range(segments, durations)
    used_recordings = data.utterances.recording_names
    if missing_ids := sorted(set(used_recordings) - set(segments.recording_names)):
        log.warning(
            "%s has no segments in %d recordings: %s",
            path,
            len(missing_ids),
            format_truncated_list(missing_ids),
        )
    segments = segments.select_recordings(used_recordings).sort_rows()
    covered = segments.merge_overlaps()
    write_arrays(
        plan_path,
        {
            "boundaries": np.unique(np.append(segments.start_keys, segments.end_keys)),
            "covered_starts": covered.start_keys,
            "covered_ends": covered.end_keys,
        },
    )


def _read_segments(path: Path, tier_name: str) -> Intervals:
    """Read the segments that are not silence. Kaldi's tables beside them decode their keys."""
    read_keys = cache(lambda: KaldiKeys.from_directories(path if path.is_dir() else path.parent))
    tables = read_segmentations(path, lambda table: read_keys().convert_table(table), tier_name)
    if len(tables) > 1:
        raise InputError(
            f"{path} has the interval tiers {format_truncated_list(tables)}; "
            "choose one with --set segmentation.tier=NAME"
        )
    if not sum(map(len, tables.values())):
        raise InputError(
            f"--boundaries {path} holds no segments; give a CTM, a class file or TextGrids"
        )
    return next(iter(tables.values()))
