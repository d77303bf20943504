"""Random lattices, brute-force references and in-memory services for the tests of stage 5."""

from collections import Counter

import numpy as np
from scipy.special import softmax

from segment.core.arrays import normalize_l2
from segment.core.fit_context import FitContext
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.core.shards import ShardSource
from segment.core.utterances import UtteranceTable
from segment.numerics.lattice import build_lattice
from segment.pipeline.executors import ThreadExecutor
from segment.pipeline.scratch import MemoryScratch


def make_random_candidates(seed, utterance_count=40, dimension=6):
    """Return a random lattice, and a random unit-length embedding for each of its candidates."""
    rng = np.random.default_rng(seed)
    landmarks = RaggedArray.from_arrays(
        np.cumsum(np.r_[0, rng.integers(1, 15, segment_count)]) / 100
        for segment_count in rng.integers(1, 8, utterance_count)
    )
    lattice = build_lattice(landmarks, max_span=3, min_length=0.05)
    embeddings = rng.normal(size=(len(lattice.ends), dimension)).astype(np.float32)
    return lattice, normalize_l2(embeddings)


def enumerate_paths(lattice, utterance_index, landmark=None):
    """List every path, allowed or not, from `landmark` (by default the first) to the utterance's end."""
    landmark = lattice.offsets[utterance_index] if landmark is None else landmark
    if landmark == lattice.offsets[utterance_index + 1] - 1:
        return [()]
    return [
        (candidate, *suffix)
        for candidate in np.flatnonzero(lattice.starts == landmark)
        for suffix in enumerate_paths(lattice, utterance_index, lattice.ends[candidate])
    ]


def assert_samples_match_distribution(samples, log_weights):
    """Assert a total variation distance below 0.02 from the unnormalised `log_weights` by outcome."""
    expected = dict(zip(log_weights, softmax(list(log_weights.values())), strict=True))
    counts = Counter(samples)
    assert set(counts) <= set(expected)
    assert 0.05 < max(expected.values()) < 0.8, "the distribution is too flat or too peaked to test"
    errors = [abs(counts[key] / len(samples) - expected[key]) for key in expected]
    assert sum(errors) / 2 < 0.02


def make_fit_context(durations=(1.0,), inputs=None, *, seed=0, scratch=None):
    """Return an in-memory context for one speaker's utterances of `durations` seconds."""
    names = [f"utterance{index:03}" for index in range(len(durations))]
    rows = [(name, 0, end, "speaker") for name, end in zip(names, durations, strict=True)]
    shards = ShardSource(UtteranceTable(names, Intervals.from_rows(rows)), inputs or {}, seed)
    return FitContext(shards, ThreadExecutor(), scratch or MemoryScratch())
