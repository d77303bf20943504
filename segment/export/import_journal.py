"""Which corrections have been imported, so that none is applied again over a later decision.

Each record belongs to a step of the decisions, and counts only while that step is in force. It is
written before the step is committed, so a killed import leaves a record that does not count.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from segment.decisions.records import Recording
from segment.decisions.store import Step
from segment.export.corrections import Annotation, Correction
from segment.io.files import read_json, write_json

_JOURNAL_NAME = "imports.json"

CorrectionKey = tuple[str, str]
"""Where a correction is, and what it put there."""


def make_correction_key(
    recording: Recording, table_name: str, correction: Correction
) -> CorrectionKey:
    """Return a key that is the same for a correction in a TextGrid and in an ELAN file."""

    def format_span(annotation: Annotation | None) -> str:
        return f"{annotation.start:.3f}-{annotation.end:.3f}" if annotation else ""

    old, new = correction
    location = json.dumps([recording.name, table_name, format_span(old or new), bool(old)])
    return location, f"{format_span(new)} {new.text}" if new else ""


class ImportJournal:
    """The records in `directory` of the `steps` that are in force."""

    def __init__(self, directory: Path, steps: Iterable[Step]) -> None:
        self._path = directory / _JOURNAL_NAME
        self._records = (read_json(self._path, imports=list) or {"imports": []})["imports"]
        self._imported_keys: set[CorrectionKey] = set()
        self._last_values: dict[tuple[str, str], str] = {}
        step_keys = {(step.step_id, step.time) for step in steps if not step.is_undone}
        for step_id, time, file_name, keys in self._records:
            if (step_id, time) in step_keys:
                self._index_keys(file_name, keys)

    def is_imported(self, file_name: str, key: CorrectionKey) -> bool:
        """Return whether a correction was imported, and the file has not had another there since."""
        location, value = key
        last_value = self._last_values.get((file_name, location), value)
        return key in self._imported_keys and last_value == value

    def add_record(self, step: Step, file_name: str, keys: list[CorrectionKey]) -> None:
        """Note that `step` holds the corrections `keys` of a file."""
        self._records.append([step.step_id, step.time, file_name, keys])
        self._index_keys(file_name, keys)

    def save(self) -> None:
        """Write all records, including those of undone steps, which may be put in force again."""
        write_json(self._path, {"imports": self._records})

    def _index_keys(self, file_name: str, keys: Iterable[CorrectionKey]) -> None:
        for location, value in keys:
            self._imported_keys.add((location, value))
            self._last_values[file_name, location] = value
