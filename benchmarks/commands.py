"""Wall times of the commands on the demo and on the corpus, and the speed-up from a second core."""

import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.processes import (
    SEGMENT_ARGV,
    consume_stage_logs,
    measure_clean_run,
    measure_command,
)
from benchmarks.workspace import Workspace

_DEMO_CORPUS = Path(__file__).parents[1] / "egs/demo/corpus"
_MATMUL_SCRIPT = (
    "import numpy; x = numpy.ones((1024, 1024), 'f4'); [(x @ x)[0, 0] for _ in range(150)]"
)


def benchmark_demo(workspace: Workspace) -> Iterator[str]:
    """Time the demo through stage 6 with a cold and a warm JIT cache, then stage 7 and start-up."""
    recipe, cache_directory = (
        workspace.work_directory / "demo",
        workspace.work_directory / "kernels",
    )
    shutil.rmtree(cache_directory, ignore_errors=True)
    for title in "first run", "later runs":
        usage = measure_clean_run(_DEMO_CORPUS, recipe, NUMBA_CACHE_DIR=str(cache_directory))
        yield f"{title}: {usage}"
    yield f"stage 7: {measure_command(recipe / 'run.sh')}"
    yield f"nothing to do: {measure_command(recipe / 'run.sh')}"
    yield f"segment --help: {measure_command(*SEGMENT_ARGV, '--help')}"
    yield f"import segment: {measure_command(sys.executable, '-c', 'import segment')}"


def benchmark_recipes(workspace: Workspace) -> Iterator[str]:
    """Time stages 0 to 6 of two pairs of systems, then the commands that use the default pair."""
    corpus_directory, recipe = workspace.corpus_directory, workspace.work_directory / "recipe"
    for systems in "duran-context eskmeans", "phones words":
        yield f"{systems}: {measure_clean_run(corpus_directory, recipe, '--systems', systems)}"
    yield from measure_downstream_commands(corpus_directory, recipe)


def measure_downstream_commands(corpus_directory: Path, recipe: Path) -> Iterator[str]:
    """Time the other commands on `recipe`, which has run the default systems through stage 6."""
    yield f"stage 7: {measure_command(recipe / 'run.sh')}"
    output_directory = recipe.with_name("applied")
    shutil.rmtree(output_directory, ignore_errors=True)
    gold_options = "--phn", recipe / "data/gold.phn", "--wrd", recipe / "data/gold.wrd"
    _, recording, start, _ = (recipe / "data/segments").read_text().split()[:4]
    search_arguments = "search", recipe, recording, start, float(start) + 0.5
    for title, arguments in {
        "apply": ("apply", recipe, corpus_directory, output_directory),
        "score": ("score", *gold_options, recipe / "exp/words/classes.txt"),
        "search, with indexing": search_arguments,
        "search, once indexed": search_arguments,
    }.items():
        yield f"segment {title}: {measure_command(*SEGMENT_ARGV, *arguments)}"


def benchmark_parallel_speedup(workspace: Workspace) -> Iterator[str]:
    """Compare --nj 1 with --nj 2. The baseline is the speed-up of two independent processes."""

    def time_matmul(_: int) -> float:
        return measure_command(sys.executable, "-c", _MATMUL_SCRIPT).seconds

    single_seconds = time_matmul(0)
    with ThreadPoolExecutor() as pool:
        concurrent_seconds = max(pool.map(time_matmul, range(2)))
    yield f"two concurrent matrix products: speed-up {2 * single_seconds / concurrent_seconds:.2f}"
    recipe = workspace.work_directory / "cores"
    for systems, last_stage in ("phones words", 7), ("eskmeans", 6):
        totals, stage_usages = [], []
        for worker_count in 1, 2:
            options = "--systems", systems, "--nj", worker_count, "--stop-stage", last_stage
            totals.append(measure_clean_run(workspace.corpus_directory, recipe, *options).seconds)
            stage_usages.append(consume_stage_logs(recipe))
        (serial_seconds, parallel_seconds), (serial, parallel) = totals, stage_usages
        yield (
            f"{systems} through stage {last_stage}: {serial_seconds:.1f} s and "
            f"{parallel_seconds:.1f} s, ratio {serial_seconds / parallel_seconds:.2f}"
        )
        yield "; ".join(
            f"{stage}: {serial[stage].seconds:.1f} and {parallel[stage].seconds:.1f} s"
            for stage in serial
        )
