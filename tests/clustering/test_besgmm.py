"""The Gibbs sampler of BES-GMM, against enumerated distributions."""

from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from segment.clustering import besgmm
from segment.clustering.besgmm import (
    build_mixture,
    resample_labels,
    resample_utterances,
    train_besgmm,
)
from segment.clustering.config import BesGmmConfig
from segment.clustering.eskmeans import decode_eskmeans
from segment.core.arrays import normalize_l2
from segment.core.ragged import RaggedArray
from segment.numerics.lattice import build_lattice
from tests.clustering.helpers import (
    assert_samples_match_distribution,
    enumerate_paths,
    make_random_candidates,
)

CONFIG = BesGmmConfig(variance=0.5, kappa=0.5)  # broad components give a diffuse posterior
COMPONENT_COUNT = 2


def compute_reference_log_joint(x, embeddings, labels):
    """Compute log w_k p_k(x) for each component, given the tokens' `embeddings` and `labels`."""
    log_joint = []
    for k in range(COMPONENT_COUNT):
        members = embeddings[np.array(labels) == k]
        kappa = CONFIG.kappa + len(members)
        mean, variance = members.sum(axis=0) / kappa, CONFIG.variance * (1 + 1 / kappa)
        count = len(members) + CONFIG.concentration / COMPONENT_COUNT
        weight = count / (len(embeddings) + CONFIG.concentration)
        log_joint.append(np.log(weight) + multivariate_normal.logpdf(x, mean, variance))
    return np.array(log_joint)


def test_resample_labels_samples_exact_posterior():
    rng = np.random.default_rng(0)
    embeddings = normalize_l2(rng.normal(size=(4, 2)).astype(np.float32))
    log_weights = {
        z: sum(
            compute_reference_log_joint(embeddings[i], embeddings[:i], z[:i])[z[i]]
            for i in range(4)
        )
        for z in product(range(COMPONENT_COUNT), repeat=4)
    }
    labels, samples = np.zeros(4, np.int32), []
    mixture = build_mixture(embeddings, labels, COMPONENT_COUNT, CONFIG)
    for uniforms in rng.random((60_000, 4)):
        resample_labels(mixture, embeddings, labels, uniforms)
        samples.append(tuple(labels.tolist()))
    assert_samples_match_distribution(samples, log_weights)


@pytest.mark.parametrize("inverse_temperature", [1.0, 0.3])
def test_resample_utterances_samples_enumerated_distribution(inverse_temperature):
    """Boundaries follow duration-scaled densities; then components are sampled from left to right."""
    rng = np.random.default_rng(1)
    landmarks = [np.array([0, 0.01, 0.03, 0.04]), *[np.array([0, 0.02])] * 3]
    lattice = build_lattice(RaggedArray.from_arrays(landmarks), max_span=3, min_length=0)
    embeddings = normalize_l2(rng.normal(size=(9, 2)).astype(np.float32))
    labels = np.array([-1] * 6 + [0, 1, 1], np.int32)
    starts, ends = lattice.starts[:6], lattice.ends[:6]  # the candidates of utterance 0
    scores = lattice.durations[:6] * [
        logsumexp(compute_reference_log_joint(x, embeddings[6:], labels[6:]))
        for x in embeddings[:6]
    ]
    log_forward = np.zeros(4)
    for j in range(1, 4):
        log_forward[j] = logsumexp((log_forward[starts] + scores)[ends == j])
    step_scores = inverse_temperature * (log_forward[starts] + scores)
    log_weights = {}
    for path in enumerate_paths(lattice, 0):
        for z in product(range(COMPONENT_COUNT), repeat=len(path)):
            log_weights[path, z] = sum(
                step_scores[c] - logsumexp(step_scores[ends == ends[c]]) for c in path
            )
            for i, c in enumerate(path):
                log_joint = compute_reference_log_joint(
                    embeddings[c], embeddings[[6, 7, 8, *path[:i]]], [*labels[6:], *z[:i]]
                )
                log_weights[path, z] += log_joint[z[i]] - logsumexp(log_joint)
    mixture, samples = build_mixture(embeddings, labels, COMPONENT_COUNT, CONFIG), []
    for uniforms in rng.random((30_000, 2, len(lattice.candidate_offsets))):
        resample_utterances(
            mixture, lattice, embeddings, labels, np.array([0]), inverse_temperature, uniforms
        )
        rows = np.flatnonzero(labels[:6] >= 0)
        samples.append((tuple(rows), tuple(labels[rows].tolist())))
    assert_samples_match_distribution(samples, log_weights)


def test_besgmm_converges_to_eskmeans_as_variance_vanishes():
    """The components have equal counts, since their predictive variances depend on the counts."""
    lattice, embeddings = make_random_candidates(0)
    rng, candidate_count = np.random.default_rng(0), len(embeddings)
    means = normalize_l2(rng.normal(size=(8, 6)).astype(np.float32))
    expected = decode_eskmeans(lattice, embeddings, means)
    prior_labels = np.repeat(np.arange(8, dtype=np.int32), 20_000)
    agreements = []
    for variance in 1, 1e-2, 1e-6:
        config = BesGmmConfig(variance=variance)
        mixture = build_mixture(means[prior_labels], prior_labels, 8, config)
        labels = np.full(candidate_count, -1, np.int32)
        uniforms = rng.random((2, len(lattice.candidate_offsets)))
        resample_utterances(mixture, lattice, embeddings, labels, np.arange(40), 1.0, uniforms)
        agreements.append(np.mean(labels == expected))
    assert agreements[0] < agreements[1] <= agreements[2] == 1


def test_annealing_runs_five_sweeps_per_temperature():
    with patch.object(besgmm, "resample_utterances") as resample_mock:
        assert len(list(train_besgmm(*make_random_candidates(0), BesGmmConfig(), seed=[0]))) == 30
    inverse_temperatures = [call.args[5] for call in resample_mock.call_args_list]
    assert inverse_temperatures == pytest.approx([0.01] * 5 + [0.505] * 5 + [1] * 5)


def test_train_besgmm_resumes_to_identical_state():
    lattice, embeddings = make_random_candidates(0)
    config = BesGmmConfig(min_length=0.05, label_iterations=2, iterations=3)
    states = list(train_besgmm(lattice, embeddings, config, seed=[0]))
    *_, actual = train_besgmm(lattice, embeddings, config, seed=[0], checkpoint=states[2])
    np.testing.assert_equal(actual, states[-1])
