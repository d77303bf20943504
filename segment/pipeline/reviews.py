"""Opening a finished experiment for review, without a run: its tokens, decisions and applied corpora."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from segment.core.errors import Failure, format_count, format_truncated_list
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.core.tokens import Tokens
from segment.corpus.index import RECIPE_MARKER
from segment.decisions.records import Recording, RecordingLookup, list_recordings
from segment.decisions.review import Clustering
from segment.decisions.state import DecisionState
from segment.io.datadir import DataDir
from segment.io.files import compute_digest, read_json, write_json
from segment.io.npz import read_arrays
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import read_manifest
from segment.pipeline.settings import read_remembered_options
from segment.pipeline.snapshot import resolve_decisions_path

log = logging.getLogger(__name__)

GATHERED_NAME = "gathered.npz"
"""The file of a review output with the gathered tokens' rows in the clustering, and their entries."""


def find_decisions_path(recipe_directory: Path, layout: ExperimentLayout) -> Path | None:
    """Return the absolute path of the store that runs of `layout` read, or None if they read none.

    `recipe_directory` may also be the experiment directory itself, or an OUT of ``segment apply``.
    """
    directory = Path(os.path.abspath(recipe_directory))
    if directory == Path(os.path.abspath(layout.path)) and not (directory / RECIPE_MARKER).exists():
        recipes = (each for each in directory.parents if (each / "run.sh").exists())
        directory = next(recipes, directory.parent)
    return resolve_decisions_path(read_remembered_options(layout) or {}, directory)


def read_clustering(
    layout: ExperimentLayout, system_name: str, data: DataDir, lookup: RecordingLookup | None = None
) -> Clustering:
    """Read a system's tokens as its method found them, in the order of `Spellings`.

    The gathered tokens are those of its last run with decisions. A `lookup` starts with the recordings of `data`.
    """
    clustering, review = (
        layout.get_role_link(system_name, role) for role in ("clustering", "review")
    )
    return open_clustering(data, clustering, review, lookup)


def _read_tokens(clustering_directory: Path, data: DataDir) -> Intervals:
    """Read the sorted tokens of an output of a clustering method, labelled by class number."""
    output = ArchiveOutput(clustering_directory, data)
    spans, classes = (
        RaggedArray.concatenate_utterances([output.load_table(name, i) for i in data.shard_indices])
        for name in ("segments", "classes")
    )
    tokens = Tokens(
        spans.utterance_indices, spans.values.reshape(-1, 2), classes.values.astype(int)
    )
    return tokens.to_intervals(data.utterances).sort_rows()


def open_clustering(
    data: DataDir,
    clustering_directory: Path,
    review_directory: Path | None = None,
    lookup: RecordingLookup | None = None,
) -> Clustering:
    """Read the tokens in `clustering_directory`, with what was gathered in `review_directory`, if it exists."""
    tokens = _read_tokens(clustering_directory, data)
    lookup = lookup or RecordingLookup(list_recordings(data))
    manifest = read_manifest(clustering_directory)
    method = manifest.cache_key["method"] if manifest else ""
    if not (review_directory and (path := review_directory / GATHERED_NAME).exists()):
        return Clustering(tokens, lookup, method=method)
    arrays = read_arrays(path, hint="run the recipe again")
    tokens = replace(tokens, label_names=list(map(str, range(int(arrays["class_count"])))))
    gathered = replace(tokens.select_rows(arrays["rows"]), labels=arrays["entry_ids"])
    inherited = np.reshape(arrays["inherited"], (-1, 2)).tolist()
    return Clustering(tokens, lookup, gathered, inherited, method)


def record_applied_directory(layout: ExperimentLayout, output_directory: Path) -> None:
    """Remember that ``segment apply`` has labelled a corpus with `layout`'s models, if that is writable."""
    path = output_directory.resolve()
    record = {"absolute": str(path), "relative": os.path.relpath(path, layout.path.resolve())}
    try:
        layout.applied_directory.mkdir(exist_ok=True)
        # With a file for each, concurrent commands need no lock.
        write_json(layout.applied_directory / f"{compute_digest(str(path))}.json", record)
    except OSError as error:
        log.info("%s: %s, so its search will not cover %s", layout.path, error.strerror, path)


def list_applied_directories(layout: ExperimentLayout) -> list[Path]:
    """Return the recorded directories that still exist, whether or not they moved along with `layout`."""
    directories: set[Path] = set()
    for record_path in layout.applied_directory.glob("*.json"):
        if record := read_json(record_path, absolute=str, relative=str):
            paths = (layout.path.resolve() / record[key] for key in ("relative", "absolute"))
            found = [path for path in paths if ExperimentLayout(path).list_trained_systems()]
            directories.update(path.resolve() for path in found[:1])
    return sorted(directories)


def describe_missing_recordings(
    state: DecisionState, layout: ExperimentLayout, data: DataDir
) -> list[str]:
    """Return a message if some decisions are about recordings that `data` and all applied corpora lack."""
    spans = [*state.transcripts, *(span for each in state.verdicts.values() for span in each)]
    spans += [span for entry in state.entries.values() for span, _ in entry.members]
    missing = {span.recording for span in spans}
    missing = _remove_recordings(missing, data)
    for directory in list_applied_directories(layout):
        if missing:
            with suppress(Failure, OSError):  # its data directory may be deleted or being rewritten
                applied_data = DataDir.read(ExperimentLayout(directory).find_data_directory())
                missing = _remove_recordings(missing, applied_data)
    if not missing:
        return []
    return [
        f"the decisions about {format_count(len(missing), 'recording')} are kept but not used, since "
        "the corpus has no speech in a recording of that name and duration: "
        + format_truncated_list(sorted(recording.name for recording in missing))
    ]


def _remove_recordings(recordings: set[Recording], data: DataDir) -> set[Recording]:
    """Return those of `recordings` that `data` lacks."""
    lookup = RecordingLookup(list_recordings(data))
    return {recording for recording in recordings if lookup.find_index(recording) < 0}
