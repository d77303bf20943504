"""Comparisons of systems: Kamper et al.'s table and figures, and Duran et al.'s Table 1."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from segment.clustering.config import GraphConfig
from segment.clustering.methods.graph import cluster_matches
from segment.core.intervals import Intervals
from segment.corpus.evaluation import compute_class_labels
from segment.io.classes import read_classes
from segment.pipeline.graph import System
from segment.reproductions.study import InsufficientDataError, Study, StudyResult, create_figure
from segment.scoring.frames import compute_class_composition, compute_frame_labels
from segment.scoring.metrics import METRICS
from segment.scoring.table import format_columns, format_score
from segment.scoring.zrsc import compute_zrsc_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METRIC_KEYS = ("coverage", "ned", "boundary_fscore", "token_fscore", "type_fscore")
_TIME_TITLES = ("Stages 1-5 s", "CPU s", "Stages 4-5 CPU s")
_GRAPH_THRESHOLDS = np.arange(2.2, 3.55, 0.05).round(2)
_PLOTTED_CLUSTER_COUNT = 5
_NO_WORD = "(none)"


def run_comparison_study(study: Study) -> StudyResult:
    """Tabulate scores and run times, and plot the largest clusters and NED against coverage."""
    systems, times = study.experiment.systems, study.experiment.layout.read_times()
    rows = [["System", *(METRICS[key].title for key in _METRIC_KEYS), *_TIME_TITLES]]
    metrics: dict[str, Any] = {}
    for system in systems:
        scores = study.read_scores(system)
        seconds = _sum_stage_times(system, times)
        rows.append(
            [
                system.name,
                *(format_score(key, scores[key]) for key in _METRIC_KEYS),
                *(f"{total:.1f}" for total in seconds.values()),
            ]
        )
        metrics[system.name] = {key: scores[key] for key in _METRIC_KEYS} | {
            "seconds": {key: None if np.isnan(total) else total for key, total in seconds.items()}
        }
    note = "Shared work counts for each system. A first run's times include compiling.\n"
    result = StudyResult(format_columns(rows) + note, metrics)
    with suppress(InsufficientDataError):
        words = study.read_gold("wrd")
        for name, system_metrics in metrics.items():
            system_metrics["biggest"] = _describe_largest_clusters(study, name, words)
        result.figures["biggest-clusters"] = _plot_largest_clusters(metrics)
    with suppress(InsufficientDataError):
        for system in systems:
            if isinstance(config := system.nodes["clustering"].config, GraphConfig):
                metrics[system.name]["curve"] = _sweep_graph_threshold(study, system.name, config)
        if any("curve" in system_metrics for system_metrics in metrics.values()):
            result.figures["ned-coverage"] = _plot_ned_against_coverage(metrics)
    return result


def run_labels_study(study: Study) -> StudyResult:
    """List each system's two purest classes, the two at the median, and the two least pure."""
    study.read_gold("phn")  # skips the study if there are no gold phones
    result = StudyResult("", {})
    for system in study.experiment.systems:
        labels_by_class = compute_class_labels(
            study.get_classes_path(system.name), phn=study.data.path / "gold.phn"
        )
        labels, class_count = list(labels_by_class.values()), len(labels_by_class)
        ranks = {0, 1, class_count // 2 - 1, class_count // 2, class_count - 2, class_count - 1}
        result.text += f"{system.name}\n"
        result.text += "".join(f"  {label}\n" for rank, label in enumerate(labels) if rank in ranks)
        result.metrics[system.name] = labels_by_class
    return result


def _sum_stage_times(system: System, times: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return the seconds that `_TIME_TITLES` describes. A sum is NaN if `times` lacks a term."""

    def sum_seconds(clock_name: str, first_stage: int) -> float:
        return sum(
            times.get(node.name, {}).get(clock_name, np.nan)
            for node in system.nodes.values()
            if first_stage <= node.stage.number <= 5
        )

    return {
        "wall": sum_seconds("wall", 1),
        "cpu": sum_seconds("cpu", 1),
        "cpu_from_stage_4": sum_seconds("cpu", 4),
    }


def _describe_largest_clusters(
    study: Study, system_name: str, words: Intervals
) -> list[dict[str, Any]]:
    """Return the token count, most frequent gold word and frame purity of the largest clusters."""
    tokens = (
        read_classes(study.get_classes_path(system_name))
        .select_recordings(words.recording_names)
        .sort_rows()
    )
    token_counts, clusters = np.bincount(tokens.labels), []
    cluster_count = min(_PLOTTED_CLUSTER_COUNT, np.count_nonzero(token_counts))
    for label in np.argsort(-token_counts, kind="stable")[:cluster_count]:
        members = tokens.select_rows(tokens.labels == label)
        (gold_labels,) = compute_frame_labels(members, words)
        composition = compute_class_composition(
            gold_labels, np.zeros_like(gold_labels), [_NO_WORD, *words.label_names]
        )
        word, frame_count = composition.get(0, [(_NO_WORD, 1)])[0]
        purity = frame_count / max(len(gold_labels), 1)
        clusters.append({"tokens": len(members), "word": word, "purity": purity})
    return clusters


def _sweep_graph_threshold(
    study: Study, system_name: str, config: GraphConfig
) -> list[dict[str, Any]]:
    """Cluster a system's matches at each threshold, and return the NED and coverage where defined."""
    phones, matches = study.read_gold("phn"), study.open_output(system_name, "segmentation")
    curve = []
    for threshold in _GRAPH_THRESHOLDS.tolist():
        tokens = cluster_matches(
            matches, study.data.durations, replace(config, threshold=threshold)
        )
        scores = compute_zrsc_scores(tokens.to_intervals(study.data.utterances), phones, None)
        if scores["ned"] is not None:
            curve.append({"threshold": threshold} | {k: scores[k] for k in ("ned", "coverage")})
    return curve


def _plot_largest_clusters(metrics: dict[str, Any]) -> "Figure":
    """Draw each cluster as a circle whose radius is its token count and whose shade is its purity."""
    clusters_by_system = {name: entry["biggest"] for name, entry in metrics.items()}
    max_token_count = max(
        (cluster["tokens"] for clusters in clusters_by_system.values() for cluster in clusters),
        default=1,
    )
    figure, grid = create_figure(len(metrics), 1, width=7.5, height=1.6)
    for axes, (name, clusters) in zip(grid[:, 0], clusters_by_system.items(), strict=True):
        token_counts, purities = (
            np.array([cluster[key] for cluster in clusters]) for key in ("tokens", "purity")
        )
        circles = axes.scatter(
            range(len(clusters)),
            np.zeros(len(clusters)),
            (68 * token_counts / max_token_count) ** 2,
            purities,
            cmap="Blues",
            vmin=0,
            vmax=1,
            edgecolors="black",
        )
        tick_labels = [
            f"{cluster['word']} {100 * cluster['purity']:.0f}%\n{cluster['tokens']} tokens"
            for cluster in clusters
        ]
        axes.set_xticks(range(len(clusters)), tick_labels)
        axes.set(xlim=(-0.6, _PLOTTED_CLUSTER_COUNT - 0.4), yticks=[], ylabel=name, frame_on=False)
        axes.tick_params(length=0)
    figure.colorbar(
        circles, ax=grid, shrink=0.6, label="purity: fraction of frames in the most frequent word"
    )
    return figure


def _plot_ned_against_coverage(metrics: dict[str, Any]) -> "Figure":
    """Draw each system as a point, and each threshold sweep as a curve."""
    figure, ((axes,),) = create_figure(1, 1, width=6, height=3.8)
    for name, entry in metrics.items():
        if "curve" in entry:
            axes.plot(
                *([100 * point[key] for point in entry["curve"]] for key in ("coverage", "ned")),
                ".-",
                color="grey",
                label=f"{name}, thresholds {_GRAPH_THRESHOLDS[0]} to {_GRAPH_THRESHOLDS[-1]}",
            )
        if entry["ned"] is not None:
            axes.plot(100 * entry["coverage"], 100 * entry["ned"], "o", label=name, clip_on=False)
    axes.set(xlabel="coverage (%)", ylabel="NED (%)", xlim=(0, 100), ylim=(0, 100))
    axes.legend(loc="upper left")
    return figure
