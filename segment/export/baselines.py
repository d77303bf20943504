"""Baselines: the tiers of past exports, with which an edited file is compared.

A baseline is one table of one export, over all recordings. It is stored once, under the digest of its
content, however many exports share it. The oldest are deleted when there are too many.
"""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.errors import Failure
from segment.core.intervals import Intervals
from segment.corpus.own_exports import TierName
from segment.decisions.records import Recording, RecordingLookup
from segment.export.corrections import Annotation, normalize_label
from segment.export.tokens import assign_layers
from segment.io.files import compute_digest, read_json, write_json
from segment.io.npz import read_arrays, write_arrays

log = logging.getLogger(__name__)

MAX_BASELINE_COUNT, MAX_BASELINE_BYTES = 500, 256 << 20
_INDEX_NAME = "index.json"  # the ids of the baselines, newest first
_TICKS_PER_SECOND = 10_000  # as in a class file; 32 bits then hold 59 hours
_STAMP_PROPERTY = "segment export"


class Stamp(NamedTuple):
    """What an exported ELAN file records in its header. A TextGrid has no field that could hold it."""

    recording: Recording
    origin: float
    baseline_ids: list[str]

    def to_properties(self) -> dict[str, str]:
        """Return the header's properties by name."""
        return {_STAMP_PROPERTY: json.dumps(self)}

    @classmethod
    def from_properties(cls, properties: Mapping[str, str]) -> "Stamp | None":
        """Revert `to_properties`, or return None if there is no valid stamp."""
        try:
            (name, duration), origin, ids = json.loads(properties[_STAMP_PROPERTY])
            return cls(Recording(str(name), float(duration)), float(origin), list(map(str, ids)))
        except (KeyError, TypeError, ValueError):
            return None


@dataclass(frozen=True, eq=False)
class Baseline:
    """An exported table, held in the plain `arrays` of its file."""

    arrays: ArrayDict

    @classmethod
    def from_table(
        cls, tier_name: str, table: Intervals, class_labels: list[str], recordings_json: str
    ) -> "Baseline":
        """Record a sorted `table`, whose label names are the texts of the classes `class_labels`."""
        header = json.dumps([tier_name, table.label_names, class_labels])
        ticks = np.rint(_TICKS_PER_SECOND * np.maximum([table.starts, table.ends], 0))
        offsets = np.searchsorted(table.recordings, np.arange(len(table.recording_names) + 1))
        return cls(
            {
                "header": np.frombuffer(header.encode(), np.uint8),
                "recordings": np.frombuffer(recordings_json.encode(), np.uint8),
                "offsets": offsets.astype(np.int32),
                "ticks": ticks.astype(np.int32),
                "labels": table.labels.astype(np.min_scalar_type(len(table.label_names))),
            }
        )

    @cached_property
    def _header(self) -> tuple[TierName, list[str], list[str]]:
        tier_name, texts, class_labels = json.loads(self.arrays["header"].tobytes())
        return TierName.from_text(tier_name), texts, class_labels

    @property
    def tier_name(self) -> TierName:
        """The name of the table's first tier in a file that has no tiers of the user's."""
        return self._header[0]

    @cached_property
    def lookup(self) -> RecordingLookup:
        """The exported recordings."""
        return _parse_recordings(self.arrays["recordings"].tobytes())

    def find_label(self, text: str) -> int | None:
        """Return the label of the largest class that has `text` as its text, or else as its number."""
        for names in self._header[1:]:
            if labels := [i for i, name in enumerate(names) if normalize_label(name) == text]:
                return max(labels, key=lambda label: np.sum(self.arrays["labels"] == label))
        return None

    def select_tokens(self, rows: IntArray) -> Intervals:
        """Return the tokens at `rows`, with the recording indices of `lookup`."""
        recordings = np.searchsorted(self.arrays["offsets"], rows, "right") - 1
        starts, ends = self.arrays["ticks"][:, rows] / _TICKS_PER_SECOND
        labels = self.arrays["labels"][rows].astype(np.int64)
        return Intervals([], recordings, starts, ends, self._header[1], labels)

    def select_class(self, label: int) -> Intervals:
        """Return the tokens that have `label`."""
        return self.select_tokens(np.flatnonzero(self.arrays["labels"] == label))

    def list_annotations(
        self, recording_index: int, layers: Collection[int], origin: float
    ) -> list[Annotation]:
        """List a recording's tokens in `layers`, as a file whose time 0 is at `origin` shows them."""
        rows = np.arange(*self.arrays["offsets"][recording_index : recording_index + 2])
        tokens = self.select_tokens(rows)
        is_in_layers = np.isin(assign_layers(tokens) + 1, list(layers))
        tokens = tokens.select_rows(is_in_layers & (tokens.ends > origin))
        columns = tokens.starts.clip(origin), tokens.ends, tokens.labels
        return [
            Annotation(start, end, normalize_label(tokens.label_names[label]), label)
            for start, end, label in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def measure_similarities(self, annotations: Sequence[Annotation]) -> FloatArray:
        """Return each recording's Dice coefficient with `annotations`, judged by times alone."""
        spans = np.array([each[:2] for each in annotations]).reshape(-1, 2)
        shifts = np.arange(-9, 10)  # by which rounding to milliseconds may have changed a time
        starts, ends = np.rint(_TICKS_PER_SECOND * spans.T[..., None]).astype(np.int64) + shifts
        ticks, offsets = self.arrays["ticks"], self.arrays["offsets"]
        rows = np.flatnonzero(np.isin(ticks[0], starts) & np.isin(ticks[1], ends))
        shared_counts = np.diff(np.searchsorted(rows, offsets))
        return 2 * shared_counts / np.maximum(np.diff(offsets) + len(annotations), 1)


class BaselineStore:
    """The baselines in `directory`. Without one, only those that were added are known."""

    def __init__(self, directory: Path | None) -> None:
        self.directory = directory
        self._added: dict[str, Baseline] = {}

    def add_export(
        self,
        recordings: Sequence[Recording],
        tables: Mapping[str, Intervals],
        class_labels: Mapping[str, list[str]],
    ) -> list[str]:
        """Record an export's `tables`, and return their ids. Both mappings are keyed by tier name."""
        recordings_json = json.dumps(recordings)
        for name, table in tables.items():
            baseline = Baseline.from_table(name, table, class_labels.get(name, []), recordings_json)
            parts = (array.tobytes() for array in baseline.arrays.values())
            self._added[compute_digest(*parts)] = baseline
        if self.directory:
            self._save_baselines(self.directory)
        return list(self._added)

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        """All baselines by id, newest first. They are read on first use."""
        baselines = dict(self._added)
        for key in self._read_ids():
            try:
                if self.directory and key not in baselines:
                    path = self.directory / f"{key}.npz"
                    baselines[key] = Baseline(read_arrays(path, hint="it is not used"))
            except (Failure, OSError) as error:
                log.debug("%s", error)
        return baselines

    def _read_ids(self) -> list[str]:
        index = self.directory and read_json(self.directory / _INDEX_NAME, ids=list)
        return list(index["ids"]) if index else []

    def _save_baselines(self, directory: Path) -> None:
        """Write the added baselines, and delete the oldest others that exceed the limits."""
        directory.mkdir(parents=True, exist_ok=True)
        for key, baseline in self._added.items():
            write_arrays(directory / f"{key}.npz", baseline.arrays)
        paths = {path.stem: path for path in directory.glob("*.npz")}
        ids = [key for key in dict.fromkeys([*self._added, *self._read_ids()]) if key in paths]
        total_bytes = np.cumsum([paths[key].stat().st_size for key in ids])
        fitting_count = min(int(np.sum(total_bytes <= MAX_BASELINE_BYTES)), MAX_BASELINE_COUNT)
        ids = ids[: max(fitting_count, len(self._added))]
        write_json(directory / _INDEX_NAME, {"ids": ids})
        for key in paths.keys() - set(ids):
            paths[key].unlink()


@lru_cache(maxsize=8)
def _parse_recordings(recordings_json: bytes) -> RecordingLookup:
    return RecordingLookup([Recording(*each) for each in json.loads(recordings_json)])
