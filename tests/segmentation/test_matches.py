"""Neighbour search, seed extension and DTW rescoring."""

from functools import cache

import numpy as np
import pytest

from segment.core.arrays import normalize_l2
from segment.core.ragged import RaggedArray
from segment.segmentation.matches import (
    WARP_PENALTY,
    fit_similarity_scale,
    grow_matches,
    rescore_matches,
)
from segment.segmentation.neighbours import (
    create_window_index,
    embed_windows,
    find_diagonal_seeds,
    find_neighbours,
)


def compute_reference_dtw(gains, penalty):
    """Return the score of the best path to each cell. A diagonal step counts its gain twice."""

    @cache
    def score_cell(i, j):
        if i < 0 or j < 0:
            return 0 if i == j else -np.inf
        return gains[i, j] + max(
            score_cell(i - 1, j - 1) + gains[i, j],
            max(score_cell(i - 1, j), score_cell(i, j - 1)) - penalty,
        )

    return np.array([[score_cell(i, j) for j in range(gains.shape[1])] for i in range(len(gains))])


@pytest.mark.parametrize("dimension", [8, 39, 200])
def test_similarity_scale_makes_random_pairs_standard_normal(dimension):
    rng = np.random.default_rng(0)
    frames = normalize_l2(rng.normal(0.3, 1, (4000, dimension)).astype(np.float32))
    cosines = (frames[:2000] * frames[2000:]).sum(axis=1)
    scores = np.interp(cosines, np.linspace(-1, 1, 1025), fit_similarity_scale(frames, rng))
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.08)


@pytest.mark.parametrize("seed", range(4))
def test_unpruned_grow_matches_and_rescore_matches_equal_full_dtw(seed):
    rng = np.random.default_rng(seed)
    frames = normalize_l2(rng.normal(0.5, 1, (70, 4)).astype(np.float32))
    scale = np.linspace(-3, 3, 1025, dtype=np.float32)
    gains = scale[np.rint((frames[:34] @ frames[34:].T + 1) * 512).astype(int)]
    (match,) = grow_matches(
        frames, np.array([0, 34, 70]), np.array([[0, 34, 1]]), scale, 1.3, 1e6, 0, 100
    )
    path_scores = compute_reference_dtw(gains - 1.3, WARP_PENALTY)
    assert path_scores[match[1] - 1, match[3] - 35] == pytest.approx(path_scores.max(), abs=0.02)
    expected = compute_reference_dtw(gains, WARP_PENALTY)[-1, -1] / 70
    assert rescore_matches(frames, np.array([[0, 34, 34, 70]]), scale)[0] == pytest.approx(
        expected, abs=1e-3
    )


def test_search_finds_only_the_inserted_repeat():
    rng = np.random.default_rng(0)
    frames = RaggedArray.from_arrays(
        np.repeat(rng.normal(size=(60, 20)), 5, axis=0).astype(np.float32) for _ in range(30)
    )
    frames[21][100:188] = frames[4][50:130][np.arange(88) * 80 // 88] + rng.normal(0, 0.2, (88, 20))
    rows, vectors = embed_windows(frames, width=30, stride=4)
    vectors = normalize_l2(vectors)
    index = create_window_index(vectors, expected_count=len(rows), rng=rng)
    index.add_with_ids(vectors, rows)
    pairs = find_neighbours(index, rows, vectors, neighbour_count=3, min_distance=30, stride=4)
    assert np.abs(pairs[0] - pairs[1]).min() >= 30
    seeds = find_diagonal_seeds(*pairs, stride=4, min_run_length=3)
    seeds = seeds[np.lexsort((seeds[:, 1] // 300, seeds[:, 0] // 300))]
    unit_frames = normalize_l2(frames.values)
    scale = fit_similarity_scale(unit_frames, rng)
    matches = grow_matches(unit_frames, frames.offsets, seeds, scale, 2.0, 25.0, 40, 500)
    np.testing.assert_allclose(matches, [[1250, 1330, 6400, 6488]], atol=6)
