"""The default systems' methods, which train on a bounded sample and then decode each shard."""

import logging
from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

import numpy as np

from segment.clustering.config import LexiconConfig, PhoneLoopConfig, SampledTrainingConfig
from segment.clustering.landmarks import (
    convert_boundaries_to_times,
    drop_gap_tokens,
    load_landmark_frames,
    load_landmarks,
)
from segment.clustering.phones import PhoneLoopModel, decode_phones, fit_phone_loop_model
from segment.clustering.speech import FeatureScales, Speech, fit_feature_scales
from segment.clustering.words import LexiconModel, decode_words, fit_lexicon_model, grow_lexicon
from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_row_ids
from segment.core.fit_context import FitContext
from segment.core.intervals import encode_time_keys
from segment.core.method import Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.tokens import Tokens
from segment.features.reduction import PcaMethod, PcaModel
from segment.features.transforms import subtract_channel_means
from segment.segmentation.boundaries import (
    convert_boundaries_to_segments,
    convert_mask_to_boundaries,
)

log = logging.getLogger(__name__)
SampledConfigT = TypeVar("SampledConfigT", bound=SampledTrainingConfig)
PcaModelT = TypeVar("PcaModelT", PhoneLoopModel, LexiconModel)
_MIN_GROWTH_RATIO = 1.2  # of the speech to the training sample, from which the lexicon is refitted
_CHANNEL_PERIOD_SECONDS = 10  # for which a recording's level and room are taken to be constant


class _SampledMethod(PcaMethod[SampledConfigT, PcaModelT]):
    timing_input: ClassVar[str] = "feats"
    """The input at whose frame rate the model runs."""

    @abstractmethod
    def fit_sample(self, sample: Speech, scales: FeatureScales, context: FitContext) -> PcaModelT:
        """Fit all of the model but its PCA to `sample`."""

    @abstractmethod
    def decode_speech(self, model: PcaModelT, speech: Speech) -> tuple[IntArray, IntArray]:
        """Return the row of ``speech.frames`` at which each token starts, and its class."""

    def fit(self, shards: ShardSource, context: FitContext) -> PcaModelT:
        pca = self.fit_reduction(shards, context)
        mask = shards.corpus.sample_utterances(self.config.max_training, context.create_rng())
        sample = Speech.concatenate_parts(shards.map_sample(partial(self.load_members, pca), mask))
        log.info("training on %.0f s of speech", len(sample.landmark_mask) * sample.frame_shift)
        scales = fit_feature_scales(sample.frames.values, self.get_deviations(shards))
        model = self.fit_sample(sample, scales, context)
        del sample
        model = replace(model, pca_mean=pca.pca_mean, pca_axes=pca.pca_axes)
        model = self.extend_model(model, shards, context)
        log.info("the model has %d classes", model.class_count)
        if self.config.pauses == "class":
            log.info("pauses and noises get one more class, %d", model.class_count)
        return model

    def extend_model(self, model: PcaModelT, shards: ShardSource, context: FitContext) -> PcaModelT:
        """Improve a `model` of the training sample with more of the corpus."""
        return model

    def transform_shard(self, model: PcaModelT, shard: Shard) -> Tables:
        speech, speech_mask = self.load_speech(shard, model)
        first_rows, classes = self.decode_speech(model, speech.select_frames(speech_mask))
        frame_classes = np.full(len(speech_mask), model.class_count)
        frame_classes[token_rows := np.flatnonzero(speech_mask)[first_rows]] = classes
        boundary_mask = np.diff(speech_mask, prepend=True) | (speech.frames.positions == 0)
        boundary_mask[token_rows] = True
        times = convert_boundaries_to_times(
            convert_mask_to_boundaries(speech.frames.with_values(boundary_mask)),
            shard.get_timing(self.timing_input),
            shard.durations,
        )
        if self.config.keep_cuts:
            times = _snap_to_landmarks(times, load_landmarks(shard))
        spans = convert_boundaries_to_segments(times)
        tokens = Tokens(spans.utterance_indices, spans.values, frame_classes[boundary_mask])
        if self.config.pauses == "skip":
            tokens = tokens.select_rows(tokens.classes != model.class_count)
        return drop_gap_tokens(tokens, shard).to_tables(shard)

    def load_frames(self, shard: Shard, pca: PcaModel) -> RaggedArray:
        """Load the frames that the model observes."""
        return pca.reduce_frames(shard.load_features())

    def get_deviations(self, shards: ShardSource) -> FloatArray:
        """Return what CMVN has divided each dimension of `load_frames` by."""
        features = shards.get_input("feats")
        if features.feature_dimension > self.config.max_dims:
            return np.ones(self.config.max_dims)
        return features.feature_deviations

    def load_speech(self, shard: Shard, pca: PcaModel) -> tuple[Speech, BoolArray]:
        """Load the frames of `shard` without their channel means, and the mask of those outside pauses."""
        frames = self.load_frames(shard, pca)
        frame_shift = shard.get_timing(self.timing_input).frame_shift
        landmarks = load_landmark_frames(shard, self.timing_input, frames.lengths)
        landmark_mask = np.zeros(len(frames.values) + 1, bool)
        landmark_mask[frames.offsets[landmarks.utterance_indices] + landmarks.values] = True
        speech_mask = np.ones(len(frames.values), bool)
        if self.config.pauses != "speech" and not self.config.keep_cuts:
            speech_mask = ~shard.find_pause_mask(self.timing_input, frames)
            # Every utterance keeps some speech.
            speech_mask |= ~np.logical_or.reduceat(speech_mask, frames.offsets[:-1]).repeat(
                frames.lengths
            )
        utterances = shard.utterances
        periods = compute_row_ids(
            utterances.recordings, utterances.starts // _CHANNEL_PERIOD_SECONDS
        )
        frames = subtract_channel_means(
            frames, periods, shard.speakers, frame_shift=frame_shift, speech_mask=speech_mask
        )
        return Speech(frames, frame_shift, shard.speakers, landmark_mask[:-1]), speech_mask

    def load_members(self, pca: PcaModel, shard: Shard, members: IntArray) -> Speech:
        """Load the speech between the pauses of the utterances of `shard` at the indices `members`."""
        speech, speech_mask = self.load_speech(shard, pca)
        return speech.select_frames(speech_mask & np.isin(speech.frames.utterance_indices, members))


class PhoneLoop(_SampledMethod[PhoneLoopConfig, PhoneLoopModel]):
    """The phone loop, at the frame rate of the features on which boundaries were found."""

    timing_input = "cut_feats"
    model_type = PhoneLoopModel

    def fit_sample(
        self, sample: Speech, scales: FeatureScales, context: FitContext
    ) -> PhoneLoopModel:
        return fit_phone_loop_model(sample, scales, self.config, context)

    def decode_speech(self, model: PhoneLoopModel, speech: Speech) -> tuple[IntArray, IntArray]:
        return decode_phones(model, speech, self.config)

    def load_frames(self, shard: Shard, pca: PcaModel) -> RaggedArray:
        frames = super().load_frames(shard, pca)
        if not _has_two_streams(shard.source):
            return frames
        cut_frames = shard.load_features("cut_feats")
        centres = shard.get_timing("cut_feats").compute_frame_centres(cut_frames)
        values = shard.get_timing("feats").interpolate_frames(frames, centres)
        if self.config.both_streams:
            values = np.hstack([values, cut_frames.values])
        return cut_frames.with_values(values)

    def get_deviations(self, shards: ShardSource) -> FloatArray:
        deviations = super().get_deviations(shards)
        if not (_has_two_streams(shards) and self.config.both_streams):
            return deviations
        cut_deviations = shards.get_input("cut_feats").feature_deviations
        # Principal components have deviations of about 3, so both streams get the same weight.
        return np.append(deviations, cut_deviations * 3 / (cut_deviations.mean() + 1e-9))


class Lexicon(_SampledMethod[LexiconConfig, LexiconModel]):
    """The lexicon, whose learned features also serve ``segment search``."""

    model_type = LexiconModel

    def fit_sample(
        self, sample: Speech, scales: FeatureScales, context: FitContext
    ) -> LexiconModel:
        return fit_lexicon_model(sample, scales, self.config, context)

    def decode_speech(self, model: LexiconModel, speech: Speech) -> tuple[IntArray, IntArray]:
        return decode_words(model, speech, self.config)[:2]

    def extend_model(
        self, model: LexiconModel, shards: ShardSource, context: FitContext
    ) -> LexiconModel:
        """Cluster the tokens of up to ``max_lexicon`` seconds anew, into more classes."""
        config, rng = self.config, context.create_rng(self.config.rounds + 3)
        mask = shards.corpus.sample_utterances(config.max_lexicon, rng)
        size_ratio = shards.corpus.durations[mask].sum() / config.max_training
        if size_ratio < _MIN_GROWTH_RATIO:
            return model

        def embed_members(shard: Shard, members: IntArray) -> tuple[FloatArray, IntArray]:
            speech = self.load_members(model, shard, members)
            first_rows, _, embeddings = decode_words(model, speech, config)
            return embeddings, speech.speakers[speech.frames.utterance_indices[first_rows]]

        embeddings, speakers = map(
            np.concatenate, zip(*shards.map_sample(embed_members, mask), strict=True)
        )
        return grow_lexicon(model, embeddings, speakers, size_ratio, config, rng)

    def encode_shard(self, model: LexiconModel, shard: Shard) -> RaggedArray:
        """Return the learned features of `shard`, of shape (n_frames, model.feature_dimension)."""
        speech = self.load_speech(shard, model)[0]
        return model.encoder.encode_frames(speech.frames, speech.frame_shift)

    def encode_clip(
        self, model: LexiconModel, frames: FloatArray, frame_shift: float
    ) -> FloatArray:
        """Return the learned features of one clip's normalised `frames`, `frame_shift` s apart."""
        clip = model.reduce_frames(RaggedArray.from_arrays([frames.astype(np.float32)]))
        group_ids = np.zeros(1, np.int64)
        clip = subtract_channel_means(clip, group_ids, group_ids, frame_shift=frame_shift)
        return model.encoder.encode_frames(clip, frame_shift).values


def _has_two_streams(shards: ShardSource) -> bool:
    return shards.get_input("cut_feats") is not shards.get_input("feats")


def _snap_to_landmarks(times: RaggedArray, landmarks: RaggedArray) -> RaggedArray:
    """Replace `times`, which were rounded to frames, by the exact times of the nearest landmarks."""
    keys = encode_time_keys(landmarks.utterance_indices, landmarks.values)
    queries = encode_time_keys(times.utterance_indices, times.values)
    return times.with_values(landmarks.values[np.searchsorted((keys[:-1] + keys[1:]) / 2, queries)])
