"""How many syllables a word has, estimated from the speech alone.

A syllable predicts the next one of its word. It also predicts those of a repeated phrase, and of the
same room, but then it predicts the one after that almost as well. So the difference between the two,
called *cohesion*, grows with the number of syllables in a word.
"""

from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, normalize_l2
from segment.core.ragged import RaggedArray
from segment.features.context import pool_segments
from segment.numerics.exact_neighbours import find_neighbours_in_other_groups
from segment.numerics.pca import fit_pca

# Neighbours are closer in a larger corpus, so they are searched in blocks of about ten minutes.
_BLOCK_SYLLABLES = 2500
_MAX_BLOCK_COUNT = 8
_SYLLABLES_PER_NEIGHBOUR = 500
_MIN_PAIR_COUNT = 500  # at the larger lag; fewer give too noisy an estimate
_MONOSYLLABIC_COHESION = 0.15  # which coarticulation gives without any longer words
_SYLLABLES_PER_COHESION = 20
_MAX_SYLLABLES_PER_WORD = 3.5
# A stretch between pauses has a word or more, so the shortest stretches limit the mean word.
_SHORTEST_STRETCH_FRACTION = 0.03
_WORDS_PER_SHORT_STRETCH = 1.18


class SuccessorSimilarities(NamedTuple):
    """The mean cosine between the first successors of similar syllables, and between the second.

    Both are relative to the mean cosine of the similar syllables themselves.
    """

    first: float
    second: float

    @property
    def cohesion(self) -> float:
        """How much more alike the first successors are than the second."""
        return self.first - self.second


def compare_successors(
    frames: RaggedArray, landmark_mask: BoolArray, rng: np.random.Generator
) -> SuccessorSimilarities:
    """Compare what follows each syllable with what follows its neighbours; 0 if there are too few.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    landmark_mask : shape (n_frames,)
        Whether a syllable starts at each frame.
    """
    starts = np.flatnonzero(landmark_mask)
    ends, utterance_indices = (
        np.append(starts[1:], len(landmark_mask)),
        frames.utterance_indices[starts],
    )
    pooled = normalize_l2(pool_segments(frames.values, starts, ends, part_count=3))
    mean, axes = fit_pca(pooled[::2], component_count=48)
    embeddings = normalize_l2((pooled - mean) @ axes)
    block_count = max(1, round(len(starts) / _BLOCK_SYLLABLES))
    blocks = rng.permutation(len(frames))[utterance_indices] % block_count
    block_rows = (
        np.flatnonzero(blocks == index)[: 2 * _BLOCK_SYLLABLES]
        for index in range(min(block_count, _MAX_BLOCK_COUNT))
    )
    pairs = np.hstack(
        [_pair_neighbours(embeddings, utterance_indices, rows) for rows in block_rows]
    )
    padded_indices, cosines = np.append(utterance_indices, [-1, -1]), []
    for lag in range(3):
        left, right = pairs[:, (padded_indices[pairs + lag] == padded_indices[pairs]).all(0)] + lag
        if len(left) < _MIN_PAIR_COUNT:
            return SuccessorSimilarities(0, 0)
        cosines.append(np.vdot(embeddings[left], embeddings[right]) / len(left))
    return SuccessorSimilarities(*(float(each / max(cosines[0], 0.1)) for each in cosines[1:]))


def estimate_syllables_per_word(
    similarities: SuccessorSimilarities, stretch_syllables: FloatArray
) -> float:
    """Combine `similarities` with the durations of the stretches between pauses, in mean syllables."""
    if similarities.cohesion <= _MONOSYLLABIC_COHESION:
        return 1.0
    durations = np.sort(stretch_syllables)
    index = np.searchsorted(np.cumsum(durations), _SHORTEST_STRETCH_FRACTION * durations.sum())
    estimates = (
        1 + _SYLLABLES_PER_COHESION * (similarities.cohesion - _MONOSYLLABIC_COHESION),
        # In words of n syllables, the similarity falls linearly to 0 at a lag of n.
        1 + similarities.first / similarities.cohesion,
        durations[index] / _WORDS_PER_SHORT_STRETCH,
    )
    return float(np.clip(min(estimates), 1, _MAX_SYLLABLES_PER_WORD))


def _pair_neighbours(
    embeddings: FloatArray, utterance_indices: IntArray, rows: IntArray
) -> IntArray:
    """Pair each of `rows` with its nearest among them in other utterances; shape (2, n_pairs)."""
    neighbour_count = round(len(rows) / _SYLLABLES_PER_NEIGHBOUR)
    if not neighbour_count:
        return np.zeros((2, 0), np.int64)
    neighbours = find_neighbours_in_other_groups(
        embeddings[rows], utterance_indices[rows], neighbour_count
    )
    return np.stack([np.repeat(rows, neighbour_count), rows[neighbours.ravel()]])
