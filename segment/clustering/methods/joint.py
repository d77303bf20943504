"""ES-KMeans and BES-GMM as methods of stage 5. Both choose boundaries while they cluster."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from segment.clustering.besgmm import train_besgmm
from segment.clustering.config import BesGmmConfig, EsKMeansConfig, JointModelConfig
from segment.clustering.embeddings import embed_candidates
from segment.clustering.eskmeans import (
    ShardTasks,
    create_local_tasks,
    decode_eskmeans,
    train_eskmeans,
)
from segment.clustering.eskmeans_shard import ShardSegmenter
from segment.clustering.landmarks import extract_tokens
from segment.clustering.methods.grouped import (
    GroupedWordMethod,
    WordModel,
    make_group_result,
    map_stored_table,
)
from segment.core.arrays import Array, ArrayDict, FloatArray, IntArray
from segment.core.fit_context import FitContext
from segment.core.progress import track_progress
from segment.core.ragged import RaggedArray
from segment.core.shards import ShardSource
from segment.core.tokens import Tokens
from segment.features.reduction import PcaModel
from segment.numerics.lattice import Lattice, build_lattice

log = logging.getLogger(__name__)
JointConfigT = TypeVar("JointConfigT", bound=JointModelConfig)


class _JointMethod(GroupedWordMethod[JointConfigT]):
    def embed_segments(
        self, frames: RaggedArray, landmarks: RaggedArray, landmark_frames: RaggedArray
    ) -> RaggedArray:
        lattice = self._build_lattice(landmarks)
        embeddings = embed_candidates(
            frames, landmark_frames, lattice, point_count=self.config.points
        )
        return RaggedArray(embeddings, lattice.candidate_offsets[lattice.offsets])

    def _build_lattice(self, landmarks: RaggedArray) -> Lattice:
        return build_lattice(
            landmarks, max_span=self.config.max_span, min_length=self.config.min_length
        )


def _extract_corpus_tokens(
    utterance_indices: IntArray, landmarks: RaggedArray, lattice: Lattice, labels: IntArray
) -> Tokens:
    """Return the tokens in `labels`, with the corpus's `utterance_indices` for those of `lattice`."""
    tokens = extract_tokens(lattice, landmarks, labels)
    return tokens._replace(utterance_indices=utterance_indices[tokens.utterance_indices])


def _make_result(
    utterance_indices: IntArray, landmarks: RaggedArray, lattice: Lattice, state: ArrayDict
) -> ArrayDict:
    tokens = _extract_corpus_tokens(utterance_indices, landmarks, lattice, state["labels"])
    return make_group_result(tokens, len(state["means"]), state["means"], state.get("costs"))


class EsKMeans(_JointMethod[EsKMeansConfig]):
    """With batches over all speakers, each batch is one task for each shard."""

    def fit_groups(self, shards: ShardSource, context: FitContext) -> list[ArrayDict]:
        if self.config.per_speaker or not self.config.batches:
            return super().fit_groups(shards, context)

        tasks = ShardTasks(
            partial(context.map_tasks, self.initialize_shard, cache_results=False),
            partial(context.map_tasks, self.resegment_shard, cache_results=False),
        )
        stored = (map_stored_table(context, "landmarks", shard.index) for shard in shards)
        parts = [part.with_values(part.values.copy()) for part in stored]  # a map holds a file open
        lattices = list(map(self._build_lattice, parts))
        state = self._train_group(shards, context, 0, lattices, tasks)
        landmarks = RaggedArray.concatenate_utterances(parts)
        lattice = self._build_lattice(landmarks)
        return [_make_result(np.arange(len(landmarks)), landmarks, lattice, state)]

    def fit_group(self, shards: ShardSource, context: FitContext, group_index: int) -> ArrayDict:
        group = self.load_group(shards, context, group_index)
        lattice = self._build_lattice(group.landmarks)
        tasks = create_local_tasks([ShardSegmenter(lattice, lambda: group.embeddings)])
        state = self._train_group(shards, context, group_index, [lattice], tasks)
        return _make_result(group.utterance_indices, group.landmarks, lattice, state)

    def adapt_model(self, model: WordModel, shards: ShardSource, context: FitContext) -> WordModel:
        """Find the tokens of this corpus under the fixed means of `model`."""
        results = context.map_shards(self.decode_shard, means=model.means, **model.pca_arrays)
        return model.with_tokens([Tokens(**result) for result in results])

    def decode_shard(
        self,
        shards: ShardSource,
        _: FitContext,
        shard_index: int,
        means: FloatArray,
        **pca_arrays: Array,
    ) -> ArrayDict:
        """Task: find the best tokens of a shard under fixed `means`."""
        shard = shards.load_shard(shard_index)
        landmarks, embeddings = self.embed_shard(shard, PcaModel.from_arrays(pca_arrays))
        lattice = self._build_lattice(landmarks)
        labels = decode_eskmeans(lattice, embeddings.values, means)
        return _extract_corpus_tokens(
            np.r_[shard.utterance_slice], landmarks, lattice, labels
        )._asdict()

    def initialize_shard(
        self, _: ShardSource, context: FitContext, shard_index: int, **arguments: Array
    ) -> ArrayDict:
        """Task: gather the statistics of a shard's random initial tokens."""
        return self._get_segmenter(context, shard_index).initialize_statistics(**arguments)

    def resegment_shard(
        self, _: ShardSource, context: FitContext, shard_index: int, **arguments: Array
    ) -> ArrayDict:
        """Task: segment a shard's utterances in one batch."""
        return self._get_segmenter(context, shard_index).resegment_utterances(**arguments)

    def _train_group(
        self,
        shards: ShardSource,
        context: FitContext,
        group_index: int,
        lattices: list[Lattice],
        tasks: ShardTasks,
    ) -> ArrayDict:
        checkpoint_name = f"ES-KMeans group {group_index}"
        state = context.load_checkpoint(checkpoint_name) or {}
        states = train_eskmeans(
            lattices, tasks, self.config, seed=[context.seed, group_index], checkpoint=state
        )
        for state in context.save_checkpoints(checkpoint_name, states):
            log.log(
                logging.DEBUG if self.config.per_speaker else logging.INFO,
                "%s: iteration %d of %d, cost %.2f",
                self.format_group_name(shards, group_index),
                len(state["costs"]),
                self.config.iterations,
                state["costs"][-1],
            )
        return state

    def _get_segmenter(self, context: FitContext, shard_index: int) -> ShardSegmenter:
        """Return a shard's segmenter, which keeps its cache from batch to batch in one process."""
        return self.load_once(
            f"segmenter.{shard_index}",
            lambda: ShardSegmenter(
                self._build_lattice(map_stored_table(context, "landmarks", shard_index)),
                lambda: context.scratch.map_array(f"embeddings.{shard_index}"),
            ),
        )


class BesGmm(_JointMethod[BesGmmConfig]):
    """A sequential Gibbs sampler for each group."""

    def fit_group(self, shards: ShardSource, context: FitContext, group_index: int) -> ArrayDict:
        config, checkpoint_name = self.config, f"BES-GMM group {group_index}"
        group = self.load_group(shards, context, group_index)
        lattice = self._build_lattice(group.landmarks)
        state = context.load_checkpoint(checkpoint_name) or {}
        states: Iterator[ArrayDict] = train_besgmm(
            lattice, group.embeddings, config, seed=[context.seed, group_index], checkpoint=state
        )
        sweep_count = config.label_iterations + config.iterations
        if not config.per_speaker:
            states = track_progress(
                states, sweep_count - int(state.get("sweep_count", 0)), "sampling"
            )
        group_name = self.format_group_name(shards, group_index)
        for state in context.save_checkpoints(checkpoint_name, states):
            log.debug("%s: sweep %d of %d", group_name, state["sweep_count"], sweep_count)
        return _make_result(group.utterance_indices, group.landmarks, lattice, state)
