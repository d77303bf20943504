"""The recordings that the pages can show: the experiment's own, then those labelled by ``segment apply``."""

import io
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import soundfile

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.decisions.editor import TimeRange
from segment.decisions.records import Recording, RecordingLookup, list_recordings
from segment.export.tokens import find_utterance_indices
from segment.io.audio import read_header_duration
from segment.io.datadir import DataDir
from segment.io.signatures import get_file_signature
from segment.report.audio_sprites import read_normalized_clip

MAX_SOUND_SECONDS = 600


@dataclass
class CorpusPart:
    """The `data` of the recipe or ``apply`` output in `directory`.

    `indices` has the index in the `RecordingTable` of each of its recording ids.
    """

    directory: Path
    data: DataDir
    indices: dict[str, int] = field(default_factory=dict)
    _audio_paths: tuple[str, dict[str, str]] = ("", {})

    def find_audio_path(self, recording_id: str) -> Path | None:
        """Return a recording's WAV file as wav.scp names it now, as a run may renumber the files."""
        if (signature := get_file_signature(self.data.path / "wav.scp")) != self._audio_paths[0]:
            self._audio_paths = signature, self.data.read_table("wav.scp")
        path = self._audio_paths[1].get(recording_id)
        return None if path is None else self.directory / path


class RecordingTable:
    """The recordings and utterances of all `parts`. One that an earlier part has too is listed once.

    Attributes
    ----------
    titles
        The unique name by which the pages know each recording.
    utterances
        Sorted, and labelled by speaker. Those of the first part keep their indices.
    """

    def __init__(self, parts: Sequence[CorpusPart]) -> None:
        self.parts, self.titles = parts, list[str]()
        self._owners: list[tuple[CorpusPart, str]] = []
        self._indices: dict[str, int] = {}
        indices_by_recording: dict[Recording, int] = {}
        recordings, speaker_names, columns = list[Recording](), list[str](), []
        for part in parts:
            utterances, first_index = part.data.utterances, len(recordings)
            pairs = zip(utterances.recording_names, list_recordings(part.data), strict=True)
            for recording_id, recording in pairs:
                if part is parts[0] or recording not in indices_by_recording:
                    indices_by_recording[recording] = len(recordings)
                    self._add_recording(part, recording_id, recording.name)
                    recordings.append(recording)
                part.indices[recording_id] = indices_by_recording[recording]
            indices = np.array(list(part.indices.values()))[utterances.recordings]
            rows = (
                indices,
                utterances.starts,
                utterances.ends,
                utterances.labels + len(speaker_names),
            )
            columns.append([column[indices >= first_index] for column in rows])
            speaker_names += utterances.label_names
        indices, starts, ends, speakers = map(np.concatenate, zip(*columns, strict=True))
        self.utterances = Intervals(self.titles, indices, starts, ends, speaker_names, speakers)
        self.lookup = RecordingLookup(recordings)
        self.has_audio = (parts[0].data.path / "wav.scp").exists()

    def find_index(self, title: str) -> int:
        """Return the index of the recording `title`."""
        if title not in self._indices:
            raise InputError(
                f"there is no recording “{title}”; type a part of its name, and choose it"
            )
        return self._indices[title]

    def find_titles(self, text: str, count: int) -> list[str]:
        """Return the first `count` titles that contain `text`, in any letter case."""
        text = unicodedata.normalize("NFC", text).casefold()
        return list(islice((title for title in self.titles if text in title.casefold()), count))

    def find_utterances(self, spans: Intervals) -> IntArray:
        """Return the utterance that holds each of the sorted `spans`, or else one near it."""
        if not len(spans):
            return np.zeros(0, np.int64)
        recordings = self.utterances.recordings
        first, last = np.searchsorted(recordings, [spans.recordings[0], spans.recordings[-1] + 1])
        return np.asarray(
            first + find_utterance_indices(spans, self.utterances.select_rows(slice(first, last)))
        )

    def get_owner(self, index: int) -> tuple[CorpusPart, str]:
        """Return the part that has a recording, and its id there."""
        return self._owners[index]

    def get_duration(self, index: int) -> float:
        """Return a recording's duration in seconds."""
        return self.lookup.recordings[index].duration

    def parse_range(self, span: Any) -> TimeRange:
        """Convert a mapping with the keys "recording", "start" and "end", as the pages send it."""
        try:
            title, times = str(span["recording"]), [float(span[key]) for key in ("start", "end")]
        except (LookupError, TypeError, ValueError):
            times = [math.nan]
        if not all(map(math.isfinite, times)):
            raise InputError("a span needs a recording, and its start and end in seconds")
        return TimeRange(self.find_index(title), *times)

    def describe_span(self, time_range: TimeRange, context_seconds: float) -> dict[str, Any]:
        """Return a span as the pages play it, with a clip that has `context_seconds` on each side."""
        return self.describe_spans([time_range], context_seconds)[0]

    def describe_spans(
        self, ranges: Sequence[TimeRange], context_seconds: float
    ) -> list[dict[str, Any]]:
        """Return `describe_span` of each of `ranges`. Their clips are one sprite, which one request loads."""
        bounds = [
            (
                round(max(start - context_seconds, 0) * SAMPLE_RATE),
                round(max(min(end + context_seconds, self.get_duration(index)), end) * SAMPLE_RATE),
            )
            for index, start, end in ranges
        ]
        titles = [self.titles[each.recording] for each in ranges]
        firsts, lasts = zip(*bounds, strict=True)
        url = "sound?" + urlencode(
            {"recording": titles, "first": firsts, "last": lasts}, doseq=True
        )
        offsets = accumulate((last - first for first, last in bounds), initial=0)
        clips = (
            {"sprite": url, "offset": offset, "first": first, "last": last}
            if self.has_audio
            else None
            for offset, first, last in zip(offsets, firsts, lasts, strict=False)
        )
        return [
            {"recording": title, "start": float(start), "end": float(end), "clip": clip}
            for title, (_, start, end), clip in zip(titles, ranges, clips, strict=True)
        ]

    def encode_sound(self, clips: Sequence[tuple[int, int, int]]) -> bytes:
        """Return `clips` of recording index, first sample and last sample, end to end, as a WAV file."""
        if (
            not 0
            < sum(abs(last - first) for _, first, last in clips)
            <= MAX_SOUND_SECONDS * SAMPLE_RATE
        ):
            raise InputError(f"a sound must last more than 0 and at most {MAX_SOUND_SECONDS} s")
        samples = np.concatenate([self._read_clip(*clip) for clip in clips])
        soundfile.write(file := io.BytesIO(), samples, SAMPLE_RATE, "PCM_16", format="WAV")
        return file.getvalue()

    def _read_clip(self, index: int, first_sample: int, last_sample: int) -> FloatArray:
        part, recording_id = self._owners[index]
        duration, title = self.get_duration(index), self.titles[index]
        if not 0 <= first_sample < last_sample <= (duration + 1) * SAMPLE_RATE:
            raise InputError(f"samples {first_sample} to {last_sample} are no span of {title}")
        path = part.find_audio_path(recording_id)
        if path is None or abs(read_header_duration(path) - duration) > 1e-3:
            raise InputError(
                f"the audio of {title} is missing or has changed; restore it, or retrain"
            )
        return read_normalized_clip(path, first_sample, last_sample)

    def _add_recording(self, part: CorpusPart, recording_id: str, name: str) -> None:
        title = name if part is self.parts[0] else f"{part.directory.name}: {name}"
        title = unicodedata.normalize("NFC", title)
        while title in self._indices:
            title += "′"
        self._indices[title] = len(self.titles)
        self.titles.append(title)
        self._owners.append((part, recording_id))
