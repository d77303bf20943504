"""Backpropagation in the learned encoder."""

import numpy as np
import pytest

from segment.features.learned_encoder import compute_gradients, initialize_encoder


def compute_reference_loss(layers, inputs):
    values = inputs
    for index, layer in enumerate(layers):
        values = (np.maximum(values, 0) if index else values) @ layer[:-1] + layer[-1]
    anchors, positives = np.split(values / np.linalg.norm(values, axis=1, keepdims=True), 2)
    logits = anchors @ positives.T / 0.12
    return (np.log(np.exp(logits).sum(axis=1)) - np.diag(logits)).mean()


def test_compute_gradients_matches_finite_differences():
    rng = np.random.default_rng(0)
    layers = [layer.astype(float) for layer in initialize_encoder(2, rng)]
    inputs = rng.normal(size=(8, 6))
    loss = compute_reference_loss(layers, inputs)
    for index, gradient in enumerate(compute_gradients(layers, inputs)):
        step = 1e-7 * rng.normal(size=gradient.shape)
        perturbed = [layer + step if i == index else layer for i, layer in enumerate(layers)]
        loss_change = compute_reference_loss(perturbed, inputs) - loss
        assert loss_change == pytest.approx((gradient * step).sum(), rel=1e-3)
