"""Training the speller from aligned transcripts, and estimating its errors on some that are held out.

Two networks are trained side by side and averaged. Each leaves out another tenth of the transcribed
utterances, on which it is then tested, so the estimate costs no transcript.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from segment.boundariness.network import compute_logits
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from segment.core.intervals import encode_time_keys
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.numerics.edit_distance import count_edits
from segment.spelling.acoustic_model import (
    compute_state_bonuses,
    label_steps,
    select_inputs,
    train_network,
)
from segment.spelling.decoder import SearchOptions
from segment.spelling.forced_alignment import AlignedTranscripts
from segment.spelling.language_model import LanguageModel, encode_words, fit_language_model
from segment.spelling.letter_table import STEP_SECONDS, LetterTable
from segment.spelling.orthography import Orthography
from segment.spelling.recognizer import Recognizer

_NETWORK_COUNT, _FOLD_COUNT = 2, 10
_REFERENCE_SECONDS = 300  # of transcripts, for `reference_step_count`; the steps grow with the root
_DEFAULT_CONFIDENCE_WEIGHTS = np.array([0.0, 1.5, 2.0, 0.0])
_CONFIDENCE_PRIOR_WEIGHT = 1.0
_TRUSTED_COSINES = 0.4, 0.72


class TrainedSpeller(NamedTuple):
    """A recognizer, the utterances that it was trained on, and its errors and letters on held-out speech."""

    recognizer: Recognizer
    utterance_indices: IntArray
    held_out_counts: IntArray


class _Fold(NamedTuple):
    network: ArrayDict
    counts: IntArray
    evidence: FloatArray
    is_correct: BoolArray


def train_speller(
    aligned: AlignedTranscripts,
    frames: RaggedArray,
    initial_layers: ArrayDict,
    *,
    reference_step_count: int,
    order: int,
    options: SearchOptions,
    rng: np.random.Generator,
) -> TrainedSpeller:
    """Train on those utterances of `aligned` that have `frames`, from the classifier `initial_layers`."""
    orthography, offsets = aligned.orthography, 2 * frames.offsets
    indices = np.unique(aligned.letters.utterance_indices)
    indices = rng.permutation(indices[frames.lengths[indices] > 0])
    labels = label_steps(aligned.select_utterances(indices), offsets)
    seconds = np.count_nonzero(labels.states >= 0) * STEP_SECONDS
    step_count = int(np.ceil(reference_step_count * np.sqrt(seconds / _REFERENCE_SECONDS)))
    language_model = fit_letter_model(orthography, aligned.letters.words, False, order)
    trust = estimate_trust(initial_layers, frames, aligned)
    bonuses = compute_state_bonuses(labels, orthography)
    recognizer = Recognizer(
        orthography,
        [],
        bonuses,
        language_model,
        options,
        _DEFAULT_CONFIDENCE_WEIGHTS,
        initial_layers,
        trust,
    )
    rngs = rng.spawn(_NETWORK_COUNT)

    def train_fold(fold_index: int) -> _Fold:
        held_out = np.sort(indices[1 + fold_index :: _FOLD_COUNT])
        training = aligned.select_utterances(np.setdiff1d(indices, held_out))
        letters, own_labels = training.letters, label_steps(training, offsets)
        layers = train_network(
            initial_layers,
            frames,
            own_labels,
            orthography,
            step_count=step_count,
            rng=rngs[fold_index],
        )
        own_model = fit_letter_model(orthography, letters.words, False, order)
        own_recognizer = replace(recognizer, networks=[layers], language_model=own_model)
        _, expected, pieces, *_ = aligned.select_utterances(held_out)
        pieces = pieces._replace(
            utterance_indices=np.searchsorted(held_out, pieces.utterance_indices)
        )
        decoded, evidence, _ = own_recognizer.recognize_pieces(
            frames.select_utterances(held_out), pieces
        )
        decoded = decoded._replace(utterance_indices=held_out[decoded.utterance_indices])
        known_words = set(_list_words(orthography, letters))
        evidence[:, 1] = [word in known_words for word in _list_words(orthography, decoded)]
        counts, is_correct = _compare_letters(orthography, decoded, expected, len(frames))
        return _Fold(layers, counts, evidence, is_correct)

    networks, counts, evidence, is_correct = zip(
        *map_threads(train_fold, range(_NETWORK_COUNT)), strict=True
    )
    weights = _fit_confidence_weights(np.concatenate(evidence), np.concatenate(is_correct))
    return TrainedSpeller(
        replace(recognizer, networks=list(networks), confidence_weights=weights),
        indices,
        np.sum(counts, 0),
    )


def fit_letter_model(
    orthography: Orthography, words: RaggedArray, is_guess: BoolArray | bool, order: int
) -> LanguageModel:
    """Fit a language model to `words`, which hold graphemes, and were decoded where `is_guess`."""
    symbols = encode_words(words.with_values(orthography.letter_indices[words.values]))
    symbol_flags = np.append(
        False, np.repeat(np.broadcast_to(is_guess, len(words)), words.lengths + 1)
    )
    return fit_language_model(
        symbols, symbol_flags, symbol_count=1 + len(orthography.letters), order=order
    )


def estimate_trust(
    classifier: ArrayDict, frames: RaggedArray, aligned: AlignedTranscripts
) -> float:
    """Return, from 0 to 1, how much the boundary `classifier` should count beside what `aligned` teaches.

    That rises with the cosine of its probabilities with the aligned boundaries, so it is 0 in a language
    that the encoder does not know. It falls beyond five minutes of transcripts.
    """
    speech = aligned.select_utterances(np.flatnonzero(frames.lengths))
    labels = label_steps(speech, 2 * frames.offsets)
    logits = compute_logits(classifier, select_inputs(classifier, frames))
    has_excerpt = np.isin(logits.utterance_indices, speech.excerpts.utterance_indices)
    is_counted = ~has_excerpt | (labels.boundary_weights > 0)
    targets, probabilities = labels.boundaries[is_counted], expit(logits.values[is_counted])
    cosine = (
        probabilities @ targets / (np.linalg.norm(probabilities) * np.linalg.norm(targets) + 1e-6)
    )
    scarcity = min(1, np.sqrt(_REFERENCE_SECONDS / (len(targets) * STEP_SECONDS)))
    return float(scarcity * np.interp(cosine, _TRUSTED_COSINES, [0, 1]))


def _list_words(orthography: Orthography, letters: LetterTable) -> list[bytes]:
    """Return a key for the base letters of each word."""
    words = letters.group_by_word(orthography.letter_indices[letters.graphemes])
    return [word.tobytes() for word in words]


def _compare_letters(
    orthography: Orthography, decoded: LetterTable, expected: LetterTable, utterance_count: int
) -> tuple[IntArray, BoolArray]:
    """Return the numbers of errors and of `expected` letters, and whether each decoded word is right."""
    strings = (
        RaggedArray.from_groups(
            orthography.letter_indices[each.graphemes], each.utterance_indices, utterance_count
        )
        for each in (decoded, expected)
    )
    counts = np.array([count_edits(*strings), len(expected.starts)])
    words = decoded.words
    first, last = words.offsets[:-1], words.offsets[1:] - 1
    midpoints = encode_time_keys(
        decoded.utterance_indices[first], (decoded.starts[first] + decoded.ends[last]) / 2
    )
    starts = encode_time_keys(expected.utterance_indices, expected.starts)[expected.is_word_start]
    expected_words = _list_words(orthography, expected)
    indices = np.maximum(np.searchsorted(starts, midpoints, "right") - 1, 0)
    pairs = zip(_list_words(orthography, decoded), indices, strict=True)
    return counts, np.array([word == expected_words[index] for word, index in pairs], bool)


def _fit_confidence_weights(evidence: FloatArray, is_correct: BoolArray) -> FloatArray:
    """Fit a logistic regression, with a prior that keeps it near the defaults if there are few words."""

    def compute_loss(weights: FloatArray) -> float:
        margins = np.where(is_correct, 1, -1) * (evidence @ weights)
        penalty = _CONFIDENCE_PRIOR_WEIGHT * np.square(weights - _DEFAULT_CONFIDENCE_WEIGHTS).sum()
        return float(np.logaddexp(0, -margins).sum() + penalty)

    return np.asarray(minimize(compute_loss, _DEFAULT_CONFIDENCE_WEIGHTS).x)
