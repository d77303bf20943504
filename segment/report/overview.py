"""The tables of the overview page: corpus statistics, scores and elapsed time per stage."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from segment.core.intervals import SILENCE
from segment.export.results import Results
from segment.report.run import OutputSummary, RunSummary
from segment.scoring.metrics import METRICS, Metric
from segment.scoring.ratios import Scores
from segment.scoring.table import format_score

ScoreRow = tuple[Metric, list[dict[str, Any]]]
"""A metric and one table cell per system."""

_METRIC_KEYS_BY_GROUP = {
    ("Statistics", ""): ("classes", "fragments", "mean_length", "bitrate"),
    ("Word metrics (%)", "words"): (
        "ned",
        "coverage",
        "grouping_fscore",
        "token_fscore",
        "type_fscore",
        "boundary_fscore",
        "word_boundary_fscore",
        "word_token_fscore",
        "word_purity",
        "letter_error_rate",
        "held_out_letter_error_rate",
    ),
    ("Phone metrics (%)", "phones"): (
        "phone_boundary_fscore",
        "phone_boundary_rvalue",
        "purity",
        "pnmi",
        "nmi",
        "ari",
    ),
}


def format_corpus_statistics(results: Results) -> dict[str, str]:
    """Return the corpus's duration and counts as text, by title."""
    data, recording_count = results.data, len(results.original_names)
    statistics = {
        "Speech": format_duration(float(data.durations.sum())),
        "Recordings": f"{recording_count:,}",
        "Utterances": f"{len(data.utterance_ids):,}",
        "Speakers": f"{len(data.utterances.label_names):,}",
    }
    for tier, gold in results.gold.items():
        text = f"{np.count_nonzero(~gold.match_labels(SILENCE)):,}"
        annotated_count = np.count_nonzero(np.bincount(gold.recordings))
        if annotated_count != recording_count:
            text += f" in {annotated_count:,} of {recording_count:,} recordings"
        statistics[f"Gold {tier}"] = text
    return statistics


def iterate_score_groups(
    run: RunSummary, units: Sequence[str]
) -> Iterator[tuple[str, list[ScoreRow]]]:
    """Yield the title and rows of each group of metrics, omitting metrics that no system has.

    `units` says of each system whether it finds "words" or "phones".
    """
    system_scores = [system.scores for system in run.systems.values()]
    for (title, unit), keys in _METRIC_KEYS_BY_GROUP.items():
        is_compared = [unit in ("", each) for each in units]
        rows = [
            (METRICS[key], _make_score_cells(METRICS[key], system_scores, is_compared))
            for key in keys
            if any(scores.get(key) is not None for scores in system_scores)
        ]
        if rows:
            yield title, rows


def iterate_time_rows(run: RunSummary) -> Iterator[tuple[str, list[str]]]:
    """Yield each stage, and then the total, with each system's elapsed seconds as text."""
    system_outputs = [system.outputs for system in run.systems.values()]
    for stage in run.stages:
        cells = [
            _format_elapsed_time([output for output in outputs if output.stage == stage])
            for outputs in system_outputs
        ]
        yield stage, cells
    yield "Total", [_format_elapsed_time(outputs) for outputs in system_outputs]


def format_duration(seconds: float) -> str:
    """Format `seconds` in seconds, minutes or hours, depending on its magnitude."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _make_score_cells(
    metric: Metric, system_scores: list[Scores], is_compared: list[bool]
) -> list[dict[str, Any]]:
    """Return one cell per system: its score, whether it is the best of those compared, and more."""
    key = metric.key
    values = [scores.get(key) for scores in system_scores]
    rounded_values = {
        round(value, 3) for value in compress(values, is_compared) if value is not None
    }
    best_value = None
    if metric.lower_is_better is not None and len(rounded_values) > 1:
        best_value = min(rounded_values) if metric.lower_is_better else max(rounded_values)
    component_keys = [
        key.replace("fscore", component) for component in ("precision", "recall") if "fscore" in key
    ]
    return [
        {
            "text": format_score(key, value),
            "is_best": is_eligible and value is not None and round(value, 3) == best_value,
            "is_other_unit": not is_eligible,
            "precision_recall": [
                format_score(component_key, scores.get(component_key))
                for component_key in component_keys
                if value is not None
            ],
        }
        for scores, value, is_eligible in zip(system_scores, values, is_compared, strict=True)
    ]


def _format_elapsed_time(outputs: list[OutputSummary]) -> str:
    """Format the total seconds of `outputs`, with an asterisk if any of them is shared."""
    seconds = [output.seconds for output in outputs if output.seconds is not None]
    if not outputs or len(seconds) < len(outputs):
        return "not timed" if outputs else "-"
    return f"{sum(seconds):.1f}" + "*" * any(output.shared for output in outputs)
