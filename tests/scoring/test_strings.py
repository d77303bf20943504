import numpy as np
import pytest

from segment.core.intervals import Intervals
from segment.scoring.strings import compute_string_ids, find_phone_ranges


@pytest.mark.parametrize(
    ("phone", "fragment", "is_included"),
    [
        ((1.08, 1.12), (1.10, 2), True),
        ((3, 3.1), (2, 3.0295), True),
        ((0, 0.1), (0, 0.0295), True),
        ((1.09, 1.13), (1.11, 2), False),
        ((4, 4.1), (3, 4.0295), False),
        ((0, 0.0595), (0, 0.0296), False),
    ],
)
def test_find_phone_ranges_follows_official_rounding(phone, fragment, is_included):
    start_rows, end_rows = find_phone_ranges(
        Intervals.from_rows([("a", *fragment, "0")]), Intervals.from_rows([("a", *phone, "p")])
    )
    assert (start_rows < end_rows).tolist() == [is_included]


def test_string_ids_distinguish_long_strings_by_last_label():
    labels = np.r_[np.tile(np.arange(200), 3), 7]
    labels[399] = 0
    string_ids = compute_string_ids(
        labels, np.array([0, 200, 400, 0, 5, 9]), np.array([200, 400, 600, 199, 5, 9])
    )
    assert string_ids[0] == string_ids[2]
    assert string_ids[4] == string_ids[5]
    assert len(set(string_ids)) == 4
