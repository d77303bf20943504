"""Scaling with corpus size: every stage of every system on 4.5 and on 45 hours."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.enlarge import TABLE_NAMES, enlarge_corpora
from benchmarks.processes import (
    OTHER_SYSTEMS,
    ResourceUsage,
    consume_stage_logs,
    measure_clean_run,
    measure_command,
)
from benchmarks.workspace import Workspace

_CORPUS_HOURS = 4.5, 45
_SUBSET_RECORDING_COUNT = 24  # 16 hours


def prepare_enlarged_corpus(workspace: Workspace, hours: float, layout: str) -> Path:
    """Return a corpus of `hours` in the `layout` "short" or "long", building it if it is missing."""
    directory = workspace.work_directory / f"hours-{hours:g}"
    if not (directory / "long/gold.wrd").exists():
        enlarge_corpora([workspace.corpus_directory, *workspace.extra_corpora], hours, directory)
    return directory / layout


def benchmark_main_systems(workspace: Workspace) -> Iterator[str]:
    """Time stages 0 to 6 on short files and on long recordings, and stage 7 of the default systems."""
    for layout in "short", "long":
        recipes = [workspace.work_directory / f"{layout}-{hours:g}" for hours in _CORPUS_HOURS]
        for systems in "eskmeans", "phones words":
            totals, stage_usages = [], []
            for hours, recipe in zip(_CORPUS_HOURS, recipes, strict=True):
                corpus_directory = prepare_enlarged_corpus(workspace, hours, layout)
                totals.append(measure_clean_run(corpus_directory, recipe, "--systems", systems))
                stage_usages.append(consume_stage_logs(recipe))
                if systems == "phones words":
                    measure_command(recipe / "run.sh")
                    stage_usages[-1] |= consume_stage_logs(recipe)
            yield from _format_scaling(f"{layout}, {systems}", totals, stage_usages)
        for recipe in recipes:
            shutil.rmtree(recipe)


def benchmark_other_systems(workspace: Workspace) -> Iterator[str]:
    """Time the other systems on long recordings. A shared stage counts for the first that uses it."""
    recipes = [workspace.work_directory / f"others-{hours:g}" for hours in _CORPUS_HOURS]
    for hours, recipe in zip(_CORPUS_HOURS, recipes, strict=True):
        measure_clean_run(
            prepare_enlarged_corpus(workspace, hours, "long"), recipe, "--stop-stage", 0
        )
        consume_stage_logs(recipe)
    for system_name in OTHER_SYSTEMS:
        options = "--systems", system_name, "--stop-stage", 6
        totals = [measure_command(recipe / "run.sh", *options) for recipe in recipes]
        yield from _format_scaling(system_name, totals, list(map(consume_stage_logs, recipes)))


def benchmark_approximate_assignment(workspace: Workspace) -> Iterator[str]:
    """Compare ES-KMeans with the ANN index and with exact search, on the first 16 of the 45 hours."""
    full_corpus = prepare_enlarged_corpus(workspace, _CORPUS_HOURS[-1], "long")
    recordings = [f"r{index:03}" for index in range(_SUBSET_RECORDING_COUNT)]
    corpus_directory = workspace.work_directory / "hours-16"
    recipe = workspace.work_directory / "approximation"
    shutil.rmtree(corpus_directory, ignore_errors=True)
    corpus_directory.mkdir()
    for recording in recordings:
        (corpus_directory / recording).symlink_to(full_corpus / "audio" / recording)
    for name in TABLE_NAMES:
        lines = (full_corpus / name).read_text().splitlines(keepends=True)
        (corpus_directory / name).write_text(
            "".join(line for line in lines if line[:4] in recordings)
        )
    measure_clean_run(corpus_directory, recipe, "--systems", "eskmeans", "--stop-stage", 4)
    subset = Workspace(corpus_directory, recipe)
    for title, max_exact_classes in ("ANN index", 16), ("exact search", 10**9):
        override = f"clustering.exact_classes={max_exact_classes}"
        measure_command(recipe / "run.sh", "--set", override, "--stop-stage", 6)
        class_count = subset.read_scores("eskmeans")["classes"]
        scores = subset.format_scores("eskmeans", ("token_fscore", "ned"), precision=2)
        yield f"{title}: {consume_stage_logs(recipe)[5]}; {class_count} classes, {scores}"


def _format_scaling(
    title: str, totals: list[ResourceUsage], stage_usages: list[dict[int, ResourceUsage]]
) -> Iterator[str]:
    """Yield a line for each stage and for the total. Both lists have one item per corpus size."""
    rows = {f"stage {stage}": [usage[stage] for usage in stage_usages] for stage in stage_usages[0]}
    for name, (small, large) in (rows | {"through stage 6": totals}).items():
        yield f"{title}, {name}: {small}; {large}; ratio {large.seconds / small.seconds:.1f}"
