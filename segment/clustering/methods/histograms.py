"""Induced phones: clusters of the segments' histograms of VQ codes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from segment.clustering.config import HistogramsConfig
from segment.clustering.histograms import (
    classify_histograms,
    compute_code_histograms,
    fit_histogram_centroids,
)
from segment.clustering.landmarks import (
    compute_frame_spans,
    load_kept_indices,
    load_landmark_frames,
    load_landmarks,
)
from segment.core.arrays import Array, ArrayDict, FloatArray
from segment.core.errors import Failure
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables
from segment.core.shards import Shard, ShardSource
from segment.core.tokens import Tokens
from segment.segmentation.boundaries import convert_boundaries_to_segments


@dataclass(frozen=True)
class HistogramsModel(ArrayModel):
    """The centroid of each class, of shape (n_classes, n_codes)."""

    centres: FloatArray


class Histograms(Method[HistogramsConfig, HistogramsModel]):
    """Bisecting k-means on a sample of the histograms."""

    model_type = HistogramsModel
    distributes_fit = True

    def fit(self, shards: ShardSource, context: FitContext) -> HistogramsModel:
        segment_count = sum(len(load_kept_indices(shard)) for shard in shards)
        if not segment_count:
            raise Failure(
                "stage 4 kept no segment; give more speech, or widen segmentation.min_length and max_length"
            )
        fraction = np.array(self.config.max_segments / segment_count)
        return HistogramsModel.from_arrays(context.run_task(self.fit_centroids, fraction=fraction))

    def fit_centroids(
        self, shards: ShardSource, context: FitContext, _: int, fraction: Array
    ) -> ArrayDict:
        """Task: cluster a random `fraction` of the segments."""
        centroids = fit_histogram_centroids(
            map(self._load_histograms, shards),
            fraction=float(fraction),
            class_count=self.config.classes,
            rng=context.create_rng(),
        )
        return {"centres": centroids}

    def transform_shard(self, model: HistogramsModel, shard: Shard) -> Tables:
        segments = convert_boundaries_to_segments(load_landmarks(shard))
        kept = load_kept_indices(shard)
        classes = classify_histograms(self._load_histograms(shard), model.centres)
        tokens = Tokens(segments.utterance_indices[kept], segments.values[kept], classes)
        return tokens.to_tables(shard)

    def _load_histograms(self, shard: Shard) -> csr_array:
        codes, kept = shard.load_table("vq", "codes"), load_kept_indices(shard)
        starts, ends = compute_frame_spans(load_landmark_frames(shard, "vq", codes.lengths), codes)
        code_count = len(shard.source.get_input("vq").model_arrays["codebook"])
        return compute_code_histograms(
            codes.values, starts[kept], ends[kept], code_count=code_count, norm=self.config.norm
        )
