"""The 8-bit linear layer, against the plain product."""

import numpy as np
import pytest

from segment.numerics.int8_linear import Int8Linear, is_int8_supported

pytestmark = pytest.mark.skipif(not is_int8_supported((16, 32)), reason="needs AVX2")


@pytest.mark.parametrize("row_count", [1, 4, 67])
def test_product_is_close_at_any_magnitude(row_count):
    rng = np.random.default_rng(row_count)
    weight, bias = rng.normal(size=(48, 96)), rng.normal(size=48)
    inputs = rng.normal(size=(row_count, 96)) * np.logspace(-3, 6, row_count)[:, None]
    errors = Int8Linear(weight, bias)(inputs.astype(np.float32)) - (inputs @ weight.T + bias)
    assert np.all(np.abs(errors).max(axis=1) < 0.08 * np.linalg.norm(inputs, axis=1))


def test_extreme_rows_do_not_overflow():
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(16, 64))
    signs[0], signs[1], signs[2] = 1, -1, 0
    actual = Int8Linear(signs, np.zeros(16))(signs.astype(np.float32))
    np.testing.assert_allclose(actual, signs @ signs.T, rtol=0.03, atol=1e-4)
