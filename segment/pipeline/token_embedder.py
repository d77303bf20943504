"""Fixed-length vectors for any spans of a corpus, in the features that a system clusters."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from segment.clustering.token_classes import pool_tokens
from segment.core.arrays import FloatArray, IntArray
from segment.core.blocks import split_into_blocks
from segment.core.intervals import Intervals
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.registry import create_method
from segment.core.shards import Shard, ShardSource
from segment.core.stages import ROLE_STAGES
from segment.core.tokens import Tokens
from segment.decisions.matching import TokenIndex
from segment.io.datadir import DataDir
from segment.pipeline.archives import ArchiveOutput, read_model_arrays
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import CacheKey, read_manifest
from segment.pipeline.trained import migrate_output

_PART_COUNT = 4
_SHARDS_PER_BATCH = 8  # whose vectors are in memory together


class TokenEmbedder:
    """Pools the frames that the stage 5 output `clustering_name` has learned, or else its input's."""

    def __init__(self, layout: ExperimentLayout, clustering_name: str, data: DataDir) -> None:
        directory = layout.get_output_directory(clustering_name)
        cache_key = _read_cache_key(layout, clustering_name)
        config, arrays = migrate_output("clustering", cache_key, read_model_arrays(directory))
        self._load_frames: Callable[[Shard], RaggedArray] = Shard.load_features
        if hasattr(method := create_method(config), "encode_shard"):
            self._load_frames = partial(method.encode_shard, method.model_type.from_arrays(arrays))
        names = {role: name for role, (name, _) in cache_key["inputs"].items()}
        names.setdefault("feats", _find_features_name(layout, clustering_name))
        outputs = {
            name: ArchiveOutput(layout.get_output_directory(name), data) for name in names.values()
        }
        self._shards = ShardSource(data, {role: outputs[name] for role, name in names.items()})
        self._utterance_index = TokenIndex(data.utterances)

    def iterate_embeddings(self, spans: Intervals) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield, for each shard, rows of `spans` and their unit vectors. Spans without speech have none."""
        corpus = self._shards.corpus
        queries, rows, _ = self._utterance_index.find_overlaps(spans)
        starts = np.maximum(spans.starts[queries], corpus.utterances.starts[rows])
        ends = np.minimum(spans.ends[queries], corpus.utterances.ends[rows])
        # Each span is cut to the utterance that holds most of it.
        pairs = np.lexsort((starts - ends, queries))
        pairs = pairs[np.unique(queries[pairs], return_index=True)[1]]
        pairs = pairs[np.argsort(rows[pairs], kind="stable")]
        times = np.column_stack([starts, ends])[pairs] - corpus.utterances.starts[rows[pairs], None]
        tokens = Tokens(rows[pairs], times, queries[pairs])  # with each span's row as its class

        def embed_shard(shard_index: int) -> tuple[IntArray, FloatArray]:
            shard = self._shards.load_shard(shard_index)
            members, frames = tokens.select_shard(shard), self._load_frames(shard)
            timing = shard.get_timing("feats")
            return members.classes, pool_tokens(frames, timing, members, part_count=_PART_COUNT)

        has_spans = np.bincount(tokens.utterance_indices, minlength=len(corpus.durations)) > 0
        shard_indices = corpus.find_shards_containing(has_spans)
        for batch in split_into_blocks(len(shard_indices), _SHARDS_PER_BATCH):
            yield from map_threads(embed_shard, shard_indices[batch])


def _read_cache_key(layout: ExperimentLayout, output_name: str) -> CacheKey:
    manifest = read_manifest(layout.get_output_directory(output_name))
    assert manifest
    return manifest.cache_key


def _find_features_name(layout: ExperimentLayout, output_name: str) -> str:
    """Return the output of stage 1 that `output_name` derives from, by the earliest of its inputs."""
    inputs = _read_cache_key(layout, output_name)["inputs"]
    role = next((role for role in ROLE_STAGES if role in inputs), None)
    return _find_features_name(layout, inputs[role][0]) if role else output_name
