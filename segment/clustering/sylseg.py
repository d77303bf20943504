"""SylSeg's word stage: syllable classes and their recurring n-grams (Räsänen, Doyle and Frank 2015)."""

import numpy as np

from segment.clustering.config import SylSegConfig
from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_row_ids
from segment.core.ragged import RaggedArray
from segment.numerics.kmeans import fit_kmeans
from segment.numerics.lattice import TICK_SECONDS
from segment.numerics.nearest_centroid import find_nearest_centroids

_PART_COUNT = 5


def embed_syllables(
    frames: FloatArray, starts: IntArray, ends: IntArray, durations: FloatArray
) -> FloatArray:
    """Embed each syllable as the mean frames of five parts, followed by its scaled log duration.

    Adjacent parts share one frame.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    starts, ends : shape (n_syllables,)
        Rows of `frames`; `ends` are exclusive.
    durations : shape (n_syllables,)
        In seconds.

    Returns
    -------
    embeddings : shape (n_syllables, 5 * n_dims + 1)
    """
    positions = np.outer(ends - starts, np.arange(_PART_COUNT + 1)) / _PART_COUNT
    boundaries = starts[:, None] + np.maximum(np.floor(positions + 0.5).astype(np.int64), 1)
    cumulative_sums = np.zeros((len(frames) + 1, frames.shape[1]))
    np.cumsum(frames, axis=0, dtype=np.float64, out=cumulative_sums[1:])
    part_starts, part_ends = boundaries[:, :-1] - 1, boundaries[:, 1:]
    part_lengths = (part_ends - part_starts)[:, :, None]
    means = (cumulative_sums[part_ends] - cumulative_sums[part_starts]) / part_lengths
    log_durations = _PART_COUNT / 3 * np.log(np.maximum(durations / TICK_SECONDS, 1))
    return np.column_stack([means.reshape(len(starts), -1), log_durations]).astype(np.float32)


def cluster_syllables(
    embeddings: FloatArray, keep_mask: BoolArray, config: SylSegConfig, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Cluster the `embeddings` in `keep_mask` by k-means. All others share one extra class.

    Returns
    -------
    labels : shape (n_syllables,)
        The extra class is `n_classes`.
    means : shape (n_classes, n_dims)
    """
    if not keep_mask.any():
        return np.zeros(len(embeddings), np.int32), embeddings[:0]
    class_count = max(1, round(config.classes_per_syllable * len(embeddings)))
    means = fit_kmeans(
        embeddings[keep_mask], cluster_count=class_count, iteration_count=config.iterations, rng=rng
    )
    return np.where(keep_mask, find_nearest_centroids(embeddings, means)[0], len(means)), means


def find_recurring_ngrams(
    labels: RaggedArray, *, max_order: int
) -> tuple[IntArray, IntArray, IntArray]:
    """Partition the syllables, given as each utterance's class `labels`, into words.

    From n = `max_order` down, the n-grams that occur at least twice become words wherever all their
    syllables are unassigned: the most frequent n-gram first, and its occurrences from left to
    right. Each remaining syllable is a word by itself.

    Returns
    -------
    starts, ends, classes : shape (n_words,)
        `starts` and the exclusive `ends` are indices into ``labels.values``.
    """
    is_unassigned = [True] * len(labels.values)
    remaining_counts = labels.lengths[labels.utterance_indices] - labels.positions
    words = []
    for n in range(max_order, 0, -1):
        starts = np.flatnonzero(remaining_counts >= n)
        ngram_ids = compute_row_ids(*(labels.values[starts + k] for k in range(n)))
        counts = np.bincount(ngram_ids)[ngram_ids]
        order = np.lexsort((starts, ngram_ids, -counts))
        order = order[counts[order] >= min(n, 2)]
        for start, ngram_id in zip(starts[order].tolist(), ngram_ids[order].tolist(), strict=True):
            if all(is_unassigned[start : start + n]):
                is_unassigned[start : start + n] = [False] * n
                words.append((start, n, ngram_id))
    starts, lengths, ngram_ids = np.array(sorted(words)).T
    return starts, starts + lengths, compute_row_ids(lengths, ngram_ids)
