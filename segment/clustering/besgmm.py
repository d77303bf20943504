"""The Bayesian embedded segmental Gaussian mixture model (Kamper, Jansen and Goldwater 2017).

The mixture weights and means are integrated out; boundaries and components are Gibbs-sampled. As
in ES-KMeans, a segmentation is one label per candidate: its component, or -1. Embeddings must have
unit length, which makes each component's log density a dot product plus a bias.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from segment.clustering.config import BesGmmConfig
from segment.clustering.eskmeans import compute_class_count
from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.numerics.jit import jit_fastmath_kernel, jit_inline, jit_kernel
from segment.numerics.lattice import Lattice, sample_categorical, sample_path, sample_random_path
from segment.numerics.nearest_centroid import PACKED_BLOCK_SIZE, compute_all_scores
from segment.numerics.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    load_vector,
    multiply_add,
    store_vector,
    where_greater,
)

_ANNEALING_STEP_COUNT = 3


class Mixture(NamedTuple):
    """The posterior of the mixture, given the current tokens.

    ``x . coefficients[k] + biases[k]`` is the log of ``(n_k + a / K) p_k(x)``, where ``p_k`` is the
    posterior predictive density of component ``k``, and ``a`` is the concentration.
    """

    sums: FloatArray  # (n_components, n_dims): of each component's embeddings
    counts: FloatArray  # (n_components,): n_k
    coefficients: FloatArray  # (n_components, n_dims)
    biases: FloatArray  # (n_components,)
    variance: float
    kappa: float
    pseudo_count: float  # a / K


def build_mixture(
    embeddings: FloatArray, labels: IntArray, component_count: int, config: BesGmmConfig
) -> Mixture:
    """Build the posterior, given the `embeddings` whose `labels` are not -1."""
    shape = component_count, embeddings.shape[1]
    mixture = Mixture(
        sums=np.zeros(shape),
        counts=np.zeros(component_count),
        coefficients=np.zeros(shape, np.float32),
        biases=np.zeros(component_count, np.float32),
        variance=config.variance,
        kappa=config.kappa,
        pseudo_count=config.concentration / component_count,
    )
    _initialize_components(mixture, embeddings, labels)
    return mixture


def train_besgmm(
    lattice: Lattice,
    embeddings: FloatArray,
    config: BesGmmConfig,
    *,
    seed: Sequence[int],
    checkpoint: ArrayDict | None = None,
) -> Iterator[ArrayDict]:
    """Run the Gibbs sampler, and yield its state after each sweep.

    Parameters
    ----------
    embeddings : shape (n_candidates, n_dims)
    checkpoint
        A state that was yielded before, from which to resume.

    Yields
    ------
    state
        The candidates' `labels`, the components' posterior `means`, and the `sweep_count` so far.
    """
    component_count = compute_class_count([lattice], config)
    if checkpoint:
        labels, first_sweep = checkpoint["labels"].copy(), int(checkpoint["sweep_count"])
    else:
        rng = np.random.default_rng([*seed, 0])
        path_mask = sample_random_path(
            lattice, boundary_probability=config.boundary_probability, rng=rng
        )
        components = rng.integers(component_count, size=len(path_mask))
        labels, first_sweep = np.where(path_mask, components, -1).astype(np.int32), 0
    schedule = np.linspace(config.first_inverse_temperature, 1, _ANNEALING_STEP_COUNT)
    sweep_count = config.label_iterations + config.iterations
    for sweep in range(first_sweep, sweep_count):
        rng = np.random.default_rng([*seed, 1 + sweep])
        mixture = build_mixture(embeddings, labels, component_count, config)
        if sweep < config.label_iterations:
            resample_labels(mixture, embeddings, labels, rng.random(len(labels)))
        else:
            steps_left = (sweep_count - 1 - sweep) * _ANNEALING_STEP_COUNT // config.iterations
            order = rng.permutation(len(lattice.offsets) - 1)
            uniforms = rng.random((2, len(lattice.candidate_offsets)))
            resample_utterances(
                mixture, lattice, embeddings, labels, order, schedule[-1 - steps_left], uniforms
            )
        means = mixture.sums / (config.kappa + mixture.counts[:, None])
        yield {
            "labels": labels.copy(),
            "means": means.astype(np.float32),
            "sweep_count": np.array(sweep + 1),
        }


@jit_kernel
def resample_labels(
    mixture: Mixture, embeddings: FloatArray, labels: IntArray, uniforms: FloatArray
) -> None:
    """Resample each token's component given all others, updating `mixture` and `labels`.

    `uniforms` has one random number in [0, 1) per candidate.
    """
    token_rows = np.flatnonzero(labels >= 0)
    for start in range(0, len(token_rows), PACKED_BLOCK_SIZE):
        rows = token_rows[start : start + PACKED_BLOCK_SIZE]
        scores = compute_all_scores(embeddings, rows, mixture.coefficients, mixture.biases)
        _sample_components(
            mixture, embeddings, labels, rows, scores, np.arange(len(rows)), uniforms[rows]
        )


@jit_kernel
def resample_utterances(
    mixture: Mixture,
    lattice: Lattice,
    embeddings: FloatArray,
    labels: IntArray,
    utterance_indices: IntArray,
    inverse_temperature: float,
    uniforms: FloatArray,
) -> None:
    """Resample the tokens of each of `utterance_indices` in turn, updating `mixture` and `labels`.

    `uniforms` has two random numbers in [0, 1) per landmark: row 0 for the boundaries, and row 1
    for the components.
    """
    log_weights, columns = np.full(len(labels), -np.inf), np.empty(len(labels), np.int64)
    for u in utterance_indices:
        start = lattice.candidate_offsets[lattice.offsets[u]]
        end = lattice.candidate_offsets[lattice.offsets[u + 1]]
        for c in range(start, end):
            if labels[c] >= 0:
                _update_component(mixture, embeddings[c], labels[c], -1.0)
                labels[c] = -1
        rows = start + np.flatnonzero(lattice.allowed[start:end])
        scores = compute_all_scores(embeddings, rows, mixture.coefficients, mixture.biases)
        log_densities = _compute_log_sum_exp(scores, len(mixture.biases))
        log_normalizer = np.log(mixture.counts.sum() + mixture.pseudo_count * len(mixture.counts))
        for column, c in enumerate(rows):
            log_weights[c] = lattice.durations[c] * (log_densities[column] - log_normalizer)
            columns[c] = column
        path = sample_path(lattice, u, log_weights, inverse_temperature, uniforms[0])
        path_uniforms = uniforms[1][lattice.ends[path]]
        _sample_components(mixture, embeddings, labels, path, scores, columns[path], path_uniforms)


@jit_kernel
def _sample_components(
    mixture: Mixture,
    embeddings: FloatArray,
    labels: IntArray,
    rows: IntArray,
    scores: FloatArray,
    columns: IntArray,
    uniforms: FloatArray,
) -> None:
    """Sample the component of each of `rows` in turn.

    ``rows[i]`` has column ``columns[i]`` in `scores`, the result of `compute_all_scores`. Only the
    components that have changed since that call are rescored.
    """
    log_weights = np.empty(len(mixture.biases))
    changed_components, changed_count = np.empty(2 * len(rows), np.int64), 0
    for i, row in enumerate(rows):
        if labels[row] >= 0:
            _update_component(mixture, embeddings[row], labels[row], -1.0)
            changed_components[changed_count] = labels[row]
            changed_count += 1
        block, block_column = (
            scores[columns[i] // PACKED_BLOCK_SIZE],
            columns[i] % PACKED_BLOCK_SIZE,
        )
        for k in range(len(log_weights)):
            log_weights[k] = block[k, block_column]
        for k in changed_components[:changed_count]:
            dot_product = _compute_dot_product(embeddings[row], mixture.coefficients[k])
            log_weights[k] = dot_product + mixture.biases[k]
        labels[row] = sample_categorical(log_weights, uniforms[i])
        _update_component(mixture, embeddings[row], labels[row], 1.0)
        changed_components[changed_count] = labels[row]
        changed_count += 1


@jit_kernel
def _initialize_components(mixture: Mixture, embeddings: FloatArray, labels: IntArray) -> None:
    """Give each component of an all-zero `mixture` its prior density, then add the tokens."""
    zero_embedding = np.zeros(embeddings.shape[1], np.float32)
    for k in range(len(mixture.counts)):
        _update_component(mixture, zero_embedding, np.int32(k), 0.0)
    for row in np.flatnonzero(labels >= 0):
        _update_component(mixture, embeddings[row], labels[row], 1.0)


@jit_fastmath_kernel
def _update_component(
    mixture: Mixture, embedding: FloatArray, k: int | np.int32, sign: float
) -> None:
    """Add (`sign` 1) or remove (-1) a token of component `k`, and update its predictive density."""
    mixture.counts[k] += sign
    sums, coefficients = mixture.sums[k], mixture.coefficients[k]
    posterior_kappa = mixture.kappa + mixture.counts[k]
    variance, squared_norm = mixture.variance * (1 + 1 / posterior_kappa), 0.0
    scale = 1 / (posterior_kappa * variance)
    for dim in range(len(sums)):
        sums[dim] += sign * embedding[dim]
        squared_norm += sums[dim] * sums[dim]
        coefficients[dim] = sums[dim] * scale
    mixture.biases[k] = (
        np.log(mixture.counts[k] + mixture.pseudo_count)
        - len(sums) / 2 * np.log(2 * np.pi * variance)
        - (1 + squared_norm / posterior_kappa**2) / (2 * variance)
    )


@jit_fastmath_kernel
def _compute_dot_product(left: FloatArray, right: FloatArray) -> float:
    total = np.float32(0)
    for dim in range(len(left)):
        total += left[dim] * right[dim]
    return total  # type: ignore[return-value]


@jit_inline
def _approximate_exp(x: Any) -> Any:
    """Approximate exp(x), to about 1e-5, for a SIMD vector `x` <= 0.

    This is the Taylor series of exp(x / 64), squared six times.
    """
    lower_limit = broadcast_scalar(-30.0)
    x = where_greater(x, lower_limit, x, lower_limit) * broadcast_scalar(1 / 64)
    power = broadcast_scalar(1 / 24)
    for coefficient in (1 / 6, 1 / 2, 1.0, 1.0):
        power = multiply_add(power, x, broadcast_scalar(coefficient))
    for _ in range(6):
        power = power * power
    return power


@jit_kernel
def _compute_log_sum_exp(scores: FloatArray, component_count: int) -> FloatArray:
    """Compute the log-sum-exp over the components, for each column of `compute_all_scores`."""
    maxima, totals = np.empty((2, len(scores) * PACKED_BLOCK_SIZE), np.float32)
    for start in range(0, len(maxima), SIMD_WIDTH):
        block, block_column = scores[start // PACKED_BLOCK_SIZE], start % PACKED_BLOCK_SIZE
        maximum, total = broadcast_scalar(-np.inf), broadcast_scalar(0.0)
        for k in range(component_count):
            score = load_vector(block, k * PACKED_BLOCK_SIZE + block_column)
            maximum = where_greater(score, maximum, score, maximum)
        for k in range(component_count):
            score = load_vector(block, k * PACKED_BLOCK_SIZE + block_column)
            total = total + _approximate_exp(multiply_add(maximum, broadcast_scalar(-1.0), score))
        store_vector(maxima, start, maximum)
        store_vector(totals, start, total)
    log_sums = np.empty(len(maxima))
    for column in range(len(log_sums)):
        log_sums[column] = maxima[column] + np.log(np.float64(totals[column]))
    return log_sums
