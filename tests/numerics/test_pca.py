import numpy as np

from segment.numerics.pca import fit_pca


def test_fit_pca_orders_components_by_variance():
    sample = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 9, 3] + 5
    mean, components = fit_pca(sample.astype(np.float32), component_count=2)
    np.testing.assert_allclose(mean, 5, atol=0.5)
    np.testing.assert_allclose(np.abs(components.T), [[0, 1, 0], [0, 0, 1]], atol=0.05)
