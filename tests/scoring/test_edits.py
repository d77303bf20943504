from itertools import combinations

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.scoring.edits import compute_mean_edit_distance


def compute_reference_distance(left, right):
    row = list(range(len(right) + 1))
    for i, a in enumerate(left, 1):
        previous, row = row, [i]
        for j, b in enumerate(right):
            row.append(min(previous[j] + (a != b), previous[j + 1] + 1, row[j] + 1))
    return row[-1]


@pytest.mark.parametrize(
    ("string_count", "lengths", "symbol_count", "class_count"),
    [(330, (0, 6), 12, 1), (60, (28, 37), 3, 2), (90, (0, 9), 2, 20)],
)
def test_ned_matches_the_mean_over_all_pairs(string_count, lengths, symbol_count, class_count):
    rng = np.random.default_rng(0)
    strings = [
        rng.integers(symbol_count, size=size) for size in rng.integers(*lengths, string_count)
    ]
    classes, table = rng.integers(class_count, size=string_count), RaggedArray.from_arrays(strings)
    expected = np.mean(
        [
            compute_reference_distance(a, b) / max(len(a), len(b)) if a or b else 1
            for (a, left), (b, right) in combinations(
                zip(map(list, strings), classes, strict=True), 2
            )
            if left == right
        ]
    )
    actual = compute_mean_edit_distance(
        table.values, table.offsets[:-1], table.offsets[1:], classes
    )
    assert actual == pytest.approx(expected, abs=1e-12)
