"""Run benchmarks on a corpus with gold alignments, and print each result as it is measured."""

import argparse
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import (
    commands,
    conditions,
    growth,
    interfaces,
    kamper2017,
    kernels,
    pretrained,
    quality,
    review,
    roofline,
    scale,
    semisupervised,
    serving,
)
from benchmarks.workspace import Workspace

Benchmark = Callable[[Workspace], Iterator[str]]

DEFAULT_BENCHMARKS: dict[str, Benchmark] = {
    "limits": roofline.benchmark_utilization,
    "mfcc": kernels.benchmark_mfcc,
    "sonority": kernels.benchmark_sonority,
    "codebook": kernels.benchmark_codebook,
    "context": kernels.benchmark_extended_context,
    "scoring": kernels.benchmark_scoring,
    "probe": kernels.benchmark_whole_sequence_model,
    "eskmeans": kamper2017.benchmark_eskmeans,
    "discovery": kamper2017.benchmark_term_discovery,
    "index": kamper2017.benchmark_neighbour_index,
    "demo": commands.benchmark_demo,
    "recipes": commands.benchmark_recipes,
}
OPTIONAL_BENCHMARKS: dict[str, Benchmark] = {
    "cores": commands.benchmark_parallel_speedup,
    "minute": interfaces.benchmark_one_minute,
    "hours": interfaces.benchmark_long_recordings,
    "scale": scale.benchmark_main_systems,
    "scale_others": scale.benchmark_other_systems,
    "approximation": scale.benchmark_approximate_assignment,
    "seeds": quality.evaluate_seeds,
    "rivals": quality.evaluate_rivals,
    "conditions": conditions.evaluate_conditions,
    "vad": conditions.evaluate_vad,
    "encoder": pretrained.benchmark_encoder,
    "pretrained": pretrained.evaluate_systems,
    "transcripts": semisupervised.evaluate_transcripts,
    "misfits": partial(semisupervised.evaluate_transcripts, draw_count=1, wrong_fraction=0.1),
    "growth": growth.evaluate_growth,
    "serve": serving.benchmark_server,
    "search": quality.evaluate_search,
    "ingredients": quality.evaluate_ablations,
}


def main() -> None:
    """Run the benchmarks that the command line names."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a corpus directory with gold alignments")
    parser.add_argument("work", type=Path, help="a work directory, which later runs reuse")
    parser.add_argument(
        "names", nargs="*", help="the benchmarks to run (default: the comparisons with baselines)"
    )
    parser.add_argument("--speaker", default="slt", help="for besgmm: the speaker to train on")
    parser.add_argument(
        "--landmarks", type=Path, help="for besgmm: gzipped lines of a recording and its times"
    )
    parser.add_argument(
        "--more", type=Path, nargs="+", default=[], help="additional corpora to enlarge"
    )
    parser.add_argument("--weights", type=Path, help="for pretrained: other classifier weights")
    parser.add_argument(
        "--minutes", type=float, nargs="+", default=[5], help="for transcripts: their lengths"
    )
    parser.add_argument(
        "--draws", type=int, default=3, help="for transcripts and review: the number of draws"
    )
    arguments = parser.parse_args()
    logging.disable(logging.INFO)  # importing findsylls enables every logger

    benchmarks = dict(DEFAULT_BENCHMARKS)
    if arguments.landmarks:
        benchmarks["besgmm"] = partial(
            kamper2017.benchmark_besgmm,
            speaker=arguments.speaker,
            landmarks_path=arguments.landmarks,
        )
    names = arguments.names or list(benchmarks)
    benchmarks |= OPTIONAL_BENCHMARKS
    benchmarks["transcripts"] = partial(
        semisupervised.evaluate_transcripts, minutes=arguments.minutes, draw_count=arguments.draws
    )
    for name, system in ("review", "words"), ("review_speller", semisupervised.SYSTEM):
        benchmarks[name] = partial(review.evaluate_queue, system=system, draw_count=arguments.draws)
    if arguments.weights:
        options = {"boundariness.weights": arguments.weights.absolute()}
        benchmarks["pretrained"] = partial(pretrained.evaluate_systems, options=options)
    if unknown_names := [name for name in names if name not in benchmarks]:
        parser.error(f"unknown benchmark {unknown_names[0]}; choose from {', '.join(benchmarks)}")
    workspace = Workspace(arguments.corpus.absolute(), arguments.work.absolute(), arguments.more)
    for name in names:
        for line in benchmarks[name](workspace):
            print(f"{name:<15}{line}", flush=True)


if __name__ == "__main__":
    main()
