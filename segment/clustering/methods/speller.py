"""The method of stage 5 that learns from transcripts. torch is imported only once there is work."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from segment.boundariness.classifier import Classifier, read_pretrained_model
from segment.boundariness.config import ClassifierConfig
from segment.clustering.config import KMeansConfig, SpellerConfig
from segment.clustering.landmarks import load_kept_indices, load_landmarks
from segment.clustering.token_classes import TokenClasses, pool_tokens
from segment.core.arrays import (
    Array,
    ArrayDict,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
)
from segment.core.errors import InputError
from segment.core.fit_context import FitContext
from segment.core.method import Method, Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.timing import FrameTiming
from segment.features.model_hub import require_pretrained_extra
from segment.numerics.pca import project_pca
from segment.segmentation.boundaries import convert_boundaries_to_segments
from segment.spelling.classes import vote_class_words
from segment.spelling.decoder import SearchOptions
from segment.spelling.forced_alignment import (
    AlignedTranscripts,
    align_located_transcripts,
    limit_excerpts,
    locate_transcripts,
    measure_transcripts,
)
from segment.spelling.inputs import InputTransform, load_training_inputs
from segment.spelling.language_model import LanguageModel
from segment.spelling.letter_table import (
    FRAME_SECONDS,
    LetterTable,
    Pieces,
    convert_seconds_to_steps,
    count_steps,
)
from segment.spelling.messages import report_alignment, report_error_rate
from segment.spelling.model import EMBEDDING_DIMENSION, SpellerModel
from segment.spelling.tables import SpelledTokens

if TYPE_CHECKING:
    from segment.spelling.recognizer import Recognizer
    from segment.spelling.training import TrainedSpeller


_LETTER_DIMENSION = 96
_ADAPTATION_SECONDS = 1800.0
_MIN_ADAPTATION_TRUST = 0.2
_MAX_SCARCE_SECONDS = 180.0  # of transcripts; more teach the boundaries better than self-training
_AlignedTables = tuple[FloatArray | None, IntArray | None]  # the model's two corpus fields


class Speller(Method[SpellerConfig, SpellerModel]):
    """Aligns all transcripts, trains on a bounded sample of them, and decodes all other speech."""

    model_type = SpellerModel

    def validate_resources(self) -> None:
        require_pretrained_extra()

    def fit(self, shards: ShardSource, context: FitContext) -> SpellerModel:
        from segment.spelling.training import fit_letter_model

        config, rng = self.config, context.create_rng()
        transform, aligned, rejections, trained = self._train_recognizer(shards, context, rng)
        recognizer, orthography = trained.recognizer, aligned.orthography
        tables: _AlignedTables = np.array(aligned.letters, float), np.array(aligned.pieces)
        # One network and a narrow beam suffice for the sample to which the language model and the classes are fitted.
        sample_recognizer = replace(
            recognizer,
            networks=recognizer.networks[:1],
            options=self._search_options._replace(max_hypotheses=16),
        )
        mask = shards.corpus.sample_utterances(config.max_training, rng)
        mask[trained.utterance_indices] = True

        def spell_members(
            shard: Shard, members: IntArray
        ) -> tuple[RaggedArray, FloatArray, FloatArray]:
            spelled, pooled = self._spell_utterances(
                sample_recognizer, transform, tables, shard, members
            )
            return spelled.words, spelled.spellings[:, 1:], pooled

        word_parts, *parts = zip(*shards.map_sample(spell_members, mask), strict=True)
        words, (word_values, pooled) = (
            RaggedArray.concatenate_utterances(word_parts),
            map(np.concatenate, parts),
        )
        seconds = shards.corpus.durations[mask].sum()
        clusters = TokenClasses.fit(
            pooled,
            axis_count=EMBEDDING_DIMENSION,
            class_count=config.classes or max(1, int(config.classes_per_second * seconds)),
            means_per_class=KMeansConfig.means_per_class,
            rng=rng,
        )
        class_words = vote_class_words(
            orthography,
            words,
            word_values,
            clusters.assign_classes(pooled),
            clusters.classes.max() + 1,
        )
        networks = recognizer.networks
        language_model = fit_letter_model(orthography, words, word_values[:, 1] == 0, config.order)
        model = SpellerModel(
            feature_mean=transform.mean,
            feature_axes=transform.axes,
            projection=transform.projection,
            layers={name: np.stack([each[name] for each in networks]) for name in networks[0]},
            classifier=recognizer.classifier,
            trust=np.array(recognizer.trust),
            state_bonuses=recognizer.state_bonuses,
            confidence_weights=recognizer.confidence_weights,
            graphemes=np.array(orthography.graphemes),
            word_graphemes=orthography.words.values,
            word_offsets=orthography.words.offsets,
            class_graphemes=class_words.values,
            class_offsets=class_words.offsets,
            held_out_counts=trained.held_out_counts,
            rejections=np.array(rejections, str),
            aligned_letters=tables[0],
            aligned_pieces=tables[1],
            **language_model._asdict(),
            **clusters._asdict(),
        )
        report_error_rate(model.held_out_error_rate)
        return model

    def transform_shard(self, model: SpellerModel, shard: Shard) -> Tables:
        from segment.spelling.recognizer import Recognizer

        recognizer = Recognizer(
            model.orthography,
            model.networks,
            model.state_bonuses,
            LanguageModel(model.log_probabilities, model.next_states),
            self._search_options,
            model.confidence_weights,
            model.classifier,
            float(model.trust),
        )
        transform = InputTransform(model.feature_mean, model.feature_axes, model.projection)
        tables = model.aligned_letters, model.aligned_pieces
        spelled, pooled = self._spell_utterances(
            recognizer, transform, tables, shard, np.arange(shard.utterance_count)
        )
        clusters = TokenClasses(model.segment_mean, model.segment_axes, model.means, model.classes)
        return spelled.to_tables(clusters.assign_classes(pooled), shard.utterance_count)

    def encode_shard(self, model: SpellerModel, shard: Shard) -> RaggedArray:
        """Return the frames of `shard` that a search by example compares."""
        frames = shard.load_features()
        return frames.with_values(self.encode_clip(model, frames.values, 0))

    def encode_clip(self, model: SpellerModel, frames: FloatArray, _: float) -> FloatArray:
        """Project one clip's normalised `frames`."""
        axes = model.feature_axes[:, : model.feature_dimension]
        return project_pca(frames.astype(np.float32, copy=False), model.feature_mean, axes)

    @property
    def _search_options(self) -> SearchOptions:
        return SearchOptions(language_weight=self.config.language_weight)

    def _train_recognizer(
        self, shards: ShardSource, context: FitContext, rng: np.random.Generator
    ) -> "tuple[InputTransform, AlignedTranscripts, list[str], TrainedSpeller]":
        """Align the transcripts and train on them. The third result names those that were left out."""
        from segment.boundariness.network import initialize_layers
        from segment.numerics.torch_threads import use_one_torch_thread
        from segment.spelling.training import estimate_trust, train_speller

        config, corpus = self.config, shards.corpus
        classifier = read_pretrained_model(ClassifierConfig()) if config.pretrained else None
        transform = InputTransform.fit(
            shards, classifier.projection if classifier else None, config.max_dims
        )
        transcripts = limit_excerpts(shards.transcripts)
        located = locate_transcripts(transcripts, corpus.utterances, count_steps(corpus.durations))
        is_transcribed = np.zeros(len(corpus.durations), bool)
        is_transcribed[np.concatenate([each.utterance_indices for each in located])] = True
        if not is_transcribed.any():
            raise InputError(
                f"{transcripts[0].location}: no transcript lies where speech was found; "
                "check the times and the names"
            )
        is_sampled = corpus.sample_utterances(
            config.max_training, rng, groups=is_transcribed.astype(int)
        )

        def align_transcripts(layers: ArrayDict | None) -> tuple[RaggedArray, AlignedTranscripts]:
            frames, steps, logits = load_training_inputs(
                shards, transform, is_transcribed, is_sampled & is_transcribed, layers
            )
            return frames, align_located_transcripts(transcripts, located, steps, logits)

        with use_one_torch_thread():
            frames, aligned = align_transcripts(layers := classifier.layers if classifier else None)
            is_scarce = (
                measure_transcripts(transcripts, located, corpus.durations) < _MAX_SCARCE_SECONDS
            )
            if (
                layers
                and is_scarce
                and estimate_trust(layers, frames, aligned) > _MIN_ADAPTATION_TRUST
            ):
                frames, aligned = align_transcripts(layers := _adapt_classifier(shards, context))
            rejections = report_alignment(transcripts, aligned)
            trained = train_speller(
                aligned,
                frames,
                layers or initialize_layers(frames.values.shape[1], rng),
                reference_step_count=config.steps,
                order=config.order,
                options=self._search_options,
                rng=rng,
            )
        return transform, aligned, rejections, trained

    def _spell_utterances(
        self,
        recognizer: "Recognizer",
        transform: InputTransform,
        aligned_tables: _AlignedTables,
        shard: Shard,
        members: IntArray,
    ) -> tuple[SpelledTokens, FloatArray]:
        """Return the aligned and decoded tokens of the utterances `members`, and their pooled frames.

        The tokens' utterances index `members`.
        """
        from segment.numerics.torch_threads import use_one_torch_thread

        frames, durations = transform.load_frames(shard, members), shard.durations[members]
        aligned, aligned_pieces = _select_aligned(
            *aligned_tables, shard.utterance_slice.start + members
        )
        is_open = aligned_pieces.mask_other_steps(count_steps(durations))
        is_given = self.config.keep_cuts
        pieces = (
            _load_given_pieces(shard, members, is_open) if is_given else Pieces.from_mask(is_open)
        )
        with use_one_torch_thread():
            decoded, evidence, scores = recognizer.recognize_pieces(
                frames, pieces, one_word_each=is_given
            )
        letters = LetterTable.concatenate_parts([decoded, aligned])
        word_values = np.ones((letters.is_word_start.sum(), 2))
        word_values[: len(evidence)] = recognizer.compute_confidences(evidence)[:, None] * [1, 0]
        word_order = letters.select_rows(letters.is_word_start).get_time_order()
        letters, offsets = letters.select_rows(letters.get_time_order()), 2 * frames.offsets
        steps = np.repeat(transform.select_components(frames, _LETTER_DIMENSION).values, 2, axis=0)
        costs = [
            each.max(axis=1, keepdims=True) - each
            for each in scores.average_letters(letters, offsets)
        ]
        features = np.hstack([*costs, letters.average_steps(steps, offsets)])
        spelled = SpelledTokens.from_letters(letters, features, word_values[word_order], durations)
        timing = FrameTiming(FRAME_SECONDS, np.full(len(members), FRAME_SECONDS / 2))
        components = transform.select_components(frames, EMBEDDING_DIMENSION)
        return spelled, pool_tokens(
            components, timing, spelled.tokens, part_count=KMeansConfig.parts
        )


def _adapt_classifier(shards: ShardSource, context: FitContext) -> ArrayDict:
    """Self-train the boundary classifier as words-pretrained does, and shift it to the speller's threshold."""
    from segment.spelling.recognizer import BOUNDARY_THRESHOLD

    model = Classifier(ClassifierConfig(max_training=_ADAPTATION_SECONDS)).fit(shards, context)
    return model.layers | {
        "bias3": model.layers["bias3"] + np.float32(BOUNDARY_THRESHOLD - model.threshold)
    }


def _select_aligned(
    letter_table: FloatArray | None, piece_table: IntArray | None, utterance_indices: IntArray
) -> tuple[LetterTable, Pieces]:
    """Return what the model's tables, which another corpus lacks, hold for the sorted `utterance_indices`."""

    def select_columns(table: Array | None, row_count: int) -> Array:
        table = np.zeros((row_count, 0)) if table is None else table
        columns = table[
            :,
            concatenate_ranges(
                *np.searchsorted(table[0], [utterance_indices, utterance_indices + 1])
            ),
        ]
        columns[0] = np.searchsorted(utterance_indices, columns[0])
        return columns

    indices, starts, ends, graphemes, is_word_start = select_columns(letter_table, 5)
    letters = LetterTable(
        indices.astype(int), starts, ends, graphemes.astype(int), is_word_start > 0
    )
    return letters, Pieces(*select_columns(piece_table, 3).astype(int))


def _load_given_pieces(shard: Shard, members: IntArray, is_open: RaggedArray) -> Pieces:
    """Return the kept segments of stage 4 that lie wholly in the steps that are true in `is_open`."""
    segments, kept = convert_boundaries_to_segments(load_landmarks(shard)), load_kept_indices(shard)
    kept = kept[np.isin(segments.utterance_indices[kept], members)]
    indices = np.searchsorted(members, segments.utterance_indices[kept])
    steps = convert_seconds_to_steps(segments.values[kept]).astype(int)
    starts, ends = np.minimum(steps.T, is_open.lengths[indices])
    closed_counts = compute_offsets(~is_open.values)[is_open.offsets[indices] + [starts, ends]]
    return Pieces(indices, starts, ends).select_rows(
        (starts < ends) & (np.diff(closed_counts.T)[:, 0] == 0)
    )
