"""The Kaldi data directory that stage 0 writes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from segment.core.arrays import FloatArray
from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import Intervals, encode_names
from segment.core.utterances import UtteranceTable
from segment.io.alignments import read_alignment, read_vad_table
from segment.io.tables import Table, read_script, read_table, write_table

_GOLD_CACHE_LOCK = Lock()
_END_TOLERANCE = 1e-3  # seconds


class Utterance(NamedTuple):
    """A span of a recording, in seconds.

    If it was split from a longer utterance, `parent` is that utterance's id. `source` says where
    the span comes from, such as "VAD", for the log.
    """

    utterance_id: str
    recording: str
    start: float
    end: float
    speaker: str
    parent: str = ""
    source: str = ""


def write_utterances(directory: Path, utterances: Iterable[Utterance]) -> None:
    """Write segments, utt2spk, spk2utt and utt2dur, and utt2parent if any utterance has a parent."""
    utterances = sorted(utterances)
    ids_by_speaker: dict[str, list[str]] = {}
    for utterance in utterances:
        ids_by_speaker.setdefault(utterance.speaker, []).append(utterance.utterance_id)
    write_table(
        directory / "segments",
        (
            (utt.utterance_id, utt.recording, format_seconds(utt.start), format_seconds(utt.end))
            for utt in utterances
        ),
    )
    write_table(directory / "utt2spk", {utt.utterance_id: utt.speaker for utt in utterances})
    write_table(
        directory / "spk2utt", {speaker: " ".join(ids) for speaker, ids in ids_by_speaker.items()}
    )
    write_table(
        directory / "utt2dur",
        {utt.utterance_id: format_seconds(utt.end - utt.start) for utt in utterances},
    )
    if parents := {utt.utterance_id: utt.parent for utt in utterances if utt.parent}:
        write_table(directory / "utt2parent", parents)


def write_pauses(directory: Path, pauses: Intervals) -> None:
    """Write the table `pauses`, of recording, start and end, unless there are none."""
    if len(pauses):
        rows = ((key, format_seconds(a), format_seconds(b)) for key, a, b, _ in pauses.to_rows())
        write_table(directory / "pauses", rows)


def format_seconds(seconds: float) -> str:
    """Format a time for a data directory: at most seven decimals, without trailing zeros."""
    return f"{seconds:.7f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class DataDir(UtteranceTable):
    """The utterances of the data directory at `path`, sorted by recording and time."""

    path: Path
    _gold_cache: dict[str, Intervals] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def read(cls, path: Path) -> DataDir:
        """Read `segments` and `utt2spk` in the directory `path`."""
        table = read_table(path / "segments", "utterance recording start end")
        utterance_ids, speakers = table.columns["utterance"], read_script(path / "utt2spk")
        if missing_ids := [key for key in utterance_ids if key not in speakers]:
            raise InputError(
                f"{path / 'utt2spk'} lacks the utterances {format_truncated_list(missing_ids)}; "
                "add them, or use --stage 0"
            )
        labels, (starts, ends) = [speakers[key] for key in utterance_ids], table.parse_spans()
        _validate_segments(table, starts, ends, path / "reco2dur")
        utterances = Intervals.from_columns(table.columns["recording"], starts, ends, labels)
        _, id_ranks = encode_names(utterance_ids)
        order = np.lexsort((id_ranks, utterances.ends, utterances.starts, utterances.recordings))
        sorted_ids = [utterance_ids[index] for index in order.tolist()]
        return cls(sorted_ids, utterances.select_rows(order), path)

    @cached_property
    def pauses(self) -> Intervals | None:
        """The sorted pauses and noises inside the utterances, with their recording indices."""
        if not (path := self.path / "pauses").exists():
            return None
        pauses = read_vad_table(path).select_recordings(self.utterances.recording_names)
        return pauses.sort_rows().merge_overlaps()

    @cached_property
    def recording_durations(self) -> list[float]:
        """Each recording's duration in seconds: from reco2dur, or else its last utterance's end."""
        spans, reco2dur = self.utterances.merge_overlaps(), self.read_table("reco2dur")
        last_ends = dict(zip(spans.recordings.tolist(), spans.ends.tolist(), strict=True))
        return [
            float(reco2dur[recording_id]) if recording_id in reco2dur else last_ends[index]
            for index, recording_id in enumerate(spans.recording_names)
        ]

    def read_gold(self, kind: str) -> Intervals | None:
        """Return the sorted gold tier `kind` ("phn" or "wrd"), or None if absent. It is cached."""
        with _GOLD_CACHE_LOCK:
            if kind not in self._gold_cache and (path := self.path / f"gold.{kind}").exists():
                tier = replace(read_alignment(path), line_numbers=None)
                self._gold_cache[kind] = tier.sort_rows()
        return self._gold_cache.get(kind)

    def read_table(self, name: str) -> dict[str, str]:
        """Read the key-value table `name`, such as wav.scp. A missing file gives an empty dict."""
        return read_script(self.path / name) if (self.path / name).exists() else {}

    def read_recording_names(self) -> dict[str, str]:
        """Map the id of every recording, with or without utterances, to its original name."""
        default_names = {name: name for name in self.utterances.recording_names}
        return default_names | self.read_table("reco2name")


def _validate_segments(
    table: Table, starts: FloatArray, ends: FloatArray, durations_path: Path
) -> None:
    """Refuse the rows of an edited `segments` that stage 0 would not have written."""
    utterance_ids, recording_ids = table.columns["utterance"], table.columns["recording"]
    if len(set(utterance_ids)) < len(utterance_ids):
        row_indices = {key: index for index, key in enumerate(utterance_ids)}
        key = next(key for index, key in enumerate(utterance_ids) if row_indices[key] != index)
        raise table.make_row_error(row_indices[key], f"the utterance id '{key}' is not unique")
    for row_index in np.flatnonzero(ends == starts)[:1]:
        raise table.make_row_error(row_index, "the utterance is empty; delete the line")
    if not (durations_path.exists() and durations_path.with_name("wav.scp").exists()):
        return
    durations = read_script(durations_path)
    limits = np.array([durations.get(key, "-inf") for key in recording_ids], dtype=float)
    for row_index in np.flatnonzero(ends > limits + _END_TOLERANCE)[:1]:
        key = recording_ids[row_index]
        raise table.make_row_error(
            row_index,
            f"the end is after that of {key}, which lasts {durations[key]} s"
            if key in durations
            else f"the recording '{key}' is not in {durations_path}; list it in the corpus's segments",
        )
