"""Duran et al.'s Figures 2 to 5: the whole-sequence model on artificial corpora and on speech."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segment.core.intervals import SILENCE
from segment.core.parallel import map_threads
from segment.reproductions.held_out import HeldOutCorpus
from segment.reproductions.study import InsufficientDataError, Study, StudyResult, create_figure
from segment.reproductions.whole_sequence_model import (
    MIN_PREFIX_FRAMES,
    PrefixCurves,
    compute_prefix_curves,
    find_downturn,
    generate_constant_shift_corpus,
    generate_probe,
    generate_random_frames,
    generate_variable_shift_corpus,
)
from segment.scoring.table import format_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEMORY_FRAMES = 1_000_000
_PROBE_FRAMES = 100
_SPEECH_PROBE_COUNT = 40
_TOLERANCE_SECONDS = 0.02
_VARIABLE_SHIFT = 0


class _Condition(NamedTuple):
    """An artificial corpus and its probe. `target_length` and `shift` are in frames."""

    target_length: int
    shift: int
    probe_has_target: bool = True


class _ProbeResult(NamedTuple):
    """One probe's curves, and the prefix lengths of its true boundaries."""

    title: str
    curves: PrefixCurves
    boundaries: list[int]


_CONDITIONS = [
    *(_Condition(length, shift) for length, shift in ((10, 20), (20, 50), (30, 100), (50, 150))),
    *(_Condition(length, _VARIABLE_SHIFT) for length in (10, 20, 30, 50)),
    *(_Condition(20, shift, probe_has_target=False) for shift in (50, _VARIABLE_SHIFT)),
]


def run_whole_sequence_study(study: Study) -> StudyResult:
    """Plot the figures, and tabulate the sharpest downturns of m and σ(A)."""
    probes = map_threads(partial(_run_artificial_probe, study), _CONDITIONS, "artificial corpora")
    predictions = {probe.title: _predict_boundaries(probe.curves) for probe in probes}
    rows = [
        [title, *(f"at {k:3d} by {slope_drop:6.3f}" for k, slope_drop in downturns.values())]
        for title, downturns in predictions.items()
    ]
    result = StudyResult(
        format_columns([["Sharpest downturn of", "m", "σ(A)"], *rows]),
        {"artificial": predictions},
        {
            "figure2": _plot_curves(probes[:4]),
            "figure3": _plot_curves(probes[4:8]),
            "figure4": _plot_curves(probes[8:]),
        },
    )
    try:
        corpus = HeldOutCorpus.from_study(study, study.speakers)
        speech_probes = _run_speech_probes(study, corpus)
    except InsufficientDataError as error:
        result.text += f"Speech is skipped, because {error}.\n"
        return result
    hit_rates = _compute_hit_rates(speech_probes, corpus.timing.frame_shift)
    result.metrics["speech"] = hit_rates | {"probes": len(speech_probes)}
    percentages = ", ".join(f"{name} {100 * rate:.0f}%" for name, rate in hit_rates.items())
    result.text += (
        f"Of {len(speech_probes)} speech probes, the downturn lies within 20 ms of a phone boundary "
        f"in: {percentages}\n"
    )
    result.figures["figure5"] = _plot_curves(speech_probes[:4])
    return result


def _predict_boundaries(curves: PrefixCurves) -> dict[str, tuple[int, float]]:
    """Return each criterion's first boundary and its drop in slope, as `find_downturn` does."""
    return {"m": find_downturn(curves.mean), "σ(A)": find_downturn(curves.deviation)}


def _run_artificial_probe(study: Study, condition: _Condition) -> _ProbeResult:
    (target_length, shift, probe_has_target), rng = condition, study.create_rng(*condition)
    target = generate_random_frames(target_length, rng)
    if shift == _VARIABLE_SHIFT:
        memory = generate_variable_shift_corpus(target, frame_count=_MEMORY_FRAMES, rng=rng)
    else:
        memory = generate_constant_shift_corpus(
            target, shift=shift, frame_count=_MEMORY_FRAMES, rng=rng
        )
    prefix = target if probe_has_target else target[:0]
    probe = generate_probe(prefix, frame_count=_PROBE_FRAMES, rng=rng)
    title = f"target {target_length}, shift {shift or 'variable'}"
    title += "" if probe_has_target else ", random probe"
    return _ProbeResult(title, compute_prefix_curves(probe, memory), [target_length])


def _run_speech_probes(study: Study, corpus: HeldOutCorpus) -> list[_ProbeResult]:
    """Probe the training set with test utterances from their first phone; λ is 2, as in the paper."""
    phones = study.read_gold("phn")
    memory = corpus.select_training_set(corpus.frames).values[:_MEMORY_FRAMES]
    phone_rows = phones.find_covering_rows(corpus.frame_time_keys)
    speech_mask = (phone_rows >= 0) & ~phones.match_labels(SILENCE)[phone_rows]
    starts = []
    for utterance_index in study.create_rng().permutation(np.flatnonzero(~corpus.training_mask)):
        first_frame, end_frame = corpus.frames.offsets[utterance_index : utterance_index + 2]
        start = first_frame + int(speech_mask[first_frame:end_frame].argmax())
        end = start + _PROBE_FRAMES
        if end <= end_frame and len(set(phone_rows[start + MIN_PREFIX_FRAMES : end])) > 1:
            starts.append(start)
    if not starts or len(memory) <= _PROBE_FRAMES:
        raise InsufficientDataError(f"too few utterances have a probe's {_PROBE_FRAMES} frames")

    def run_probe(start: int) -> _ProbeResult:
        span = slice(start, start + _PROBE_FRAMES)
        rows = phone_rows[span]
        title = " ".join(
            phones.label_names[phones.labels[row]] for row in np.unique(rows[rows >= 0])
        )
        curves = compute_prefix_curves(corpus.frames.values[span], memory, min_z_score=2)
        return _ProbeResult(f"[{title}]", curves, (1 + np.flatnonzero(np.diff(rows))).tolist())

    return map_threads(run_probe, starts[:_SPEECH_PROBE_COUNT], "speech probes")


def _compute_hit_rates(probes: list[_ProbeResult], frame_shift: float) -> dict[str, float]:
    """Return the fraction of `probes` in which each criterion, and chance, finds a true boundary."""
    hits: dict[str, list[np.ndarray]] = {"m": [], "σ(A)": [], "chance": []}
    for probe in probes:
        distances = np.abs(np.arange(_PROBE_FRAMES)[:, None] - probe.boundaries).min(axis=1)
        hit_mask = distances * frame_shift <= _TOLERANCE_SECONDS + 1e-9
        for criterion, (prefix_length, _) in _predict_boundaries(probe.curves).items():
            hits[criterion].append(hit_mask[prefix_length])
        hits["chance"].append(hit_mask[MIN_PREFIX_FRAMES:])
    return {criterion: float(np.mean(values)) for criterion, values in hits.items()}


def _plot_curves(probes: list[_ProbeResult]) -> "Figure":
    """Plot m, m′ and σ(A), with one row for each of `probes`."""
    figure, grid = create_figure(len(probes), 3)
    for row, (title, curves, boundaries) in zip(grid, probes, strict=True):
        named_curves = {"m": curves.mean, "m′": curves.mean_slope, "σ(A)": curves.deviation}
        for axes, (name, curve) in zip(row, named_curves.items(), strict=True):
            axes.plot(np.arange(2, _PROBE_FRAMES + 1), curve[1:], linewidth=1.2)
            for boundary in boundaries:
                axes.axvline(boundary, color="black", linestyle=":", linewidth=1)
            axes.set_title(f"{name}: {title}", fontsize=9)
    figure.supxlabel("length of the probe's prefix in frames; dotted lines are true boundaries")
    return figure
