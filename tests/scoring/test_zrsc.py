import json
from itertools import pairwise

import numpy as np
import pytest

from segment.corpus.evaluation import score_class_file
from tests.baselines import compute_official_scores, get_scorer_data_directory
from tests.helpers import run_command


def assert_matches_official_scorer(actual, *paths):
    expected = compute_official_scores(*paths)
    if expected["type_recall"]:  # the official value can exceed 1
        expected["type_recall"] = min(expected["type_recall"], 1)
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    for prefix in "boundary", "token", "type", "grouping":
        precision, recall = expected[f"{prefix}_precision"], expected[f"{prefix}_recall"]
        if precision and recall:
            expected_fscore = 2 / (1 / precision + 1 / recall)
            assert actual[f"{prefix}_fscore"] == pytest.approx(expected_fscore, abs=1e-9)


def write_random_corpus(output_directory, rng):
    """Write a class file and gold files, and return their paths.

    Few labels and round times make strings repeat and overlaps fall on the inclusion thresholds.
    """
    phones, words, fragments = [], [], []
    for recording in "abc":
        times = np.cumsum(np.r_[0, rng.choice([0.02, 0.04, 0.0595, 0.06, 0.1], 25)]).round(4)
        labels = rng.choice(["p", "a", "t", "SIL", "SPN"], 25, p=[0.4, 0.3, 0.1, 0.15, 0.05])
        phones += [
            f"{recording} {start} {end} {label}"
            for (start, end), label in zip(pairwise(times), labels, strict=True)
        ]
        word_spans = list(pairwise(np.unique(np.r_[0, rng.integers(1, 25, 12), 25])))
        words += [
            f"{recording} {times[i]} {times[j]} {rng.choice(['SIL', 'u', 'v', 'w', 'x'])}"
            for i, j in word_spans[1:]
        ]
        words.append(f"{recording} 0.0 {times[word_spans[0][1]]} u")
        for _ in range(25):
            start_index = rng.integers(25)
            end_index = min(start_index + rng.integers(1, 5), 25)
            jitter = rng.choice([0, 0, 0, 0.01, -0.01, 0.0295, -0.03], 2)
            start, end = (times[[start_index, end_index]] + jitter).round(4)
            covered_fractions = [
                (min(end, times[j]) - max(start, times[i])) / (times[j] - times[i])
                for i, j in word_spans
            ]
            # Skip ties between words, which the official scorer resolves by hash order.
            threshold = max(0, max(covered_fractions) - 1e-9)
            if end > start and sum(fraction > threshold for fraction in covered_fractions) < 2:
                fragments.append(f"{recording} {start} {end}")
    class_count = rng.integers(1, 12)
    classes = [rng.choice(fragments, rng.integers(1, 9)) for _ in range(class_count)]
    paths = [output_directory / name for name in ("classes", "gold.phn", "gold.wrd")]
    paths[0].write_text(
        "".join(f"Class {k}\n" + "\n".join(lines) + "\n\n" for k, lines in enumerate(classes))
    )
    paths[1].write_text("\n".join(rng.permutation(phones)) + "\n")
    paths[2].write_text("\n".join(words) + "\n")
    return paths


def test_score_command_matches_official_scorer_on_its_sample():
    classes, phn, wrd = (
        get_scorer_data_directory() / name
        for name in ("kamper_mandarin.class", "mandarin.phn", "mandarin.wrd")
    )
    stdout = run_command("segment", "score", "--phn", phn, "--wrd", wrd, classes, "--json")
    assert_matches_official_scorer(json.loads(stdout), classes, phn, wrd)


def test_score_file_matches_official_scorer_on_random_corpora(tmp_path):
    for seed in range(150):
        classes, phn, wrd = write_random_corpus(tmp_path, np.random.default_rng(seed))
        assert_matches_official_scorer(
            score_class_file(classes, phn=phn, wrd=wrd), classes, phn, wrd
        )
