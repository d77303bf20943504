"""Whisper's encoder on packed windows, against transformers' own."""

import numpy as np
import pytest

from segment.features.config import PretrainedConfig
from segment.features.pretrained import Checkpoint

MARGIN = 640  # samples


@pytest.fixture(scope="module")
def load_encoder(transformers):
    return lambda **options: Checkpoint(PretrainedConfig(**options)).load_encoder([6])


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean(axis=0))


def test_layers_match_transformers_on_full_window(transformers, speech_samples):
    import torch

    from segment.features.whisper import WhisperLayers, normalize_level

    name, samples = PretrainedConfig.model, normalize_level(np.resize(speech_samples, 480_000))
    encoder = transformers.AutoModel.from_pretrained(name).encoder.eval()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    with torch.no_grad():
        log_mels = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
        states = encoder(log_mels, output_hidden_states=True).hidden_states
    layers = [0, 3, 5]
    outputs = WhisperLayers(encoder, "cpu", quantize=False).encode_window(samples, layers)
    for layer, actual in zip(layers, outputs, strict=True):
        expected = torch.nn.functional.layer_norm(states[layer][0], (512,)).numpy()
        # The two differ only in the floor of the log mel energies.
        assert compute_relative_error(actual, expected) < 0.1


def test_quantized_encoder_is_close_to_float(load_encoder, speech_samples):
    actual, expected = (
        load_encoder(quantize=quantize).encode_utterances([speech_samples], [6])[0][0]
        for quantize in (True, False)
    )
    assert compute_relative_error(actual, expected) < 0.15


def test_frames_keep_their_times_when_packed_and_chunked(load_encoder):
    rng, encoder = np.random.default_rng(0), load_encoder(chunk=4, quantize=False)
    frame_counts, click_frames, utterances = [30, 7, 700, 55], [11, 3, 523, 40], []
    for frame_count, click_frame in zip(frame_counts, click_frames, strict=True):
        samples = rng.normal(scale=1e-3, size=frame_count * 320 + 2 * MARGIN).astype(np.float32)
        utterances.append((samples, samples.copy()))
        # The copy has its click in the margin, so that both have one level.
        samples[MARGIN + 320 * click_frame + 160] = utterances[-1][1][MARGIN // 4] = 0.5
    with_clicks, without_clicks = (
        encoder.encode_utterances(each, [0]) for each in zip(*utterances, strict=True)
    )
    assert [len(frames) for (frames,) in with_clicks] == frame_counts
    differences = (
        np.linalg.norm(left - right, axis=1)
        for (left,), (right,) in zip(with_clicks, without_clicks, strict=True)
    )
    assert [each.argmax() for each in differences] == click_frames
    assert encoder.encode_utterances([np.zeros(2 * MARGIN + 5)], [2])[0][0].shape == (1, 512)
