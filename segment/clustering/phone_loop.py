"""A loop of hidden Markov models, one for each unit, trained by Viterbi re-estimation.

A unit is a left-to-right chain of states, each with a Gaussian over frames and their deltas. With K
units, state ``s`` of unit ``k`` has the index ``s * K + k``.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from segment.clustering.config import PhoneLoopConfig
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.features.context import pool_segments
from segment.features.transforms import append_deltas
from segment.numerics.gaussians import compute_log_densities, fit_gaussians
from segment.numerics.jit import jit_fastmath_kernel
from segment.numerics.kmeans import fit_kmeans
from segment.numerics.nearest_centroid import find_nearest_centroids

_MIN_UNIT_SECONDS = 0.03  # a unit has one state for each frame of this duration
# Frames overlap and are correlated, so log densities are scaled as if of this many dimensions.
_EFFECTIVE_DIMENSION = 9.0
_BIGRAM_WEIGHT = 0.5  # the unigram has the remainder
_RATE_CONTROL_GAIN = 24.0  # steers the insertion penalty towards one token per initial segment
_PARTIAL_UNIT_PENALTY = 10.0  # for starting or ending an utterance in the middle of a unit
_BEAM = 6.0  # unit ends that score this far below the best are pruned
_BLOCK_UTTERANCES = 16
_STORED_KEYS = ("gaussians", "stay", "leave", "transitions")  # of the fields of `LoopHmm`


class LoopHmm(NamedTuple):
    """The parameters of the loop.

    Attributes
    ----------
    gaussians : shape (n_monomials, n_states)
        The result of `fit_gaussians`, times the acoustic scale.
    log_stay, log_leave : shape (n_states,)
        The log probabilities of each state's self-loop and of its exit.
    transition_scores : shape (n_units, n_units)
        The log score from one unit (row) to the next (column), including the insertion penalty.
    """

    gaussians: FloatArray
    log_stay: FloatArray
    log_leave: FloatArray
    transition_scores: FloatArray

    def to_arrays(self) -> ArrayDict:
        """Return the parameters under their keys in model.npz."""
        return dict(zip(_STORED_KEYS, self, strict=True))

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "LoopHmm":
        """Invert `to_arrays`, ignoring other keys."""
        return cls(*(arrays[key] for key in _STORED_KEYS))


class Alignment(NamedTuple):
    """Each frame's state, and whether a unit starts at that frame."""

    states: IntArray
    start_mask: BoolArray


def train_phone_loop(
    frames: RaggedArray,
    landmark_mask: BoolArray,
    boundary_bonuses: FloatArray,
    config: PhoneLoopConfig,
    *,
    frame_shift: float,
    rng: np.random.Generator,
    checkpoint: ArrayDict | None = None,
) -> Iterator[ArrayDict]:
    """Run Viterbi training, and yield its state after each iteration.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    landmark_mask : shape (n_frames,)
        The first frame of each initial segment.
    boundary_bonuses : shape (n_frames,)
        As in `align_frames`.
    checkpoint
        A state that was yielded before, from which to resume.

    Yields
    ------
    state
        The arrays of the `LoopHmm`, the fields of its `Alignment`, the current insertion `penalty`
        and the `iteration_count` so far.
    """
    chain_length = convert_seconds_to_frames(_MIN_UNIT_SECONDS, frame_shift)
    if checkpoint:
        alignment = Alignment(checkpoint["states"], checkpoint["start_mask"])
        penalty, first_iteration = float(checkpoint["penalty"]), int(checkpoint["iteration_count"])
    else:
        alignment = _initialize_alignment(frames, landmark_mask, config.units, chain_length, rng)
        penalty, first_iteration = config.penalty, 0
    observations = append_deltas(frames, order=1)
    for iteration in range(first_iteration, config.iterations):
        rate_error = np.log(landmark_mask.sum() / alignment.start_mask.sum())
        penalty = (penalty * 2 + config.penalty - _RATE_CONTROL_GAIN * rate_error) / 3
        hmm = _estimate_hmm(
            observations.values, alignment, config.units, chain_length, tied=iteration == 0
        )
        hmm = hmm._replace(transition_scores=hmm.transition_scores - np.float32(penalty))
        alignment = _align_observations(hmm, observations, boundary_bonuses)
        progress = {"iteration_count": np.array(iteration + 1), "penalty": np.array(penalty)}
        yield hmm.to_arrays() | alignment._asdict() | progress


def align_frames(hmm: LoopHmm, frames: RaggedArray, boundary_bonuses: FloatArray) -> Alignment:
    """Find the best alignment. A unit that starts at frame ``t`` gains ``boundary_bonuses[t]``."""
    return _align_observations(hmm, append_deltas(frames, order=1), boundary_bonuses)


def _initialize_alignment(
    frames: RaggedArray,
    landmark_mask: BoolArray,
    unit_count: int,
    chain_length: int,
    rng: np.random.Generator,
) -> Alignment:
    """Assign each segment a unit by k-means on the mean frames, and space its states evenly.

    Deltas are omitted, since with them many units would model transitions.
    """
    starts = np.flatnonzero(landmark_mask)
    segments = RaggedArray(frames.values, np.append(starts, len(landmark_mask)))
    means = pool_segments(frames.values, starts, segments.offsets[1:], part_count=1)
    means /= segments.lengths[:, None]
    centroids = fit_kmeans(means, cluster_count=unit_count, iteration_count=30, rng=rng)
    units, segment_indices = find_nearest_centroids(means, centroids)[0], segments.utterance_indices
    relative_positions = (segments.positions + 0.5) / segments.lengths[segment_indices]
    chain_positions = (relative_positions * chain_length).astype(np.int32)
    return Alignment(chain_positions * unit_count + units[segment_indices], landmark_mask)


def _estimate_hmm(
    observations: FloatArray,
    alignment: Alignment,
    unit_count: int,
    chain_length: int,
    *,
    tied: bool,
) -> LoopHmm:
    """Estimate the parameters, without insertion penalty. If `tied`, states share one covariance."""
    (states, start_mask), state_count = alignment, unit_count * chain_length
    gaussians = fit_gaussians(observations, states, label_count=state_count, tied=tied)
    gaussians *= _EFFECTIVE_DIMENSION / observations.shape[1]
    frame_counts = np.bincount(states, minlength=state_count)
    entry_mask = start_mask | (np.diff(states, prepend=-1) != 0)
    visit_counts = np.bincount(states[entry_mask], minlength=state_count)
    leave_probabilities = np.clip((visit_counts + 1) / (frame_counts + 2), 0.02, 0.98)
    units = states[start_mask] % unit_count
    bigram_counts = np.bincount(units[:-1] * unit_count + units[1:], minlength=unit_count**2)
    counts = bigram_counts.reshape(unit_count, unit_count) + 1.0
    transition_scores = _BIGRAM_WEIGHT * np.log(counts / counts.sum(axis=1, keepdims=True))
    transition_scores += (1 - _BIGRAM_WEIGHT) * np.log(counts.sum(axis=0) / counts.sum())
    # A unit without tokens is disabled through the constant term of its log densities.
    gaussians[-1, np.tile(np.bincount(units, minlength=unit_count) == 0, chain_length)] = -1e4
    return LoopHmm(
        gaussians,
        np.log1p(-leave_probabilities).astype(np.float32),
        np.log(leave_probabilities).astype(np.float32),
        transition_scores.astype(np.float32),
    )


def _align_observations(
    hmm: LoopHmm, observations: RaggedArray, boundary_bonuses: FloatArray
) -> Alignment:
    bonuses = boundary_bonuses.astype(np.float32)
    states, start_mask = np.empty(len(bonuses), np.int32), np.zeros(len(bonuses), bool)

    def align_block(first_utterance: int) -> None:
        offsets = observations.offsets[first_utterance : first_utterance + _BLOCK_UTTERANCES + 1]
        rows = slice(offsets[0], offsets[-1])
        run_viterbi(
            compute_log_densities(observations.values[rows], hmm.gaussians),
            offsets - offsets[0],
            hmm.log_stay,
            hmm.log_leave,
            hmm.transition_scores,
            bonuses[rows],
            states[rows],
            start_mask[rows],
        )

    map_threads(align_block, range(0, len(observations), _BLOCK_UTTERANCES))
    return Alignment(states, start_mask)


@jit_fastmath_kernel
def run_viterbi(
    scores: FloatArray,
    offsets: IntArray,
    log_stay: FloatArray,
    log_leave: FloatArray,
    transition_scores: FloatArray,
    boundary_bonuses: FloatArray,
    states: IntArray,
    start_mask: BoolArray,
) -> None:
    """Find the best path through the loop for each utterance.

    Parameters
    ----------
    scores : shape (n_frames, n_states)
        Log densities, which are overwritten with the scores of the best partial paths.
    offsets : shape (n_utterances + 1,)
    log_stay, log_leave, transition_scores
        As in `LoopHmm`.
    boundary_bonuses : shape (n_frames,)
        As in `align_frames`.
    states, start_mask : shape (n_frames,)
        Outputs, as in `Alignment`. `start_mask` must be all false on entry.
    """
    unit_count, state_count = len(transition_scores), len(log_stay)
    final_offset = state_count - unit_count  # the final state of unit k is final_offset + k
    entry_scores = np.empty(state_count, np.float32)
    inner_entry_scores = entry_scores[unit_count:]
    for u in range(len(offsets) - 1):
        start, end = offsets[u], offsets[u + 1]
        for state in range(unit_count, state_count):
            scores[start, state] -= _PARTIAL_UNIT_PENALTY
        for t in range(start + 1, end):
            previous, current, best_exit = scores[t - 1], scores[t], np.float32(-np.inf)
            for k in range(unit_count):
                entry_scores[k] = -np.inf
                best_exit = max(best_exit, previous[final_offset + k] + log_leave[final_offset + k])
            for j in range(unit_count):
                exit_score = previous[final_offset + j] + log_leave[final_offset + j]
                if exit_score >= best_exit - _BEAM:
                    exit_score, row = exit_score + boundary_bonuses[t], transition_scores[j]
                    for k in range(unit_count):
                        entry_scores[k] = max(entry_scores[k], exit_score + row[k])
            for state in range(final_offset):
                inner_entry_scores[state] = previous[state] + log_leave[state]
            for state in range(state_count):
                current[state] += max(entry_scores[state], previous[state] + log_stay[state])
        for state in range(final_offset):
            scores[end - 1, state] -= _PARTIAL_UNIT_PENALTY
        # The backtrace recomputes each decision, so no backpointers are stored.
        state = scores[end - 1].argmax()
        for t in range(end - 1, start, -1):
            states[t], previous = state, scores[t - 1]
            best_score = previous[state] + log_stay[state]
            if state >= unit_count:
                predecessor = state - unit_count
                state -= unit_count * (previous[predecessor] + log_leave[predecessor] > best_score)
                continue
            for j in range(unit_count):
                score = (
                    previous[final_offset + j]
                    + log_leave[final_offset + j]
                    + boundary_bonuses[t]
                    + transition_scores[j, states[t]]
                )
                if score > best_score:
                    best_score, state, start_mask[t] = score, final_offset + j, True
        states[start], start_mask[start] = state, True
