"""Stage 7: keeping the report and the exports current. Nothing heavy is imported without work."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from segment import __version__
from segment.core.errors import InputError
from segment.core.parallel import map_processes, use_workers
from segment.corpus.source_files import SourceFinder
from segment.io.files import compute_digest, compute_file_digest
from segment.pipeline.experiment import DECISIONS_KEY, Experiment
from segment.pipeline.managed_directory import ManagedDirectory
from segment.pipeline.settings import CORPUS_BASE_OPTION, read_remembered_options

log = logging.getLogger(__name__)

_VERSION = 5  # raise it when the report or an export changes, so that those written become stale
_DATA_TABLE_NAMES = ("reco2name", "reco2dur", "skipped2dur", "wav.scp")


def write_report(experiment: Experiment, *, command: str = "", force: bool = False) -> None:
    """Write the report and the exports if they are stale, or with `force` in any case.

    The report shows `command` as the one that reproduces its results.
    """
    for system in experiment.systems:
        if not all(map(experiment.is_current, system.nodes.values())):
            raise InputError(
                f"the report needs stages 1 to 6 of {system.name} in {experiment.layout.path}; run them first"
            )
    version, (exports, report) = _compute_version(experiment), _open_directories(experiment)
    pending = [each for each in (exports, report) if force or not each.is_up_to_date(version)]
    if pending:
        experiment.data_state.validate_audio()
        with use_workers(experiment.settings.nj), ExitStack() as stack:
            for directory in pending:
                stack.enter_context(directory.stage_files(version))
            targets = (each if each in pending else None for each in (exports, report))
            map_processes(
                lambda task: task(),
                _make_tasks(experiment, command, *targets),
                "writing",
                chunk_size=1,
            )
    state = "" if pending else " (up to date)"
    log.info("the exports are in %s%s", exports.path.absolute(), state)
    log.info("open %s in a browser%s", (report.path / "index.html").absolute(), state)


def remove_stale_report(experiment: Experiment) -> None:
    """Remove a report and exports that no longer show `experiment`, except files that were edited."""
    version = _compute_version(experiment)
    for directory in _open_directories(experiment):
        if directory.read_version() not in (None, version):
            directory.remove_unedited_files()


def validate_input_paths(experiment: Experiment) -> None:
    """Refuse inputs among the exports, which the run itself would remove and write again."""
    settings, export_directory = experiment.settings, experiment.layout.export_directory
    transcripts_path = settings.transcripts.path if settings.transcripts else None
    for option, path in ("--boundaries", settings.boundaries), ("--transcripts", transcripts_path):
        if path and path.resolve().is_relative_to(export_directory.resolve()):
            raise InputError(
                f"{option} {path} lies in {export_directory}, which this run rewrites; "
                "copy it elsewhere, or use another --exp"
            )


def _make_tasks(
    experiment: Experiment,
    command: str,
    exports: ManagedDirectory | None,
    report: ManagedDirectory | None,
) -> list[Callable[[], None]]:
    from segment.export.writer import make_export_tasks
    from segment.report.experiment_reader import read_frame_layouts, read_results
    from segment.report.system_reader import read_run_summary
    from segment.report.writer import write_report_files

    results = read_results(experiment)
    tasks: list[Callable[[], None]] = []
    if report:
        run = read_run_summary(
            experiment.layout,
            experiment.data_state,
            experiment.data,
            list(results.systems),
            command,
        )
        tasks.append(partial(write_report_files, report, results, run))
    if exports:
        tasks += make_export_tasks(
            exports,
            results,
            read_frame_layouts(experiment),
            finder=_make_source_finder(experiment),
            baseline_directory=experiment.layout.baseline_directory,
            decisions_id=_read_decisions_id(experiment) if results.entries else "",
        )
    return tasks


def _make_source_finder(experiment: Experiment) -> SourceFinder:
    options = read_remembered_options(experiment.layout) or {}
    return SourceFinder(
        Path(experiment.data_state.manifest.cache_key["the corpus"]),
        Path(options.get(CORPUS_BASE_OPTION, ".")),
        experiment.settings.transcripts,
    )


def _read_decisions_id(experiment: Experiment) -> str:
    """Return the time of the first decision, which never changes and differs between two stores."""
    from segment.pipeline.reviews import find_decisions_path

    path = find_decisions_path(Path(), experiment.layout)
    if not (path and path.exists()):
        return ""
    from segment.decisions.store import DecisionStore

    steps = DecisionStore(path).list_steps()
    return steps[0].time if steps else ""


def _open_directories(experiment: Experiment) -> tuple[ManagedDirectory, ManagedDirectory]:
    layout = experiment.layout
    return ManagedDirectory(layout.export_directory), ManagedDirectory(layout.report_directory)


def _compute_version(experiment: Experiment) -> str:
    """Return a digest of all that stage 7 reads."""
    options: dict[str, object] = {
        "version": [__version__, _VERSION],
        "systems": [[system.name, system.nodes["scoring"].name] for system in experiment.systems],
        "tables": [
            compute_file_digest(experiment.data_state.path / name) for name in _DATA_TABLE_NAMES
        ],
    }
    if (note_path := experiment.data_state.gold_note_path).is_file():
        options["gold note"] = [compute_file_digest(note_path)]
    decisions = experiment.settings.decisions
    if decisions.review_digest:
        options[DECISIONS_KEY] = [decisions.review_digest]
    if signatures := _make_source_finder(experiment).get_signatures():
        # The copies of these files link their media by relative paths, which a move invalidates.
        directories = {os.path.realpath(each) for each in set(map(os.path.dirname, signatures))}
        root = os.path.realpath(experiment.layout.path)
        options["annotations"] = [
            signatures,
            sorted(os.path.relpath(each, root) for each in directories),
        ]
    nodes = (node for system in experiment.systems for node in system.nodes.values())
    return compute_digest(json.dumps(experiment.make_derived_cache_key(options, nodes)))
