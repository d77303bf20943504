"""The lattice, against enumeration of its paths."""

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.numerics.lattice import (
    build_lattice,
    find_best_paths,
    prune_lattice,
    sample_random_path,
)
from tests.clustering.helpers import (
    assert_samples_match_distribution,
    enumerate_paths,
    make_random_candidates,
)


def test_build_lattice_drops_min_length_if_no_path_exists():
    landmarks = RaggedArray.from_arrays(
        [np.array([0, 0.02, 0.2]), np.array([0, 0.02, 0.04]), np.arange(4) / 100]
    )
    lattice = build_lattice(landmarks, max_span=2, min_length=0.05)
    assert lattice.allowed.tolist() == [0, 1, 1] + [0, 0, 1] + [1] * 5


@pytest.mark.parametrize("beam", [0, 0.4])
def test_prune_lattice_keeps_candidates_of_paths_within_beam(beam):
    lattice, _ = make_random_candidates(0, 12)
    costs, expected = np.random.default_rng(0).random(len(lattice.ends)), set()
    for u in range(12):
        paths = [
            list(each) for each in enumerate_paths(lattice, u) if lattice.allowed[list(each)].all()
        ]
        max_cost = min(costs[path].sum() for path in paths) + beam
        expected |= {index for path in paths if costs[path].sum() <= max_cost for index in path}
    pruned, kept = prune_lattice(lattice, costs, beam)
    assert kept.tolist() == sorted(expected)
    np.testing.assert_equal(
        kept[find_best_paths(pruned, np.arange(12), costs[kept])],
        find_best_paths(lattice, np.arange(12), costs),
    )


@pytest.mark.parametrize("seed", range(4))
def test_find_best_paths_matches_brute_force(seed):
    lattice, _ = make_random_candidates(seed, 12)
    costs = np.random.default_rng(seed).random(len(lattice.ends))
    for u in range(12):
        expected = min(
            (path for path in enumerate_paths(lattice, u) if lattice.allowed[list(path)].all()),
            key=lambda path: costs[list(path)].sum(),
        )
        assert sorted(find_best_paths(lattice, np.array([u]), costs)) == list(expected)


def test_sample_random_path_matches_rejection_sampling():
    landmarks = RaggedArray.from_arrays([np.arange(5.0)] * 20_000)
    lattice = build_lattice(landmarks, max_span=2, min_length=0)
    path_mask = sample_random_path(lattice, boundary_probability=0.3, rng=np.random.default_rng(0))
    log_weights = {
        path: (len(path) - 1) * np.log(0.3) + (4 - len(path)) * np.log(0.7)
        for path in enumerate_paths(lattice, 0)
    }
    samples = [tuple(np.flatnonzero(row)) for row in path_mask.reshape(20_000, -1)]
    assert_samples_match_distribution(samples, log_weights)
