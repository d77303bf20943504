"""The decisions in force as plain text: a table that is separated by tabs."""

from collections.abc import Iterator

from segment.decisions.records import Decision
from segment.decisions.store import DECISIONS_FORMAT, DecisionStore, flatten_span
from segment.io.spreadsheet import format_tsv_cell

_HEADER = (
    *("step", "time", "action", "unit", "entry", "name", "value"),
    *("recording", "recording_duration", "start", "end"),
)


def format_decisions(store: DecisionStore) -> Iterator[str]:
    """Yield a line with the format's version, a header, and a line for each decision that is not undone.

    The columns are those of `Decision` and of its step, and the `name` that its entry has now.
    """
    with store.open_transaction():
        state, steps = store.read_state()
        decisions = list(store.iterate_decisions())
    times = {step.step_id: step.time for step in steps}

    def get_name(decision: Decision) -> str:
        return state.entries[state.resolve_entry_id(decision.entry)].name if decision.entry else ""

    yield f"# segment decisions format {DECISIONS_FORMAT}\n"
    yield "\t".join(_HEADER) + "\n"
    for step_id, decision in decisions:
        action, unit, entry_id, value, span = decision
        cells = [step_id, times[step_id], action, unit, entry_id or None, get_name(decision), value]
        texts = ("" if cell is None else str(cell) for cell in (*cells, *flatten_span(span)))
        yield "\t".join(map(format_tsv_cell, texts)) + "\n"
