"""What the pages show that takes long to compute: tightness, typicality and the gold.

A process of its own, ``python -m segment.serve.statistics EXP FILE SYSTEM...``, stores these once for
each clustering, so that the server answers meanwhile.
"""

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from segment import __version__
from segment.core.arrays import Array, ArrayDict, FloatArray
from segment.core.intervals import Intervals
from segment.export.results import Results
from segment.io.datadir import DataDir
from segment.io.files import compute_digest
from segment.io.npz import read_arrays, write_arrays
from segment.io.signatures import get_file_signature
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import read_manifest
from segment.pipeline.reviews import read_clustering
from segment.report.budget import Budget, encode_json
from segment.report.classes import ClassTable
from segment.report.overview import format_corpus_statistics
from segment.report.system_reader import open_features

_VERSION = 1
_GOLD_COLUMNS = ("recordings", "starts", "ends", "labels")


@dataclass(frozen=True)
class SystemStatistics:
    """A clustering's `class_data` and `label_index` as JSON, and each token's `typicality` or NaN."""

    class_data: bytes
    label_index: bytes
    typicality: FloatArray
    purity_tier: str | None


@dataclass(frozen=True)
class Statistics:
    """The overview's figures by title, the gold tiers, and the statistics of each system."""

    corpus: dict[str, str]
    gold: dict[str, Intervals] = field(default_factory=dict)
    systems: dict[str, SystemStatistics] = field(default_factory=dict)


def get_statistics_path(
    layout: ExperimentLayout, data: DataDir, system_names: Sequence[str]
) -> Path:
    """Return the file for the current clusterings and gold."""
    manifests = {
        name: read_manifest(layout.get_role_link(name, "clustering")) for name in system_names
    }
    key = [
        [__version__, _VERSION],
        [[name, manifest and manifest.digest] for name, manifest in manifests.items()],
        [get_file_signature(path) for path in sorted(data.path.glob("gold.*"))],
    ]
    return layout.search_directory / f"classes.{compute_digest(json.dumps(key))[:16]}.npz"


def read_statistics(path: Path, data: DataDir) -> Statistics:
    """Read what `write_statistics` wrote."""
    arrays = read_arrays(path)
    header, names = json.loads(arrays["header"].tobytes()), data.utterances.recording_names
    gold = {}
    for tier, label_names in header["gold"].items():
        recordings, starts, ends, labels = (arrays[f"{tier}/{key}"] for key in _GOLD_COLUMNS)
        gold[tier] = Intervals(names, recordings, starts, ends, label_names, labels)
    systems = {
        name: SystemStatistics(
            arrays[f"{index}/classes"].tobytes(),
            arrays[f"{index}/labels"].tobytes(),
            arrays[f"{index}/typicality"],
            purity_tier,
        )
        for index, (name, purity_tier) in enumerate(header["systems"].items())
    }
    return Statistics(header["corpus"], gold, systems)


def write_statistics(layout: ExperimentLayout, path: Path, system_names: Sequence[str]) -> None:
    """Compute the statistics, store them at `path`, and delete those of earlier clusterings."""
    data = DataDir.read(layout.find_data_directory())
    tokens = {name: read_clustering(layout, name, data).tokens for name in system_names}
    results = Results.from_systems(data, tokens)
    arrays: ArrayDict = {
        f"{tier}/{key}": getattr(gold, key)
        for tier, gold in results.gold.items()
        for key in _GOLD_COLUMNS
    }
    purity_tiers = {}
    for index, name in enumerate(system_names):
        classes = ClassTable(results, name, open_features(layout, data, name))
        typicality = np.full(len(classes.tokens), np.nan, np.float32)
        typicality[classes.sample_indices] = classes.typicality
        class_data = {"rows": list(classes.iterate_rows())} | classes.describe_charts()
        arrays |= {
            f"{index}/classes": _encode_value(class_data),
            f"{index}/labels": _encode_value(classes.index_gold_labels(Budget(math.inf))),
            f"{index}/typicality": typicality,
        }
        purity_tiers[name] = classes.purity_tier
    header = {
        "corpus": format_corpus_statistics(results),
        "gold": {tier: gold.label_names for tier, gold in results.gold.items()},
        "systems": purity_tiers,
    }
    if get_statistics_path(layout, data, system_names) == path:  # a run may have changed the inputs
        path.parent.mkdir(exist_ok=True)
        write_arrays(path, arrays | {"header": _encode_value(header)})
        for old_path in set(path.parent.glob("classes.*.npz")) - {path}:
            old_path.unlink(missing_ok=True)


def _encode_value(value: Any) -> Array:
    return np.frombuffer(encode_json(value).encode(errors="replace"), np.uint8)


if __name__ == "__main__":
    write_statistics(ExperimentLayout(Path(sys.argv[1])), Path(sys.argv[2]), sys.argv[3:])
