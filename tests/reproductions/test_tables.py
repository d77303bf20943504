import numpy as np
from scipy.stats import ttest_ind

from segment.reproductions.tables import is_significantly_worse


def test_is_significantly_worse_matches_two_sample_t_test():
    rng = np.random.default_rng(0)
    scores, baseline = rng.normal(size=(200, 10)), rng.normal(0.8, 1, 10)
    expected = ttest_ind(baseline, scores, axis=-1).statistic > 2.262
    assert 0 < expected.sum() < 200
    assert is_significantly_worse(scores, baseline).tolist() == expected.tolist()
