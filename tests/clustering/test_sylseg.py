"""SylSeg's syllable classes and n-grams."""

from itertools import pairwise

import numpy as np

from segment.clustering.config import SylSegConfig
from segment.clustering.sylseg import cluster_syllables, embed_syllables, find_recurring_ngrams
from segment.core.ragged import RaggedArray
from tests.helpers import make_random_frames


def test_embed_syllables_matches_definition():
    frames = make_random_frames(np.random.default_rng(0), [40], 12).values
    lengths = np.arange(1, 30)
    embeddings = embed_syllables(frames, np.full_like(lengths, 2), 2 + lengths, lengths / 100)
    for actual, length in zip(embeddings, lengths, strict=True):
        boundaries = [1, *(max(1, round(j * length / 5)) for j in range(1, 5)), length]
        means = [frames[2:][first - 1 : last].mean(axis=0) for first, last in pairwise(boundaries)]
        expected = np.r_[np.ravel(means), 5 / 3 * np.log(length)]
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_cluster_syllables_gives_excluded_syllables_one_extra_class():
    embeddings, keep_mask = np.arange(20, dtype=np.float32)[:, None], np.arange(20) % 10 > 0
    labels, means = cluster_syllables(
        embeddings, keep_mask, SylSegConfig(iterations=3), np.random.default_rng(0)
    )
    assert len(means) == 6
    assert (labels == 6).tolist() == (~keep_mask).tolist()


def test_find_recurring_ngrams_prefers_longer_then_more_frequent():
    utterances = [[1, 2, 3, 9], [1, 2, 3], [2, 3, 4], [3, 4, 7], [9, 1], [2, 8]]
    labels = RaggedArray.from_arrays(map(np.array, utterances))
    starts, ends, classes = find_recurring_ngrams(labels, max_order=3)
    words = [
        "".join(map(str, labels.values[start:end])) for start, end in zip(starts, ends, strict=True)
    ]
    assert words == ["123", "9", "123", "23", "4", "34", "7", "9", "1", "2", "8"]
    assert len(set(zip(words, classes, strict=True))) == len(set(words)) == len(set(classes))
