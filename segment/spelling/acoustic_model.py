"""The boundary classifier's network, extended to tell letters and their marks.

The outputs of a step are the logits of a word boundary, of the decoder's acoustic states, and of the
combinations of marks. During training, an auxiliary CTC loss on further outputs lets the network learn
letters whose aligned times are arbitrary, such as silent ones.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from segment.boundariness import network
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray, concatenate_ranges
from segment.core.ragged import RaggedArray
from segment.spelling.decoder import PAUSE
from segment.spelling.forced_alignment import AlignedTranscripts
from segment.spelling.letter_table import LetterTable
from segment.spelling.orthography import Orthography

_UNLABELLED = -100  # torch's ignore_index
_SPAN_COUNT, _SPAN_FRAMES, _GAP_FRAMES = 32, 40, 3
_MAX_STRETCH = 0.2  # the relative change of a span's tempo
_INPUT_DROPOUT, _DROPOUT = 0.15, 0.2
_OFFSET_SCALE = 0.3  # of a random offset for each span, in standard deviations of the inputs
_BOUNDARY_WEIGHT, _CTC_WEIGHT = 6.0, 3.0
_LEARNING_RATE, _WEIGHT_DECAY = 8e-3, 0.5
_PRIOR_WEIGHT = 0.4
_CONTEXT_STEPS = 10  # of unlabelled speech that the network reads on each side of an excerpt
_EDGE_STEPS = 3  # on each side of an excerpt's start and end, in which the boundary target is known
_BLANK_LOGIT = 30.0


class StepLabels(NamedTuple):
    """For each step: its acoustic state, its combination of marks, and its boundary target and weight.

    A step that `is_context` has no state, but is an input for the excerpt beside it.
    """

    states: IntArray
    marks: IntArray
    boundaries: FloatArray
    boundary_weights: FloatArray
    is_context: BoolArray


class StepScores(NamedTuple):
    """The logit of a word boundary, and the log probabilities of the states and of the marks."""

    boundaries: FloatArray
    states: FloatArray
    marks: FloatArray

    def average_letters(
        self, letters: LetterTable, offsets: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the mean log probabilities of all base letters, and of all marks, in each of `letters`."""
        letter_scores = np.logaddexp(self.states[:, 1::2], self.states[:, 2::2])
        return letters.average_steps(letter_scores, offsets), letters.average_steps(
            self.marks, offsets
        )


def label_steps(aligned: AlignedTranscripts, offsets: IntArray) -> StepLabels:
    """Label the steps that `aligned` covers, in utterances that start at `offsets`.

    Both edges of an excerpt are boundaries. They have half the weight, as running speech has only one
    boundary for each word.
    """
    orthography, letters, pieces, excerpts, _ = aligned
    states, marks = np.full((2, offsets[-1]), _UNLABELLED)
    states[pieces.get_step_rows(offsets)] = PAUSE
    first_rows, end_rows = letters.get_step_ranges(offsets)
    rows, lengths = concatenate_ranges(first_rows, end_rows), end_rows - first_rows
    graphemes = np.repeat(letters.graphemes, lengths)
    is_rest = 3 * (rows - np.repeat(first_rows, lengths)) >= np.repeat(lengths, lengths)
    states[rows] = 2 * orthography.letter_indices[graphemes] + 1 + is_rest
    marks[rows] = orthography.mark_indices[graphemes]
    is_boundary = np.zeros(offsets[-1], bool)
    is_boundary[first_rows[letters.is_word_start]] = True
    step_counts, is_labelled = np.diff(offsets), states >= 0
    weights, is_context = is_labelled.astype(np.float32), np.zeros(offsets[-1], bool)
    for edges in excerpts.starts, excerpts.ends:
        points = excerpts._replace(starts=edges, ends=edges)
        edge_rows = points.add_margins(_EDGE_STEPS, step_counts).get_step_rows(offsets)
        weights[edge_rows] = 0.5
        is_inner = edges < step_counts[excerpts.utterance_indices]
        is_boundary[(offsets[excerpts.utterance_indices] + edges)[is_inner]] = True
    is_context[excerpts.add_margins(_CONTEXT_STEPS, step_counts).get_step_rows(offsets)] = True
    targets = network.compute_targets(RaggedArray(is_boundary, offsets), sigma=0.012)
    return StepLabels(states, marks, targets, weights, is_context & ~is_labelled)


def train_network(
    initial_layers: ArrayDict,
    frames: RaggedArray,
    labels: StepLabels,
    orthography: Orthography,
    *,
    step_count: int,
    rng: np.random.Generator,
) -> ArrayDict:
    """Train the boundary classifier `initial_layers` on the `frames` that have `labels`.

    Further columns of `frames` than it reads, and the further outputs, start with weights of 0.
    """
    state_count, mark_count = _count_outputs(orthography)
    output_counts = [1, state_count, mark_count, 1 + len(orthography.letters)]
    layers = _resize_outputs(initial_layers, sum(output_counts))
    layers["bias3"].reshape(2, -1)[:, sum(output_counts[:3])] = 4  # CTC's blank
    new_input_count = frames.values.shape[1] - layers["weight0"].shape[1]
    layers["weight0"] = np.pad(layers["weight0"], ((0, 0), (0, new_input_count)))
    stream = _make_stream(frames, labels)
    offset_scales = _OFFSET_SCALE * frames.values[stream[stream >= 0][::8]].std(axis=0)
    blank_logits = torch.zeros(output_counts[3])
    blank_logits[0] = _BLANK_LOGIT

    def compute_loss(tensors: network.Tensors, rng: np.random.Generator) -> torch.Tensor:
        tempos = rng.uniform(1 - _MAX_STRETCH, 1 + _MAX_STRETCH, (_SPAN_COUNT, 1))
        starts = rng.integers(len(stream), size=(_SPAN_COUNT, 1))
        rows = stream[(starts + (tempos * np.arange(_SPAN_FRAMES)).astype(int)) % len(stream)]
        inputs, is_gap = frames.values[rows], rows < 0
        inputs += offset_scales * rng.standard_normal(inputs[:, :1].shape, np.float32)
        inputs[is_gap] = 0
        states, marks, boundaries, boundary_weights, is_context = (
            torch.from_numpy(np.where(is_gap[..., None], fill, each.reshape(-1, 2)[rows])).flatten(
                1
            )
            for each, fill in zip(labels, (_UNLABELLED, _UNLABELLED, 0, 0, False), strict=True)
        )
        noisy_inputs = network.apply_dropout(torch.from_numpy(inputs), _INPUT_DROPOUT, rng)
        outputs = network.apply_layers(tensors, noisy_inputs, rng, _DROPOUT)
        outputs = outputs.reshape(*states.shape, -1)
        boundary_logits, state_logits, mark_logits, ctc_logits = outputs.split(output_counts, 2)
        # The letters of an excerpt's context are unknown, so CTC must pass over it at no cost.
        ctc_logits = torch.where(is_context[..., None], blank_logits, ctc_logits)
        loss = (
            functional.cross_entropy(
                state_logits.flatten(0, 1), states.flatten(), reduction="sum", label_smoothing=0.05
            )
            + functional.cross_entropy(mark_logits.flatten(0, 1), marks.flatten(), reduction="sum")
            + functional.binary_cross_entropy_with_logits(
                boundary_logits[..., 0],
                boundaries,
                _BOUNDARY_WEIGHT * boundary_weights,
                reduction="sum",
            )
            + _CTC_WEIGHT * _compute_ctc_loss(ctc_logits, states.numpy())
        )
        return loss / states.numel()

    layers = network.minimize_loss(
        layers,
        compute_loss,
        [rng],
        step_count=step_count,
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
    )
    return _resize_outputs(layers, sum(output_counts[:3]))


def compute_state_bonuses(labels: StepLabels, orthography: Orthography) -> FloatArray:
    """Return what turns the log probabilities of the states partly into log likelihoods."""
    states = labels.states[labels.states >= 0]
    counts = np.bincount(states, minlength=_count_outputs(orthography)[0]) + 10
    return np.asarray(-_PRIOR_WEIGHT * np.log(counts / counts.sum()), np.float32)


def score_steps(
    networks: list[ArrayDict], frames: RaggedArray, orthography: Orthography
) -> StepScores:
    """Average the outputs of `networks` for the two steps of each of `frames`."""
    outputs = np.mean([network.compute_outputs(each, frames).values for each in networks], axis=0)
    boundaries, states, marks = torch.from_numpy(outputs).split(
        [1, *_count_outputs(orthography)], 1
    )
    return StepScores(
        boundaries[:, 0].numpy(), states.log_softmax(1).numpy(), marks.log_softmax(1).numpy()
    )


def select_inputs(classifier: ArrayDict, frames: RaggedArray) -> RaggedArray:
    """Return the first columns of `frames`, which the boundary `classifier` reads."""
    return frames.with_values(frames.values[:, : classifier["weight0"].shape[1]])


def _count_outputs(orthography: Orthography) -> tuple[int, int]:
    """Return the numbers of acoustic states and of combinations of marks."""
    return 1 + 2 * len(orthography.letters), orthography.mark_count


def _resize_outputs(layers: ArrayDict, output_count: int) -> ArrayDict:
    """Cut the last layer to `output_count` outputs for each step, or pad it with zeros."""
    resized = {}
    for name in "weight3", "bias3":
        steps = layers[name].reshape(2, len(layers[name]) // 2, -1)[:, :output_count]
        steps = np.pad(steps, ((0, 0), (0, output_count - steps.shape[1]), (0, 0)))
        resized[name] = steps.reshape(-1, *layers[name].shape[1:])
    return layers | resized


def _make_stream(frames: RaggedArray, labels: StepLabels) -> IntArray:
    """Return the rows of the labelled `frames` and their context, with -1 for a gap between runs."""
    rows = np.flatnonzero(((labels.states >= 0) | labels.is_context).reshape(-1, 2).any(axis=1))
    is_first = (np.diff(rows, prepend=-2) != 1) | (frames.positions[rows] == 0)
    return np.insert(rows, np.repeat(np.flatnonzero(is_first), _GAP_FRAMES), -1)


def _compute_ctc_loss(logits: torch.Tensor, states: IntArray) -> torch.Tensor:
    """Sum the CTC loss of the whole letters in each span of `states`, of shape (n_spans, n_steps)."""
    is_onset = (np.diff(states, prepend=states[:, :1]) != 0) & (states % 2 == 1)
    step_count, spans = states.shape[1], np.arange(len(states))
    starts, ends = is_onset.argmax(axis=1), step_count - 1 - is_onset[:, ::-1].argmax(axis=1)
    is_onset[spans, ends] = False
    rows = np.minimum(starts[:, None] + np.arange(step_count), step_count - 1)
    return functional.ctc_loss(
        logits[spans[:, None], rows].log_softmax(2).transpose(0, 1),
        torch.from_numpy((states[is_onset] + 1) // 2),
        np.maximum(ends - starts, 1).tolist(),
        is_onset.sum(axis=1).tolist(),
        reduction="sum",
        zero_infinity=True,
    )
