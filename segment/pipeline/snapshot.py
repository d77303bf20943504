"""The decisions that one run uses. They are read once, since the user may add more during the run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from segment.core.errors import Failure
from segment.decisions.records import DECISIONS_NAME, Decision, Recording, Span
from segment.decisions.state import DecisionState
from segment.io.files import compute_digest, read_json, write_text

NO_DECISIONS = "none"
"""The value of --decisions that turns them off."""


def resolve_decisions_path(
    options: Mapping[str, str], recipe_directory: Path = Path()
) -> Path | None:
    """Return the store that a run with `options` reads, or None if they turn decisions off."""
    value = options.get("decisions", DECISIONS_NAME)
    return None if value == NO_DECISIONS else recipe_directory / value


class DecisionSnapshot:
    """The `decisions` in force at one time, and digests of their effect for cache keys.

    A digest is None if no decision is of its kind.
    """

    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self.decisions = list(decisions)

    @classmethod
    def read_store(cls, path: Path | None) -> DecisionSnapshot:
        """Read the database at `path`. If it is None or missing, the snapshot is empty."""
        if not (path and path.exists()):
            return cls()
        from segment.decisions.store import DecisionStore  # a run without decisions needs no SQLite

        return cls(decision for _, decision in DecisionStore(path).iterate_decisions())

    @classmethod
    def load(cls, path: Path) -> DecisionSnapshot:
        """Read what `save` wrote."""
        if not (record := read_json(path, decisions=list)):
            raise Failure(f"{path} was deleted or altered during the run; run again")
        return cls(
            Decision(action, unit, entry_id, value, span and Span(Recording(*span[0]), *span[1:]))
            for action, unit, entry_id, value, span in record["decisions"]
        )

    def save(self, path: Path) -> None:
        """Write the snapshot for the other processes of the run."""
        write_text(path, json.dumps({"decisions": self.decisions}))

    @cached_property
    def state(self) -> DecisionState:
        """What holds after the decisions."""
        return DecisionState(self.decisions)

    @cached_property
    def named_words(self) -> dict[Span, str]:
        """The name of each confirmed token of a named word that is not discarded."""
        entries = self.state.list_entries("words")
        names = {each.entry_id: each.name for each in entries if not each.is_discarded}
        return {
            span: name
            for span, verdict in self.state.verdicts["words"].items()
            if verdict.is_confirmed and (name := names.get(verdict.entry_id))
        }

    @cached_property
    def review_digest(self) -> str | None:
        """The digest of the decisions about classes and tokens."""
        entries = [list(vars(entry).values()) for entry in self.state.entries.values()]
        verdicts = (sorted(each.items()) for each in self.state.verdicts.values())
        return _compute_optional_digest(entries, *verdicts)

    @cached_property
    def transcript_digest(self) -> str | None:
        """The digest of the typed transcripts."""
        return _compute_optional_digest(sorted(self.state.transcripts.items()))

    @cached_property
    def text_digest(self) -> str | None:
        """The digest of all text that a method can learn from: transcripts and `named_words`."""
        return _compute_optional_digest(self.transcript_digest, sorted(self.named_words.items()))


def _compute_optional_digest(*parts: object) -> str | None:
    return compute_digest(json.dumps(parts)) if any(parts) else None
