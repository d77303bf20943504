"""Deciding about a finished recipe, running it again in this process, and reading the names."""

import csv
from pathlib import Path

import numpy as np

from segment.decisions.editor import ReviewSession, TimeRange
from segment.decisions.store import DecisionStore
from segment.io.classes import read_classes
from segment.io.datadir import DataDir
from segment.pipeline.data_preparation import prepare_data
from segment.pipeline.experiment import Experiment
from segment.pipeline.layout import ExperimentLayout, use_recipe_directory
from segment.pipeline.planner import plan_run
from segment.pipeline.reviews import find_decisions_path, read_clustering
from segment.pipeline.runner import run_pipeline
from segment.pipeline.settings import Settings
from segment.pipeline.snapshot import DecisionSnapshot, resolve_decisions_path

SYSTEM = "eskmeans"


def open_session(directory, system=SYSTEM):
    layout = ExperimentLayout.find_in(directory)
    clustering = read_clustering(layout, system, DataDir.read(layout.find_data_directory()))
    return ReviewSession(DecisionStore(find_decisions_path(directory, layout)), clustering)


def name_largest_class(session, name="moto"):
    """Name the largest class and confirm its first token with a later start. Return that token."""
    tokens, number = session.clustering.tokens, int(session.clustering.sizes.argmax())
    row = np.flatnonzero(tokens.labels == number)[0]
    span = TimeRange(
        tokens.recordings[row], round(tokens.starts[row] + 0.0123, 4), tokens.ends[row]
    )
    with session.record_step("name") as editor:
        editor.name_class(number, name)
        editor.gloss_class(number, "fire, hearth")
        editor.confirm_tokens([span], number)
    return tokens.recording_names[span.recording], span.start, span.end


def read_named_tokens(system_directory, name="moto"):
    """Return the (recording, start, end) of the tokens in classes.txt whose class has `name`."""
    with (system_directory / "review/names.csv").open(encoding="utf-8-sig") as file:
        [number] = [row["class"] for row in csv.DictReader(file) if row["name"] == name]
    rows = read_classes(system_directory / "classes.txt").to_rows()
    return {row[:3] for row in rows if row[3] == number}


def run_stages(work_directory, corpus=None, **options):
    """Run stages 1 to 6 in this process, after stage 0 if `corpus` is given. Return the experiment."""
    options = {"systems": SYSTEM, "nj": "1"} | options
    with use_recipe_directory(work_directory):
        decisions = DecisionSnapshot.read_store(resolve_decisions_path(options))
        settings = Settings.from_options(options, decisions)
        if corpus:
            prepare_data(corpus, Path("data"), settings, Path.cwd())
        experiment = Experiment(work_directory / "data", work_directory / "exp", settings)
        stages = {"first_stage": max(settings.stage or 1, 1), "last_stage": 6}
        plan_run(experiment, **stages, redo="stage" in options)
        run_pipeline(experiment, **stages)
    return experiment
