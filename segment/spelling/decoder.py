"""Beam search for the letters, word boundaries and pauses of untranscribed speech.

The acoustic state 0 is a pause. Letter ``i`` has the state ``2 * i + 1`` for its onset, and the next
one for its rest.
"""

from typing import NamedTuple

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.numerics.jit import jit_inline, jit_kernel
from segment.spelling.language_model import SEPARATOR

PAUSE = 0
_START_STATE = 1 + SEPARATOR  # of the language model
_SCORE, _CONTEXT, _OUTPUT, _PARENT = range(4)  # the columns of a table of hypotheses
_ONSET_BEAM = 8.0  # a letter starts only where its onset is within this of the step's best score


class SearchOptions(NamedTuple):
    """The weights of the search, in units of the acoustic score of a step, and its beam."""

    language_weight: float = 2.0
    letter_bonus: float = 1.5
    pause_penalty: float = 6.0
    beam: float = 30.0
    max_hypotheses: int = 32


@jit_kernel
def find_letter_path(
    state_scores: FloatArray,
    boundary_scores: FloatArray,
    log_probabilities: FloatArray,
    next_states: IntArray,
    options: SearchOptions,
    slots: IntArray,
) -> IntArray:
    """Return twice each step's state on the best path, plus 1 where a word starts.

    Parameters
    ----------
    state_scores : shape (n_steps, n_acoustic_states)
    boundary_scores : shape (n_steps,)
        What is added where a word directly follows another.
    log_probabilities, next_states
        A `LanguageModel`.
    slots : shape (2 * n_language_model_states,)
        A buffer that is -1 before and after the call.
    """
    (step_count, state_count), width = state_scores.shape, options.max_hypotheses
    outputs, parents = np.zeros((2, step_count, width), np.int16)
    hypotheses, successors = np.zeros((width, 4)), np.zeros((width * (state_count + 2), 4))
    hypotheses[0, _CONTEXT], count = _START_STATE, 1
    onsets, ranking = np.zeros(state_count, np.int64), np.zeros(width + 1, np.int64)
    for step in range(step_count):
        acoustic = state_scores[step]
        successor_count = _expand_hypotheses(
            hypotheses[:count],
            acoustic,
            onsets[: _list_onsets(acoustic, onsets)],
            boundary_scores[step],
            log_probabilities,
            next_states,
            options,
            successors,
        )
        count = _prune_successors(
            successors[:successor_count], slots, ranking, options.beam, hypotheses
        )
        for index in range(count):
            outputs[step, index], parents[step, index] = (
                hypotheses[index, _OUTPUT],
                hypotheses[index, _PARENT],
            )
    for index in range(count):
        if outputs[-1, index] != PAUSE:
            separator_score = log_probabilities[int(hypotheses[index, _CONTEXT]), SEPARATOR]
            hypotheses[index, _SCORE] += options.language_weight * separator_score
    path, index = np.zeros(step_count, np.int64), int(np.argmax(hypotheses[:count, _SCORE]))
    for step in range(step_count - 1, -1, -1):
        path[step], index = outputs[step, index], parents[step, index]
    return path


@jit_inline
def _list_onsets(acoustic: FloatArray, out: IntArray) -> int:
    """Write the onset states that are likely enough to `out`, and return their count."""
    count, threshold = 0, min(acoustic.max() - _ONSET_BEAM, acoustic[1::2].max())
    for state in range(1, len(acoustic), 2):
        if acoustic[state] >= threshold:
            out[count], count = state, count + 1
    return count


@jit_inline
def _expand_hypotheses(
    hypotheses: FloatArray,
    acoustic: FloatArray,
    onsets: IntArray,
    boundary_score: float,
    log_probabilities: FloatArray,
    next_states: IntArray,
    options: SearchOptions,
    out: FloatArray,
) -> int:
    """Write to `out` the successors that can survive pruning, and return their count."""
    # Every hypothesis can stay in its state, which bounds the scores that are worth considering.
    count, weight = len(hypotheses), options.language_weight
    for parent in range(count):
        output = int(hypotheses[parent, _OUTPUT]) // 2 * 2
        stay_score = hypotheses[parent, _SCORE] + acoustic[output // 2]
        _write_row(out, parent, stay_score, hypotheses[parent, _CONTEXT], output, parent)
    min_kept_score = out[:count, _SCORE].min() if count == options.max_hypotheses else -np.inf
    threshold = max(out[:count, _SCORE].max() - options.beam, min_kept_score)
    for parent in range(len(hypotheses)):
        state = int(hypotheses[parent, _OUTPUT]) // 2
        score, context = hypotheses[parent, _SCORE], int(hypotheses[parent, _CONTEXT])
        if state % 2:
            _write_row(out, count, score + acoustic[state + 1], context, 2 * state + 2, parent)
            count += out[count, _SCORE] >= threshold
            continue
        for starts_word in range(2):
            if starts_word and state != PAUSE:
                score += weight * log_probabilities[context, SEPARATOR]
                context = next_states[context, SEPARATOR]
                pause_score = score - options.pause_penalty + acoustic[PAUSE]
                _write_row(out, count, pause_score, context, 2 * PAUSE, parent)
                count += pause_score >= threshold
                score += boundary_score
            for onset in onsets:
                bound, symbol = score + acoustic[onset] + options.letter_bonus, (onset + 1) // 2
                if bound >= threshold and (starts_word or state != PAUSE):
                    new_score = bound + weight * log_probabilities[context, symbol]
                    _write_row(
                        out,
                        count,
                        new_score,
                        next_states[context, symbol],
                        2 * onset + starts_word,
                        parent,
                    )
                    count += new_score >= threshold
    return count


@jit_inline
def _write_row(
    out: FloatArray, row: int, score: float, context: float, output: int, parent: int
) -> None:
    out[row, _SCORE], out[row, _CONTEXT] = score, context
    out[row, _OUTPUT], out[row, _PARENT] = output, parent


@jit_inline
def _prune_successors(
    successors: FloatArray, slots: IntArray, ranking: IntArray, beam: float, out: FloatArray
) -> int:
    """Write the best `successors`, one for each state of the search, to `out`, and return their count."""
    for row in range(len(successors)):
        key = _make_key(successors, row)
        if slots[key] < 0 or successors[row, _SCORE] > successors[slots[key], _SCORE]:
            slots[key] = row
    count = 0
    for row in range(len(successors)):
        key, score = _make_key(successors, row), successors[row, _SCORE]
        if slots[key] != row:
            continue
        slots[key], index = -1, count
        while index and successors[ranking[index - 1], _SCORE] < score:  # an insertion sort
            ranking[index], index = ranking[index - 1], index - 1
        ranking[index], count = row, min(count + 1, len(out))
    while successors[ranking[count - 1], _SCORE] < successors[ranking[0], _SCORE] - beam:
        count -= 1
    for index in range(count):
        for column in range(4):
            out[index, column] = successors[ranking[index], column]
    return count


@jit_inline
def _make_key(hypotheses: FloatArray, row: int) -> int:
    """Return the index of a hypothesis's context, which implies its letter, and of its part of that letter."""
    return 2 * int(hypotheses[row, _CONTEXT]) + int(hypotheses[row, _OUTPUT]) // 2 % 2
