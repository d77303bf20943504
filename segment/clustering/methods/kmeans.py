"""The method of stage 5 that clusters the segments of stage 4 as they are."""

import logging
from dataclasses import dataclass

import numpy as np

from segment.clustering.config import KMeansConfig
from segment.clustering.landmarks import load_kept_indices, load_landmarks
from segment.clustering.token_classes import TokenClasses, pool_tokens
from segment.core.arrays import FloatArray, IntArray
from segment.core.errors import Failure
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.tokens import Tokens
from segment.features.reduction import sample_pca_frames
from segment.numerics.pca import fit_pca, project_pca
from segment.segmentation.boundaries import convert_boundaries_to_segments

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KMeansModel(ArrayModel):
    """Two projections, each a mean and axes, and the clusters.

    Attributes
    ----------
    frame_mean, frame_axes : shapes (n_dims,), (n_dims, n_frame_axes)
        Project and partly whiten the frames.
    segment_mean, segment_axes, means, classes
        The `TokenClasses`.
    """

    frame_mean: FloatArray
    frame_axes: FloatArray
    segment_mean: FloatArray
    segment_axes: FloatArray
    means: FloatArray
    classes: IntArray

    @property
    def feature_dimension(self) -> int:
        """The dimension of the projected frames."""
        return int(self.frame_axes.shape[1])


class KMeans(Method[KMeansConfig, KMeansModel]):
    """Fits a bounded sample of utterances. Its projected frames also serve ``segment search``."""

    model_type = KMeansModel

    def fit(self, shards: ShardSource, context: FitContext) -> KMeansModel:
        config, rng = self.config, context.create_rng()
        sample = sample_pca_frames(shards, rng)
        frame_mean, frame_axes = fit_pca(sample, component_count=config.max_dims)
        frame_axes /= (project_pca(sample, frame_mean, frame_axes).var(axis=0) + 1e-6) ** 0.25
        mask = shards.corpus.sample_utterances(config.max_training, rng)

        def pool_members(shard: Shard, members: IntArray) -> FloatArray:
            segments, pooled = self._pool_segments(shard, frame_mean, frame_axes)
            return pooled[np.isin(segments.utterance_indices, members)]

        pooled = np.concatenate(shards.map_sample(pool_members, mask))
        if not len(pooled):
            raise Failure("stage 4 kept no segment; give more speech, or other boundaries")
        seconds = shards.corpus.durations[mask].sum()
        clusters = TokenClasses.fit(
            pooled,
            axis_count=config.max_dims,
            class_count=config.classes or max(1, int(config.classes_per_second * seconds)),
            means_per_class=config.means_per_class,
            rng=rng,
        )
        log.info("the model has %d classes", clusters.classes.max() + 1)
        return KMeansModel(frame_mean, frame_axes, *clusters)

    def transform_shard(self, model: KMeansModel, shard: Shard) -> Tables:
        tokens, pooled = self._pool_segments(shard, model.frame_mean, model.frame_axes)
        clusters = TokenClasses(model.segment_mean, model.segment_axes, model.means, model.classes)
        return tokens._replace(classes=clusters.assign_classes(pooled)).to_tables(shard)

    def encode_shard(self, model: KMeansModel, shard: Shard) -> RaggedArray:
        """Return the projected frames of `shard`, of shape (n_frames, model.feature_dimension)."""
        frames = shard.load_features()
        return frames.with_values(project_pca(frames.values, model.frame_mean, model.frame_axes))

    def encode_clip(self, model: KMeansModel, frames: FloatArray, _: float) -> FloatArray:
        """Project one clip's normalised `frames`."""
        return project_pca(frames.astype(np.float32), model.frame_mean, model.frame_axes)

    def _pool_segments(
        self, shard: Shard, frame_mean: FloatArray, frame_axes: FloatArray
    ) -> tuple[Tokens, FloatArray]:
        """Return the kept segments as tokens of class 0, and a unit vector for each."""
        frames, kept = shard.load_features(), load_kept_indices(shard)
        frames = frames.with_values(project_pca(frames.values, frame_mean, frame_axes))
        segments = convert_boundaries_to_segments(load_landmarks(shard))
        tokens = Tokens(segments.utterance_indices[kept], segments.values[kept], 0 * kept)
        timing = shard.get_timing("feats")
        return tokens, pool_tokens(frames, timing, tokens, part_count=self.config.parts)
