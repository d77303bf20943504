"""A small frame encoder, trained with a contrastive loss (InfoNCE) on pairs of aligned frames.

It maps a frame, spliced with one context frame on each side, through two ReLU layers and a linear
layer to a unit vector. Each layer is one matrix, whose last row is the bias.
"""

from itertools import pairwise

import numpy as np

from segment.core.arrays import FloatArray, IntArray, normalize_l2
from segment.core.parallel import map_blocks
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.features.context import get_context_indices

Layers = list[FloatArray]

_LAYER_SIZES = (192, 192, 32)
_CONTEXT_SECONDS = 0.02  # lag of each context frame; a wider context blurs word boundaries
_BATCH_SIZE = 256  # pairs
_TEMPERATURE = 0.12
_CHANNEL_NOISE_STD = 0.3  # one random offset for a frame and its context simulates another channel
_LEARNING_RATE = 3e-3
_WARMUP_STEPS = 30
_BLOCK_FRAMES = 2048


def initialize_encoder(input_dimension: int, rng: np.random.Generator) -> Layers:
    """Create random layers for frames of `input_dimension` dimensions, each of variance about 1."""
    return [
        (rng.uniform(-1, 1, (fan_in + 1, fan_out)) / np.sqrt(fan_in)).astype(np.float32)
        for fan_in, fan_out in pairwise((3 * input_dimension, *_LAYER_SIZES))
    ]


def encode_frames(layers: Layers, frames: RaggedArray, *, frame_shift: float) -> RaggedArray:
    """Encode each of `frames`, which are `frame_shift` seconds apart, as a unit vector."""
    splice_rows = _get_splice_indices(frames, frame_shift)
    embeddings = np.empty((len(splice_rows), layers[-1].shape[1]), np.float32)

    def encode_block(block: slice) -> None:
        spliced = frames.values.take(splice_rows[block], axis=0)
        outputs = _compute_activations(layers, spliced.reshape(len(spliced), -1))[-1]
        embeddings[block] = normalize_l2(outputs)

    map_blocks(encode_block, len(splice_rows), _BLOCK_FRAMES)
    return frames.with_values(embeddings)


def train_encoder(
    layers: Layers,
    frames: RaggedArray,
    pairs: IntArray,
    *,
    frame_shift: float,
    step_count: int,
    rng: np.random.Generator,
) -> Layers:
    """Train a copy of `layers` with Adam. The learning rate warms up, then decays linearly to 0.

    Parameters
    ----------
    frames : shape (n_frames, input_dimension)
    pairs : shape (n_pairs, 2)
        Rows of `frames` that form positive pairs.
    frame_shift
        Seconds between frames.
    step_count
        Number of minibatch updates.
    """
    layers = [layer.copy() for layer in layers]
    splice_rows = _get_splice_indices(frames, frame_shift)
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    for step in range(1, step_count + 1):
        batch = rng.permuted(pairs[rng.integers(len(pairs), size=_BATCH_SIZE)], axis=1)
        spliced = frames.values[splice_rows[batch.T.ravel()]]
        noise_shape = len(spliced), 1, spliced.shape[2]
        spliced += _CHANNEL_NOISE_STD * rng.standard_normal(noise_shape, np.float32)
        learning_rate = _LEARNING_RATE * min(step / _WARMUP_STEPS, 1 - (step - 1) / step_count)
        learning_rate *= (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)  # Adam's bias correction
        gradients = compute_gradients(layers, spliced.reshape(len(spliced), -1))
        for layer, gradient, (first_moment, second_moment) in zip(
            layers, gradients, moments, strict=True
        ):
            # The offset keeps the moments of inactive units from decaying to slow subnormal numbers.
            gradient += 1e-15
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.001 * (gradient * gradient - second_moment)
            layer -= learning_rate * first_moment / (np.sqrt(second_moment) + 1e-8)
    return layers


def compute_gradients(layers: Layers, inputs: FloatArray) -> Layers:
    """Return the InfoNCE loss gradient for each of `layers`.

    Parameters
    ----------
    inputs : shape (2 * n_pairs, 3 * input_dimension)
        Spliced frames: the anchors, then their positives in the same order. The other anchors'
        positives are an anchor's negatives.
    """
    activations = _compute_activations(layers, inputs)
    outputs, pair_count = activations.pop(), len(inputs) // 2
    norms = np.sqrt(np.einsum("ij,ij->i", outputs, outputs))[:, None] + np.float32(1e-12)
    embeddings = outputs / norms
    anchors, positives = embeddings[:pair_count], embeddings[pair_count:]
    logit_gradient = np.exp(anchors @ (positives.T / _TEMPERATURE))
    logit_gradient /= logit_gradient.sum(axis=1, keepdims=True)
    logit_gradient[np.diag_indices(pair_count)] -= 1
    gradient = np.concatenate([logit_gradient @ positives, logit_gradient.T @ anchors]) / (
        _TEMPERATURE * pair_count
    )
    # Backpropagate through the L2 normalisation, then through the layers.
    gradient = (
        gradient - embeddings * np.einsum("ij,ij->i", gradient, embeddings)[:, None]
    ) / norms
    layer_gradients = []
    for layer, layer_input in zip(layers[::-1], activations[::-1], strict=True):
        layer_gradients.append(np.vstack([layer_input.T @ gradient, gradient.sum(axis=0)]))
        if layer_input is not inputs:
            gradient = gradient @ layer[:-1].T
            gradient *= layer_input > 0
    return layer_gradients[::-1]


def _compute_activations(layers: Layers, inputs: FloatArray) -> list[FloatArray]:
    """Run the forward pass, and return `inputs` followed by the output of each layer."""
    activations = [inputs]
    for layer in layers:
        outputs = activations[-1] @ layer[:-1]
        outputs += layer[-1]
        activations.append(outputs if layer is layers[-1] else np.maximum(outputs, 0, out=outputs))
    return activations


def _get_splice_indices(frames: RaggedArray, frame_shift: float) -> IntArray:
    lag = convert_seconds_to_frames(_CONTEXT_SECONDS, frame_shift)
    return get_context_indices(frames, (-lag, 0, lag))
