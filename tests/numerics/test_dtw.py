from functools import cache

import numpy as np
import pytest

from segment.numerics.dtw import compute_mean_dtw_gain, find_dtw_path


def compute_reference_total(gains, penalty):
    @cache
    def compute_total(i, j):
        if i < 0 or j < 0:
            return 0 if i == j else -np.inf
        diagonal_total = compute_total(i - 1, j - 1) + gains[i, j]
        off_diagonal_total = max(compute_total(i - 1, j), compute_total(i, j - 1)) - penalty
        return gains[i, j] + max(diagonal_total, off_diagonal_total)

    return compute_total(gains.shape[0] - 1, gains.shape[1] - 1)


@pytest.mark.parametrize("seed", range(8))
def test_dtw_matches_recursive_reference(seed):
    rng = np.random.default_rng(seed)
    gains = rng.normal(size=rng.integers(1, 12, 2)).astype(np.float32)
    expected_total = compute_reference_total(gains, 0.5)
    expected_mean = expected_total / sum(gains.shape)
    assert compute_mean_dtw_gain(gains, 0.5) == pytest.approx(expected_mean, abs=1e-5)
    path = find_dtw_path(gains, 0.5)
    step_weights = np.diff(path, axis=0, prepend=-1).sum(axis=1)
    path_total = gains[path[:, 0], path[:, 1]] @ step_weights - 0.5 * (step_weights == 1).sum()
    assert path_total == pytest.approx(expected_total, abs=1e-4)
