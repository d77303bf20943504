"""An experiment's results as they were at one time, held in memory while a run replaces the files."""

import logging
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from segment.core.errors import Failure, InputError
from segment.decisions.editor import ReviewSession
from segment.decisions.store import DecisionStore
from segment.export.results import Results
from segment.io.datadir import DataDir
from segment.io.signatures import get_file_signature
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.data_state import DataState
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import MANIFEST_NAME, find_integrity_error, read_manifest
from segment.pipeline.reviews import list_applied_directories, read_clustering
from segment.pipeline.settings import Settings, read_remembered_options
from segment.pipeline.trained import list_trained_systems
from segment.report.overview import format_corpus_statistics
from segment.report.system_reader import read_run_summary
from segment.serve.classes import SystemView
from segment.serve.recordings import CorpusPart, RecordingTable
from segment.serve.statistics import Statistics, get_statistics_path, read_statistics
from segment.spelling.tables import Spellings

log = logging.getLogger(__name__)


def get_result_signature(layout: ExperimentLayout) -> list[tuple[str, str]]:
    """Return a value that changes whenever a run changes what a `Snapshot` holds."""
    data_directory = layout.find_data_directory()
    paths = [link / MANIFEST_NAME for link in layout.list_role_links()]
    paths += [data_directory / MANIFEST_NAME, *data_directory.glob("gold.*")]
    paths += [each / "data" / MANIFEST_NAME for each in list_applied_directories(layout)]
    return sorted((str(path), get_file_signature(path)) for path in paths)


class Snapshot:
    """The trained systems of the experiment `layout` of the recipe in the working directory."""

    def __init__(self, layout: ExperimentLayout, store: DecisionStore) -> None:
        self.layout, self.store, self.signature = layout, store, get_result_signature(layout)
        self.run_systems = Settings.from_options(read_remembered_options(layout) or {}).systems
        trained_names = list_trained_systems(layout)
        names = [
            name
            for name in dict.fromkeys(self.run_systems + trained_names)
            if name in trained_names
        ]
        self.data = DataDir.read(layout.find_data_directory())
        self._statistics_path = get_statistics_path(layout, self.data, names)
        self._statistics_process: subprocess.Popen[bytes] | None = None
        data_state = DataState(self.data.path)
        for name in names:
            self._validate_system(name, data_state)
        self.recordings = RecordingTable(
            [CorpusPart(Path.cwd(), self.data), *self._read_applied_parts()]
        )
        self.run = read_run_summary(layout, data_state, self.data, names, "")
        self.systems = list(map(self._open_system, names))
        stored_statistics = self._read_statistics()
        self._set_statistics(
            stored_statistics or Statistics(format_corpus_statistics(Results(self.data, {}, {})))
        )
        if not stored_statistics:  # started last, so that it does not slow the loading
            argv = [sys.executable, "-m", "segment.serve.statistics", str(layout.path)]
            self._statistics_process = subprocess.Popen(
                [*argv, str(self._statistics_path), *names],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def is_computing_statistics(self) -> bool:
        """Whether `statistics` will have more once `update_statistics` is called again."""
        return self._statistics_process is not None

    def update_statistics(self, timeout: float = 0) -> None:
        """Take the statistics if their process ends within `timeout` seconds."""
        with suppress(subprocess.TimeoutExpired):
            if process := self._statistics_process:
                process.wait(timeout)
                self._set_statistics(self._read_statistics() or self.statistics)
                self._statistics_process = None

    def prepare_pages(self) -> None:
        """Do the work that would otherwise delay the first sound, timeline, list and queue."""
        self.recordings.parts[0].find_audio_path("")
        for system in self.systems:
            system.describe_changes()
            if reader := self.run.systems[system.name].boundariness:
                reader.read_curve(0)

    def close(self) -> None:
        """End the computation of the statistics."""
        if process := self._statistics_process:
            process.kill()
            process.wait()
            self._statistics_process = None

    def _set_statistics(self, statistics: Statistics) -> None:
        self.statistics = statistics
        for system in self.systems:
            system.statistics = statistics.systems.get(system.name)

    def _read_statistics(self) -> Statistics | None:
        with suppress(OSError, Failure):
            return read_statistics(self._statistics_path, self.data)
        return None

    def _validate_system(self, name: str, data_state: DataState) -> None:
        """Refuse tokens that were altered, or found in other utterances. Other changes wait for a run."""
        directory = self.layout.get_role_link(name, "clustering")
        manifest = read_manifest(directory)
        cause = f"{directory / MANIFEST_NAME} is corrupt"
        if manifest:
            changes = data_state.describe_changes(manifest.cache_key)
            cause = ", ".join(changes) or find_integrity_error(directory, manifest) or ""
        if cause:
            raise InputError(f"{name} is stale, because {cause}; run the recipe again first")

    def _read_applied_parts(self) -> list[CorpusPart]:
        parts = []
        for directory in list_applied_directories(self.layout):
            try:
                data = DataDir.read(ExperimentLayout(directory).find_data_directory())
                parts.append(CorpusPart(directory.absolute(), data))
            except (Failure, OSError) as error:
                log.warning("%s is left out: %s", directory, error)
        return parts

    def _open_system(self, name: str) -> SystemView:
        clustering = read_clustering(self.layout, name, self.data, self.recordings.lookup)
        output = ArchiveOutput(self.layout.get_role_link(name, "clustering"), self.data)
        spellings = (
            Spellings.read(output, self.data)
            if output.get_archive_path("spellings", 0).exists()
            else None
        )
        return SystemView(name, ReviewSession(self.store, clustering), self.recordings, spellings)
