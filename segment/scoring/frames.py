"""Frame-level metrics: the agreement between two labellings of the same 10 ms frames."""

from itertools import chain

import numpy as np

from segment.core.arrays import Array, IntArray, compute_offsets, concatenate_ranges
from segment.core.intervals import Intervals
from segment.scoring.ratios import Scores, compute_ratio

_FRAME_SHIFT = 0.01  # seconds


def compute_frame_labels(speech: Intervals, *tiers: Intervals) -> list[IntArray]:
    """Label the centre of every 10 ms frame of `speech` by each of `tiers`.

    All tables must be sorted, and have the same recording indices.

    Returns
    -------
    list of arrays of shape (n_frames,), one per tier
        The tier's label index plus 1, or 0 where no interval covers the frame.
    """
    *labels_per_tier, run_lengths = compute_label_runs(speech, *tiers)
    return [np.repeat(labels, run_lengths) for labels in labels_per_tier]


def compute_label_runs(speech: Intervals, *tiers: Intervals) -> list[IntArray]:
    """Compute the run-length encoding of `compute_frame_labels`.

    A run is a sequence of frames in which no tier has a boundary.

    Returns
    -------
    list of arrays of shape (n_runs,)
        The labels of each tier, followed by the runs' lengths in frames.
    """
    speech = speech.merge_overlaps()
    if not len(speech):
        return [np.zeros(0, np.int64)] * (len(tiers) + 1)
    start_frames, end_frames = (
        np.ceil(times / _FRAME_SHIFT - 0.500001).astype(int)
        for times in (speech.starts, speech.ends)
    )
    offsets = compute_offsets(end_frames - start_frames)

    def count_preceding_frames(time_keys: Array) -> IntArray:
        rows = np.maximum(np.searchsorted(speech.start_keys, time_keys, "right") - 1, 0)
        # A frame centred exactly on a boundary belongs to the later interval.
        frames = np.ceil((time_keys.imag - 1e-9) / _FRAME_SHIFT - 0.5)
        # A time in another recording than the row's is clipped to the row's start or end.
        recording_order = np.sign(time_keys.real - speech.recordings[rows])
        frames = np.where(recording_order, recording_order * 1e18, frames)
        frames = frames.clip(start_frames[rows], end_frames[rows])
        return offsets[rows] + frames.astype(int) - start_frames[rows]

    frame_ranges = [
        (count_preceding_frames(tier.start_keys), count_preceding_frames(tier.end_keys))
        for tier in tiers
    ]
    run_offsets = np.sort(np.concatenate([offsets[[0, -1]], *chain(*frame_ranges)]), kind="stable")
    run_offsets = run_offsets[np.diff(run_offsets, prepend=-1) > 0]
    labels_per_tier = []
    for tier, frame_range in zip(tiers, frame_ranges, strict=True):
        start_runs, end_runs = np.searchsorted(run_offsets, frame_range)
        # Rows are sorted, so where intervals overlap, the maximum is the one that starts last.
        covering_rows = np.full(len(run_offsets) - 1, -1)
        np.maximum.at(
            covering_rows,
            concatenate_ranges(start_runs, end_runs),
            np.repeat(np.arange(len(tier)), end_runs - start_runs),
        )
        labels_per_tier.append(np.append(tier.labels + 1, 0)[covering_rows])
    return [*labels_per_tier, np.diff(run_offsets)]


def compute_agreement(gold: IntArray, units: IntArray, weights: IntArray | None = None) -> Scores:
    """Compute the purity, ARI, NMI and PNMI of the labels `units` against `gold`.

    Parameters
    ----------
    gold, units : shape (n_items,)
        Non-negative labels.
    weights : shape (n_items,), optional
        The frame count of each item; by default 1.
    """
    gold_label_count = int(gold.max(initial=0)) + 1
    # The cells are the non-zero entries of the contingency table.
    cell_keys, cell_indices = np.unique(
        units.astype(np.int64) * gold_label_count + gold, return_inverse=True
    )
    cell_units, cell_gold = np.divmod(cell_keys, gold_label_count)
    cell_counts = np.bincount(cell_indices, weights).astype(float)
    gold_counts = np.bincount(cell_gold, cell_counts)
    unit_counts = np.bincount(cell_units, cell_counts)
    majority_counts = np.zeros(len(unit_counts))
    np.maximum.at(majority_counts, cell_units, cell_counts)
    cell_pairs, gold_pairs, unit_pairs = (
        (counts * (counts - 1) / 2).sum() for counts in (cell_counts, gold_counts, unit_counts)
    )
    total = cell_counts.sum()
    expected_pairs = compute_ratio(gold_pairs * unit_pairs, total * (total - 1) / 2) or 0.0
    max_pairs = (gold_pairs + unit_pairs) / 2
    gold_entropy, unit_entropy = compute_entropy(gold_counts), compute_entropy(unit_counts)
    mutual_information = max(gold_entropy + unit_entropy - compute_entropy(cell_counts), 0)
    scores = {
        "purity": compute_ratio(majority_counts.sum(), total),
        "ari": compute_ratio(cell_pairs - expected_pairs, max_pairs - expected_pairs),
        "nmi": compute_ratio(2 * mutual_information, gold_entropy + unit_entropy),
        "pnmi": compute_ratio(mutual_information, gold_entropy),
    }
    # Floating-point error can take a perfect score past 1.
    return {key: value and min(value, 1.0) for key, value in scores.items()}


def compute_entropy(counts: Array) -> float:
    """Return the entropy, in bits, of the distribution that is proportional to `counts`."""
    probabilities = counts[counts > 0] / counts.sum()
    return float(np.abs(probabilities @ np.log2(probabilities)))


def compute_class_composition(
    gold: IntArray, units: IntArray, names: list[str]
) -> dict[int, list[tuple[str, int]]]:
    """Map each unit to its (gold label name, frame count) pairs, the most frequent first.

    `gold` and `units` have one label per frame, and `gold` indexes `names`.
    """
    keys, counts = np.unique(units.astype(np.int64) * len(names) + gold, return_counts=True)
    compositions: dict[int, list[tuple[str, int]]] = {}
    for i in np.argsort(-counts, kind="stable"):
        unit, label = divmod(int(keys[i]), len(names))
        compositions.setdefault(unit, []).append((names[label], int(counts[i])))
    return compositions


def format_class_label(composition: list[tuple[str, int]]) -> str:
    """Format one class's `composition` in the notation of Duran et al.

    The label has the four most frequent gold labels with their percentages, then the order of
    magnitude of the class's frame count.

    >>> format_class_label([("t", 970), ("x", 30)])
    't/97-x/03-3'
    """
    total = sum(count for _, count in composition)
    percentages = [f"{name}/{round(100 * count / total):02d}" for name, count in composition[:4]]
    return "-".join([*percentages, str(len(str(total)) - 1)])
