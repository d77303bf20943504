import numpy as np

from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming


def test_boundary_lies_half_a_frame_shift_before_frame_centre():
    timing = FrameTiming(0.02, np.array([0.0125, 0.0]))
    boundaries = RaggedArray.from_arrays([np.array([1, 50]), np.array([3])])
    seconds = timing.convert_boundaries_to_seconds(boundaries)
    np.testing.assert_allclose(seconds.values, [0.0225, 1.0025, 0.05])
    clipped_boundaries = timing.convert_seconds_to_boundaries(seconds, np.array([49, 9]))
    assert clipped_boundaries.values.tolist() == [1, 49, 3]
