"""The default system for words: learned features, boundary cues from surprise, and a lexicon."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from segment.clustering.config import LexiconConfig
from segment.clustering.lexicon import (
    LexiconEntries,
    build_entries,
    cluster_tokens,
    decode_candidates,
    train_lexicon,
)
from segment.clustering.speech import FeatureScales, Speech
from segment.clustering.vocabulary import merge_divided_words
from segment.clustering.word_candidates import (
    EmbeddingProjection,
    WordCandidates,
    embed_word_candidates,
    fit_embedding_projection,
)
from segment.clustering.word_costs import CostModel, fit_cost_model, propose_candidates
from segment.clustering.word_encoder import WordEncoder, train_word_encoder
from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.fit_context import FitContext
from segment.core.ragged import RaggedArray
from segment.features.reduction import PcaModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LexiconModel(PcaModel):
    """A trained lexicon.

    Attributes
    ----------
    encoder
        Maps frames to the learned features on which the other fields operate.
    costs
        Proposes the candidate tokens.
    projection
        Embeds the candidates; stored as "embedding_mean" and "embedding_axes".
    entries
        The clusters of the embeddings, and their classes.
    """

    encoder: WordEncoder
    costs: CostModel
    projection: EmbeddingProjection
    entries: LexiconEntries

    @property
    def feature_dimension(self) -> int:
        """The dimension of the learned features."""
        return len(self.encoder.output_mean)

    @property
    def class_count(self) -> int:
        """The number of word classes, which is also the class of pauses."""
        return int(self.entries.classes.max()) + 1

    def to_arrays(self) -> ArrayDict:
        return {
            **self.pca_arrays,
            **self.encoder.to_arrays(),
            **self.costs.to_arrays(),
            "embedding_mean": self.projection.mean,
            "embedding_axes": self.projection.axes,
            **self.entries._asdict(),
        }

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "LexiconModel":
        encoder = WordEncoder.from_arrays(arrays)
        remaining = {key: arrays[key] for key in arrays.keys() - encoder.to_arrays().keys()}
        pca_mean, pca_axes = remaining.pop("pca_mean", None), remaining.pop("pca_axes", None)
        projection = EmbeddingProjection(*map(remaining.pop, ("embedding_mean", "embedding_axes")))
        entries = LexiconEntries(*map(remaining.pop, LexiconEntries._fields))
        costs = CostModel.from_arrays(remaining)
        return cls(encoder, costs, projection, entries, pca_mean=pca_mean, pca_axes=pca_axes)


def fit_lexicon_model(
    speech: Speech, scales: FeatureScales, config: LexiconConfig, context: FitContext
) -> LexiconModel:
    """Fit each part of the model to `speech` in turn, resuming from any checkpoints in `context`."""
    encoder, frame_shift = _fit_encoder(speech, scales, config, context), speech.frame_shift
    features = encoder.encode_frames(speech.frames, frame_shift)
    costs = _fit_costs(features, speech, config, context)
    candidates = propose_candidates(costs, features, speech, config)
    projection = fit_embedding_projection(features, candidates, frame_shift=frame_shift)
    embeddings = embed_word_candidates(projection, features, candidates, frame_shift=frame_shift)
    entries = _fit_entries(candidates, embeddings, speech, config, context)
    return LexiconModel(encoder, costs, projection, entries)


def decode_words(
    model: LexiconModel, speech: Speech, config: LexiconConfig
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the row of ``speech.frames`` at which each token starts, its class and its embedding."""
    features = model.encoder.encode_frames(speech.frames, speech.frame_shift)
    candidates = propose_candidates(model.costs, features, speech, config)
    embeddings = embed_word_candidates(
        model.projection, features, candidates, frame_shift=speech.frame_shift
    )
    token_indices, classes = decode_candidates(model.entries, candidates, embeddings)
    return candidates.get_first_rows(token_indices), classes, embeddings[token_indices]


def grow_lexicon(
    model: LexiconModel,
    embeddings: FloatArray,
    speakers: IntArray,
    size_ratio: float,
    config: LexiconConfig,
    rng: np.random.Generator,
) -> LexiconModel:
    """Refit the entries to the tokens of `size_ratio` times the speech that `model` was trained on.

    By Heaps' law, the number of classes grows with the square root of the speech.
    """
    class_count = config.classes or int(model.class_count * np.sqrt(size_ratio))
    entries = cluster_tokens(embeddings, class_count=class_count, rng=rng)
    if not config.classes:
        entries = merge_divided_words(entries, embeddings, speakers, rng)
    return replace(model, entries=entries)


def _fit_encoder(
    speech: Speech, scales: FeatureScales, config: LexiconConfig, context: FitContext
) -> WordEncoder:
    state = context.load_checkpoint("encoder") or {}
    states = train_word_encoder(speech, scales, config, seed=context.seed, checkpoint=state)
    for state in context.save_checkpoints("encoder", states):
        log.info("round %d of training the encoder on repeated speech", state["round_count"])
    return WordEncoder.from_arrays(state)


def _fit_costs(
    features: RaggedArray, speech: Speech, config: LexiconConfig, context: FitContext
) -> CostModel:
    if not (state := context.load_checkpoint("boundary cues")):
        costs = fit_cost_model(features, speech, context.create_rng(config.rounds))
        [state] = context.save_checkpoints("boundary cues", [costs.to_arrays()])
    log.info("a word is estimated to last %.2f s", state["word_seconds"])
    return CostModel.from_arrays(state)


def _fit_entries(
    candidates: WordCandidates,
    embeddings: FloatArray,
    speech: Speech,
    config: LexiconConfig,
    context: FitContext,
) -> LexiconEntries:
    landmark_count = speech.landmark_mask.sum()
    class_count = config.classes or max(1, int(config.classes_per_landmark * landmark_count))
    state = context.load_checkpoint("lexicon") or {}
    states = train_lexicon(
        candidates,
        embeddings,
        class_count=class_count,
        iteration_count=config.iterations,
        seed=[context.seed, config.rounds + 1],
        checkpoint=state,
    )
    for state in context.save_checkpoints("lexicon", states):
        log.info("iteration %d: %d tokens", state["iteration_count"], len(state["labels"]))
    token_embeddings = embeddings[state["token_indices"]]
    entries = build_entries(token_embeddings, state["labels"], class_count=class_count)
    if config.classes:
        return entries
    utterance_indices = speech.frames.utterance_indices[
        candidates.get_first_rows(state["token_indices"])
    ]
    rng = context.create_rng(config.rounds + 2)
    return merge_divided_words(entries, token_embeddings, speech.speakers[utterance_indices], rng)
