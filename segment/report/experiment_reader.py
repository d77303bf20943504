"""Reading a finished experiment into the inputs of the report and the exports."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from segment.core.intervals import Intervals
from segment.decisions.review import Review
from segment.export.results import Results
from segment.export.units import FrameLayout
from segment.io.classes import read_classes
from segment.pipeline.experiment import Experiment
from segment.pipeline.graph import System
from segment.pipeline.layout import RESULT_NAMES
from segment.report.system_reader import open_features


def read_results(experiment: Experiment) -> Results:
    """Read the data directory, and each system's tokens, spellings and decisions."""
    tokens, spellings, entries, confirmed_tokens = {}, {}, {}, {}
    for system in experiment.systems:
        name, review = system.name, experiment.read_review(system.nodes)
        role = "review" if review else "clustering"
        tokens[name] = read_classes(_get_result_path(experiment, system, role))
        if each := experiment.read_spellings(system.nodes["clustering"], review):
            spellings[name] = each
        if review and review.entries:
            entries[name] = review.entries
            confirmed_tokens[name] = _select_confirmed_tokens(review, tokens[name].label_names)
    results = Results.from_systems(experiment.data, tokens)
    return replace(results, spellings=spellings, entries=entries, confirmed_tokens=confirmed_tokens)


def _select_confirmed_tokens(review: Review, label_names: list[str]) -> Intervals:
    """Return the confirmed tokens of `review`, with labels that index `label_names`."""
    tokens = review.tokens.select_rows(review.confirmed_rows)
    indices = {int(name): index for index, name in enumerate(label_names)}
    labels = np.array([indices[number] for number in tokens.labels.tolist()], np.int64)
    return replace(tokens, label_names=label_names, labels=labels).sort_rows()


def read_frame_layouts(experiment: Experiment) -> dict[str, FrameLayout]:
    """Read the timing and the counts of the frames that each system clustered."""
    features = {
        system.name: open_features(experiment.layout, experiment.data, system.name)
        for system in experiment.systems
    }
    return {name: FrameLayout(each.timing, each.frame_counts) for name, each in features.items()}


def _get_result_path(experiment: Experiment, system: System, role: str) -> Path:
    return experiment.get_output_directory(system.nodes[role]) / RESULT_NAMES[role]
