"""SylSeg as a method of stage 5."""

import numpy as np

from segment.clustering.config import SylSegConfig
from segment.clustering.landmarks import compute_frame_spans
from segment.clustering.methods.grouped import GroupedWordMethod, make_group_result
from segment.clustering.sylseg import cluster_syllables, embed_syllables, find_recurring_ngrams
from segment.core.arrays import ArrayDict
from segment.core.fit_context import FitContext
from segment.core.ragged import RaggedArray
from segment.core.shards import ShardSource
from segment.core.tokens import Tokens
from segment.segmentation.boundaries import convert_boundaries_to_segments


class SylSeg(GroupedWordMethod[SylSegConfig]):
    """The model's means are those of the syllable classes, not of the words."""

    def embed_segments(
        self, frames: RaggedArray, landmarks: RaggedArray, landmark_frames: RaggedArray
    ) -> RaggedArray:
        syllables = convert_boundaries_to_segments(landmarks)
        durations = np.diff(syllables.values)[:, 0]
        spans = compute_frame_spans(landmark_frames, frames)
        return syllables.with_values(embed_syllables(frames.values, *spans, durations))

    def fit_group(self, shards: ShardSource, context: FitContext, group_index: int) -> ArrayDict:
        group = self.load_group(shards, context, group_index)
        syllables = convert_boundaries_to_segments(group.landmarks)
        is_short = np.diff(syllables.values)[:, 0] <= self.config.max_length + 1e-9
        labels, means = cluster_syllables(
            group.embeddings, is_short, self.config, context.create_rng(group_index)
        )
        starts, ends, classes = find_recurring_ngrams(
            syllables.with_values(labels), max_order=self.config.longest_ngram
        )
        spans = np.stack([syllables.values[starts, 0], syllables.values[ends - 1, 1]], axis=1)
        tokens = Tokens(
            group.utterance_indices[syllables.utterance_indices[starts]], spans, classes
        )
        return make_group_result(tokens, classes.max() + 1, means)
