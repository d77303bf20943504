"""The user's own features (--feats), validated and cut into the corpus's utterances."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from segment.core.arrays import Array
from segment.core.errors import InputError, format_truncated_list
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.core.utterances import UtteranceTable
from segment.corpus.feature_options import FeatureOptions
from segment.corpus.matrices import validate_frame_shift, validate_matrices
from segment.io.datadir import DataDir
from segment.io.files import read_json, write_json
from segment.io.matrices import MatrixEntry, is_mapped
from segment.io.names import RecordingIdResolver

_PLAN_NAME = "user_features.json"


class FrameRange(NamedTuple):
    """An utterance's rows in the matrix `key`, and the seconds from its start to the first's centre."""

    key: str
    first_row: int
    end_row: int
    first_centre: float


class _MatrixMatch(NamedTuple):
    """The matrix that contains an utterance."""

    key: str
    matrix_duration: float | None  # None if it is unknown
    utterance_start: float | None  # seconds into the matrix; None if that is just the utterance


class UserFeatures:
    """The `UserTables` of stage 1: each utterance's `ranges` of the matrices from `load_matrix`."""

    def __init__(
        self,
        corpus: UtteranceTable,
        frame_shift: float,
        ranges: Sequence[FrameRange],
        load_matrix: Callable[[str], Array],
    ) -> None:
        self.timing = FrameTiming(frame_shift, np.array([each.first_centre for each in ranges]))
        self._corpus, self._ranges, self._load_matrix = corpus, ranges, load_matrix
        self._last_decoded: dict[str, Array] = {}
        self._lock = Lock()

    def load_tables(self, shard_index: int) -> dict[str, RaggedArray]:
        """Load the features of one shard as float32."""
        parts = []
        for key, first_row, end_row, _ in self._ranges[self._corpus.get_shard_slice(shard_index)]:
            with self._lock:
                if (matrix := self._last_decoded.get(key)) is None:
                    matrix = self._load_matrix(key)
                    # Decode a long recording once for all its shards. Mapping one again is free.
                    self._last_decoded = {} if is_mapped(matrix) else {key: matrix}
            parts.append(np.array(matrix[first_row:end_row], np.float32))
        return {"feats": RaggedArray.from_arrays(parts)}


def locate_frames(
    key: str,
    frame_count: int,
    start: float | None,
    duration: float,
    *,
    frame_shift: float,
    frame_offset: float,
) -> FrameRange:
    """Find the frames, at least one, whose centres lie in an utterance at `start` in a matrix.

    If `start` is None, the utterance takes all `frame_count` frames.
    """
    first_row, end_row = 0, frame_count
    if start is not None:
        rows = np.ceil((start + np.array([0, duration]) - frame_offset) / frame_shift - 1e-6)
        first_row = int(np.clip(rows[0], 0, frame_count - 1))
        end_row = int(np.clip(rows[1], first_row + 1, frame_count))
    first_centre = frame_offset + first_row * frame_shift - (start or 0)
    return FrameRange(key, first_row, end_row, round(first_centre, 9))


def prepare_user_features(data: DataDir, features: FeatureOptions, scratch_directory: Path) -> None:
    """Validate `features` against `data`, and save where each utterance's frames are."""
    if (plan_path := scratch_directory / _PLAN_NAME).exists():
        return
    source = features.open_source()
    entries = source.index_entries(scratch_directory)
    matches = _match_matrices(data, list(entries), features.specifier)
    entries = {match.key: entries[match.key] for match in matches}
    frame_counts = validate_matrices(entries, lambda key: entries[key].load_matrix(key))
    durations = data.durations.tolist()
    required_durations: dict[str, float] = {}
    for (key, _, start), duration in zip(matches, durations, strict=True):
        required_durations[key] = max(required_durations.get(key, 0), (start or 0) + duration)
    known_durations = {key: seconds for key, seconds, _ in matches if seconds is not None}
    frame_shift = validate_frame_shift(
        source, features.frame_shift, frame_counts, known_durations, required_durations
    )
    timing = {"frame_shift": frame_shift, "frame_offset": features.frame_offset}
    ranges = [
        locate_frames(key, frame_counts[key], start, duration, **timing)
        for (key, _, start), duration in zip(matches, durations, strict=True)
    ]
    write_json(plan_path, {"frame_shift": frame_shift, "entries": entries, "ranges": ranges})


def open_user_features(data: DataDir, scratch_directory: Path) -> UserFeatures:
    """Open what `prepare_user_features` saved."""
    plan = read_json(scratch_directory / _PLAN_NAME)
    return UserFeatures(
        data,
        plan["frame_shift"],
        [FrameRange(*fields) for fields in plan["ranges"]],
        lambda key: MatrixEntry(*plan["entries"][key]).load_matrix(key),
    )


def _match_matrices(data: DataDir, keys: list[str], specifier: str) -> list[_MatrixMatch]:
    """Find each utterance's matrix: its own, that of the utterance it was split from, or its recording's."""
    parent_ids, recording_durations = data.read_table("utt2parent"), data.read_table("reco2dur")
    utterance_names = {name: name for name in (*data.utterance_ids, *parent_ids.values())}
    resolve_id = RecordingIdResolver(utterance_names | data.read_recording_names())
    keys_by_id = {found_id: key for key in keys if (found_id := resolve_id(key))}
    keys_by_id |= {key: key for key in keys}
    utterances = list(zip(data.utterance_ids, data.utterances.to_rows(), strict=True))
    parent_spans: dict[str, tuple[float, float]] = {}
    for utterance_id, (_, start, end, _) in utterances:
        if parent_id := parent_ids.get(utterance_id):
            parent_spans[parent_id] = parent_spans.get(parent_id, (start, end))[0], end
    matches, missing_ids = [], []
    for utterance_id, (recording, start, end, _) in utterances:
        if utterance_id in keys_by_id:
            matches.append(_MatrixMatch(keys_by_id[utterance_id], end - start, None))
        elif (parent_id := parent_ids.get(utterance_id, "")) in keys_by_id:
            first, last = parent_spans[parent_id]
            matches.append(_MatrixMatch(keys_by_id[parent_id], last - first, start - first))
        elif recording in keys_by_id:
            text = recording_durations.get(recording)
            matches.append(
                _MatrixMatch(keys_by_id[recording], float(text) if text else None, start)
            )
        else:
            suffix = "" if utterance_id == recording else f" (of {recording})"
            missing_ids.append(utterance_id + suffix)
    if missing_ids:
        raise InputError(
            f"--feats {specifier} lacks {len(missing_ids)} of {len(utterances)} utterances: "
            f"{format_truncated_list(missing_ids)}; its keys, such as {format_truncated_list(keys, 2)}, "
            f"must be the utterances or the recordings of {data.path / 'segments'}"
        )
    return matches
