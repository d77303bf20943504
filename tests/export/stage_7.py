"""The export and report tests' only access to the pipeline's internals.

Each function takes a recipe directory, and keyword `options` override its exp/options.json. This
module imports no NumPy, so that a test can check which modules stage 7 loads.
"""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from segment.pipeline.experiment import Experiment
from segment.pipeline.settings import Settings
from segment.report.stage import remove_stale_report, validate_input_paths, write_report


@contextmanager
def _open_experiment(recipe, **options):
    """Yield the experiment of `recipe`, with `recipe` as the working directory."""
    previous_directory = os.getcwd()
    os.chdir(recipe)
    try:
        settings = Settings.from_options(json.loads(Path("exp/options.json").read_text()) | options)
        yield Experiment(Path("data"), Path("exp"), settings)
    finally:
        os.chdir(previous_directory)


def run_stage_7(recipe, *, command="", force=False, **options):
    with _open_experiment(recipe, **options) as experiment:
        write_report(experiment, command=command, force=force)


def run_scoring(recipe):
    from segment.pipeline.runner import run_pipeline

    with _open_experiment(recipe) as experiment:
        run_pipeline(experiment, first_stage=6, last_stage=6)


def remove_stale_outputs(recipe, **options):
    with _open_experiment(recipe, **options) as experiment:
        remove_stale_report(experiment)


def validate_boundaries_option(recipe, **options):
    with _open_experiment(recipe, **options) as experiment:
        validate_input_paths(experiment)


@contextmanager
def open_system(recipe, system_name):
    """Yield a system's `SystemSummary`, and the first shard's tables as the stages read them."""
    from segment.report.system_reader import read_run_summary

    with _open_experiment(recipe) as experiment:
        summary = read_run_summary(
            experiment.layout, experiment.data_state, experiment.data, [system_name], ""
        ).systems[system_name]
        tables = SimpleNamespace(
            features=summary.features.load_features(0),
            feature_timing=summary.features.timing,
            boundariness=summary.boundariness.load_table("boundariness", 0),
            boundariness_timing=summary.boundariness.timing,
        )
        yield summary, tables
