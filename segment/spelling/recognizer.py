"""Spelling untranscribed speech with trained networks and a language model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from segment.boundariness.network import compute_logits
from segment.core.arrays import ArrayDict, FloatArray, IntArray, compute_offsets
from segment.core.parallel import map_blocks
from segment.core.ragged import RaggedArray
from segment.spelling.acoustic_model import StepScores, score_steps, select_inputs
from segment.spelling.decoder import PAUSE, SearchOptions, find_letter_path
from segment.spelling.language_model import LanguageModel
from segment.spelling.letter_table import LetterTable, Pieces
from segment.spelling.orthography import Orthography

_NETWORK_WEIGHTS = 2.5, 1.5  # of the networks' boundary logit, at a trust of 0 and of 1
_CLASSIFIER_WEIGHT = 4.0  # at a trust of 1
BOUNDARY_THRESHOLD = -1.9  # the logit at which a boundary neither gains nor costs
_MAX_BOUNDARY_SCORE = 15.0
_PEAK_STEPS = 7  # in which only the highest boundary score is positive, as a peak is one boundary
_FORBIDDEN = -1e4


class Recognition(NamedTuple):
    """Decoded `letters`, and each word's `evidence` of shape (n_words, 4) that it is spelled correctly.

    The columns are 1, whether the word is in the transcripts, the mean of its letters' log
    probabilities, and the log of its number of letters. `scores` cover all steps of the utterances.
    """

    letters: LetterTable
    evidence: FloatArray
    scores: StepScores


@dataclass(frozen=True)
class Recognizer:
    """All that decoding needs. `state_bonuses` is the result of `compute_state_bonuses`.

    `trust`, from 0 to 1, is how much the pretrained boundary `classifier` counts beside the networks.
    """

    orthography: Orthography
    networks: list[ArrayDict]
    state_bonuses: FloatArray
    language_model: LanguageModel
    options: SearchOptions
    confidence_weights: FloatArray
    classifier: ArrayDict
    trust: float

    def compute_confidences(self, evidence: FloatArray) -> FloatArray:
        """Return the probability that each word is right, by a logistic regression on its `evidence`."""
        return np.asarray(expit(evidence @ self.confidence_weights))

    def recognize_pieces(
        self, frames: RaggedArray, pieces: Pieces, *, one_word_each: bool = False
    ) -> Recognition:
        """Spell the `pieces` of the utterances whose network inputs are `frames`.

        With `one_word_each`, every piece is exactly one word.
        """
        scores = score_steps(self.networks, frames, self.orthography)
        state_scores = scores.states + self.state_bonuses
        boundary_scores = self._score_boundaries(scores.boundaries, frames)
        if one_word_each:
            state_scores[:, PAUSE] = boundary_scores[:] = _FORBIDDEN
        rows = pieces.get_step_rows(2 * frames.offsets)
        steps = RaggedArray(rows, compute_offsets(pieces.ends - pieces.starts))

        def decode_block(block: slice) -> list[IntArray]:
            slots = np.full(2 * len(self.language_model.next_states), -1, np.int32)
            return [
                find_letter_path(
                    state_scores[steps[index]],
                    boundary_scores[steps[index]],
                    *self.language_model,
                    self.options,
                    slots,
                )
                for index in range(len(steps))[block]
            ]

        paths = [path for block in map_blocks(decode_block, len(steps), 64) for path in block]
        path = steps.with_values(np.concatenate([np.zeros(0, np.int64), *paths]))
        letters = _read_letters(path, pieces)
        words, (letter_scores, mark_scores) = (
            letters.words,
            scores.average_letters(letters, 2 * frames.offsets),
        )
        graphemes, is_known = self.orthography.restore_marks(words, mark_scores)
        own_scores = letter_scores[np.arange(len(graphemes)), words.values]
        word_scores = np.bincount(words.utterance_indices, own_scores, len(words)) / words.lengths
        evidence = np.column_stack(
            [np.ones(len(words)), is_known, word_scores, np.log(words.lengths)]
        )
        return Recognition(letters._replace(graphemes=graphemes), evidence, scores)

    def _score_boundaries(self, logits: FloatArray, frames: RaggedArray) -> FloatArray:
        """Combine the networks' `logits` with the classifier's."""
        scores = np.interp(self.trust, [0, 1], _NETWORK_WEIGHTS) * (logits - BOUNDARY_THRESHOLD)
        if self.trust:
            margins = (
                compute_logits(self.classifier, select_inputs(self.classifier, frames)).values
                - BOUNDARY_THRESHOLD
            )
            scores += self.trust * _CLASSIFIER_WEIGHT * margins
        is_peak = scores == maximum_filter1d(scores, _PEAK_STEPS)
        return np.minimum(scores, _MAX_BOUNDARY_SCORE * is_peak, dtype=np.float32)


def _read_letters(path: RaggedArray, pieces: Pieces) -> LetterTable:
    """Convert the `path` of each of `pieces` to letters, whose `graphemes` index the base letters."""
    states, is_word_start = np.divmod(path.values, 2)
    is_change = (np.diff(states, prepend=-1) != 0) | (path.positions == 0)
    is_onset = is_change & (states % 2 == 1)
    run_starts = np.flatnonzero(is_onset | (is_change & (states == PAUSE)))  # of letters and pauses
    lengths = np.diff(run_starts, append=len(states))[is_onset[run_starts]]
    owners = path.utterance_indices[is_onset]
    starts = (pieces.starts[owners] + path.positions[is_onset]).astype(float)
    return LetterTable(
        pieces.utterance_indices[owners],
        starts,
        starts + lengths,
        states[is_onset] // 2,
        is_word_start[is_onset] == 1,
    )
