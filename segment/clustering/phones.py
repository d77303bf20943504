"""The default system for phones: a phone loop with excess units, which are then merged.

Units are merged if they often label corresponding frames of repeated speech.
"""

import logging
from dataclasses import dataclass

import numpy as np

from segment.clustering.config import PhoneLoopConfig
from segment.clustering.durations import divide_runs, fit_durations
from segment.clustering.pair_mining import mine_frame_pairs
from segment.clustering.phone_loop import LoopHmm, align_frames, train_phone_loop
from segment.clustering.speech import FeatureScales, Speech, scale_frames
from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.fit_context import FitContext
from segment.core.ragged import RaggedArray
from segment.features.reduction import PcaModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PhoneLoopModel(PcaModel):
    """A trained phone loop.

    Attributes
    ----------
    feature_scales : shape (n_dims,)
        The `FeatureScales.distance` by which frames are multiplied; stored as "emphasis".
    hmm
        The units and their transitions.
    unit_classes : shape (n_units,)
        The class into which each unit was merged; stored as "classes".
    durations : shape (n_classes, 2)
        The result of `fit_durations`, or None for a model without one.
    """

    feature_scales: FloatArray
    hmm: LoopHmm
    unit_classes: IntArray
    durations: FloatArray | None

    @property
    def class_count(self) -> int:
        """The number of phone classes, which is also the class of pauses."""
        return int(self.unit_classes.max()) + 1

    def to_arrays(self) -> ArrayDict:
        arrays = {"emphasis": self.feature_scales, "classes": self.unit_classes}
        arrays |= {} if self.durations is None else {"durations": self.durations}
        return self.pca_arrays | self.hmm.to_arrays() | arrays

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "PhoneLoopModel":
        return cls(
            arrays["emphasis"],
            LoopHmm.from_arrays(arrays),
            arrays["classes"],
            arrays.get("durations"),
            pca_mean=arrays.get("pca_mean"),
            pca_axes=arrays.get("pca_axes"),
        )


def fit_phone_loop_model(
    speech: Speech, scales: FeatureScales, config: PhoneLoopConfig, context: FitContext
) -> PhoneLoopModel:
    """Train the loop on `speech`, resuming from any checkpoint in `context`, and merge its units."""
    frames = scale_frames(speech.frames, scales.distance)
    state = context.load_checkpoint("phone loop") or {}
    states = train_phone_loop(
        frames,
        speech.landmark_mask,
        _compute_boundary_bonuses(speech),
        config,
        frame_shift=speech.frame_shift,
        rng=context.create_rng(0),
        checkpoint=state,
    )
    for state in context.save_checkpoints("phone loop", states):
        log.info("iteration %d: %d tokens", state["iteration_count"], state["start_mask"].sum())
    pairs = mine_frame_pairs(
        frames, speech.speakers, frame_shift=speech.frame_shift, rng=context.create_rng(1)
    )
    unit_classes = merge_units(
        state["states"] % config.units, pairs, unit_count=config.units, class_count=config.classes
    )
    durations = None
    if config.durations:
        runs = _group_runs(frames.with_values(unit_classes[state["states"] % config.units]))
        seconds, classes = runs.lengths * speech.frame_shift, runs.values[runs.offsets[:-1]]
        durations = fit_durations(seconds, classes, unit_classes.max() + 1)
    return PhoneLoopModel(scales.distance, LoopHmm.from_arrays(state), unit_classes, durations)


def decode_phones(
    model: PhoneLoopModel, speech: Speech, config: PhoneLoopConfig
) -> tuple[IntArray, IntArray]:
    """Return the row of ``speech.frames`` at which each token starts, and its class.

    With ``config.keep_cuts``, each segment between landmarks takes the majority class of its frames.
    """
    frames = scale_frames(speech.frames, model.feature_scales)
    bonuses = _compute_boundary_bonuses(speech)
    states, start_mask = align_frames(model.hmm, frames, bonuses)
    labels = model.unit_classes[states % len(model.unit_classes)]
    if config.keep_cuts:
        starts = np.flatnonzero(speech.landmark_mask)
        votes = np.zeros((len(starts), labels.max() + 1), np.int32)
        np.add.at(votes, (np.cumsum(speech.landmark_mask) - 1, labels), 1)
        return starts, votes.argmax(axis=1)
    runs = _group_runs(frames.with_values(labels))
    if model.durations is None:
        return runs.offsets[:-1], labels[runs.offsets[:-1]]
    first_rows, is_noise = divide_runs(
        model.durations,
        runs,
        start_mask | speech.landmark_mask,
        bonuses,
        frame_shift=speech.frame_shift,
    )
    return first_rows, np.where(
        is_noise & (config.pauses != "speech"), model.class_count, labels[first_rows]
    )


def merge_units(
    frame_units: IntArray, pairs: IntArray, *, unit_count: int, class_count: int
) -> IntArray:
    """Merge units agglomeratively until at most `class_count` classes remain.

    The two classes that co-occur in `pairs` most often, relative to their sizes, are merged first.
    Chance co-occurrence grows with the product of the sizes. That product has an exponent below 1
    here, because rare classes would otherwise take all the merges.

    Parameters
    ----------
    frame_units : shape (n_frames,)
        The unit of each frame.
    pairs : shape (n_pairs, 2)
        Indices of corresponding frames.

    Returns
    -------
    unit_classes : shape (unit_count,)
    """
    counts = np.bincount(frame_units[pairs] @ [unit_count, 1], minlength=unit_count**2)
    counts = counts.reshape(unit_count, unit_count)
    cooccurrences, classes = (counts + counts.T).astype(float), np.arange(unit_count)
    is_active = np.bincount(frame_units, minlength=unit_count) > 0
    while is_active.sum() > class_count:
        sizes = (cooccurrences @ is_active + 1) ** (2 / 3)
        pair_mask = np.triu(np.outer(is_active, is_active), 1)
        scores = np.where(pair_mask, cooccurrences / np.outer(sizes, sizes), -1)
        target, source = np.unravel_index(scores.argmax(), scores.shape)
        cooccurrences[target] += cooccurrences[source]
        cooccurrences[:, target] += cooccurrences[:, source]
        classes[classes == source], is_active[source] = target, False
    return np.maximum(np.cumsum(is_active) - 1, 0)[classes]


def _group_runs(labels: RaggedArray) -> RaggedArray:
    """Return the frames' `labels` with one row for each run of a label within an utterance."""
    starts = np.flatnonzero((np.diff(labels.values, prepend=-1) != 0) | (labels.positions == 0))
    return RaggedArray(labels.values, np.append(starts, len(labels.values)))


def _compute_boundary_bonuses(speech: Speech) -> FloatArray:
    return 2 * speech.compute_landmark_proximity(0.012)
