"""The boundary classifier's network: a projection of each frame, and two residual convolutions.

It has two steps for each frame, at its start and at its centre. The classifier's only output in a step
is the logit of a boundary; the speller adds further outputs.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from segment.core.arrays import Array, ArrayDict, BoolArray, FloatArray, IntArray
from segment.core.parallel import map_blocks, map_threads
from segment.core.ragged import RaggedArray

STEP_SECONDS = 0.01
"""The time between two logits."""
BATCH_FRAMES = 48 * 50
"""The frames in one training step."""
_SPAN_FRAMES = 50
_PART_COUNT = 4  # of a batch, whose gradients are computed in parallel
_BLOCK_FRAMES = 2048
_CHANNEL_COUNT = 128
_KERNEL_WIDTHS = (5, 3)
_GAP_FRAMES = 4  # of zeros around each utterance, so that no convolution reaches the next
_EDGE_STEPS = 3  # at each end of an utterance, which are left out of the loss
_DROPOUT = 0.3
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.05

Tensors = dict[str, torch.Tensor]
"""The weights and biases by name."""


def initialize_layers(input_dimension: int, rng: np.random.Generator) -> ArrayDict:
    """Return random weights and biases by name."""
    fan_ins = input_dimension, *(width * _CHANNEL_COUNT for width in _KERNEL_WIDTHS), _CHANNEL_COUNT
    layers = {}
    for index, fan_in in enumerate(fan_ins):
        is_last = index == len(fan_ins) - 1
        shape = 2 if is_last else _CHANNEL_COUNT, fan_in
        layers[f"weight{index}"] = (rng.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)
        layers[f"bias{index}"] = np.full(shape[0], -2 if is_last else 0, np.float32)
    return layers


def compute_logits(layers: ArrayDict, frames: RaggedArray) -> RaggedArray:
    """Return two logits for each of the projected `frames`, in order of time."""
    outputs = compute_outputs(layers, frames)
    return outputs.with_values(outputs.values[:, 0])


def compute_outputs(layers: ArrayDict, frames: RaggedArray) -> RaggedArray:
    """Return the outputs, of shape (2 * n_frames, n_outputs), for the projected `frames`."""
    tensors = {name: torch.tensor(array) for name, array in layers.items()}
    stream = _insert_gaps(frames.values, frames)

    def apply_to_block(block: slice) -> FloatArray:
        first = max(block.start - _GAP_FRAMES, 0)
        with torch.inference_mode():
            outputs = apply_layers(tensors, stream[None, first : block.stop + _GAP_FRAMES])
        return np.asarray(outputs[0, block.start - first : block.stop - first].numpy())

    outputs = np.concatenate(map_blocks(apply_to_block, len(stream), _BLOCK_FRAMES))
    steps = outputs[_get_stream_rows(frames)].reshape(-1, outputs.shape[1] // 2)
    return RaggedArray(steps, 2 * frames.offsets)


def train_layers(
    layers: ArrayDict,
    frames: RaggedArray,
    targets: FloatArray,
    *,
    step_count: int,
    rng: np.random.Generator,
) -> ArrayDict:
    """Return `layers` after `step_count` steps of AdamW on random spans of the projected `frames`.

    `targets`, of shape (2 * n_frames,), is the result of `compute_targets`.
    """
    steps = RaggedArray(targets, 2 * frames.offsets)
    steps_to_end = np.repeat(steps.lengths, steps.lengths) - steps.positions
    loss_mask = np.minimum(steps.positions, steps_to_end) >= _EDGE_STEPS
    inputs, labels, weights = (
        _insert_gaps(values.reshape(len(frames.values), -1), frames)
        for values in (frames.values, targets, loss_mask)
    )

    def compute_loss(tensors: Tensors, part_rng: np.random.Generator) -> torch.Tensor:
        span_count = BATCH_FRAMES // _SPAN_FRAMES // _PART_COUNT
        starts = part_rng.integers(len(inputs), size=(span_count, 1))
        rows = torch.from_numpy((starts + np.arange(_SPAN_FRAMES)) % len(inputs))
        logits = apply_layers(tensors, inputs[rows], part_rng, _DROPOUT)
        return functional.binary_cross_entropy_with_logits(logits, labels[rows], weights[rows])

    return minimize_loss(
        layers,
        compute_loss,
        rng.spawn(_PART_COUNT),
        step_count=step_count,
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
    )


def minimize_loss(
    layers: ArrayDict,
    compute_loss: Callable[[Tensors, np.random.Generator], torch.Tensor],
    part_rngs: Sequence[np.random.Generator],
    *,
    step_count: int,
    learning_rate: float,
    weight_decay: float,
) -> ArrayDict:
    """Return `layers` after AdamW with warm-up and cosine decay.

    Each step sums the gradients of one part of a batch for each of `part_rngs`.
    """
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in layers.items()}
    parameters = list(tensors.values())
    optimizer = torch.optim.AdamW(parameters, weight_decay=weight_decay, fused=True)

    def compute_gradients(part_rng: np.random.Generator) -> tuple[torch.Tensor, ...]:
        with torch.enable_grad():
            return tuple(torch.autograd.grad(compute_loss(tensors, part_rng), parameters))

    for progress in (np.arange(step_count) + 0.5) / step_count:
        rate = learning_rate * min(10 * progress, (1 + np.cos(np.pi * progress)) / 2)
        optimizer.param_groups[0]["lr"] = float(rate)
        for parameter, *parts in zip(
            parameters, *map_threads(compute_gradients, part_rngs), strict=True
        ):
            parameter.grad = sum(parts)
        optimizer.step()
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def compute_targets(boundary_mask: RaggedArray, *, sigma: float) -> FloatArray:
    """Return a Gaussian of `sigma` seconds and height 1 around each true step of `boundary_mask`."""
    targets = np.zeros(len(boundary_mask.values), np.float32)
    for start, end in pairwise(boundary_mask.offsets.tolist()):
        inner_mask: BoolArray = boundary_mask.values[start:end][_EDGE_STEPS:-_EDGE_STEPS]
        if len(positions := np.flatnonzero(inner_mask) + _EDGE_STEPS):
            distances = np.abs(np.arange(end - start)[:, None] - positions).min(axis=1)
            targets[start:end] = np.exp(-0.5 * (distances * STEP_SECONDS / sigma) ** 2)
    return targets


def apply_layers(
    tensors: Tensors,
    inputs: torch.Tensor,
    rng: np.random.Generator | None = None,
    dropout: float = 0,
) -> torch.Tensor:
    """Map `inputs`, of shape (n_spans, n_frames, n_dims), to outputs. `dropout` needs `rng`."""

    def apply_linear(index: int, values: torch.Tensor) -> torch.Tensor:
        return functional.linear(values, tensors[f"weight{index}"], tensors[f"bias{index}"])

    def apply_activation(values: torch.Tensor) -> torch.Tensor:
        values = functional.gelu(values)
        return values if rng is None else apply_dropout(values, dropout, rng)

    hidden = apply_activation(apply_linear(0, inputs))
    for index, width in enumerate(_KERNEL_WIDTHS, 1):
        padded = functional.pad(hidden, (0, 0, width // 2, width // 2))
        context = torch.cat([padded[:, lag : lag + hidden.shape[1]] for lag in range(width)], 2)
        hidden = hidden + apply_activation(apply_linear(index, context))
    return apply_linear(len(_KERNEL_WIDTHS) + 1, hidden)


def apply_dropout(values: torch.Tensor, rate: float, rng: np.random.Generator) -> torch.Tensor:
    """Set a fraction `rate` of `values` to 0, and scale the others so that the mean stays."""
    random_bytes = np.frombuffer(rng.bytes(values.numel()), np.uint8).reshape(values.shape)
    return values * torch.from_numpy((random_bytes >= 256 * rate) * np.float32(1 / (1 - rate)))


def _get_stream_rows(frames: RaggedArray) -> IntArray:
    return np.arange(len(frames.values)) + _GAP_FRAMES * (1 + frames.utterance_indices)


def _insert_gaps(values: Array, frames: RaggedArray) -> torch.Tensor:
    """Return `values`, a row for each of `frames`, with rows of zeros around every utterance."""
    stream = np.zeros((len(values) + _GAP_FRAMES * (len(frames) + 1), values.shape[1]), np.float32)
    stream[_get_stream_rows(frames)] = values
    return torch.from_numpy(stream)
