"""Writing all export formats to one directory."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from segment.core.intervals import Intervals
from segment.corpus.source_files import SourceFinder
from segment.export.annotations import AnnotationWriter
from segment.export.baselines import BaselineStore
from segment.export.lexicon import write_lexicon
from segment.export.listings import format_ctm, format_token_csv
from segment.export.results import Results
from segment.export.units import FrameLayout, UnitLookup, format_discophon_units, write_alignments
from segment.export.word_list import format_class_list, format_word_list
from segment.io.datadir import DataDir
from segment.io.spreadsheet import MAX_SPREADSHEET_ROWS
from segment.pipeline.managed_directory import ManagedDirectory
from segment.pipeline.manifest import read_manifest

log = logging.getLogger(__name__)


def write_exports(
    data: DataDir,
    systems: Mapping[str, Intervals],
    directory: Path,
    *,
    framings: Mapping[str, FrameLayout] | None = None,
) -> None:
    """Export the tokens of `systems` in every format.

    Parameters
    ----------
    data
        The data directory in which the tokens were discovered.
    systems
        Tokens as `read_classes` returns them, by system name.
    directory
        The output directory. Files in it that the user has edited are kept.
    framings
        Frame layout of the alignments, by system name. A system without an entry gets Kaldi's
        default frames.
    """
    results = Results.from_systems(data, systems)
    manifest = read_manifest(data.path)
    finder = SourceFinder(Path(manifest.cache_key["the corpus"])) if manifest else None
    with ManagedDirectory(directory).stage_files() as managed_directory:
        for task in make_export_tasks(managed_directory, results, framings or {}, finder=finder):
            task()


def make_export_tasks(
    directory: ManagedDirectory,
    results: Results,
    framings: Mapping[str, FrameLayout],
    *,
    finder: SourceFinder | None = None,
    baseline_directory: Path | None = None,
    decisions_id: str = "",
) -> list[Callable[[], None]]:
    """Return independent tasks that together write every format to `directory`, slowest first.

    Parameters
    ----------
    finder
        Finds the user's annotation files, of which the exports are then copies.
    baseline_directory
        Where to record the exported tiers, so that corrections to them can be imported.
    decisions_id
        Tells the decisions from those of other corpora; see `write_lexicon`.
    """
    data = results.data
    tasks: list[Callable[[], None]] = [
        partial(directory.write, "tokens.csv", format_token_csv(results))
    ]
    for name, tokens in results.systems.items():
        unit_lookup = UnitLookup(tokens)
        layout = framings.get(name) or FrameLayout.from_kaldi_defaults(data)
        discophon_chunks = format_discophon_units(results, unit_lookup)
        tasks += [
            partial(directory.write, f"discophon/{name}/units.jsonl", discophon_chunks),
            partial(write_alignments, data, unit_lookup, layout, directory, f"ali/{name}"),
            partial(directory.write, f"ctm/{name}.ctm", format_ctm(tokens)),
        ]
    for name, spellings in results.spellings.items():
        for stem, format_list in ("words", format_word_list), ("classes", format_class_list):
            lines = format_list(spellings, results.original_names)
            tasks.append(partial(directory.write, f"spellings/{name}/{stem}.csv", lines))
    for name, class_names in results.class_names.items():
        if class_names:
            tasks.append(partial(write_lexicon, results, name, decisions_id, directory))
    sources = finder.match_recordings(data.read_recording_names()) if finder else {}
    baselines = BaselineStore(baseline_directory)
    annotation_writer = AnnotationWriter(results, directory, sources, baselines)
    # One task per shard, with as many recordings as start in it. The last takes any remainder.
    first_recordings = np.unique(data.utterances.recordings[data.shard_offsets[:-1]]).tolist()
    for start, stop in pairwise([0, *first_recordings[1:], len(results.all_recordings)]):
        tasks.append(partial(annotation_writer.write_recordings, range(start, stop)))
    if (token_count := sum(map(len, results.systems.values()))) >= MAX_SPREADSHEET_ROWS:
        log.warning(
            "%s has %d rows, but spreadsheets load at most %d; filter it first, "
            "or read it with R or pandas",
            directory.path / "tokens.csv",
            token_count + 1,
            MAX_SPREADSHEET_ROWS,
        )
    return tasks
