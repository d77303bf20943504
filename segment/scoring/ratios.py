"""Precision, recall and F-score, with None for an undefined value."""

from typing import SupportsFloat

Scores = dict[str, float | None]


def compute_ratio(numerator: SupportsFloat, denominator: SupportsFloat) -> float | None:
    """Return `numerator` divided by `denominator`, or None if `denominator` is 0."""
    return float(numerator) / float(denominator) if float(denominator) else None


def compute_precision_recall(
    prefix: str,
    hit_count: int,
    hypothesis_count: int,
    gold_count: int,
    gold_hit_count: int | None = None,
) -> Scores:
    """Return precision, recall and F-score under keys that start with `prefix`.

    If matching is not one to one, `hit_count` counts the matched hypothesis items and
    `gold_hit_count` the matched gold items.
    """
    precision = compute_ratio(hit_count, hypothesis_count)
    recall = compute_ratio(hit_count if gold_hit_count is None else gold_hit_count, gold_count)
    fscore = None
    if precision is not None and recall is not None:
        fscore = compute_ratio(2 * precision * recall, precision + recall) or 0.0
    return {
        f"{prefix}_precision": precision,
        f"{prefix}_recall": recall,
        f"{prefix}_fscore": fscore,
    }
