"""``segment score``."""

import json
from collections.abc import Mapping
from pathlib import Path

from segment.cli.parser import CommandParser
from segment.scoring.ratios import Scores
from segment.scoring.table import format_columns, format_score

_DESCRIPTION = """\
Score ZRSC class files, or other segmentations, against gold.

A PATH is a class file, a CTM, a table, tokens.csv, a TextGrid, an ELAN file, Kaldi's
segments or an RTTM file, or a directory of such files."""


def main(argv: list[str]) -> None:
    """Print the scores of one or more systems, or the labels of their classes."""
    parser = CommandParser("segment score", description=_DESCRIPTION)
    parser.add_argument(
        "hypotheses", metavar="PATH", type=Path, nargs="+", help="Several are shown side by side"
    )
    parser.add_argument("--phn", metavar="PATH", type=Path, help="Gold phones")
    parser.add_argument("--wrd", metavar="PATH", type=Path, help="Gold words")
    parser.add_argument(
        "--vad",
        metavar="PATH",
        type=Path,
        help="The speech that the timed metrics count (default: all but gold SIL)",
    )
    parser.add_argument(
        "--tier", metavar="NAME", default="", help="The tier or system to score (default: all)"
    )
    parser.add_argument("--json", action="store_true", help="Print fractions as JSON")
    parser.add_argument("--labels", action="store_true", help="Print each class's main gold phones")
    arguments = parser.parse_command_line(argv)
    from segment.corpus.evaluation import Evaluator

    evaluator = Evaluator(phn=arguments.phn, wrd=arguments.wrd, vad=arguments.vad)
    hypotheses = evaluator.read_hypotheses(arguments.hypotheses, arguments.tier)
    if arguments.labels:
        labels = {name: evaluator.compute_class_labels(rows) for name, rows in hypotheses.items()}
        print(_format_json(labels) if arguments.json else _format_labels(labels))
    else:
        scores = {name: evaluator.compute_scores(rows) for name, rows in hypotheses.items()}
        print(_format_json(scores) if arguments.json else _format_scores(scores))


def _format_json(results: Mapping[str, object]) -> str:
    """Format the result of a single system alone, and those of several by their names."""
    return json.dumps(results if len(results) > 1 else next(iter(results.values())), indent=1)


def _format_labels(labels_by_system: Mapping[str, Mapping[str, str]]) -> str:
    return "\n".join(
        f"{system} " * (len(labels_by_system) > 1) + f"{name} {label}"
        for system, labels in labels_by_system.items()
        for name, label in labels.items()
    )


def _format_scores(scores_by_system: Mapping[str, Scores]) -> str:
    """Format a row for each metric that is defined, and a column for each system."""
    columns = list(scores_by_system.values())
    rows = [
        [key, *(format_score(key, scores[key]) for scores in columns)]
        for key in columns[0]
        if any(scores[key] is not None for scores in columns)
    ]
    header = [["metric", *scores_by_system]] if len(columns) > 1 else []
    return format_columns(header + rows).rstrip()
