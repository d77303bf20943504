"""The whole-sequence model and its artificial corpora (Duran et al. 2011, sections 3.1, 3.2 and 4)."""

from dataclasses import dataclass

import numpy as np

from segment.core.arrays import FloatArray, IntArray, normalize_l2
from segment.numerics.jit import jit_fastmath_kernel, jit_kernel

MIN_PREFIX_FRAMES = 8
"""The shortest prefix of a probe that can end at a predicted boundary."""
_FRAME_DIMENSION = 12
_BLOCK_SIZE = 512  # memory positions whose running sums fit in the CPU cache


def generate_random_frames(frame_count: int, rng: np.random.Generator) -> FloatArray:
    """Generate unit vectors with uniformly random directions, of shape (frame_count, 12)."""
    return normalize_l2(rng.standard_normal((frame_count, _FRAME_DIMENSION), np.float32))


def generate_constant_shift_corpus(
    target: FloatArray, *, shift: int, frame_count: int, rng: np.random.Generator
) -> FloatArray:
    """Generate `frame_count` random frames, with a copy of `target` every `shift` frames."""
    return _generate_corpus(target, np.arange(0, frame_count, shift), frame_count, rng)


def generate_variable_shift_corpus(
    target: FloatArray, *, frame_count: int, rng: np.random.Generator, max_shift_factor: int = 17
) -> FloatArray:
    """Generate `frame_count` random frames, with copies of `target` at random intervals.

    Each shift is uniform from ``len(target) + 1`` to ``max_shift_factor * len(target)`` frames.
    """
    shifts = rng.integers(
        len(target) + 1, max_shift_factor * len(target), frame_count // len(target), endpoint=True
    )
    return _generate_corpus(target, np.append(0, np.cumsum(shifts)), frame_count, rng)


def generate_probe(target: FloatArray, *, frame_count: int, rng: np.random.Generator) -> FloatArray:
    """Pad `target` with random frames to a length of `frame_count`."""
    return np.concatenate([target, generate_random_frames(frame_count - len(target), rng)])


def _generate_corpus(
    target: FloatArray, starts: IntArray, frame_count: int, rng: np.random.Generator
) -> FloatArray:
    """Generate random frames, and copy `target` to each of `starts` at which it fits."""
    corpus = generate_random_frames(frame_count, rng)
    corpus[starts[starts + len(target) <= frame_count, None] + np.arange(len(target))] = target
    return corpus


@dataclass(frozen=True)
class PrefixCurves:
    """The paper's functions of the prefix length k, at index k - 1."""

    cumulation: FloatArray  # C
    match_count: IntArray  # the size of A
    mean: FloatArray  # m
    deviation: FloatArray  # σ(A)

    @property
    def cumulation_slope(self) -> FloatArray:
        """C′, with C(0) = 0."""
        return np.diff(self.cumulation, prepend=0)

    @property
    def mean_slope(self) -> FloatArray:
        """m′, with m(0) = 0."""
        return np.diff(self.mean, prepend=0)


def find_downturn(curve: FloatArray) -> tuple[int, float]:
    """Return the prefix length at which the slope of `curve` falls most, and the size of the fall.

    The slope over the three preceding frames is compared with that over the three following ones.
    The minimum of m′ is unsuitable: m falls fastest over the first frames of any probe, where
    chance similarities shrink.
    """
    second_differences = np.nan_to_num(2 * curve[3:-3] - curve[:-6] - curve[6:])
    slope_drops = second_differences[MIN_PREFIX_FRAMES - 4 :] / 3
    return MIN_PREFIX_FRAMES + int(slope_drops.argmax()), float(slope_drops.max())


def compute_prefix_curves(
    probe: FloatArray, memory: FloatArray, *, normalize: bool = True, min_z_score: float = 1
) -> PrefixCurves:
    """Compare every prefix of `probe` with every position of `memory`, by running sums.

    Parameters
    ----------
    probe : shape (n_probe_frames, n_dims)
    memory : shape (n_memory_frames, n_dims)
        Must be longer than `probe`.
    normalize
        Whether the similarity is the paper's ρ, as opposed to its r.
    min_z_score
        The paper's λ. A is the set of similarities at least this many standard deviations above
        their mean.
    """
    if len(memory) <= len(probe) or memory.shape[1:] != probe.shape[1:]:
        raise ValueError(
            f"memory must be longer than probe and have its dimension, got shapes {memory.shape} "
            f"and {probe.shape}"
        )
    probe, memory = (np.require(frames, np.float32, ["C", "W"]) for frames in (probe, memory))

    def compute_statistics(thresholds: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        counts, sums, square_sums = _accumulate_moments(
            probe, memory, normalize, thresholds.astype(np.float32)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            variances = np.maximum(square_sums - sums**2 / counts, 0) / (counts - 1)
            return counts, sums / counts, np.sqrt(variances)

    counts, means, deviations = compute_statistics(np.full(len(probe), -np.inf))
    match_counts, match_means, match_deviations = compute_statistics(
        means + min_z_score * deviations
    )
    return PrefixCurves(
        counts * means, match_counts.astype(np.int64), match_means, match_deviations
    )


@jit_kernel
def _accumulate_moments(
    probe: FloatArray, memory: FloatArray, normalize: bool, thresholds: FloatArray
) -> FloatArray:
    """Return the count, sum and sum of squares of the similarities that reach `thresholds`.

    `thresholds` has shape (n_probe_frames,), one per prefix, and the result (3, n_probe_frames).
    """
    probe_length, epsilon = len(probe), np.float32(1e-30)
    moments, position_count = np.zeros((3, probe_length)), len(memory) - probe_length + 1
    similarities = np.empty((probe_length, _BLOCK_SIZE), np.float32)
    column, products, energies = np.empty((3, _BLOCK_SIZE + probe_length), np.float32)
    for start in range(0, position_count, _BLOCK_SIZE):
        block_size = min(_BLOCK_SIZE, position_count - start)
        similarities[:] = 0
        for dimension in range(probe.shape[1]):
            for i in range(block_size + probe_length - 1):
                column[i] = memory[start + i, dimension]
            products[:], energies[:], probe_energy = 0, epsilon, epsilon
            for k in range(probe_length):
                x, y, row = probe[k, dimension], column[k:], similarities[k]
                probe_energy += x * x
                scale = np.float32(1) / np.sqrt(probe_energy)
                for i in range(block_size):
                    products[i] += x * y[i]
                    energies[i] += y[i] * y[i]
                    row[i] += (
                        products[i] * scale / np.sqrt(energies[i]) if normalize else products[i]
                    )
        for k in range(probe_length):
            count, total, square_total = _sum_above(similarities[k, :block_size], thresholds[k])
            moments[0, k] += count
            moments[1, k] += total
            moments[2, k] += square_total
    return moments


@jit_fastmath_kernel
def _sum_above(values: FloatArray, threshold: float) -> tuple[float, float, float]:
    """Return the count, sum and sum of squares of the `values` that are at least `threshold`."""
    count = total = square_total = 0.0
    for i in range(len(values)):
        weight, value = np.float64(values[i] >= threshold), np.float64(values[i])
        count += weight
        total += weight * value
        square_total += weight * value * value
    return count, total, square_total
