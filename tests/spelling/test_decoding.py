"""The language model, the beam search and the restoring of marks, against plain versions."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from segment.alignment.letters import split_graphemes
from segment.core.ragged import RaggedArray
from segment.spelling.classes import vote_class_words
from segment.spelling.decoder import SearchOptions, find_letter_path
from segment.spelling.language_model import fit_language_model
from segment.spelling.orthography import Orthography
from tests.helpers import expect_error


def make_plain_model(symbols, is_guess, symbol_count, order):
    """Return the probability of a symbol after a history, by the recursion of Kneser and Ney."""
    counts, guessed = Counter(), set()
    for end in range(1, len(symbols) + 1):
        for start in range(max(end - order, 0), end):
            counts[ngram := tuple(symbols[start:end])] += 1
            guessed |= {ngram} if is_guess[end - 1] else set()
    counts -= Counter(guessed)

    def get_count(ngram):
        extensions = (counts[(symbol, *ngram)] for symbol in range(symbol_count))
        return counts[ngram] - sum(count - 1 for count in extensions if count)

    @cache
    def compute_distribution(history):
        row = np.array([get_count((*history, symbol)) for symbol in range(symbol_count)])
        if not history:
            return (row + 0.5) / (row + 0.5).sum()
        discounts = np.array([0, 0.85, 1.25, 1.55])[np.minimum(row, 3)]
        lower = compute_distribution(history[1:])
        return (row - discounts + discounts.sum() * lower) / row.sum() if row.any() else lower

    return lambda history: compute_distribution(tuple(history[1 - order :]))


@pytest.mark.parametrize(("seed", "order", "guess_start"), [(0, 2, 99), (1, 4, 99), (2, 5, 30)])
def test_automaton_matches_plain_recursion(seed, order, guess_start):
    rng = np.random.default_rng(seed)
    symbols, is_guess = rng.integers(3, size=90), np.arange(90) >= guess_start
    model = fit_language_model(symbols, is_guess, symbol_count=4, order=order)
    compute_expected = make_plain_model(symbols.tolist(), is_guess, 4, order)
    state, history = 0, []
    for symbol in [*symbols[20:50].tolist(), *rng.integers(4, size=40).tolist()]:
        assert np.allclose(
            np.exp(model.log_probabilities[state]), compute_expected(history), atol=1e-4
        )
        state, history = model.next_states[state, symbol], [*history, symbol]


@pytest.mark.parametrize("seed", range(8))
def test_wide_beam_matches_exhaustive_search(seed):
    rng, options = np.random.default_rng(seed), SearchOptions(0.7, 0.5, 1.0, 99.0, 200)
    symbols = rng.integers(3, size=40)
    model = fit_language_model(symbols, symbols < 0, symbol_count=3, order=3)
    acoustic, boundaries = rng.normal(size=(7, 5)).astype("f4"), rng.normal(size=7).astype("f4")

    def score_symbols(text):
        state, total = 1, 0
        for symbol in text:
            total, state = (
                total + model.log_probabilities[state, symbol],
                model.next_states[state, symbol],
            )
        return options.language_weight * total + options.letter_bonus * np.count_nonzero(text)

    def iterate_paths(path, state, text, score):
        if (step := len(path)) == len(acoustic):
            yield score + score_symbols(text + [0] * (state > 0)), path
            return
        moves = [(state, 0, [], 0)]
        if state % 2:
            moves += [(state + 1, 0, [], 0)]
        elif state:
            moves += [(0, 0, [0], -options.pause_penalty), (1, 0, [1], 0), (3, 0, [2], 0)]
            moves += [(1, 1, [0, 1], boundaries[step]), (3, 1, [0, 2], boundaries[step])]
        else:
            moves += [(1, 1, [1], 0), (3, 1, [2], 0)]
        for target, flag, new, gain in moves:
            total = score + gain + acoustic[step, target]
            yield from iterate_paths([*path, 2 * target + flag], target, text + new, total)

    slots = np.full(2 * len(model.next_states), -1, np.int32)
    actual = find_letter_path(acoustic, boundaries, *model, options, slots)
    assert actual.tolist() == max(iterate_paths([], 0, [], 0))[1]
    assert (slots == -1).all()


def test_marks_come_from_known_words_or_else_from_the_audio():
    orthography = Orthography.from_words(split_graphemes("wá wa wa Bo Bo bo m' ní"))
    acute = orthography.mark_indices[orthography.graphemes.index("a\u0301")]

    def spell_word(letters, marked_index=None):
        word = RaggedArray.from_arrays([np.array(list(map(orthography.letters.index, letters)))])
        scores = np.where(np.arange(3) == 0, 0.0, -3.0) * np.ones((len(letters), 1))
        if marked_index is not None:
            scores[marked_index, acute] = 3
        graphemes, (is_known,) = orthography.restore_marks(word, scores)
        return orthography.format_word(graphemes), is_known

    assert [spell_word("wa"), spell_word("wa", 1)] == [("wa", True), ("wá", True)]
    assert [spell_word(each) for each in ("bo", "m", "ni")] == [
        ("Bo", True),
        ("m'", True),
        ("ní", True),
    ]
    assert [spell_word("bami", 1), spell_word("bami", 0)] == [("bámi", False), ("bami", False)]


def test_transcribed_token_outvotes_uncertain_guesses():
    orthography = Orthography.from_words(split_graphemes("ab ba"))
    words = orthography.words.select_utterances(np.array([0, 1, 1, 1]))
    values = np.array([[1, 1], [0.9, 0], [0.9, 0], [0.1, 0]])
    actual = vote_class_words(orthography, words, values, np.array([0, 0, 0, 2]), 3)
    assert list(map(orthography.format_word, actual)) == ["ab", "", "ba"]


def test_logographic_script_is_refused():
    with expect_error("500 different letters", "romanise"):
        Orthography.from_words([[chr(0x4E00 + index)] for index in range(500)])
