"""Boundariness from n-gram models of VQ codes (Duran et al. 2011, sections 5.3 and 5.4).

An n-gram is packed into one int64, with its last code in the lowest bits.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.ragged import RaggedArray

_BITS_PER_CODE = 20
_START_CODE = (1 << _BITS_PER_CODE) - 1  # pads the history at the start of an utterance


@dataclass(frozen=True)
class NgramCounts:
    """The distinct packed `ngrams`, sorted, and the `counts` of their occurrences."""

    ngrams: IntArray
    counts: IntArray

    @classmethod
    def from_codes(cls, codes: RaggedArray, *, order: int) -> NgramCounts:
        """Count the n-grams of `order` codes that end at each frame."""
        return cls(*np.unique(_pack_ngrams(codes, order), return_counts=True))

    @classmethod
    def merge_counts(cls, shard_counts: Iterable[NgramCounts]) -> NgramCounts:
        """Sum the counts of several shards."""
        shards = list(shard_counts)
        ngrams, ngram_indices = np.unique(
            np.concatenate([shard.ngrams for shard in shards]), return_inverse=True
        )
        counts = np.bincount(ngram_indices, np.concatenate([shard.counts for shard in shards]))
        return cls(ngrams, counts.astype(np.int64))

    def compute_conditional_probabilities(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Estimate the probability of each n-gram's last code given its history.

        Returns
        -------
        histories : shape (n_histories,)
            The distinct packed histories, sorted.
        history_indices : shape (n_ngrams,)
            Index into `histories` of each n-gram.
        probabilities : shape (n_ngrams,)
        """
        histories, history_indices = np.unique(self.ngrams >> _BITS_PER_CODE, return_inverse=True)
        history_counts = np.bincount(history_indices, self.counts)
        return histories, history_indices, self.counts / history_counts[history_indices]


@dataclass(frozen=True)
class NgramScores:
    """A lookup table: `scores` has one entry per sorted key, then a default for unseen keys."""

    keys: IntArray
    scores: FloatArray

    def __call__(self, keys: IntArray) -> FloatArray:
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return self.scores[np.where(self.keys[indices] == keys, indices, -1)].astype(np.float32)


def fit_transition_model(bigrams: NgramCounts) -> NgramScores:
    """Estimate b_t by maximum likelihood. An unseen transition has probability 0."""
    probabilities = bigrams.compute_conditional_probabilities()[2]
    return NgramScores(bigrams.ngrams, np.append(-probabilities, 0))


def compute_transition_scores(codes: RaggedArray, model: NgramScores) -> RaggedArray:
    """Compute b_t: the negative probability of each of `codes` given the previous code."""
    return codes.with_values(model(_pack_ngrams(codes, 2)))


def fit_entropy_model(trigrams: NgramCounts) -> NgramScores:
    """Estimate b_h, in nats. An unseen history has entropy 0, like a history that was seen once."""
    histories, history_indices, probabilities = trigrams.compute_conditional_probabilities()
    entropies = np.bincount(history_indices, -probabilities * np.log(probabilities))
    return NgramScores(histories, np.append(entropies, 0))


def compute_entropy_scores(codes: RaggedArray, model: NgramScores) -> RaggedArray:
    """Compute b_h: the entropy of each frame's code given the two previous `codes`."""
    return codes.with_values(model(_pack_ngrams(codes, 3) >> _BITS_PER_CODE))


def _pack_ngrams(codes: RaggedArray, order: int) -> IntArray:
    """Return the packed n-gram of `order` codes that ends at each frame."""
    values, positions = codes.values.astype(np.int64), codes.positions
    ngrams = values.copy()
    for lag in range(1, order):
        previous_codes = np.where(positions >= lag, np.roll(values, lag), _START_CODE)
        ngrams |= previous_codes << (lag * _BITS_PER_CODE)
    return ngrams
