"""Duran et al.'s Tables 2 and 3: five boundariness measures, three lengths and two inventories."""

from itertools import product

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, concatenate_ranges
from segment.core.parallel import map_threads
from segment.reproductions.held_out import BOUNDARINESS_MEASURES, HeldOutCorpus, induce_phones
from segment.reproductions.study import Study, StudyResult
from segment.scoring.frames import compute_agreement
from segment.scoring.table import format_columns

_MEAN_LENGTHS_FRAMES = (30, 50, 100)  # the paper's a
_PAPER_FRAME_SHIFT = 0.002
_INVENTORY_SIZES = [100, 1000]  # the paper's k
_TRIAL_COUNT = 10
_CRITICAL_T = 2.262
_TABLE_TITLES = {
    "table2": "Table 2: histograms of codes",
    "table3": "Table 3: histograms of gold labels",
}
_METRIC_KEYS = ("ari", "purity")


def run_tables_study(study: Study) -> StudyResult:
    """Compute both tables.

    The codebook and each boundariness measure are computed once, and the tables share each
    segmentation.
    """
    corpus = HeldOutCorpus.from_study(study, study.speakers)
    gold_labels = corpus.label_frames(study.read_gold("phn"))
    boundariness = [corpus.compute_boundariness(measure) for measure in BOUNDARINESS_MEASURES]

    def run_trial(indices: tuple[int, ...]) -> FloatArray:
        (measure_index, length_index, _), rng = indices, study.create_rng(*indices)
        mean_seconds = _MEAN_LENGTHS_FRAMES[length_index] * _PAPER_FRAME_SHIFT
        segments = corpus.find_segments(boundariness[measure_index], mean_seconds, rng)
        test_mask = segments.keep_mask & ~segments.training_mask
        starts, ends = segments.starts[test_mask], segments.ends[test_mask]
        test_labels = gold_labels[concatenate_ranges(starts, ends)]
        agreements = [
            compute_agreement(test_labels, np.repeat(classes, ends - starts))
            for symbols in (corpus.codes.values, gold_labels)
            for classes in induce_phones(
                symbols, segments, test_mask, inventory_sizes=_INVENTORY_SIZES, rng=rng
            )
        ]
        return np.array([[agreement[key] or 0 for key in _METRIC_KEYS] for agreement in agreements])

    grid_shape = len(BOUNDARINESS_MEASURES), len(_MEAN_LENGTHS_FRAMES), _TRIAL_COUNT
    trial_shape = len(_TABLE_TITLES), len(_INVENTORY_SIZES), len(_METRIC_KEYS)
    trial_scores = map_threads(run_trial, list(np.ndindex(grid_shape)), "trials")
    # The axes become table, metric, boundariness measure, mean length, inventory size and trial.
    tables = np.reshape(trial_scores, (*grid_shape, *trial_shape)).transpose(3, 5, 0, 1, 4, 2)
    result = StudyResult("", {})
    for (name, title), table in zip(_TABLE_TITLES.items(), tables, strict=True):
        result.text += f"{title}\n{_format_table(table)}\n"
        result.metrics[name] = {
            key: dict(zip(BOUNDARINESS_MEASURES, scores.tolist(), strict=True))
            for key, scores in zip(_METRIC_KEYS, table, strict=True)
        }
    result.text += (
        f"Means of {_TRIAL_COUNT} trials. "
        f"* is significantly worse than b_e at a=30 k=100 (t > {_CRITICAL_T}).\n"
    )
    result.metrics["axes"] = {
        "a": _MEAN_LENGTHS_FRAMES,
        "k": _INVENTORY_SIZES,
        "trials": _TRIAL_COUNT,
    }
    return result


def is_significantly_worse(scores: FloatArray, baseline: FloatArray) -> BoolArray:
    """Apply a two-sample t-test with equal sample sizes and variances along the last axis.

    Parameters
    ----------
    scores : shape (..., n_trials)
    baseline : shape (n_trials,)

    Returns
    -------
    worse_mask : shape (...)
        Whether the mean of `scores` is significantly below that of `baseline`.
    """
    standard_error = np.sqrt((scores.var(axis=-1, ddof=1) + baseline.var(ddof=1)) / len(baseline))
    return baseline.mean() - scores.mean(axis=-1) > _CRITICAL_T * standard_error


def _format_table(table: FloatArray) -> str:
    """Format the means of `table`, of shape (metrics, measures, lengths, sizes, trials)."""
    rows = [["", *(f"a={a} k={k} " for a, k in product(_MEAN_LENGTHS_FRAMES, _INVENTORY_SIZES))]]
    for key, scores in zip(_METRIC_KEYS, table, strict=True):
        baseline = scores[BOUNDARINESS_MEASURES.index("b_e"), 0, 0]
        means, worse_mask = scores.mean(axis=-1), is_significantly_worse(scores, baseline)
        for index, measure in enumerate(BOUNDARINESS_MEASURES):
            cells = (
                f"{mean:.3f}{'*' if is_worse else ' '}"
                for mean, is_worse in zip(means[index].flat, worse_mask[index].flat, strict=True)
            )
            rows.append([f"{key} {measure}", *cells])
    return format_columns(rows)
