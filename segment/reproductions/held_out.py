"""Duran et al.'s method with held-out data: all is fitted on the first 70% of the speech."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment.boundariness.config import ExtendedContextConfig
from segment.boundariness.distances import (
    compute_extended_context_distances,
    compute_frame_distances,
    compute_minimum_pair_distances,
    estimate_rho,
    measure_context_distances,
)
from segment.boundariness.prediction import (
    NgramCounts,
    compute_entropy_scores,
    compute_transition_scores,
    fit_entropy_model,
    fit_transition_model,
)
from segment.clustering.histograms import (
    KMEANS_ITERATION_COUNT,
    classify_histograms,
    compute_code_histograms,
)
from segment.clustering.landmarks import compute_frame_spans
from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.intervals import Intervals, encode_time_keys
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming, convert_seconds_to_frames
from segment.numerics.kmeans import (
    compute_bisection_labels,
    compute_cluster_means,
    fit_bisecting_kmeans,
)
from segment.numerics.nearest_centroid import find_nearest_centroids
from segment.reproductions.runner import DURAN_SYSTEM
from segment.reproductions.study import InsufficientDataError, Study
from segment.segmentation.boundaries import (
    convert_mask_to_boundaries,
    filter_segment_lengths,
    find_rank_threshold,
    rank_scores,
)
from segment.segmentation.config import ThresholdConfig
from segment.vq.config import BisectingConfig

TRAINING_FRACTION = 0.7
BOUNDARINESS_MEASURES = ("b_t", "b_h", "b_d", "b_m", "b_e")
_SENTENCE_MAX_FRACTION = 0.05  # of a speaker's speech; a shorter recording counts as one sentence
_RHO_SAMPLE_STRIDE = 7


@dataclass(frozen=True)
class Segments:
    """Segments of a `HeldOutCorpus`. Every attribute has shape (n_segments,).

    Attributes
    ----------
    starts, ends
        The first frame index and one past the last, in the concatenated frames.
    keep_mask
        Whether the segment passes the length filter.
    training_mask
        Whether the segment is in the training set.
    """

    starts: IntArray
    ends: IntArray
    keep_mask: BoolArray
    training_mask: BoolArray


@dataclass
class HeldOutCorpus:
    """Utterances with gold phones, which `training_mask` splits into a training and a test set."""

    utterances: Intervals
    frames: RaggedArray
    timing: FrameTiming
    training_mask: BoolArray
    rng: np.random.Generator

    @classmethod
    def from_study(cls, study: Study, speakers: list[str]) -> HeldOutCorpus:
        """Load and split the speech of each of `speakers`, or of every speaker if that is empty."""
        data, features = study.data, study.open_output(DURAN_SYSTEM, "feats")
        utterance_mask = data.utterances.match_labels(*(speakers or data.utterances.label_names))
        utterance_mask &= np.isin(data.utterances.recordings, study.read_gold("phn").recordings)
        utterances = data.utterances.select_rows(utterance_mask)
        training_mask = np.zeros(len(utterances), bool)
        for speaker in np.unique(utterances.labels):
            speaker_mask = utterances.labels == speaker
            training_mask[speaker_mask] = _compute_training_mask(
                utterances.select_rows(speaker_mask)
            )
        if training_mask.all():
            raise InsufficientDataError(
                "there is too little speech with gold phones for a held-out test set"
            )
        frames = RaggedArray.concatenate_utterances(
            [
                features.load_features(shard_index).select_utterances(
                    np.flatnonzero(utterance_mask[data.get_shard_slice(shard_index)])
                )
                for shard_index in data.shard_indices
            ]
        )
        timing = FrameTiming(
            features.timing.frame_shift, features.timing.first_centres[utterance_mask]
        )
        return cls(utterances, frames, timing, training_mask, study.create_rng())

    def select_training_set(self, table: RaggedArray) -> RaggedArray:
        """Return the training utterances of the per-frame `table`."""
        return table.select_utterances(np.flatnonzero(self.training_mask))

    @cached_property
    def frame_time_keys(self) -> np.ndarray:
        """The recording and the centre of each frame, in the form of `encode_time_keys`."""
        utterance_indices = self.frames.utterance_indices
        seconds = self.timing.convert_boundaries_to_seconds(
            self.frames.with_values(self.frames.positions + 0.5)
        ).values
        return encode_time_keys(
            self.utterances.recordings[utterance_indices],
            self.utterances.starts[utterance_indices] + seconds + 1e-9,
        )

    def label_frames(self, tier: Intervals) -> IntArray:
        """Return each frame's label index in `tier` plus 1, or 0 for a frame outside `tier`."""
        return np.append(tier.labels + 1, 0)[tier.find_covering_rows(self.frame_time_keys)]

    @cached_property
    def codebook(self) -> FloatArray:
        """The paper's 1,000 centroids, fitted on a sample of the training set."""
        frames, config = self.select_training_set(self.frames).values, BisectingConfig()
        sample = frames[self.rng.permutation(len(frames))[: config.size * config.frames_per_code]]
        return fit_bisecting_kmeans(
            sample, cluster_count=config.size, iteration_count=config.iterations, rng=self.rng
        )

    @cached_property
    def codes(self) -> RaggedArray:
        """The index of each frame's nearest centroid in `codebook`."""
        return self.frames.with_values(find_nearest_centroids(self.frames.values, self.codebook)[0])

    def compute_boundariness(self, measure: str) -> RaggedArray:
        """Compute `measure`, one of `BOUNDARINESS_MEASURES`, with the paper's constants."""
        width = convert_seconds_to_frames(ExtendedContextConfig().width, self.timing.frame_shift)
        match measure:
            case "b_t":
                counts = NgramCounts.from_codes(self.select_training_set(self.codes), order=2)
                return compute_transition_scores(self.codes, fit_transition_model(counts))
            case "b_h":
                counts = NgramCounts.from_codes(self.select_training_set(self.codes), order=3)
                return compute_entropy_scores(self.codes, fit_entropy_model(counts))
            case "b_d":
                return compute_frame_distances(self.frames)
            case "b_m":
                return compute_minimum_pair_distances(self.frames, width=width)
        training_frames = self.select_training_set(self.frames)
        sample_indices = np.arange(0, len(training_frames.values), _RHO_SAMPLE_STRIDE)
        rho = estimate_rho(
            measure_context_distances(training_frames, sample_indices, context=width)
        )
        return compute_extended_context_distances(
            self.frames, rho=rho, width=width, centroids=self.codebook[self.codes.values]
        )

    def find_segments(
        self,
        boundariness: RaggedArray,
        mean_seconds: float,
        rng: np.random.Generator,
        candidate_mask: BoolArray | None = None,
    ) -> Segments:
        """Segment at the threshold that gives the training set a mean length of `mean_seconds`.

        Parameters
        ----------
        boundariness
            One score per frame.
        rng
            Breaks ties between equal scores.
        candidate_mask : shape (n_frames,)
            The frames that may start a segment; by default all but an utterance's first.
        """
        if candidate_mask is None:
            candidate_mask = boundariness.positions > 0
        ranks = boundariness.with_values(rank_scores(boundariness, candidate_mask, rng))
        training_ranks = self.select_training_set(ranks)
        frame_shift, config = self.timing.frame_shift, ThresholdConfig()
        min_rank = find_rank_threshold(
            [training_ranks.values],
            frame_count=len(training_ranks.values),
            utterance_count=len(training_ranks),
            mean_length=mean_seconds / frame_shift,
        )
        boundaries = convert_mask_to_boundaries(ranks.with_values(ranks.values >= min_rank))
        keep_mask = filter_segment_lengths(
            boundaries,
            min_frames=config.min_length / frame_shift,
            max_frames=config.max_length / frame_shift,
        )
        return Segments(
            *compute_frame_spans(boundaries, boundariness),
            keep_mask.values,
            self.training_mask[keep_mask.utterance_indices],
        )


def induce_phones(
    symbols: IntArray,
    segments: Segments,
    query_mask: BoolArray,
    *,
    inventory_sizes: list[int],
    rng: np.random.Generator,
    norm: str = "sum",
) -> list[IntArray]:
    """Cluster the histograms of the kept training segments, and classify the query segments.

    Parameters
    ----------
    symbols : shape (n_frames,)
        The code or gold label of each frame.
    query_mask : shape (n_segments,)
        The segments to classify.
    inventory_sizes
        Numbers of clusters. One run of bisecting k-means yields all of them.
    norm
        The normalisation of `compute_code_histograms`.

    Returns
    -------
    classes : list of arrays of shape (n_queries,)
        The induced phone of each query segment, for each of `inventory_sizes`.
    """
    training_mask = segments.keep_mask & segments.training_mask
    if not training_mask.any() or not query_mask.any():
        raise InsufficientDataError("the training set or the test set has no usable segment")
    training_histograms, query_histograms = (
        compute_code_histograms(
            symbols,
            segments.starts[mask],
            segments.ends[mask],
            code_count=int(symbols.max()) + 1,
            norm=norm,
        )
        for mask in (training_mask, query_mask)
    )
    clusterings = compute_bisection_labels(
        training_histograms,
        cluster_counts=inventory_sizes,
        iteration_count=KMEANS_ITERATION_COUNT,
        rng=rng,
    )
    return [
        classify_histograms(query_histograms, compute_cluster_means(training_histograms, labels))
        for labels in clusterings
    ]


def _compute_training_mask(utterances: Intervals) -> BoolArray:
    """Select the first `TRAINING_FRACTION` of one speaker's `utterances`, by duration.

    A short recording is a sentence, so it is not divided between the two sets.
    """
    durations = utterances.ends - utterances.starts
    training_mask = np.cumsum(durations) - durations < TRAINING_FRACTION * durations.sum()
    last_recording_mask = utterances.recordings == utterances.recordings[training_mask][-1]
    is_sentence = durations[last_recording_mask].sum() < _SENTENCE_MAX_FRACTION * durations.sum()
    return training_mask | last_recording_mask if is_sentence else training_mask
