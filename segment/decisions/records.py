"""The stored form of a decision. It names recordings and times, and never a class number."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from segment.io.datadir import DataDir

Unit = Literal["words", "phones", ""]
"""The systems that a decision is about: lexicons or inventories. A transcript has no unit."""

Action = Literal[
    "member",
    "method",
    "name",
    "gloss",
    "merge",
    "discard",
    "restore",
    "confirm",
    "reject",
    "clear",
    "text",
]

DECISIONS_NAME = "decisions.sqlite"
TIME_DECIMALS = 4  # as in a class file
_DURATION_TOLERANCE = 0.1  # seconds, by which encoding a recording again may change its length


class Recording(NamedTuple):
    """A recording's `name` in its corpus, and its `duration`, which tells it from a namesake."""

    name: str
    duration: float


class Span(NamedTuple):
    """A part of a `recording`, in seconds."""

    recording: Recording
    start: float
    end: float


class Decision(NamedTuple):
    """One `action` on an `entry`, which is the id of a class that the user has worked on, or 0.

    ======= ==========================================================================
    member  `span` was in the entry's class, and stands for `value` tokens of it
    method  the members were found by the clustering method `value`
    name    the entry's name is `value`; likewise gloss
    merge   the entry becomes part of the entry whose id is `value`
    discard the entry's class is rejected; restore reverts that
    confirm `span` is a token of the entry
    reject  `span` is no token of the entry, or with entry 0 of any class
    clear   an earlier confirm or reject of `span` no longer holds
    text    `value` is spoken in `span`; an empty value withdraws that
    ======= ==========================================================================
    """

    action: Action
    unit: Unit = ""
    entry: int = 0
    value: str = ""
    span: Span | None = None


def list_recordings(data: "DataDir") -> list[Recording]:
    """Return the recordings of `data` that have utterances, in their order."""
    names, ids = data.read_recording_names(), data.utterances.recording_names
    return list(map(Recording, map(names.__getitem__, ids), data.recording_durations))


class RecordingLookup:
    """Finds the recordings of decisions among a corpus's `recordings`.

    A recording is found if it has its old duration and its old name. If it was moved or converted,
    the file's stem suffices, provided that only one fits.

    >>> lookup = RecordingLookup([Recording("a/x.flac", 5), Recording("y.wav", 5)])
    >>> lookup.find_index(Recording("x.wav", 5.02)), lookup.find_index(Recording("y.wav", 4))
    (0, -1)
    """

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.recordings = recordings
        self._indices = {recording: index for index, recording in enumerate(recordings)}
        self._indices_by_stem: dict[str, list[int]] = defaultdict(list)

    def find_index(self, recording: Recording) -> int:
        """Return the index of `recording`, or -1 if the corpus lacks it."""
        if recording not in self._indices:
            if not self._indices_by_stem:
                for index, (name, _) in enumerate(self.recordings):
                    self._indices_by_stem[_get_stem(name)].append(index)
            candidates = [
                index
                for index in self._indices_by_stem.get(_get_stem(recording.name), ())
                if abs(self.recordings[index].duration - recording.duration) <= _DURATION_TOLERANCE
            ]
            candidates = [
                index for index in candidates if self.recordings[index].name == recording.name
            ] or candidates
            self._indices[recording] = candidates[0] if len(candidates) == 1 else -1
        return self._indices[recording]


def _get_stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0].casefold()
