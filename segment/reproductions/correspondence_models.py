"""Models of which induced phones correspond, fitted on word pairs (Duran et al. 2011, section 8).

A token is a word, as one induced phone per frame. The first token of a pair is the observed one,
with phones a, and the second is the stored one, with phones b. The two may use different
inventories, as they do when they come from two speakers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.numerics.dtw import compute_mean_dtw_gain, find_dtw_path
from segment.numerics.jit import jit_kernel

TokenPair = tuple[IntArray, IntArray]

_MAX_NOISE_PAIR_COUNT = 2  # a correspondence that occurs in no more word pairs is discarded
_STEP_PENALTY_NATS = 0.5  # for each DTW step off the diagonal
_PRIOR_FRAMES = 20  # the weight of the independence prior in the re-estimated model


@dataclass(frozen=True)
class LinearModel:
    """The paper's model: ``conditional[a, b]`` is P(a | b), and ``prior[b]`` is P(b)."""

    conditional: FloatArray
    prior: FloatArray

    @classmethod
    def fit(
        cls, pairs: Sequence[TokenPair], *, phone_count: int, symmetric: bool = False
    ) -> "LinearModel":
        """Count linearly aligned frames, discard rare correspondences, and apply add-one smoothing.

        If `symmetric`, each token of a pair is used in both roles, but the pair is counted once
        when rare correspondences are discarded.
        """
        frame_counts, pair_counts = np.zeros((2, phone_count * phone_count))
        stored_counts = np.zeros(phone_count)
        for pair in pairs:
            orderings = [pair, pair[::-1]] if symmetric else [pair]
            flat_indices = np.concatenate(
                [a * phone_count + b[align_linearly(len(a), len(b))] for a, b in orderings]
            )
            np.add.at(frame_counts, flat_indices, 1)
            pair_counts[flat_indices] += 1
            for _, b in orderings:
                np.add.at(stored_counts, b, 1)
        counts = np.where(pair_counts > _MAX_NOISE_PAIR_COUNT, frame_counts, 0)
        counts = counts.reshape(phone_count, phone_count)
        conditional = (counts + 1) / (counts.sum(axis=0) + phone_count)
        return cls(conditional, stored_counts / stored_counts.sum())

    def score_tokens(self, probe: IntArray, stored_tokens: RaggedArray) -> FloatArray:
        """Return the log of the paper's equation 17 for `probe` and each of `stored_tokens`."""
        frame_indices = align_linearly(len(probe), stored_tokens.lengths[:, None])
        phones = stored_tokens.values[stored_tokens.offsets[:-1, None] + frame_indices]
        with np.errstate(divide="ignore"):
            return np.log(self.conditional[probe, phones] * self.prior[phones]).sum(axis=1)


def align_linearly(observed_length: int, stored_length: int | IntArray) -> IntArray:
    """Find the proportionally nearest stored frame for each observed frame; ties go to the earlier.

    Parameters
    ----------
    observed_length
        Frames in the observed token.
    stored_length : scalar, or shape (n_tokens, 1)
        Frames in each stored token.

    Returns
    -------
    frame_indices : shape (observed_length,) or (n_tokens, observed_length)
    """
    numerators = 2 * np.arange(1, observed_length + 1) * stored_length + observed_length - 1
    return np.maximum(numerators // (2 * observed_length), 1) - 1


@dataclass(frozen=True)
class WarpedModel:
    """A variant that aligns tokens by DTW, where ``gains[a, b]`` is log P(a, b) / (P(a) P(b))."""

    gains: FloatArray

    @classmethod
    def fit(
        cls,
        pairs: Sequence[TokenPair],
        *,
        phone_count: int,
        symmetric: bool = False,
        iteration_count: int = 3,
    ) -> "WarpedModel":
        """Estimate from linear alignments, then realign and re-estimate `iteration_count` times.

        If `symmetric`, each token of a pair is used in both roles.
        """
        aligned_pairs = [(a, b[align_linearly(len(a), len(b))]) for a, b in pairs]
        for iteration in range(iteration_count + 1):
            a, b = (np.concatenate(tokens) for tokens in zip(*aligned_pairs, strict=True))
            flat_counts = np.bincount(a * phone_count + b, minlength=phone_count * phone_count)
            counts = flat_counts.reshape(phone_count, phone_count).astype(float)
            counts = counts + counts.T if symmetric else counts
            marginal = (counts.sum(axis=1, keepdims=True) + 1) / (counts.sum() + phone_count)
            conditional = (counts + _PRIOR_FRAMES * marginal) / (counts.sum(axis=0) + _PRIOR_FRAMES)
            gains = np.log(conditional / marginal).astype(np.float32)
            if iteration < iteration_count:
                paths = (
                    find_dtw_path(_get_frame_gains(gains, a, b), _STEP_PENALTY_NATS)
                    for a, b in pairs
                )
                aligned_pairs = [
                    (a[path[:, 0]], b[path[:, 1]])
                    for (a, b), path in zip(pairs, paths, strict=True)
                ]
        return cls(gains)

    def score_tokens(self, probe: IntArray, stored_tokens: RaggedArray) -> FloatArray:
        """Return the mean gain on the best DTW path between `probe` and each of `stored_tokens`."""
        frame_gains = _get_frame_gains(self.gains, probe, stored_tokens.values)
        return compute_dtw_scores(frame_gains, stored_tokens.offsets, _STEP_PENALTY_NATS)


@jit_kernel
def compute_dtw_scores(gains: FloatArray, offsets: IntArray, penalty: float) -> FloatArray:
    """Compute the mean gain on the best DTW path between one probe and each of many tokens.

    Parameters
    ----------
    gains : shape (n_probe_frames, n_token_frames)
        The gain of each pair of frames, with the tokens concatenated along the columns.
    offsets : shape (n_tokens + 1,)
        The first column of each token, then the number of columns.
    penalty
        The cost of a step off the diagonal.
    """
    scores = np.empty(len(offsets) - 1)
    for i in range(len(scores)):
        scores[i] = compute_mean_dtw_gain(gains[:, offsets[i] : offsets[i + 1]], penalty)
    return scores


def _get_frame_gains(gains: FloatArray, observed: IntArray, stored: IntArray) -> FloatArray:
    """Return the gain of each pair of frames, with shape (len(observed), len(stored))."""
    return gains.take(observed, axis=0).take(stored, axis=1)
