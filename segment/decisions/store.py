"""The user's decisions in SQLite: a log of steps, to which rows are only added.

A step is what one click or import did. Undoing it sets a flag. The file has a rollback journal and no
write-ahead log, so that it is complete after every step, also on a network file system.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from segment.core.errors import InputError
from segment.decisions.records import DECISIONS_NAME as DECISIONS_NAME, Decision, Recording, Span
from segment.decisions.state import DecisionState

DECISIONS_FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"Sgmt", "big")
_LOCK_TIMEOUT_SECONDS = 30
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {DECISIONS_FORMAT}",
    "CREATE TABLE steps (id INTEGER PRIMARY KEY, time TEXT NOT NULL, summary TEXT NOT NULL,"
    " is_undone INTEGER NOT NULL DEFAULT 0)",
    "CREATE TABLE decisions (step INTEGER NOT NULL REFERENCES steps, action TEXT NOT NULL,"
    " unit TEXT NOT NULL, entry INTEGER NOT NULL, value TEXT NOT NULL,"
    " recording TEXT, recording_duration REAL, start_time REAL, end_time REAL)",
    "CREATE INDEX decisions_by_step ON decisions (step)",
    "CREATE INDEX decisions_by_entry ON decisions (entry)",
)


class Step(NamedTuple):
    """One action of the user, with its `time` in ISO 8601 and a `summary` for the history."""

    step_id: int
    time: str
    summary: str
    is_undone: bool


def flatten_span(span: Span | None) -> tuple[str | float | None, ...]:
    """Return the recording's name and duration, the start and the end; each None without a `span`."""
    return (*span.recording, span.start, span.end) if span else (None,) * 4


class DecisionStore:
    """The database at `path`, which is created by the first step. One thread at a time may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None  # of the open transaction
        self._applied_steps: list[Step] = []
        self._state = DecisionState()
        self._read_version: tuple[sqlite3.Connection, int] | None = None  # of `_state`

    def list_steps(self) -> list[Step]:
        """Return all steps, oldest first."""
        with self.open_transaction() as connection:
            rows = connection.execute("SELECT id, time, summary, is_undone FROM steps ORDER BY id")
            return [Step(key, time, summary, bool(flag)) for key, time, summary, flag in rows]

    def iterate_decisions(self, first_step_id: int = 0) -> Iterator[tuple[int, Decision]]:
        """Yield the decisions that are in force, from `first_step_id` on, each with its step's id."""
        with self.open_transaction() as connection:
            rows = connection.execute(
                "SELECT decisions.* FROM decisions JOIN steps ON steps.id = step"
                " WHERE step >= ? AND NOT is_undone ORDER BY step, decisions.rowid",
                [first_step_id],
            ).fetchall()
        for step_id, action, unit, entry_id, value, name, duration, start, end in rows:
            span = None if name is None else Span(Recording(name, duration), start, end)
            yield step_id, Decision(action, unit, entry_id, value, span)

    def read_state(self) -> tuple[DecisionState, list[Step]]:
        """Return what holds now, and the steps in force. A later call may update the same state."""
        with self.open_transaction() as connection:
            if self._read_version == (version := (connection, connection.total_changes)):
                return self._state, self._applied_steps
            steps = [step for step in self.list_steps() if not step.is_undone]
            if steps[: len(self._applied_steps)] != self._applied_steps:
                self._applied_steps, self._state = [], DecisionState()
            if new_steps := steps[len(self._applied_steps) :]:
                for _, decision in self.iterate_decisions(new_steps[0].step_id):
                    self._state.apply_decision(decision)
                self._applied_steps = steps
            self._read_version = version
        return self._state, self._applied_steps

    def get_last_entry_id(self) -> int:
        """Return the highest entry id that any step has used, undone or not."""
        with self.open_transaction() as connection:
            return int(connection.execute("SELECT max(entry) FROM decisions").fetchone()[0] or 0)

    def add_step(self, summary: str, decisions: Sequence[Decision]) -> int:
        """Store `decisions` as one step, and return its id."""
        time = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        with self.open_transaction(writable=True) as connection:
            step_id = connection.execute(
                "INSERT INTO steps (time, summary) VALUES (?, ?)", [time, summary]
            ).lastrowid
            connection.executemany(
                "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((step_id, *each[:4], *flatten_span(each.span)) for each in decisions),
            )
        assert step_id
        return step_id

    def set_undone(self, step_id: int, is_undone: bool) -> None:
        """Undo the step `step_id`, or put it in force again."""
        with self.open_transaction(writable=True) as connection:
            connection.execute("UPDATE steps SET is_undone = ? WHERE id = ?", [is_undone, step_id])

    @contextmanager
    def open_transaction(self, *, writable: bool = False) -> Iterator[sqlite3.Connection]:
        """Make all calls in this context one transaction. If `writable`, other writers wait."""
        if self._connection:
            yield self._connection
            return
        try:
            with closing(self._begin_transaction(writable)) as connection:
                self._connection = connection
                yield connection
                connection.execute("COMMIT")
        except sqlite3.OperationalError as error:
            raise InputError(
                f"{self.path}: {error}; check that it is writable, and that the disk has space"
            ) from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: {error}; restore it from a backup") from None
        finally:
            self._connection = None

    def _begin_transaction(self, writable: bool) -> sqlite3.Connection:
        """Begin a transaction. For a reader, an empty database in memory stands in for a new file."""
        is_stored = writable or (self.path.exists() and self.path.stat().st_size > 0)
        connection = sqlite3.connect(
            self.path if is_stored else ":memory:", _LOCK_TIMEOUT_SECONDS, isolation_level=None
        )
        connection.execute("BEGIN IMMEDIATE" if writable else "BEGIN")
        table_count, application_id, version = connection.execute(
            "SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not table_count:
            for statement in _SCHEMA:
                connection.execute(statement)
        elif (application_id, version) != (_APPLICATION_ID, DECISIONS_FORMAT):
            connection.close()
            raise InputError(
                f"{self.path} has decisions in format {version}, not {DECISIONS_FORMAT}; upgrade segment"
                if application_id == _APPLICATION_ID
                else f"{self.path} is a database of another program; move it elsewhere"
            )
        return connection
