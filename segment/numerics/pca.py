"""Principal component analysis."""

import numpy as np

from segment.core.arrays import FloatArray


def fit_pca(sample: FloatArray, *, component_count: int) -> tuple[FloatArray, FloatArray]:
    """Fit the mean and the first `component_count` principal components of `sample`.

    Parameters
    ----------
    sample : shape (n_rows, n_dimensions)

    Returns
    -------
    mean : shape (n_dimensions,)
    components : shape (n_dimensions, min(component_count, n_dimensions))
        Unit columns, in order of decreasing variance.
    """
    mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = sample - mean
    _, eigenvectors = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    return mean, np.ascontiguousarray(eigenvectors[:, ::-1][:, :component_count], np.float32)


def project_pca(rows: FloatArray, mean: FloatArray, components: FloatArray) -> FloatArray:
    """Project `rows` with the `mean` and `components` that `fit_pca` returned."""
    return rows @ components - mean @ components
