import numpy as np
from scipy.stats import multivariate_normal

from segment.numerics.gaussians import compute_log_densities, fit_gaussians


def test_log_densities_match_scipy_with_smoothed_covariances():
    rng = np.random.default_rng(0)
    frames, labels = rng.normal(size=(700, 4)).astype(np.float32), rng.integers(3, size=700)
    frames[labels == 1] = frames[labels == 1] @ rng.normal(size=(4, 4)) + 2
    groups = [frames[labels == k] for k in range(3)]
    scatters = [np.cov(group.T, bias=True) * len(group) for group in groups]
    actual = compute_log_densities(frames, fit_gaussians(frames, labels, label_count=3, tied=False))
    for k, group in enumerate(groups):
        covariance = (scatters[k] + 50 * sum(scatters) / 700) / (len(group) + 50)
        reference = multivariate_normal(group.mean(axis=0), covariance).logpdf(frames)
        expected = reference + 2 * np.log(2 * np.pi)
        np.testing.assert_allclose(actual[:, k], expected, rtol=2e-3, atol=1e-2)
