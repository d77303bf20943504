"""Writing, reading and comparing Kaldi records in tests."""

import numpy as np

from segment.core.ragged import RaggedArray
from segment.io.archive import read_archive, write_archive
from segment.io.matrices import MatrixSource

RNG = np.random.default_rng(0)
MATRICES = {f"u{n}": RNG.normal(size=(n, 5)).astype(np.float32) for n in (1, 6, 40)}


def write_records(path, arrays):
    return write_archive(
        path, arrays, (RaggedArray.from_arrays([array]) for array in arrays.values())
    )


def read_records(path):
    return {key: array for key, _, array in read_archive(path)}


def load_matrices(specifier, directory):
    entries = MatrixSource(specifier, directory).index_entries(directory)
    return {key: entry.load_matrix(key) for key, entry in entries.items()}


def assert_records_equal(actual, expected, tolerance=0):
    assert list(actual) == list(expected)
    for key in expected:
        assert actual[key].size == expected[key].size
        np.testing.assert_allclose(
            actual[key].ravel(), expected[key].ravel(), rtol=tolerance, atol=tolerance
        )
