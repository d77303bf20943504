"""Exact nearest neighbours by cosine, among a few thousand unit vectors."""

import numpy as np

from segment.core.arrays import FloatArray, IntArray


def find_neighbours_in_other_groups(
    vectors: FloatArray, group_ids: IntArray, neighbour_count: int, queries: slice = slice(None)
) -> IntArray:
    """Return the rows nearest to each of the rows `queries`, in no order; other groups' come first.

    Parameters
    ----------
    vectors : shape (n_vectors, n_dims)
    group_ids : shape (n_vectors,)
    neighbour_count
        Less than the number of vectors.

    Returns
    -------
    rows : shape (n_queries, neighbour_count)
    """
    distances = -vectors[queries] @ vectors.T
    distances[group_ids[queries, None] == group_ids] = np.inf
    # The copy frees the indices of all other rows.
    return np.argpartition(distances, neighbour_count)[:, :neighbour_count].copy()
