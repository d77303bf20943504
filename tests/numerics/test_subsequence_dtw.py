import numpy as np
import pytest

from segment.core.arrays import normalize_l2
from segment.numerics.subsequence_dtw import find_subsequence_matches
from tests.helpers import make_random_frames


@pytest.mark.parametrize("seed", range(3))
def test_subsequence_matches_equal_recursive_reference(seed, monkeypatch):
    monkeypatch.setattr("segment.numerics.subsequence_dtw._BLOCK_FRAMES", 7)
    rng = np.random.default_rng(seed)
    frames = make_random_frames(rng, [3, 25, 14], 4)
    query = rng.normal(size=(6, 4)).astype(np.float32)
    frames = frames.with_values(normalize_l2(frames.values))
    cosines = frames.values @ normalize_l2(query).T

    def compute_total(t, i, utterance_start):
        if t < utterance_start or i < 0:
            return -np.inf
        diagonal_total = compute_total(t - 1, i - 1, utterance_start)
        slow_total = compute_total(t - 2, i - 1, utterance_start) - 0.05
        fast_total = compute_total(t - 1, i - 2, utterance_start) + cosines[t, i - 1] - 0.05
        return cosines[t, i] + (i and max(diagonal_total, slow_total, fast_total))

    reference_scores = np.array(
        [compute_total(t, 5, frames.offsets[u]) / 6 for t, u in enumerate(frames.utterance_indices)]
    )
    starts, ends, scores = find_subsequence_matches(query, frames, match_count=3)
    assert ends[0] - 1 == reference_scores.argmax()
    np.testing.assert_allclose(scores, reference_scores[ends - 1], atol=1e-5)
    assert (frames.utterance_indices[starts] == frames.utterance_indices[ends - 1]).all()
    assert (np.sort(starts)[1:] >= np.sort(ends)[:-1]).all()
