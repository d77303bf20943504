"""What holds after a sequence of decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from segment.decisions.records import Decision, Span, Unit


@dataclass
class Entry:
    """A class that the user has worked on.

    `members` are a sample of its tokens at that time, each with the number of tokens that it stands
    for. They are unconfirmed, and identify the class in any later clustering. `method` is the
    clustering method that found them.
    """

    entry_id: int
    unit: Unit
    name: str = ""
    gloss: str = ""
    method: str = ""
    is_discarded: bool = False
    members: list[tuple[Span, float]] = field(default_factory=list)


class Verdict(NamedTuple):
    """Whether a span `is_confirmed` as a token of an entry, or rejected."""

    is_confirmed: bool
    entry_id: int


class DecisionState:
    """The entries by id, each unit's verdicts by span, the transcripts by span, and
    in `merge_targets` the id of the entry into which each other one was merged.
    """

    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self.entries: dict[int, Entry] = {}
        self.verdicts: dict[Unit, dict[Span, Verdict]] = {"words": {}, "phones": {}}
        self.transcripts: dict[Span, str] = {}
        self.revisions: dict[Unit, object] = {}
        """For each unit, an object that is replaced by each decision about it."""
        self.merge_targets: dict[int, int] = {}
        for decision in decisions:
            self.apply_decision(decision)

    def resolve_entry_id(self, entry_id: int) -> int:
        """Return the id of the entry into which `entry_id` was merged, or else `entry_id`."""
        while entry_id in self.merge_targets:
            entry_id = self.merge_targets[entry_id]
        return entry_id

    def list_entries(self, unit: Unit) -> list[Entry]:
        """Return the entries of `unit`."""
        return [entry for entry in self.entries.values() if entry.unit == unit]

    def apply_decision(self, decision: Decision) -> None:
        """Update the state. An entry starts at its first mention, so any earlier step may be undone."""
        action, unit, entry_id, value, span = decision
        entry = self._open_entry(entry_id, unit) if entry_id else None
        self.revisions[unit] = object()
        if span and action == "text":
            self.transcripts.pop(span, None)
            if value:
                self.transcripts[span] = value
        elif span and action == "clear":
            self.verdicts[unit].pop(span, None)
        elif span and action in ("confirm", "reject"):
            self.verdicts[unit][span] = Verdict(action == "confirm", entry.entry_id if entry else 0)
        elif entry and span and action == "member":
            entry.members.append((span, float(value)))
        elif entry and action in ("name", "gloss", "method"):
            setattr(entry, action, value)
        elif entry and action in ("discard", "restore"):
            entry.is_discarded = action == "discard"
        elif entry and action == "merge":
            self._merge_entries(entry, self._open_entry(int(value), unit))
        else:
            raise ValueError(f"{decision} is not a valid decision")

    def _open_entry(self, entry_id: int, unit: Unit) -> Entry:
        if (entry_id := self.resolve_entry_id(entry_id)) not in self.entries:
            self.entries[entry_id] = Entry(entry_id, unit)
        return self.entries[entry_id]

    def _merge_entries(self, source: Entry, target: Entry) -> None:
        if source is target:
            return
        target.members += source.members
        target.method = target.method or source.method
        target.name, target.gloss = target.name or source.name, target.gloss or source.gloss
        self.merge_targets[source.entry_id] = target.entry_id
        del self.entries[source.entry_id]
        verdicts = self.verdicts[source.unit]
        for span, verdict in verdicts.items():
            if verdict.entry_id == source.entry_id:
                verdicts[span] = verdict._replace(entry_id=target.entry_id)
