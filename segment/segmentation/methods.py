"""The methods of stage 4 that choose boundaries by their boundariness, or take the user's."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from segment.core.arrays import Array, ArrayDict, BoolArray
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables, UserTablesMethod
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.numerics.peaks import find_peak_mask
from segment.segmentation.boundaries import (
    convert_mask_to_boundaries,
    filter_segment_lengths,
    find_rank_threshold,
    rank_scores,
)
from segment.segmentation.config import PeaksConfig, ThresholdConfig

RankingConfigT = TypeVar("RankingConfigT", bound=ThresholdConfig | PeaksConfig)


@dataclass(frozen=True)
class ThresholdModel(ArrayModel):
    """The lowest rank that becomes a boundary; None if every eligible frame does."""

    threshold: Array | None = None


class RankingMethod(Method[RankingConfigT, ThresholdModel]):
    """Of the eligible frames, the highest become boundaries, as many as give ``mean_length``."""

    model_type = ThresholdModel
    distributes_fit = True

    @abstractmethod
    def find_eligible_frames(self, scores: RaggedArray, frame_shift: float) -> BoolArray:
        """Return a mask of the frames before which a boundary may lie."""

    @abstractmethod
    def get_length_limits(self) -> tuple[float, float]:
        """Return the minimum and maximum seconds of a segment that is kept."""

    def fit(self, shards: ShardSource, context: FitContext) -> ThresholdModel:
        if not self.config.mean_length:
            return ThresholdModel()
        return ThresholdModel.from_arrays(context.run_task(self.find_threshold))

    def find_threshold(self, shards: ShardSource, context: FitContext, _: int) -> ArrayDict:
        """Task: find the threshold among the ranks of all shards."""
        threshold = find_rank_threshold(
            (self._load_ranks(shard).values for shard in shards),
            frame_count=sum(len(_load_scores(shard).values) for shard in shards),
            utterance_count=len(shards.corpus.durations),
            mean_length=self.config.mean_length / self.get_timing(shards).frame_shift,
        )
        return {"threshold": threshold}

    def transform_shard(self, model: ThresholdModel, shard: Shard) -> Tables:
        ranks, frame_shift = self._load_ranks(shard), shard.get_timing("boundariness").frame_shift
        boundary_mask = ranks.values >= (1 if model.threshold is None else model.threshold)
        boundaries = convert_mask_to_boundaries(ranks.with_values(boundary_mask))
        min_frames, max_frames = np.divide(self.get_length_limits(), frame_shift)
        kept = filter_segment_lengths(boundaries, min_frames=min_frames, max_frames=max_frames)
        return {"boundaries": boundaries, "kept": kept}

    def _load_ranks(self, shard: Shard) -> RaggedArray:
        scores, frame_shift = _load_scores(shard), shard.get_timing("boundariness").frame_shift
        eligible_mask = self.find_eligible_frames(scores, frame_shift)
        return scores.with_values(rank_scores(scores, eligible_mask, shard.create_rng()))


def _load_scores(shard: Shard) -> RaggedArray:
    return shard.load_table("boundariness", "boundariness")


class Threshold(RankingMethod[ThresholdConfig]):
    """Any frame may become a boundary."""

    def find_eligible_frames(self, scores: RaggedArray, frame_shift: float) -> BoolArray:
        return scores.positions > 0

    def get_length_limits(self) -> tuple[float, float]:
        return self.config.min_length, self.config.max_length


class Peaks(RankingMethod[PeaksConfig]):
    """Only peaks may become boundaries."""

    def find_eligible_frames(self, scores: RaggedArray, frame_shift: float) -> BoolArray:
        peak_mask = find_peak_mask(
            scores,
            prominence=self.config.prominence,
            edge=round(self.config.edge / frame_shift),
            spacing=round(self.config.spacing / frame_shift),
        )
        return peak_mask & (scores.values > 0) if self.config.positive else peak_mask

    def get_length_limits(self) -> tuple[float, float]:
        return 0, math.inf


class Given(UserTablesMethod):
    """The boundaries of --boundaries."""

    is_lightweight = True
