"""The lattice of candidate segments between landmarks, with best-path search and path sampling."""

from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_kernel

TICK_SECONDS = 0.01
"""The unit, in seconds, of the durations that weight costs. It is independent of the frame shift."""


class Lattice(NamedTuple):
    """Candidate segments. Landmark and candidate indices run across all utterances.

    The candidates that end at landmark ``j`` are ``candidate_offsets[j]:candidate_offsets[j + 1]``,
    shortest first.
    """

    offsets: IntArray  # (n_utterances + 1,): the index of each utterance's first landmark
    candidate_offsets: IntArray  # (n_landmarks + 1,)
    starts: IntArray  # (n_candidates,): landmark indices
    ends: IntArray  # (n_candidates,): landmark indices
    durations: IntArray  # (n_candidates,): in ticks
    allowed: BoolArray  # (n_candidates,): whether a best path may use the candidate


def build_lattice(landmarks: RaggedArray, *, max_span: int, min_length: float) -> Lattice:
    """Build the lattice of all spans of 1 to `max_span` intervals between `landmarks`.

    Parameters
    ----------
    landmarks
        Each utterance's landmark times in seconds, including its start and end.
    min_length
        In seconds. A shorter candidate is not allowed, unless it is the whole utterance. The
        minimum is dropped for an utterance that would otherwise have no path.
    """
    ticks = np.floor(landmarks.values / TICK_SECONDS + 0.500001).astype(np.int64)
    candidate_counts = np.minimum(landmarks.positions, max_span)
    candidate_offsets = compute_offsets(candidate_counts)
    ends = np.repeat(np.arange(len(candidate_counts)), candidate_counts)
    starts = ends - 1 - (np.arange(len(ends)) - candidate_offsets[ends])
    durations = np.maximum(ticks[ends] - ticks[starts], 1)
    utterance_indices = landmarks.utterance_indices[ends]
    is_whole_utterance = ends - starts == landmarks.lengths[utterance_indices] - 1
    allowed = is_whole_utterance | (durations >= min_length / TICK_SECONDS - 1e-9)
    lattice = Lattice(landmarks.offsets, candidate_offsets, starts, ends, durations, allowed)
    has_path = _find_reachable_landmarks(lattice)[landmarks.offsets[1:] - 1]
    allowed |= ~has_path[utterance_indices]
    return lattice


@jit_kernel
def get_candidate_indices(lattice: Lattice, utterance_indices: IntArray) -> IntArray:
    """Return the indices of all candidates in the utterances at `utterance_indices`."""
    candidate_indices, candidate_count = np.empty(len(lattice.ends), np.int64), 0
    for u in utterance_indices:
        for c in range(
            lattice.candidate_offsets[lattice.offsets[u]],
            lattice.candidate_offsets[lattice.offsets[u + 1]],
        ):
            candidate_indices[candidate_count] = c
            candidate_count += 1
    return candidate_indices[:candidate_count]


def sample_random_path(
    lattice: Lattice, *, boundary_probability: float, rng: np.random.Generator
) -> BoolArray:
    """Sample a path per utterance, and return the mask of its candidates.

    Each inner landmark is a boundary with `boundary_probability`, conditioned on no segment
    exceeding the lattice's maximum span. This is the distribution of rejection sampling, computed
    in one pass. `lattice.allowed` is ignored.
    """
    skipped_counts = lattice.ends - lattice.starts - 1
    log_skip_probability = np.log(max(1 - boundary_probability, 1e-300))
    log_weights = np.log(boundary_probability) + skipped_counts * log_skip_probability
    path_mask = np.zeros(len(log_weights), bool)
    _sample_all_paths(lattice, log_weights, rng.random(len(lattice.candidate_offsets)), path_mask)
    return path_mask


@jit_kernel
def find_best_paths(lattice: Lattice, utterance_indices: IntArray, costs: FloatArray) -> IntArray:
    """Find each utterance's minimum-cost path of allowed candidates.

    Ties are resolved in favour of the shorter segment.

    Parameters
    ----------
    utterance_indices : shape (n_selected_utterances,)
    costs : shape (n_candidates,)

    Returns
    -------
    candidate_indices : shape (n_segments,)
        The concatenated paths, each from its last segment to its first.
    """
    path_costs = np.empty(len(lattice.candidate_offsets))
    backpointers = np.empty(len(lattice.candidate_offsets), np.int64)
    candidate_indices, segment_count = np.empty(len(lattice.candidate_offsets), np.int64), 0
    for u in utterance_indices:
        start, end = lattice.offsets[u], lattice.offsets[u + 1] - 1
        path_costs[start] = 0
        for j in range(start + 1, end + 1):
            path_costs[j], backpointers[j] = np.inf, lattice.candidate_offsets[j]
            for c in range(lattice.candidate_offsets[j], lattice.candidate_offsets[j + 1]):
                if lattice.allowed[c] and path_costs[lattice.starts[c]] + costs[c] < path_costs[j]:
                    path_costs[j], backpointers[j] = path_costs[lattice.starts[c]] + costs[c], c
        while end > start:
            candidate_indices[segment_count] = backpointers[end]
            segment_count += 1
            end = lattice.starts[backpointers[end]]
    return candidate_indices[:segment_count]


def prune_lattice(lattice: Lattice, costs: FloatArray, beam: float) -> tuple[Lattice, IntArray]:
    """Keep the allowed candidates on a path whose cost is within `beam` of its utterance's minimum.

    Returns
    -------
    pruned_lattice
        It has the same landmarks.
    candidate_indices : shape (n_kept_candidates,)
        The index of each of its candidates in `lattice`.
    """
    kept = np.flatnonzero(_compute_excess_costs(lattice, costs.astype(np.float64)) <= beam + 1e-6)
    candidate_offsets = np.searchsorted(kept, lattice.candidate_offsets)
    columns = lattice.starts[kept], lattice.ends[kept], lattice.durations[kept]
    return Lattice(lattice.offsets, candidate_offsets, *columns, lattice.allowed[kept]), kept


@jit_kernel
def _compute_excess_costs(lattice: Lattice, costs: FloatArray) -> FloatArray:
    """Return by how much the best path through each candidate exceeds its utterance's best."""
    prefix_costs = np.full(len(lattice.candidate_offsets), np.inf)
    suffix_costs, excess_costs = prefix_costs.copy(), np.full(len(costs), np.inf)
    for u in range(len(lattice.offsets) - 1):
        start, end = lattice.offsets[u], lattice.offsets[u + 1] - 1
        first, stop = lattice.candidate_offsets[start], lattice.candidate_offsets[end + 1]
        prefix_costs[start] = suffix_costs[end] = 0
        for c in range(first, stop):
            if lattice.allowed[c]:
                i, j = lattice.starts[c], lattice.ends[c]
                prefix_costs[j] = min(prefix_costs[j], prefix_costs[i] + costs[c])
        for c in range(stop - 1, first - 1, -1):
            if lattice.allowed[c]:
                i, j = lattice.starts[c], lattice.ends[c]
                suffix_costs[i] = min(suffix_costs[i], costs[c] + suffix_costs[j])
                excess_costs[c] = prefix_costs[i] + costs[c] + suffix_costs[j] - prefix_costs[end]
    return excess_costs


@jit_kernel
def sample_path(
    lattice: Lattice,
    utterance_index: int,
    log_weights: FloatArray,
    inverse_temperature: float,
    uniforms: FloatArray,
) -> IntArray:
    """Sample a path of one utterance by forward filtering and backward sampling.

    Parameters
    ----------
    log_weights : shape (n_candidates,)
    inverse_temperature
        Multiplies the log weights of each backward step.
    uniforms : shape (n_landmarks,)
        A uniform random number in [0, 1) for each landmark.

    Returns
    -------
    candidate_indices : shape (n_segments,)
        The path, from its first segment to its last.
    """
    start, end = lattice.offsets[utterance_index], lattice.offsets[utterance_index + 1] - 1
    log_forward = np.zeros(end - start + 1)
    for j in range(start + 1, end + 1):
        log_total = -np.inf
        for c in range(lattice.candidate_offsets[j], lattice.candidate_offsets[j + 1]):
            log_total = np.logaddexp(
                log_total, log_forward[lattice.starts[c] - start] + log_weights[c]
            )
        log_forward[j - start] = log_total
    path, path_start = np.empty(end - start, np.int64), end - start
    while end > start:
        first_candidate = lattice.candidate_offsets[end]
        step_log_weights = np.empty(lattice.candidate_offsets[end + 1] - first_candidate)
        for k in range(len(step_log_weights)):
            c = first_candidate + k
            step_log_weights[k] = inverse_temperature * (
                log_forward[lattice.starts[c] - start] + log_weights[c]
            )
        path_start -= 1
        path[path_start] = first_candidate + sample_categorical(step_log_weights, uniforms[end])
        end = lattice.starts[path[path_start]]
    return path[path_start:]


@jit_kernel
def sample_categorical(log_weights: FloatArray, uniform: float) -> int:
    """Sample an index in proportion to ``exp(log_weights)``, given `uniform` in [0, 1).

    `log_weights` is overwritten with the cumulative weights.
    """
    max_log_weight, total = -np.inf, 0.0
    for log_weight in log_weights:
        max_log_weight = max(max_log_weight, log_weight)
    for k in range(len(log_weights)):
        if log_weights[k] > max_log_weight - 30:  # most weights are negligible: skip their exp
            total += np.exp(log_weights[k] - max_log_weight)
        log_weights[k] = total
    k = 0
    while k < len(log_weights) - 1 and log_weights[k] <= uniform * total:
        k += 1
    return k


@jit_kernel
def _sample_all_paths(
    lattice: Lattice, log_weights: FloatArray, uniforms: FloatArray, path_mask: BoolArray
) -> None:
    """Sample a path for every utterance, and set its candidates in `path_mask`."""
    for u in range(len(lattice.offsets) - 1):
        for c in sample_path(lattice, u, log_weights, np.float64(1), uniforms):
            path_mask[c] = True


@jit_kernel
def _find_reachable_landmarks(lattice: Lattice) -> BoolArray:
    """Return the mask of landmarks that allowed candidates connect to their utterance's start."""
    is_reachable = np.zeros(len(lattice.candidate_offsets), np.bool_)
    for start in lattice.offsets:
        is_reachable[start] = True
    for c in range(len(lattice.starts)):
        is_reachable[lattice.ends[c]] |= lattice.allowed[c] and is_reachable[lattice.starts[c]]
    return is_reachable
