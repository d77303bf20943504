"""Running the studies that --studies names, unless their results are current."""

import logging
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

from segment.core.errors import InputError, make_unknown_name_error
from segment.core.parallel import use_workers
from segment.core.stages import SCORING_STAGE
from segment.io.files import open_atomic, write_json, write_text
from segment.pipeline import store
from segment.pipeline.experiment import Experiment
from segment.pipeline.manifest import CacheKey, find_integrity_error, read_manifest

log = logging.getLogger(__name__)

DURAN_SYSTEM = "duran-context"
"""The system whose features Duran et al.'s experiments use."""
_RESULTS_VERSION = 1
# Every step loads this module, so a study's module is imported only when the study runs.
_STUDY_FUNCTIONS = {
    "whole-sequence": "whole_sequence:run_whole_sequence_study",
    "tables": "tables:run_tables_study",
    "correspondence": "correspondence:run_within_speaker_study",
    "two-speakers": "correspondence:run_cross_speaker_study",
    "labels": "comparison:run_labels_study",
    "comparison": "comparison:run_comparison_study",
}
_ALL_SYSTEM_STUDIES = ("labels", "comparison")


def parse_study_options(
    experiment: Experiment, options: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Validate and return the names in the `options` "studies" and "speakers"."""
    study_names, speakers = (
        options.get(key, "").replace(",", " ").split() for key in ("studies", "speakers")
    )
    for name in study_names:
        if name not in _STUDY_FUNCTIONS:
            raise make_unknown_name_error("study", name, _STUDY_FUNCTIONS)
        if name not in _ALL_SYSTEM_STUDIES and DURAN_SYSTEM not in experiment.settings.systems:
            raise InputError(f"the study {name} needs {DURAN_SYSTEM} among --systems")
    corpus_speakers = experiment.data.utterances.label_names if speakers else []
    for speaker in set(speakers) - set(corpus_speakers):
        raise make_unknown_name_error("speaker", speaker, corpus_speakers)
    return study_names, speakers


def run_studies(experiment: Experiment, options: Mapping[str, str]) -> None:
    """Bring ``<exp>/studies/<name>`` up to date for each study in `options`, and print its results."""
    study_names, speakers = parse_study_options(experiment, options)
    for name in study_names:
        cache_key = _make_cache_key(name, experiment, speakers)
        directory = experiment.layout.studies_directory / name
        manifest = read_manifest(directory)
        if (
            not manifest
            or manifest.cache_key != cache_key
            or find_integrity_error(directory, manifest)
            or experiment.settings.stage is not None
        ):
            log.info("Stage 6: the study %s", name)
            staging_directory = store.open_staging_directory(directory, cache_key)
            with use_workers(experiment.settings.nj):
                _run_study(name, experiment, speakers, staging_directory)
            store.commit_output(directory, cache_key)
        text = (directory / "results.txt").read_text("utf-8")
        print(f"\n== {name} (in {directory})\n{text}", end="")


def _make_cache_key(study_name: str, experiment: Experiment, speakers: list[str]) -> CacheKey:
    """Return all that the results of `study_name` depend on."""
    options = {"version": _RESULTS_VERSION, "seed": experiment.settings.seed, "speakers": speakers}
    systems = experiment.systems
    if study_name in _ALL_SYSTEM_STUDIES:
        options["systems"] = [system.name for system in systems]
    else:
        systems = [system for system in systems if system.name == DURAN_SYSTEM]
    nodes = (node for system in systems for node in system.nodes.values())
    # After a run with decisions there are no scores without them, and the study computes its own.
    nodes = (node for node in nodes if node.stage != SCORING_STAGE or experiment.is_current(node))
    return experiment.make_derived_cache_key(options, nodes)


def _run_study(
    study_name: str, experiment: Experiment, speakers: list[str], output_directory: Path
) -> None:
    """Run one study, and write its text, metrics and figures to `output_directory`."""
    from segment.reproductions.study import InsufficientDataError, Study, StudyResult

    study_function = resolve_name(f"segment.reproductions.{_STUDY_FUNCTIONS[study_name]}")
    try:
        result = study_function(Study(experiment, speakers))
    except InsufficientDataError as error:
        result = StudyResult(f"Skipped, because {error}.\n", {})
    write_text(output_directory / "results.txt", result.text)
    write_json(output_directory / "results.json", result.metrics)
    for stem, figure in result.figures.items():
        with open_atomic(output_directory / f"{stem}.png") as file:
            figure.savefig(file, format="png")
