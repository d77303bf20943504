"""The methods of stage 3. Each gives one boundariness value before every frame."""

import logging
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segment.boundariness.config import (
    ChangeConfig,
    CodeMeasureConfig,
    DissimilarityConfig,
    DistanceConfig,
    ExtendedContextConfig,
    MinimumPairDistanceConfig,
    SonorityConfig,
)
from segment.boundariness.distances import (
    compute_change_scores,
    compute_dissimilarity_scores,
    compute_extended_context_distances,
    compute_frame_distances,
    compute_minimum_pair_distances,
    estimate_rho,
    measure_context_distances,
)
from segment.boundariness.prediction import (
    NgramCounts,
    NgramScores,
    compute_entropy_scores,
    compute_transition_scores,
    fit_entropy_model,
    fit_transition_model,
)
from segment.boundariness.sonority import compute_negative_sonority
from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, ConfigT, Method, Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.timing import convert_seconds_to_frames

log = logging.getLogger(__name__)
_RHO_SAMPLE_FRAMES = 100_000


class FrameMeasure(Method[ConfigT, ArrayModel]):
    """The base class of the measures that need no model."""

    @abstractmethod
    def score_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        """Return the boundariness before each of `frames`, which are `frame_shift` seconds apart."""

    def transform_shard(self, model: ArrayModel, shard: Shard) -> Tables:
        frame_shift = shard.get_timing("cut_feats").frame_shift
        return {"boundariness": self.score_frames(shard.load_features("cut_feats"), frame_shift)}


class Distance(FrameMeasure[DistanceConfig]):
    """b_d."""

    def score_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        return compute_frame_distances(frames)


class MinimumPairDistance(FrameMeasure[MinimumPairDistanceConfig]):
    """b_m."""

    def score_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        width = convert_seconds_to_frames(self.config.width, frame_shift)
        return compute_minimum_pair_distances(frames, width=width)


class Change(FrameMeasure[ChangeConfig]):
    """Spectral change."""

    def score_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        width = convert_seconds_to_frames(self.config.width, frame_shift)
        return compute_change_scores(frames, width=width)


class Dissimilarity(FrameMeasure[DissimilarityConfig]):
    """Smoothed cosine distance."""

    def score_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        width = convert_seconds_to_frames(self.config.width, frame_shift)
        return compute_dissimilarity_scores(frames, width=width)


class Sonority(FrameMeasure[SonorityConfig]):
    """Negated sonority."""

    def score_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        return compute_negative_sonority(frames, self.config, frame_shift=frame_shift)


@dataclass(frozen=True)
class ContextModel(ArrayModel):
    """The scalar `rho`: the distance by which a context frame differs from its frame."""

    rho: FloatArray


class ExtendedContext(Method[ExtendedContextConfig, ContextModel]):
    """b_e."""

    model_type = ContextModel
    distributes_fit = True

    def fit(self, shards: ShardSource, context: FitContext) -> ContextModel:
        results = context.map_shards(self.sample_distances)
        rho = estimate_rho(np.concatenate([result["distances"] for result in results]))
        log.info("rho is %.3f for a median context of %g s", rho, self.config.context)
        return ContextModel(np.array(rho))

    def sample_distances(self, shards: ShardSource, _: FitContext, shard_index: int) -> ArrayDict:
        """Task: measure the context distances of evenly spaced frames of a shard."""
        frames = shards.load_shard(shard_index).load_features("cut_feats")
        frame_shift = self.get_timing(shards).frame_shift
        stride = 1 + int(shards.corpus.durations.sum() / frame_shift / _RHO_SAMPLE_FRAMES)
        rows = np.arange(0, len(frames.values), stride)
        context_frames = convert_seconds_to_frames(self.config.context, frame_shift)
        return {"distances": measure_context_distances(frames, rows, context=context_frames)}

    def transform_shard(self, model: ContextModel, shard: Shard) -> Tables:
        centroids = None
        if self.config.centroids:
            codebook = shard.source.get_input("cut_vq").model_arrays["codebook"]
            centroids = codebook[shard.load_table("cut_vq", "codes").values]
        frame_shift = shard.get_timing("cut_feats").frame_shift
        scores = compute_extended_context_distances(
            shard.load_features("cut_feats"),
            rho=float(model.rho),
            width=convert_seconds_to_frames(self.config.width, frame_shift),
            centroids=centroids,
        )
        return {"boundariness": scores}


@dataclass(frozen=True)
class NgramModel(ArrayModel):
    """The fields of `NgramScores`."""

    keys: IntArray
    scores: FloatArray


class _NgramMeasure(Method[CodeMeasureConfig, NgramModel]):
    """A table of scores for the n-grams of VQ codes, estimated from the counts of all shards."""

    model_type = NgramModel
    distributes_fit = True
    order: ClassVar[int]
    fit_scores: ClassVar[Callable[[NgramCounts], NgramScores]]
    score_codes: ClassVar[Callable[[RaggedArray, NgramScores], RaggedArray]]

    def fit(self, shards: ShardSource, context: FitContext) -> NgramModel:
        results = context.map_shards(self.count_ngrams)
        counts = NgramCounts.merge_counts(NgramCounts(**result) for result in results)
        return NgramModel(**vars(type(self).fit_scores(counts)))

    def count_ngrams(self, shards: ShardSource, _: FitContext, shard_index: int) -> ArrayDict:
        """Task: count the n-grams of a shard."""
        codes = shards.load_shard(shard_index).load_table("cut_vq", "codes")
        return vars(NgramCounts.from_codes(codes, order=self.order))

    def transform_shard(self, model: NgramModel, shard: Shard) -> Tables:
        codes, scores = shard.load_table("cut_vq", "codes"), NgramScores(model.keys, model.scores)
        return {"boundariness": type(self).score_codes(codes, scores)}


class Transition(_NgramMeasure):
    """b_t."""

    order, fit_scores, score_codes = 2, fit_transition_model, compute_transition_scores


class Entropy(_NgramMeasure):
    """b_h."""

    order, fit_scores, score_codes = 3, fit_entropy_model, compute_entropy_scores
