"""Full-covariance Gaussians whose log densities are computed as one matrix product."""

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.blocks import split_into_blocks
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_fastmath_kernel

_BLOCK_FRAMES = 512
_PRIOR_FRAMES = 50  # the weight of the pooled covariance in each Gaussian's covariance


def fit_gaussians(
    frames: FloatArray, labels: IntArray, *, label_count: int, tied: bool
) -> FloatArray:
    """Fit one Gaussian per label, with its covariance smoothed towards the pooled covariance.

    Parameters
    ----------
    frames : shape (n_frames, n_dimensions)
    labels : shape (n_frames,)
    tied
        If true, every Gaussian has the pooled covariance.

    Returns
    -------
    weights : shape (n_monomials, label_count)
        The coefficients of each log density on the terms that `compute_monomials` writes.
    """
    groups, dimension = RaggedArray.from_groups(frames, labels, label_count), frames.shape[1]
    frame_counts = groups.lengths[:, None, None]
    means = np.zeros((label_count, dimension))
    scatters = np.zeros((label_count, dimension, dimension))
    for label, group in enumerate(groups):
        if len(group):
            means[label] = mean = group.mean(axis=0)
            scatters[label] = (group - mean).T @ (group - mean)
    pooled_covariance = scatters.sum(axis=0) / len(frames) + 1e-4 * np.eye(dimension)
    covariances = (scatters + _PRIOR_FRAMES * pooled_covariance) / (frame_counts + _PRIOR_FRAMES)
    if tied:
        covariances = np.broadcast_to(pooled_covariance, covariances.shape)
    precisions = np.linalg.inv(covariances)
    linear = np.einsum("kij,kj->ki", precisions, means)
    constant = (np.linalg.slogdet(precisions)[1] - np.einsum("ki,ki->k", linear, means)) / 2
    rows, columns = np.triu_indices(dimension)
    quadratic = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
    return np.column_stack([quadratic, linear, constant]).T.astype(np.float32)


def compute_log_densities(frames: FloatArray, weights: FloatArray) -> FloatArray:
    """Compute each frame's log density under each Gaussian, omitting the constant in 2 pi.

    Parameters
    ----------
    frames : shape (n_frames, n_dimensions)
    weights : shape (n_monomials, n_gaussians)
        The result of `fit_gaussians`.

    Returns
    -------
    log_densities : shape (n_frames, n_gaussians)
    """
    log_densities = np.empty((len(frames), weights.shape[1]), np.float32)
    monomials = np.empty((_BLOCK_FRAMES, len(weights)), np.float32)
    for block in split_into_blocks(len(frames), _BLOCK_FRAMES):
        block_frames = np.require(frames[block], np.float32, ["C", "W"])
        compute_monomials(block_frames, monomials)
        np.matmul(monomials[: len(block_frames)], weights, out=log_densities[block])
    return log_densities


@jit_fastmath_kernel
def compute_monomials(frames: FloatArray, out: FloatArray) -> None:
    """Write to `out` each frame's products ``x[i] * x[j]`` for i <= j, then its values, then 1."""
    dimension = frames.shape[1]
    for row in range(len(frames)):
        frame, offset = frames[row], 0
        for i in range(dimension):
            factor, remaining_values, products = frame[i], frame[i:], out[row, offset:]
            for j in range(len(remaining_values)):
                products[j] = factor * remaining_values[j]
            offset += len(remaining_values)
        for i in range(dimension):
            out[row, offset + i] = frame[i]
        out[row, -1] = 1
