"""Importing, as decisions, the corrections that the user made to exports in ELAN or Praat."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from segment.core.errors import InputError, format_count
from segment.corpus.index import RECIPE_MARKER
from segment.corpus.own_exports import SPELLING_TIER_SUFFIXES
from segment.corpus.source_files import get_annotation_format
from segment.decisions.editor import ReviewSession
from segment.decisions.review import Clustering
from segment.decisions.store import DecisionStore
from segment.export.baselines import BaselineStore
from segment.export.edited_files import EditedFile, EditedTable
from segment.export.import_journal import ImportJournal
from segment.export.token_edits import TokenEditor, transcribe_corrections
from segment.io.files import list_files
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.managed_directory import ManagedDirectory

_DRAFT_SUFFIX, *_ALIGNED_SUFFIXES = SPELLING_TIER_SUFFIXES
_MAX_LISTED_ERRORS = 10


@dataclass
class ImportResult:
    """What the file `file_name` added to the decisions.

    `counts` has the annotations that were "relabelled", "moved", "added", "deleted" or "transcribed".
    `notes` name the edits that were not imported. `step_ids` are the new steps, for undoing them.
    """

    file_name: str
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    step_ids: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        summary = _describe_counts(self.counts) if self.counts else "no new corrections"
        return "; ".join([f"{self.file_name}: {summary}", *self.notes])


class Importer:
    """Imports edited exports of the experiment `layout` into `store`: all files of a call, or none.

    `get_clustering` returns the clustering of a system, given its name. It is called only for the
    systems whose tiers have new corrections. A bad file raises `InputError`.
    """

    def __init__(
        self,
        layout: ExperimentLayout,
        store: DecisionStore,
        get_clustering: Callable[[str], Clustering],
    ) -> None:
        self._layout, self._store = layout, store
        self._open_session = cache(lambda system: ReviewSession(store, get_clustering(system)))

    def import_file(self, path: Path, file_name: str) -> ImportResult:
        """Import the file at `path`, which the user knows as `file_name`, such as an upload."""
        return self._import_files([(path, file_name, True)])[0]

    def import_paths(self, paths: Sequence[Path]) -> list[ImportResult]:
        """Import files, and the edited exports in directories; without `paths`, those among the exports."""
        files = []
        for path in paths or [self._layout.export_directory]:
            if path.is_dir():
                file_paths = (path / name for name in _list_annotation_files(path))
                files += [(each, str(each), False) for each in file_paths]
            elif path.exists():
                files.append((path, str(path), True))
            elif paths:
                raise InputError(f"{path} does not exist; name an edited export, or a directory")
        return self._import_files(files)

    def _import_files(self, files: Iterable[tuple[Path, str, bool]]) -> list[ImportResult]:
        """Import `files`, each with its name, and with whether it has to be an export."""
        directory = self._layout.baseline_directory
        baselines = BaselineStore(directory)
        journal = ImportJournal(directory, self._store.list_steps())
        results, pending, errors = [], [], []
        for path, name, is_required in files:
            try:
                file = EditedFile(path, name)
                tables, skipped_names = file.match_tables(baselines, journal)
                if is_required and not tables:
                    raise InputError(
                        f"{name} has no tier that was exported from {self._layout.path}; "
                        "check WORK and --exp, and keep the names of the exported tiers"
                    )
            except InputError as error:
                errors.append(str(error))
                continue
            if tables:
                notes = [
                    f"the tier '{each}' matches no export, and was skipped"
                    for each in skipped_names
                ]
                results.append(result := ImportResult(name, notes=notes))
                if edited_tables := [table for table in tables if table.corrections]:
                    pending.append((file.base_name, edited_tables, result))
        if errors:
            if len(errors) > _MAX_LISTED_ERRORS:
                errors[_MAX_LISTED_ERRORS:] = [f"and {len(errors) - _MAX_LISTED_ERRORS} more files"]
            raise InputError("\n".join([*errors, "Nothing was imported."]))
        if pending:
            with self._store.open_transaction(writable=True):
                # Another import may have finished since the journal was read.
                journal = ImportJournal(directory, self._store.list_steps())
                for base_name, tables, result in pending:
                    try:
                        self._record_tables(base_name, tables, journal, result)
                    except InputError as error:
                        message = f"{result.file_name}: {error}\nNothing was imported."
                        raise InputError(message) from None
                journal.save()
        return results

    def _record_tables(
        self,
        base_name: str,
        tables: Sequence[EditedTable],
        journal: ImportJournal,
        result: ImportResult,
    ) -> None:
        """Record one step for each system whose `tables` have new corrections, and update `result`."""
        tables_by_system: dict[str, list[EditedTable]] = {}
        for table in (each.remove_imported(journal, base_name) for each in tables):
            if (name := table.baseline.tier_name).suffix in _ALIGNED_SUFFIXES:
                result.notes.append(
                    f"edits to '{name}' are not imported, so correct the transcript"
                )
            elif table.corrections:
                tables_by_system.setdefault(name.system, []).append(table)
        for system, system_tables in tables_by_system.items():
            session, counts = self._open_session(system), Counter[str]()
            lookup = session.clustering.lookup
            with session.record_step(
                f"Import the corrections to {system} in {base_name}"
            ) as editor:
                for baseline, recording, corrections in system_tables:
                    if (index := lookup.find_index(recording)) < 0:
                        result.notes.append(
                            f"edits to '{baseline.tier_name}' are not imported, because the "
                            f"experiment has no speech of {recording.name}"
                        )
                    elif baseline.tier_name.suffix == _DRAFT_SUFFIX:
                        state, _ = self._store.read_state()
                        counts += transcribe_corrections(editor, state, lookup, index, corrections)
                    else:
                        token_editor = TokenEditor(editor, lookup, index, baseline)
                        counts += token_editor.apply_corrections(corrections)
            if editor.step_id:
                keys = [key for table in system_tables for key in table.keys]
                journal.add_record(self._store.list_steps()[-1], base_name, keys)
                result.counts += counts
                result.step_ids.append(editor.step_id)


def _list_annotation_files(directory: Path) -> list[str]:
    """List the annotation files in `directory`, except those that are still as stage 7 wrote them."""
    names = filter(get_annotation_format, list_files(directory, skip_marker=RECIPE_MARKER))
    return ManagedDirectory(directory).select_edited_files(names)


def _describe_counts(counts: Counter[str]) -> str:
    details = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
    return f"imported {format_count(counts.total(), 'correction')} ({details})"
