"""The inputs of the aligner and of the network, from features of any frame shift."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segment.boundariness.classifier import read_pretrained_model
from segment.boundariness.config import ClassifierConfig
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray, compute_offsets
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.numerics.pca import fit_pca, project_pca
from segment.spelling.letter_table import FRAME_SECONDS, STEP_SECONDS, count_steps

_ALIGNER_DIMENSION = 20
_PCA_SHARD_COUNT, _PCA_FRAME_COUNT = 8, 24_000


class InputTransform(NamedTuple):
    """The PCA of the "feats", and the boundary classifier's `projection` of the "cut_feats", if any."""

    mean: FloatArray
    axes: FloatArray
    projection: FloatArray | None

    @classmethod
    def fit(
        cls, shards: ShardSource, projection: FloatArray | None, max_dims: int
    ) -> "InputTransform":
        """Fit the PCA. Each axis is divided by the fourth root of its variance."""
        sample = _sample_frames(shards, "feats")
        mean, axes = fit_pca(sample, component_count=max_dims)
        deviations = project_pca(sample, mean, axes).std(axis=0) + 1e-3
        return cls(mean, axes / np.sqrt(deviations * deviations.mean()), projection)

    def load_frames(self, shard: Shard, members: IntArray) -> RaggedArray:
        """Return a row for every 20 ms of the utterances `members` of `shard`.

        The classifier's columns come first. Features with a shorter shift give a sample for each step.
        """
        counts = count_steps(shard.durations[members]) // 2
        grid = RaggedArray(np.zeros(counts.sum()), compute_offsets(counts))

        def resample_input(name: str, axes: FloatArray, phases: list[float]) -> list[FloatArray]:
            frames, timing = shard.load_features(name), shard.get_timing(name)
            frames = frames if len(members) == len(frames) else frames.select_utterances(members)
            timing = replace(timing, first_centres=timing.first_centres[members])
            frames = frames.with_values(frames.values @ axes)
            times = (grid.with_values((grid.positions + each) * FRAME_SECONDS) for each in phases)
            return [timing.interpolate_frames(frames, each) for each in times]

        is_fine = shard.get_timing("feats").frame_shift < 1.5 * STEP_SECONDS
        columns = resample_input("feats", self.axes, [0.25, 0.75] if is_fine else [0.5])
        columns = [each - self.mean @ self.axes for each in columns]
        if self.projection is not None:
            columns = resample_input("cut_feats", self.projection, [0.5]) + columns
        return grid.with_values(np.hstack(columns))

    def select_components(self, frames: RaggedArray, count: int) -> RaggedArray:
        """Return the first `count` principal components of the "feats" in the result of `load_frames`."""
        first = 0 if self.projection is None else self.projection.shape[1]
        return frames.with_values(frames.values[:, first : first + min(count, self.axes.shape[1])])


def load_training_inputs(
    shards: ShardSource,
    transform: InputTransform,
    is_transcribed: BoolArray,
    is_sampled: BoolArray,
    word_classifier: ArrayDict | None,
) -> tuple[RaggedArray, RaggedArray, FloatArray | None]:
    """Load the inputs of the network where `is_sampled` and the aligner where `is_transcribed`.

    The sampled utterances are among the transcribed ones.

    Returns
    -------
    frames : shape (n_frames, n_dims) for each utterance; empty if it is not sampled
    steps : shape (n_steps, n_aligner_dims) for each utterance; empty if it is not transcribed
    boundary_logits : shape (n_steps, 2)
        Those of `word_classifier` and of the pretrained classifier of phones; None without the former.
    """
    from segment.boundariness.network import compute_logits
    from segment.spelling.acoustic_model import select_inputs

    classifiers, first_column = [], 0
    if word_classifier and (projection := transform.projection) is not None:
        classifiers = [
            word_classifier,
            read_pretrained_model(ClassifierConfig(unit="phones")).layers,
        ]
        # The lower of the classifier's two layers aligns much better than higher ones.
        sample, first_column = _sample_frames(shards, "cut_feats"), projection.shape[1]
        sample[:, sample.shape[1] // 2 :] = 0
        axes = fit_pca(sample, component_count=_ALIGNER_DIMENSION)[1]
        transform = transform._replace(projection=np.hstack([projection, axes]))
    aligner_columns = (
        np.arange(min(_ALIGNER_DIMENSION, transform.axes.shape[1] + first_column)) + first_column
    )

    def load_members(shard: Shard, members: IntArray) -> tuple[FloatArray, ...]:
        frames = transform.load_frames(shard, members)
        sampled = frames.select_utterances(
            np.flatnonzero(is_sampled[shard.utterance_slice][members])
        )
        return (
            np.delete(sampled.values, aligner_columns if classifiers else [], axis=1),
            np.repeat(frames.values[:, aligner_columns], 2, axis=0),
            *(compute_logits(each, select_inputs(each, frames)).values for each in classifiers),
        )

    parts = shards.map_sample(load_members, is_transcribed)
    frames, steps, *logits = map(np.concatenate, zip(*parts, strict=True))
    step_counts = count_steps(shards.corpus.durations)
    return (
        RaggedArray(frames, compute_offsets(is_sampled * step_counts // 2)),
        RaggedArray(
            steps / (steps.std(axis=0) + 1e-6), compute_offsets(is_transcribed * step_counts)
        ),
        np.column_stack(logits) if logits else None,
    )


def _sample_frames(shards: ShardSource, input_name: str) -> FloatArray:
    """Return evenly spaced frames of a few shards from all over the corpus."""
    indices = shards.corpus.shard_indices[
        :: -(-len(shards.corpus.shard_indices) // _PCA_SHARD_COUNT)
    ]

    def sample_shard(shard_index: int) -> FloatArray:
        frames = shards.load_shard(shard_index).load_features(input_name).values
        return frames[:: -(-len(frames) * len(indices) // _PCA_FRAME_COUNT)].copy()

    return np.concatenate(map_threads(sample_shard, indices))
