"""The classes that the user has named: a table for spreadsheets, and LIFT with a clip for each word."""

from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID, uuid5

import numpy as np

from segment.core.ragged import RaggedArray
from segment.decisions.state import Entry
from segment.export.results import Results
from segment.io.audio import read_spans, write_wav
from segment.io.lift import AUDIO_DIRECTORY, LiftEntry, format_lift
from segment.io.spreadsheet import BYTE_ORDER_MARK, format_text_cell
from segment.pipeline.managed_directory import ManagedDirectory

_GUID_NAMESPACE = UUID("6f0c1d52-93b7-4e1a-8c44-2b7de5a90f36")  # changing it duplicates all entries
_HEADER = "name,gloss,count,confirmed_count,class,example_recording,example_start,example_end"


class _NamedClass(NamedTuple):
    entry: Entry
    number: int
    token_count: int
    confirmed_count: int
    example_row: int | None


def write_lexicon(
    results: Results, system: str, decisions_id: str, directory: ManagedDirectory
) -> None:
    """Write lexicon/`system`.csv and, if the system finds words, lift/`system`.

    An entry's GUID depends only on `decisions_id` and on its id, so it survives retraining and renaming.
    """
    classes, tokens = _list_named_classes(results, system), results.systems[system]
    directory.write(f"lexicon/{system}.csv", _format_table(results, system, classes))
    if any(entry.unit != "words" for entry in results.entries[system].values()):
        return
    lift_entries = []
    for entry, *_, row in classes:
        guid, audio_name = uuid5(_GUID_NAMESPACE, f"{decisions_id} {entry.entry_id}"), ""
        if row is not None and (audio_path := results.audio_paths[tokens.recordings[row]]):
            audio_name = f"{guid}.wav"
            write_wav(
                directory.get_staging_path(f"lift/{system}/{AUDIO_DIRECTORY}/{audio_name}"),
                read_spans(audio_path, tokens.starts[[row]], tokens.ends[[row]]),
            )
        lift_entries.append(LiftEntry(guid, entry.name, entry.gloss, audio_name))
    directory.write(f"lift/{system}/lexicon.lift", format_lift(lift_entries))


def _list_named_classes(results: Results, system: str) -> list[_NamedClass]:
    """List the named classes that are not rejected, by name.

    A class's example has the median duration of its confirmed tokens, or else of all its tokens.
    """
    tokens, confirmed_mask = results.systems[system], results.find_confirmed_tokens(system)
    order = np.argsort(tokens.labels, kind="stable")
    groups = RaggedArray.from_groups(order, tokens.labels[order], len(tokens.label_names))
    rows_by_label = dict(zip(tokens.label_names, groups, strict=True))
    classes = []
    for number, entry in results.entries[system].items():
        if entry.name and not entry.is_discarded:
            rows = rows_by_label.get(str(number), order[:0])
            confirmed_rows = rows[confirmed_mask[rows]]
            candidates = confirmed_rows if len(confirmed_rows) else rows
            ranks = np.argsort(tokens.ends[candidates] - tokens.starts[candidates], kind="stable")
            example_row = int(candidates[ranks[len(ranks) // 2]]) if len(ranks) else None
            classes.append(_NamedClass(entry, number, len(rows), len(confirmed_rows), example_row))
    return sorted(classes, key=lambda each: (each.entry.name.casefold(), each.entry.entry_id))


def _format_table(results: Results, system: str, classes: list[_NamedClass]) -> Iterator[str]:
    yield f"{BYTE_ORDER_MARK}{_HEADER}\r\n"
    tokens = results.systems[system]
    for entry, number, token_count, confirmed_count, row in classes:
        example = ",,"
        if row is not None:
            recording = format_text_cell(results.original_names[tokens.recordings[row]])
            example = f"{recording},{tokens.starts[row]:.4f},{tokens.ends[row]:.4f}"
        yield (
            f"{format_text_cell(entry.name)},{format_text_cell(entry.gloss)},"
            f"{token_count},{confirmed_count},{number},{example}\r\n"
        )
