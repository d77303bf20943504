"""The methods of stage 2: fit a codebook, and give each frame the index of its nearest centroid."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segment.core.arrays import FloatArray
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables
from segment.core.shards import Shard, ShardSource
from segment.numerics.kmeans import fit_bisecting_kmeans, fit_kmeans
from segment.numerics.nearest_centroid import find_nearest_centroids
from segment.vq.config import CodebookConfig

log = logging.getLogger(__name__)
_MAX_SAMPLE_VALUES = 1 << 24  # bounds the sample's memory for any feature dimension


@dataclass(frozen=True)
class CodebookModel(ArrayModel):
    """The centroids, of shape (n_codes, n_dims)."""

    codebook: FloatArray


class CodebookMethod(Method[CodebookConfig, CodebookModel]):
    """A codebook that `fit_centroids` fits to a sample of the frames."""

    model_type = CodebookModel
    fit_centroids: ClassVar[Callable[..., FloatArray]]

    def get_sample_size(self, feature_dimension: int) -> int:
        """Return the maximum number of frames that the codebook is fitted on."""
        memory_bound = max(_MAX_SAMPLE_VALUES // feature_dimension, 4 * self.config.size)
        return min(self.config.size * self.config.frames_per_code, memory_bound)

    def fit_codebook(self, sample: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Fit at most ``size`` centroids to `sample`, of shape (n_frames, n_dims)."""
        return type(self).fit_centroids(
            sample, cluster_count=self.config.size, iteration_count=self.config.iterations, rng=rng
        )

    def fit(self, shards: ShardSource, context: FitContext) -> CodebookModel:
        features, rng = shards.get_input("feats"), context.create_rng()
        sample = features.sample_frames(self.get_sample_size(features.feature_dimension), rng)
        codebook = self.fit_codebook(sample, rng)
        if len(codebook) < self.config.size:
            log.warning("the frames only allow %d of %d codes", len(codebook), self.config.size)
        return CodebookModel(codebook)

    def transform_shard(self, model: CodebookModel, shard: Shard) -> Tables:
        frames = shard.load_features()
        codes, _ = find_nearest_centroids(frames.values, model.codebook)
        return {"codes": frames.with_values(codes)}


class Bisecting(CodebookMethod):
    """A codebook by bisecting k-means."""

    fit_centroids = fit_bisecting_kmeans


class KMeans(CodebookMethod):
    """A codebook by Lloyd's k-means."""

    fit_centroids = fit_kmeans
