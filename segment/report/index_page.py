"""index.html, which holds the overview and loads the scripts of the other pages."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from segment import SAMPLE_RATE, __version__
from segment.report import budget, overview
from segment.report.run import RunSummary
from segment.scoring.table import describe_scored_speech

PAGE_DIRECTORY = Path(__file__).with_name("page")
SYSTEM_KINDS = {"phones": "Inventory", "words": "Lexicon"}
_VIEW_NAMES = (
    *("common", "sound", "spectrogram", "examples", "charts", "filter", "list"),
    *("concordance", "class", "timeline", "utterances"),
)


def list_page_files(source_paths: Sequence[Path]) -> list[Path]:
    """Return the style sheets and scripts in their order. `source_paths` supply the views' data."""
    view_paths = [PAGE_DIRECTORY / f"{name}.js" for name in _VIEW_NAMES]
    return [PAGE_DIRECTORY / "style.css", *view_paths, *source_paths, PAGE_DIRECTORY / "main.js"]


def render_index(
    run: RunSummary,
    summary: Mapping[str, Any],
    corpus_statistics: Mapping[str, str],
    page_paths: Sequence[Path],
) -> str:
    """Return the HTML. `summary` becomes the scripts' constant ``report``."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["format_number"] = "{:,}".format
    units = {kind: unit for unit, kind in SYSTEM_KINDS.items()}
    return environment.from_string((PAGE_DIRECTORY / "index.html").read_text("utf-8")).render(
        run=run,
        summary={**summary, "corpus": run.corpus, "sampleRate": SAMPLE_RATE},
        is_sample="sampledUtteranceCount" in summary,
        file_names=[path.name for path in page_paths],
        corpus_statistics=corpus_statistics,
        score_groups=overview.iterate_score_groups(
            run, [units[system["kind"]] for system in summary["systems"]]
        ),
        score_notes=describe_scored_speech(each.scores for each in run.systems.values()),
        time_rows=overview.iterate_time_rows(run),
        budget=budget,
        version=__version__,
    )
