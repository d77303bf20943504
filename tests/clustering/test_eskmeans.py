"""ES-KMeans, against its objective and a brute-force iteration."""

from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest

from segment.clustering import eskmeans
from segment.clustering.config import EsKMeansConfig
from segment.clustering.eskmeans import create_local_tasks, train_eskmeans
from segment.clustering.eskmeans_shard import ShardSegmenter
from segment.numerics.ann_index import build_ann_index
from segment.numerics.lattice import get_candidate_indices
from tests.clustering.helpers import enumerate_paths, make_random_candidates

SEED = 3


def run_training(shards, config, checkpoint=None):
    """Return the state after each iteration on `shards`, a list of (lattice, embeddings)."""
    lattices = [lattice for lattice, _ in shards]
    segmenters = [ShardSegmenter(lattice, embeddings.view) for lattice, embeddings in shards]
    tasks = create_local_tasks(segmenters)
    return list(train_eskmeans(lattices, tasks, config, seed=[SEED], checkpoint=checkpoint))


def run_reference_iteration(lattice, embeddings, state, batches):
    """Return the labels after one iteration that recomputes every mean and enumerates every path."""
    labels = state["labels"].copy()
    for batch in batches:
        means = state["fallback_means"].copy()
        for k in np.unique(labels[labels >= 0]):
            weights = lattice.durations[labels == k]
            means[k] = np.average(embeddings[labels == k], axis=0, weights=weights)
        distances = ((embeddings[:, None] - means) ** 2).sum(axis=2)
        costs = np.where(lattice.allowed, lattice.durations * distances.min(axis=1), np.inf)
        for u in batch:
            paths = map(list, enumerate_paths(lattice, u))
            best_path = min(paths, key=lambda path: costs[path].sum())
            labels[get_candidate_indices(lattice, np.array([u]))] = -1
            labels[best_path] = distances[best_path].argmin(axis=1)
    return labels


def assert_non_increasing(costs):
    assert all(after <= before * (1 + 1e-6) for before, after in pairwise(costs))


@pytest.mark.parametrize("seed", range(8))
def test_duration_weighted_cost_never_increases_with_one_batch(seed):
    lattice, embeddings = make_random_candidates(seed, 150)
    states = run_training([(lattice, embeddings)], EsKMeansConfig(batches=1, iterations=12))
    for state in states:
        rows = np.flatnonzero(state["labels"] >= 0)
        distances = ((embeddings[rows] - state["means"][state["labels"][rows]]) ** 2).sum(axis=1)
        assert state["costs"][-1] == pytest.approx(distances @ lattice.durations[rows], rel=1e-5)
    costs = states[-1]["costs"]
    assert_non_increasing(costs)
    assert costs[-1] < costs[0]


@pytest.mark.parametrize("batch_count", [0, 1, 5])
def test_cached_scores_give_same_labels_as_reference(batch_count):
    lattice, embeddings = make_random_candidates(batch_count, 60)
    config = EsKMeansConfig(batches=batch_count, iterations=6, classes=30)
    states = run_training([(lattice, embeddings)], config)
    for iteration, (before, after) in enumerate(pairwise(states), 2):
        order = np.random.default_rng([SEED, iteration]).permutation(60)
        batches = np.array_split(order, batch_count or 60)
        expected = run_reference_iteration(lattice, embeddings, before, batches)
        assert after["labels"].tolist() == expected.tolist()


@pytest.mark.parametrize("batch_count", [0, 1, 5])
def test_cost_with_ann_index_never_increases_and_approaches_exact_cost(batch_count):
    shards = [make_random_candidates(batch_count, 300, dimension=12)]
    config = EsKMeansConfig(batches=batch_count, classes=100)
    with patch.object(eskmeans, "build_ann_index", wraps=build_ann_index) as build_spy:
        exact_costs = run_training(shards, replace(config, exact_classes=100))[-1]["costs"]
        assert build_spy.call_count == 0
        costs = run_training(shards, replace(config, exact_classes=99))[-1]["costs"]
        assert 5 <= build_spy.call_count <= 5 * 20
    assert_non_increasing(costs)
    assert costs[-1] == pytest.approx(exact_costs[-1], rel=0.05)


@pytest.mark.parametrize("config", [EsKMeansConfig(), EsKMeansConfig(exact_classes=16)])
def test_train_eskmeans_resumes_to_identical_state(config):
    shards = [make_random_candidates(seed) for seed in range(3)]
    states = run_training(shards, config)
    np.testing.assert_equal(run_training(shards, config, checkpoint=states[1])[-1], states[-1])
