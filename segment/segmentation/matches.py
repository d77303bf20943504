"""Extension of seeds into matches (pairs of similar segments), and their rescoring by DTW.

Frames are L2-normalised. The similarity of two frames is their cosine, mapped to a standard normal
score by the distribution of cosines of random pairs. A similarity of 2 then has the same meaning
for any features: one random pair in 44 is at least as similar.
"""

from statistics import NormalDist

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.numerics.dtw import compute_mean_dtw_gain
from segment.numerics.jit import jit_fastmath_kernel, jit_inline, jit_kernel
from segment.numerics.nearest_centroid import PACKED_BLOCK_SIZE, compute_all_scores

_SCALE_STEP_COUNT = 1024  # intervals of the lookup table from cosine to similarity
_TAIL_PROBABILITY = 0.001  # in this upper tail of random pairs, the table extrapolates linearly
WARP_PENALTY = 0.5
"""The cost of a horizontal or vertical DTW step, in units of similarity."""


def fit_similarity_scale(frames: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Fit the lookup table from cosine to similarity on random pairs of `frames`.

    Returns
    -------
    scale : shape (1025,)
        The similarity at evenly spaced cosines from -1 to 1.
    """
    left_frames, right_frames = frames[rng.integers(len(frames), size=(2, 200_000))]
    probabilities = np.concatenate(
        [[_TAIL_PROBABILITY], np.linspace(0.01, 0.99, 99), [1 - _TAIL_PROBABILITY]]
    )
    quantiles = np.quantile(np.einsum("ij,ij->i", left_frames, right_frames), probabilities)
    z_scores = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
    tail_slope = z_scores[-1] / max(quantiles[-1] - quantiles[len(probabilities) // 2], 1e-3)
    cosines = np.linspace(-1, 1, _SCALE_STEP_COUNT + 1)
    extrapolation = tail_slope * np.maximum(cosines - quantiles[-1], 0)
    return (np.interp(cosines, quantiles, z_scores) + extrapolation).astype(np.float32)


@jit_kernel
def grow_matches(
    frames: FloatArray,
    offsets: IntArray,
    seeds: IntArray,
    scale: FloatArray,
    min_similarity: float,
    max_score_drop: float,
    min_frames: int,
    max_frames: int,
) -> IntArray:
    """Extend each seed forwards and backwards into a match, by DTW with X-drop pruning.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    offsets : shape (n_utterances + 1,)
        First row of each utterance, then `n_frames`.
    seeds : shape (n_seeds, 2 or more)
        The earlier and the later row of each seed, grouped by pair of utterances. A seed inside
        a previous match is skipped.
    scale
        The result of `fit_similarity_scale`.
    min_similarity
        Subtracted from each similarity, so a path's score rises where frames are more similar.
    max_score_drop
        A path is pruned when its score falls more than this below the best score.
    min_frames, max_frames
        Length limits of both segments of a match.

    Returns
    -------
    matches : shape (n_matches, 4)
        Start and exclusive end row of the earlier segment, then of the later segment.
    """
    matches, match_count = np.empty((len(seeds), 4), np.int64), 0
    group_start, utterance_pair = 0, (-1, -1)
    score_rows = np.empty((2, max_frames + 2), np.float32)
    for seed in seeds:
        i, j = seed[0], seed[1]
        u, v = np.searchsorted(offsets, i, "right") - 1, np.searchsorted(offsets, j, "right") - 1
        if (u, v) != utterance_pair:
            group_start, utterance_pair = match_count, (u, v)
        is_covered = False
        for match in matches[group_start:match_count]:
            is_covered |= match[0] <= i < match[1] and match[2] <= j < match[3]
        if is_covered:
            continue
        # Within one utterance, this limit keeps the two segments from overlapping.
        max_extension = min(max_frames // 2, (j - i) // 2 if u == v else max_frames)
        limits = min(offsets[u + 1] - i, max_extension), min(offsets[v + 1] - j, max_extension)
        forward = _extend_path(
            frames, i, j, 1, limits, scale, min_similarity, max_score_drop, score_rows
        )
        limits = min(i - offsets[u], max_extension), min(j - offsets[v], max_extension)
        backward = _extend_path(
            frames, i - 1, j - 1, -1, limits, scale, min_similarity, max_score_drop, score_rows
        )
        matches[match_count, 0], matches[match_count, 1] = i - backward[0], i + forward[0]
        matches[match_count, 2], matches[match_count, 3] = j - backward[1], j + forward[1]
        match_count += min(backward[0] + forward[0], backward[1] + forward[1]) >= min_frames
    return matches[:match_count]


@jit_kernel
def rescore_matches(frames: FloatArray, matches: IntArray, scale: FloatArray) -> FloatArray:
    """Compute the mean similarity along the best end-to-end DTW path of each of `matches`.

    The arguments are those of `grow_matches` and its result. The result has shape (n_matches,).
    """
    mean_similarities = np.empty(len(matches), np.float32)
    for m, match in enumerate(matches):
        left, right = frames[match[0] : match[1]], frames[match[2] : match[3]]
        cosines = compute_all_scores(
            left, np.arange(len(left)), right, np.zeros(len(right), np.float32)
        )
        similarities = np.empty((len(right), len(left)), np.float32)
        for j in range(len(right)):
            for i in range(len(left)):
                similarities[j, i] = _look_up_similarity(
                    cosines[i // PACKED_BLOCK_SIZE, j, i % PACKED_BLOCK_SIZE], scale
                )
        mean_similarities[m] = compute_mean_dtw_gain(similarities, WARP_PENALTY)
    return mean_similarities


@jit_inline
def _look_up_similarity(cosine: float, scale: FloatArray) -> float:
    position = (cosine + np.float32(1)) * np.float32(_SCALE_STEP_COUNT / 2)
    return scale[np.uint64(position + np.float32(0.5))]


@jit_fastmath_kernel
def _extend_path(
    frames: FloatArray,
    i: int,
    j: int,
    direction: int,
    limits: tuple[int, int],
    scale: FloatArray,
    min_similarity: float,
    max_score_drop: float,
    score_rows: FloatArray,
) -> tuple[int, int]:
    """Return how many frames of each segment the best path from rows (`i`, `j`) covers.

    The path runs in `direction` (1 or -1) for at most `limits` frames. Pruned cells are not
    visited. `score_rows` is scratch space for two rows of the DTW matrix.
    """
    best_score, best_lengths = 0.0, (0, 0)
    previous_row, current_row = score_rows[0], score_rows[1]
    # The unpruned cells of the previous row are columns `low` to `high`, inclusive.
    previous_row[0], low, high = 0, 0, 0
    for a in range(1, limits[0] + 1):
        next_low, next_high, score = -1, -1, -np.inf
        for b in range(max(low, 1), limits[1] + 1):
            if b > high + 1 and score < best_score - max_score_drop:
                break
            cosine = np.float32(0)
            for dim in range(frames.shape[1]):
                cosine += (
                    frames[i + direction * (a - 1), dim] * frames[j + direction * (b - 1), dim]
                )
            gain = _look_up_similarity(float(cosine), scale) - min_similarity
            score -= WARP_PENALTY
            if b <= high:
                score = max(score, previous_row[b] - WARP_PENALTY)
            if low < b <= high + 1:
                score = max(score, previous_row[b - 1] + gain)
            current_row[b] = score = score + gain
            if score > best_score:
                best_score, best_lengths = score, (a, b)
            if score >= best_score - max_score_drop:
                next_low, next_high = b if next_low < 0 else next_low, b
        if next_low < 0:
            break
        previous_row, current_row, low, high = current_row, previous_row, next_low, next_high
    return best_lengths
