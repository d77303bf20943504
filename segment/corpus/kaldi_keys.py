"""Converting tables that are keyed by Kaldi's utterances, or by file and channel, to recordings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment.core.intervals import Intervals
from segment.core.speaker_intervals import (
    CHANNEL_PREFIX,
    attach_speakers,
    get_speakers,
    has_channels,
)
from segment.io.datadir import DataDir
from segment.io.tables import read_table

KEY_TABLE_NAMES = ("segments", "utt2spk", "reco2file_and_channel")
_CHANNEL_NUMBERS = {"A": "1", "B": "2"}  # Kaldi and NIST use both notations
_FIT_TOLERANCE_SECONDS = 0.05


class UtteranceSpan(NamedTuple):
    """Where an utterance lies, in seconds."""

    recording: str
    start: float
    end: float


@dataclass(frozen=True)
class KaldiKeys:
    """The meaning of the keys of Kaldi's CTMs.

    `utterances` and `speakers` are keyed by utterance id, and `recordings` by (file, channel).
    """

    utterances: Mapping[str, UtteranceSpan] = field(default_factory=dict)
    speakers: Mapping[str, str] = field(default_factory=dict)
    recordings: Mapping[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def from_tables(
        cls, find_table: Callable[[str], Path | None], recording_ids: Iterable[str] = ()
    ) -> KaldiKeys:
        """Read those of `KEY_TABLE_NAMES` for which `find_table` returns a path.

        Without reco2file_and_channel, one of `recording_ids` such as "call-A" is a channel of "call".
        """
        utterances, speakers = {}, {}
        if path := find_table("segments"):
            table = read_table(path, "utterance recording start end")
            starts, ends = table.parse_seconds("start"), table.parse_seconds("end")
            ends = np.where(ends < 0, np.inf, ends)
            spans = map(UtteranceSpan, table.columns["recording"], starts.tolist(), ends.tolist())
            utterances = dict(zip(table.columns["utterance"], spans, strict=True))
            if path := find_table("utt2spk"):
                speakers = read_table(path, "utterance speaker").build_mapping(
                    "utterance", "speaker"
                )
        if path := find_table("reco2file_and_channel"):
            rows = list(
                zip(*read_table(path, "recording file channel").columns.values(), strict=True)
            )
        else:
            ids = set(recording_ids)
            rows = [
                (key, key[:-2], key[-1])
                for key in sorted(ids)
                if key.endswith(("-A", "-B", "_A", "_B")) and key[:-2] not in ids
            ]
        recordings = {(file, _normalize_channel(channel)): key for key, file, channel in rows}
        return cls(utterances, speakers, recordings)

    @classmethod
    def from_directories(cls, *directories: Path) -> KaldiKeys:
        """Read each table from the first of `directories` that has it."""
        return cls.from_tables(
            lambda name: next((d / name for d in directories if (d / name).is_file()), None)
        )

    @classmethod
    def from_data(cls, data: DataDir) -> KaldiKeys:
        """Take the utterances of `data`, and the longer ones from which stage 0 split them."""
        parents, utterances = data.read_table("utt2parent"), dict[str, UtteranceSpan]()
        for key, (recording, start, end, _) in zip(
            data.utterance_ids, data.utterances.to_rows(), strict=True
        ):
            utterances[key] = span = UtteranceSpan(recording, start, end)
            if (parent := parents.get(key, recording)) != recording:
                utterances[parent] = utterances.get(parent, span)._replace(end=end)
        return cls(utterances)

    def convert_table(self, table: Intervals) -> Intervals:
        """Return `table` keyed by recording, with times from the recording's start."""
        if self.recordings and has_channels(table):
            table = self._convert_channels(table)
        if self.utterances.keys().isdisjoint(table.recording_names):
            return table
        return self._convert_utterances(table)

    def _convert_channels(self, table: Intervals) -> Intervals:
        channel_names, channels = get_speakers(table)
        pair_keys, pair_indices = np.unique(
            table.recordings * len(channel_names) + channels, return_inverse=True
        )
        names = []
        for file_index, channel in (divmod(key, len(channel_names)) for key in pair_keys.tolist()):
            file = table.recording_names[file_index]
            names.append(
                self.recordings.get((file, _normalize_channel(channel_names[channel])), file)
            )
        return replace(table, recording_names=names, recordings=pair_indices).map_names()

    def _convert_utterances(self, table: Intervals) -> Intervals:
        """Convert the rows that are keyed by utterance.

        Their times count from the utterance's start, unless they fit only as times in the recording.
        If the keys are also recording ids, the converse holds, and only a CTM is converted.
        """
        names = table.recording_names
        spans = [self.utterances.get(name, UtteranceSpan(name, 0, np.inf)) for name in names]
        starts, ends = np.array([span[1:] for span in spans])[table.recordings].T
        fits_utterance = (table.ends <= ends - starts + _FIT_TOLERANCE_SECONDS).all()
        fits_recording = (table.starts >= starts - _FIT_TOLERANCE_SECONDS).all() and (
            table.ends <= ends + _FIT_TOLERANCE_SECONDS
        ).all()
        recording_ids = {span.recording for span in self.utterances.values()}
        if recording_ids.issuperset(self.utterances.keys() & set(names)):
            if not (has_channels(table) and fits_utterance and not fits_recording):
                return table
        elif fits_recording and not fits_utterance:
            starts = np.zeros(len(table))
        speakers = [self.speakers.get(name, "") for name in names]
        if any(speakers):
            table = attach_speakers(table, speakers, table.recordings)
        return replace(
            table,
            recording_names=[span.recording for span in spans],
            starts=np.round(table.starts + starts, 9),
            ends=np.round(table.ends + starts, 9),
        ).map_names()


def select_channel(tier: Intervals, channel_index: int) -> Intervals:
    """Where a recording has gold for several channels, keep that of `channel_index`, from 0."""
    if not has_channels(tier):
        return tier
    names, speakers = get_speakers(tier)
    numbers = list(map(_normalize_channel, names))
    requested_number = str(channel_index + ("0" not in numbers))
    is_selected = np.array([number == requested_number for number in numbers])[speakers]
    return tier.select_rows(is_selected | ~np.isin(tier.recordings, tier.recordings[is_selected]))


def _normalize_channel(name: str) -> str:
    channel = name.removeprefix(CHANNEL_PREFIX).upper()
    return _CHANNEL_NUMBERS.get(channel, channel)
