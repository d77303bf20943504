import numpy as np
import pytest
from sklearn import metrics

from segment.core.intervals import Intervals
from segment.scoring.frames import compute_agreement, compute_frame_labels


def test_compute_agreement_matches_scikit_learn():
    rng = np.random.default_rng(0)
    gold = rng.integers(9, size=5000)
    units = np.where(rng.random(5000) < 0.5, gold // 2, rng.integers(30, size=5000))
    assert compute_agreement(gold, units) == pytest.approx(
        {
            "purity": metrics.cluster.contingency_matrix(gold, units).max(axis=0).sum() / 5000,
            "ari": metrics.adjusted_rand_score(gold, units),
            "nmi": metrics.normalized_mutual_info_score(gold, units),
            "pnmi": metrics.homogeneity_score(gold, units),
        }
    )


def find_covering_labels(intervals, recording, time):
    return [
        label
        for name, start, end, label in intervals.to_rows()
        if name == recording and start <= time < end
    ]


@pytest.mark.parametrize("seed", range(10))
def test_frame_label_is_that_of_last_interval_covering_its_centre(seed):
    rng, names = np.random.default_rng(seed), ["a", "b", "c", "d"]

    def make_random_intervals(row_count, recording_indices):
        starts = rng.integers(400, size=row_count) * 0.005
        ends = starts + rng.integers(1, 60, row_count) * 0.005
        recordings = rng.choice(recording_indices, row_count)
        labels = rng.integers(4, size=row_count)
        intervals = Intervals(names, recordings, starts.round(3), ends.round(3), names, labels)
        return intervals.sort_rows()

    speech, tier = make_random_intervals(8, [1, 2]), make_random_intervals(40, [0, 1, 2, 3])
    expected = []
    for recording_index, frame_index in np.ndindex(4, 300):
        recording, centre = names[recording_index], round((frame_index + 0.5) * 0.01, 3)
        if find_covering_labels(speech, recording, centre):
            labels = find_covering_labels(tier, recording, centre)
            expected.append(1 + names.index(labels[-1]) if labels else 0)
    assert compute_frame_labels(speech, tier)[0].tolist() == expected
