from itertools import pairwise

import numpy as np
import pytest

from segment.core.intervals import Intervals
from segment.scoring.summary import SCORE_KEYS, compute_scores

GOLD_FREE_KEYS = {"bitrate", "classes", "fragments", "mean_length"}


def make_tier(boundaries, labels):
    return Intervals.from_rows(
        ("a", *span, label) for span, label in zip(pairwise(boundaries), labels, strict=True)
    )


def test_phone_metrics_on_worked_example():
    phones = make_tier([0, 0.1, 0.2, 0.3, 0.4, 0.5], ["SIL", "p", "a", "t", "a"])
    scores = compute_scores(make_tier([0.1, 0.11, 0.19, 0.22, 0.321, 0.5], "00112"), phones=phones)
    # 0.19 and 0.22 match 0.2, 0.321 matches nothing, and 0.11 is too near the start of speech.
    assert scores["phone_boundary_precision"] == pytest.approx(1 / 3)
    assert scores["phone_boundary_recall"] == pytest.approx(1 / 3)
    assert scores["phone_boundary_lenient_precision"] == pytest.approx(2 / 3)
    assert scores["phone_boundary_lenient_recall"] == pytest.approx(1 / 3)
    assert scores["phone_boundary_rvalue"] == pytest.approx(1 - (2 / 3 + 2 / 3 / 2**0.5) / 2)
    assert scores["purity"] == pytest.approx((9 + 10 + 10) / 40)
    assert scores["bitrate"] == pytest.approx(5 * -(0.8 * np.log2(0.4) + 0.2 * np.log2(0.2)) / 0.4)


def test_gold_scores_perfectly_against_itself():
    phones = make_tier(np.arange(9) / 10, "patapata")
    scores = compute_scores(phones, phones=phones, words=phones)
    assert scores["ned"] == 0
    assert {key for key in SCORE_KEYS if scores[key] != pytest.approx(1)} == {
        "ned",
        *GOLD_FREE_KEYS,
    }


def test_undefined_metrics_are_none():
    phones = make_tier([0, 0.1, 0.2], "pa")
    scores = compute_scores(phones)
    assert {key for key, value in scores.items() if value is not None} == GOLD_FREE_KEYS
    scores = compute_scores(Intervals.from_rows([]), phones=phones, words=phones)
    expected = {"ned": None, "coverage": 0, "token_precision": None, "token_recall": 0}
    assert {key: scores[key] for key in expected} == expected
    assert compute_scores(phones, words=phones)["word_boundary_fscore"] == 1


def test_pronunciation_variants_do_not_take_type_scores_past_1():
    phones, words = make_tier([0, 0.1, 0.2, 0.3, 0.4], "dadi"), make_tier([0, 0.2, 0.4], "ww")
    scores = compute_scores(words, phones=phones, words=words)
    assert (scores["type_recall"], scores["type_fscore"]) == (1, 1)


def test_rounding_errors_do_not_take_scores_past_1():
    rng = np.random.default_rng(0)
    for _ in range(50):
        boundaries, labels = np.cumsum(rng.integers(3, 20, 41)) / 100, rng.integers(9, size=40)
        phones = make_tier(boundaries, map(str, labels))
        scores = compute_scores(make_tier(boundaries, map(str, 9 - labels)), phones=phones)
        assert max(scores[key] for key in ("ari", "nmi", "pnmi")) <= 1
