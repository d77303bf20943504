import numpy as np
import pytest

from segment.reproductions.whole_sequence_model import (
    compute_prefix_curves,
    find_downturn,
    generate_constant_shift_corpus,
    generate_probe,
    generate_random_frames,
    generate_variable_shift_corpus,
)


@pytest.mark.parametrize("normalize", [False, True])
def test_compute_prefix_curves_matches_equations_2_to_11(normalize):
    rng = np.random.default_rng(0)
    x, y = generate_random_frames(9, rng), generate_random_frames(700, rng)
    curves = compute_prefix_curves(x, y, normalize=normalize, min_z_score=1.1)
    for k in range(1, 10):
        windows = np.array([y[i : i + k] for i in range(len(y) - len(x) + 1)], float)
        norms = np.linalg.norm(x[:k], axis=0) * np.linalg.norm(windows, axis=1) if normalize else 1
        similarities = ((x[:k] * windows).sum(axis=1) / norms).sum(axis=1)
        matches = similarities[similarities >= similarities.mean() + 1.1 * similarities.std(ddof=1)]
        actual = [
            curve[k - 1]
            for curve in (curves.cumulation, curves.match_count, curves.mean, curves.deviation)
        ]
        expected = [similarities.sum(), len(matches), matches.mean(), matches.std(ddof=1)]
        assert actual == pytest.approx(expected, abs=1e-3)
    assert np.cumsum(curves.mean_slope) == pytest.approx(curves.mean)
    assert np.cumsum(curves.cumulation_slope) == pytest.approx(curves.cumulation)


@pytest.mark.parametrize("target_length", [10, 20])
@pytest.mark.parametrize("shift", [50, None])
def test_mean_drops_at_end_of_target_but_not_for_random_probe(target_length, shift):
    rng = np.random.default_rng(target_length)
    target = generate_random_frames(target_length, rng)
    if shift:
        memory = generate_constant_shift_corpus(target, shift=shift, frame_count=100_000, rng=rng)
    else:
        memory = generate_variable_shift_corpus(target, frame_count=100_000, rng=rng)
    actual_shifts = np.diff(np.flatnonzero((memory == target[0]).all(axis=1)))
    if shift:
        assert set(actual_shifts) == {shift}
    else:
        assert target_length < actual_shifts.min() < actual_shifts.max() <= 17 * target_length
    curves = compute_prefix_curves(generate_probe(target, frame_count=100, rng=rng), memory)
    prefix_length, slope_drop = find_downturn(curves.mean)
    assert prefix_length == target_length
    random_curves = compute_prefix_curves(generate_random_frames(100, rng), memory)
    assert find_downturn(random_curves.mean)[1] < slope_drop / 4
