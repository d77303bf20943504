"""The base of ES-KMeans, BES-GMM and SylSeg, which fit one model to each group of utterances.

A group is one speaker's utterances, or all of them. The embeddings of every shard are first stored
in the scratch space, from where they are mapped as they are needed.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from segment.clustering.config import WordModelConfig
from segment.clustering.landmarks import drop_gap_tokens, load_landmark_frames, load_landmarks
from segment.core.arrays import Array, ArrayDict, FloatArray, IntArray, compute_offsets
from segment.core.fit_context import FitContext
from segment.core.method import Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.tokens import Tokens
from segment.features.reduction import PcaMethod, PcaModel

WordConfigT = TypeVar("WordConfigT", bound=WordModelConfig)


@dataclass(frozen=True)
class WordModel(PcaModel):
    """The class means of all groups, and the `Tokens` of the current corpus in time order.

    Attributes
    ----------
    means : shape (n_means, embedding_dimension)
    groups : shape (n_means,)
        The group that each mean was fitted to.
    costs : shape (n_iterations,)
        The objective after each iteration, for ES-KMeans.
    """

    corpus_fields: ClassVar[tuple[str, ...]] = Tokens._fields

    means: FloatArray
    groups: IntArray
    costs: FloatArray | None = None
    utterance_indices: IntArray | None = None
    spans: FloatArray | None = None
    classes: IntArray | None = None

    def with_tokens(self, parts: Sequence[Tokens]) -> "WordModel":
        """Return this model with the tokens of `parts`, sorted."""
        tokens = Tokens.concatenate_parts(parts)
        order = np.lexsort((tokens.spans[:, 0], tokens.utterance_indices))
        return replace(self, **tokens.select_rows(order)._asdict())


class Group(NamedTuple):
    """A group's utterances in the corpus, their landmarks in seconds, and their embeddings."""

    utterance_indices: IntArray
    landmarks: RaggedArray
    embeddings: FloatArray


def make_group_result(
    tokens: Tokens, class_count: int, means: FloatArray, costs: FloatArray | None = None
) -> ArrayDict:
    """Pack what `GroupedWordMethod.fit_group` returns."""
    result = tokens._asdict() | {"class_count": np.array(class_count), "means": means}
    return result if costs is None else result | {"costs": costs}


class GroupedWordMethod(PcaMethod[WordConfigT, WordModel]):
    """Training finds the tokens, so `transform_shard` only selects those of a shard."""

    model_type = WordModel
    distributes_fit = True
    is_lightweight = True

    @abstractmethod
    def embed_segments(
        self, frames: RaggedArray, landmarks: RaggedArray, landmark_frames: RaggedArray
    ) -> RaggedArray:
        """Return each utterance's embeddings, given its landmarks in seconds and in frames."""

    @abstractmethod
    def fit_group(self, shards: ShardSource, context: FitContext, group_index: int) -> ArrayDict:
        """Task: fit one group, and return its `make_group_result`."""

    def fit(self, shards: ShardSource, context: FitContext) -> WordModel:
        pca_arrays = self.fit_reduction(shards, context).pca_arrays
        context.map_shards(self.store_embeddings, **pca_arrays)
        results = self.fit_groups(shards, context)
        first_classes = compute_offsets([int(result["class_count"]) for result in results])
        means = [result["means"] for result in results]
        costs = [result["costs"] for result in results if "costs" in result]
        model = WordModel(
            np.concatenate(means),
            np.repeat(np.arange(len(means)), list(map(len, means))),
            np.sum(costs, axis=0) if costs else None,
            **pca_arrays,
        )
        return model.with_tokens(
            [
                Tokens(result["utterance_indices"], result["spans"], result["classes"] + first)
                for result, first in zip(results, first_classes, strict=False)
            ]
        )

    def fit_groups(self, shards: ShardSource, context: FitContext) -> list[ArrayDict]:
        """Return the result of `fit_group` for each group."""
        group_count = len(shards.corpus.utterances.label_names) if self.config.per_speaker else 1
        arguments: dict[int, ArrayDict] = {index: {} for index in range(group_count)}
        return list(context.map_tasks(self.fit_group, arguments).values())

    def transform_shard(self, model: WordModel, shard: Shard) -> Tables:
        tokens = Tokens(*(getattr(model, name) for name in Tokens._fields))
        return drop_gap_tokens(tokens.select_shard(shard), shard).to_tables(shard)

    def embed_shard(self, shard: Shard, pca: PcaModel) -> tuple[RaggedArray, RaggedArray]:
        """Return the landmarks of `shard`, in seconds, and its embeddings."""
        frames, landmarks = pca.reduce_frames(shard.load_features()), load_landmarks(shard)
        landmark_frames = load_landmark_frames(shard, "feats", frames.lengths)
        return landmarks, self.embed_segments(frames, landmarks, landmark_frames)

    def store_embeddings(
        self, shards: ShardSource, context: FitContext, shard_index: int, **pca_arrays: Array
    ) -> ArrayDict:
        """Task: store the results of `embed_shard` in the scratch space."""
        results = self.embed_shard(shards.load_shard(shard_index), PcaModel.from_arrays(pca_arrays))
        for name, ragged in zip(("landmarks", "embeddings"), results, strict=True):
            context.scratch.save_blocks(f"{name}.{shard_index}", [ragged.values])
            context.scratch.save_blocks(f"{name}.{shard_index}.offsets", [ragged.offsets])
        return {}

    def load_group(self, shards: ShardSource, context: FitContext, group_index: int) -> Group:
        """Gather a group's utterances from their shards. The embeddings become one mapped array."""
        corpus, name = shards.corpus, f"group.{group_index}"
        mask = (corpus.utterances.labels == group_index) | (not self.config.per_speaker)

        def select_members(table_name: str) -> Iterator[RaggedArray]:
            for index in corpus.find_shards_containing(mask):
                members = np.flatnonzero(mask[corpus.get_shard_slice(index)])
                yield map_stored_table(context, table_name, index).select_utterances(members)

        context.scratch.save_blocks(name, (part.values for part in select_members("embeddings")))
        embeddings = context.scratch.map_array(name)
        context.scratch.delete_array(name)
        landmarks = RaggedArray.concatenate_utterances(list(select_members("landmarks")))
        return Group(np.flatnonzero(mask), landmarks, embeddings)

    def format_group_name(self, shards: ShardSource, group_index: int) -> str:
        """Return the name of a group in the log."""
        if self.config.per_speaker:
            return f"speaker {shards.corpus.utterances.label_names[group_index]}"
        return "all speakers"


def map_stored_table(context: FitContext, table_name: str, shard_index: int) -> RaggedArray:
    """Map the "landmarks" or "embeddings" that `store_embeddings` stored for a shard."""
    name = f"{table_name}.{shard_index}"
    offsets = context.scratch.map_array(f"{name}.offsets").copy()
    return RaggedArray(context.scratch.map_array(name), offsets)
