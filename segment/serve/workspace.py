"""What the server's threads share: the decisions, the current results, and a run in progress."""

import logging
import secrets
from pathlib import Path
from threading import Lock, RLock
from typing import Any

from segment.core.errors import Failure
from segment.decisions.store import DecisionStore
from segment.io.files import compute_digest
from segment.pipeline.layout import ExperimentLayout
from segment.serve.retraining import Retraining, is_experiment_locked
from segment.serve.searching import CorpusSearch
from segment.serve.snapshot import Snapshot, get_result_signature

log = logging.getLogger(__name__)

_KEPT_SNAPSHOT_COUNT = 2


class Workspace:
    """The experiment `layout`, whose recipe must be the working directory.

    A page names the `version` of the results that it shows, since a class number means nothing in
    another. The previous version is kept, so that a click that meets the end of a run is stored too.
    `lock` guards the decisions and all that is derived from them.
    """

    def __init__(self, layout: ExperimentLayout, store: DecisionStore) -> None:
        self.layout, self.store, self.lock = layout, store, RLock()
        self.retraining = Retraining(layout)
        self.snapshots: dict[str, Snapshot] = {}
        self._reload_lock = Lock()
        self._failure: tuple[Any, str] = (None, "")  # the signature that could not be read, and why
        store.read_state()
        self._add_snapshot(Snapshot(layout, store))

    def describe_status(self) -> dict[str, Any]:
        """Take up any new results, and return all that tells a page to show something else."""
        is_busy = self.retraining.is_running or is_experiment_locked(self.layout)
        if not is_busy:
            self._reload_results()
        with self.lock:
            (snapshot := self.snapshots[self.version]).update_statistics()
            _, steps = self.store.read_state()
            return {
                "version": self.version,
                "hasStatistics": bool(snapshot.statistics.systems),
                "isComputingStatistics": snapshot.is_computing_statistics,
                "revision": compute_digest(repr([step.step_id for step in steps])),
                "lastStepId": steps[-1].step_id if steps else None,
                "hasNewDecisions": _get_mtime(self.store.path)
                > _get_mtime(self.layout.log_directory / "data.log"),
                "isBusy": is_busy,
                "retraining": self.retraining.describe_progress(),
                "failure": self._failure[1],
            }

    def close(self) -> None:
        """End all child processes."""
        self.retraining.stop_run()
        for snapshot in self.snapshots.values():
            snapshot.close()

    def _reload_results(self) -> None:
        with self._reload_lock:
            signature = get_result_signature(self.layout)
            if signature in (self.snapshots[self.version].signature, self._failure[0]):
                return
            try:
                snapshot = Snapshot(self.layout, self.store)
            except (Failure, OSError) as error:
                self._failure = signature, f"The pages show earlier results: {error}"
                return
            snapshot.update_statistics(timeout=2)
            self._add_snapshot(snapshot)
            self._failure = None, ""

    def _add_snapshot(self, snapshot: Snapshot) -> None:
        with self.lock:
            snapshot.prepare_pages()
            for old_snapshot in self.snapshots.values():
                old_snapshot.close()
            kept = list(self.snapshots.items())[1 - _KEPT_SNAPSHOT_COUNT :]
            version = secrets.token_hex(8)
            self.snapshots, self.search = dict([*kept, (version, snapshot)]), CorpusSearch(snapshot)
            self.version = version


def _get_mtime(path: Path) -> float:
    """Return when `path` was last written, or 0. Every run starts by writing to the log of stage 0."""
    return path.stat().st_mtime if path.exists() else 0
