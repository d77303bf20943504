"""The classes of term discovery: connected components of the matches of stage 4."""

from dataclasses import dataclass

import numpy as np

from segment.clustering.config import GraphConfig
from segment.clustering.graph import cluster_match_graph
from segment.core.arrays import FloatArray, IntArray
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource, StageOutput
from segment.core.tokens import Tokens


@dataclass(frozen=True)
class GraphModel(ArrayModel):
    """The fields of the corpus's `Tokens`; `rows` are their utterance indices."""

    rows: IntArray
    spans: FloatArray
    classes: IntArray


class Graph(Method[GraphConfig, GraphModel]):
    """Clusters all matches at once, so `transform_shard` only selects a shard's tokens."""

    model_type = GraphModel
    is_lightweight = True

    def fit(self, shards: ShardSource, context: FitContext) -> GraphModel:
        segmentation = shards.get_input("segmentation")
        return GraphModel(*cluster_matches(segmentation, shards.corpus.durations, self.config))

    def transform_shard(self, model: GraphModel, shard: Shard) -> Tables:
        return Tokens(model.rows, model.spans, model.classes).select_shard(shard).to_tables(shard)


def cluster_matches(
    segmentation: StageOutput, durations: FloatArray, config: GraphConfig
) -> Tokens:
    """Return the tokens, in time order, of the output of ``repeats`` on utterances of `durations`."""
    model = segmentation.model_arrays
    matches, offsets = model["matches"][model["similarities"] >= config.threshold], model["offsets"]
    spans, classes = cluster_match_graph(matches, overlap=config.overlap)
    order = np.lexsort((classes, spans[:, 1], spans[:, 0]))
    utterance_indices = np.searchsorted(offsets, spans[order, 0], "right") - 1
    boundaries = RaggedArray.from_groups(
        (spans[order] - offsets[utterance_indices, None]).ravel(),
        np.repeat(utterance_indices, 2),
        len(durations),
    )
    times = segmentation.timing.convert_boundaries_to_seconds(boundaries).values.reshape(-1, 2)
    times = times.clip(0, durations[utterance_indices, None])
    return Tokens(utterance_indices, times, classes[order])
