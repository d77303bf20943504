"""An interpolated Kneser-Ney model of letters and word separators, as a finite automaton."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.ragged import RaggedArray

SEPARATOR = 0
"""The symbol between words. The symbol of letter ``i`` is ``i + 1``."""
_DISCOUNTS = np.array([0, 0.85, 1.25, 1.55], np.float32)  # of the counts 0, 1, 2 and any higher
_MAX_TABLE_SIZE = 1 << 22  # states times symbols; higher orders are left out beyond it


class LanguageModel(NamedTuple):
    """Two tables of shape (n_states, n_symbols). State 0 has no context, and a state implies its last symbol."""

    log_probabilities: FloatArray
    next_states: IntArray


def encode_words(words: RaggedArray) -> IntArray:
    """Return the symbols of `words`, which hold letter indices, with a separator around each.

    >>> encode_words(RaggedArray.from_arrays([np.array([4, 0]), np.array([2])]))
    array([0, 5, 1, 0, 3, 0])
    """
    return np.insert(words.values.astype(np.int64) + 1, words.offsets, SEPARATOR)


def fit_language_model(
    symbols: IntArray, is_guess: BoolArray, *, symbol_count: int, order: int
) -> LanguageModel:
    """Estimate n-grams of up to `order` from the text `symbols`.

    Where `is_guess` is true, the text was decoded. Each n-gram's count there is reduced by one, so
    that a decoder's mistake does not support itself when the same speech is decoded again.
    """
    levels = _count_ngrams(symbols, is_guess, symbol_count, order)
    counts = levels[0].adjusted_counts + 0.5
    probabilities = [(counts / counts.sum()).astype(np.float32)[None]]
    next_states, state_count = [1 + np.arange(symbol_count, dtype=np.int32)[None]], 1
    for contexts, ngrams in pairwise(levels):
        state_count += len(contexts.suffixes)
        table = np.zeros((len(contexts.suffixes), symbol_count), np.float32)
        table[ngrams.prefixes, ngrams.last_symbols] = ngrams.adjusted_counts
        discounts = _DISCOUNTS[np.minimum(table, 3).astype(np.int64)]
        backoff = (discounts.sum(axis=1, keepdims=True) + 1e-6) * probabilities[-1][
            contexts.suffixes
        ]
        probabilities.append(
            (table - discounts + backoff) / (table.sum(axis=1, keepdims=True) + 1e-6)
        )
        next_states.append(next_states[-1][contexts.suffixes])
        if ngrams is not levels[-1]:
            new_states = state_count + np.arange(len(ngrams.prefixes))
            next_states[-1][ngrams.prefixes, ngrams.last_symbols] = new_states
    return LanguageModel(np.log(np.concatenate(probabilities)), np.concatenate(next_states))


class _Ngrams(NamedTuple):
    """The n-grams of one order. `prefixes` and `suffixes` index those of the order below."""

    prefixes: IntArray
    suffixes: IntArray
    last_symbols: IntArray
    adjusted_counts: IntArray


def _count_ngrams(
    symbols: IntArray, is_guess: BoolArray, symbol_count: int, order: int
) -> list[_Ngrams]:
    def count_ids(ids: IntArray, positions: IntArray, id_count: int) -> IntArray:
        guess_counts = np.bincount(ids[is_guess[positions]], minlength=id_count)
        return np.bincount(ids, minlength=id_count) - (guess_counts > 0)

    positions, ids, zeros = np.arange(len(symbols)), symbols, np.zeros(symbol_count, np.int64)
    levels = [
        _Ngrams(zeros, zeros, np.arange(symbol_count), count_ids(ids, positions, symbol_count))
    ]
    while len(levels) < order:
        if sum(len(each.prefixes) for each in levels) * symbol_count > _MAX_TABLE_SIZE:
            break
        # `ids[i]` is the n-gram that ends at `positions[i]`. Two adjacent ones form a longer one.
        rows = np.flatnonzero(np.diff(positions) == 1)
        positions = positions[rows + 1]
        keys = ids[rows] * symbol_count + symbols[positions]
        keys, first_rows, new_ids = np.unique(keys, return_index=True, return_inverse=True)
        counts = count_ids(new_ids, positions, len(keys))
        is_kept = counts > 0
        suffixes, counts = ids[rows + 1][first_rows][is_kept], counts[is_kept]
        # All occurrences of an n-gram after the same symbol count once.
        np.subtract.at(levels[-1].adjusted_counts, suffixes, counts - 1)
        prefixes, last_symbols = np.divmod(keys[is_kept], symbol_count)
        levels.append(_Ngrams(prefixes, suffixes, last_symbols, counts))
        positions, ids = (
            positions[is_kept[new_ids]],
            (np.cumsum(is_kept) - 1)[new_ids[is_kept[new_ids]]],
        )
    return levels
