"""The hidden layers of a Whisper encoder, computed on speech alone.

Whisper pads all audio to 30 s, and its attention is quadratic in that length. Here utterances are
packed end to end into windows of a few seconds, and nothing is padded.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray, compute_offsets
from segment.core.parallel import map_threads
from segment.features.config import PretrainedConfig
from segment.features.encoder import Encoder, join_chunks
from segment.numerics.int8_linear import Int8Linear, is_int8_supported

STRIDE = 320
"""Samples between frames. Frame ``i`` of a window is centred at its sample ``i * STRIDE``."""
_FFT_SIZE = 400
_MEL_FLOOR = 2e-7  # about where Whisper's own floor, 80 dB under the peak, lies at _TARGET_RMS
_TARGET_RMS = 0.08

_Linear = Callable[[torch.Tensor], torch.Tensor]


class _Block(NamedTuple):
    """The affine maps of one transformer layer, with its layer norms' gains and biases folded in."""

    query_key_value: _Linear
    attention_output: _Linear
    expansion: _Linear
    contraction: _Linear


class WhisperLayers:
    """Runs the modules of a transformers `encoder` on `device`, in 8 bits if `quantize` allows."""

    def __init__(self, encoder: Any, device: str, *, quantize: bool) -> None:
        self._encoder, self._device = encoder.requires_grad_(False).to(device), device
        self._quantize = quantize and device == "cpu"
        self._head_count = encoder.config.encoder_attention_heads
        filters = mel_filter_bank(
            _FFT_SIZE // 2 + 1,
            encoder.config.num_mel_bins,
            0,
            8000,
            SAMPLE_RATE,
            "slaney",
            "slaney",
        )
        self._mel_filters = torch.tensor(filters.T, dtype=torch.float32, device=device)
        self._strided_convolution = self._convert_linears([encoder.conv2])
        self._blocks = [self._convert_layer(layer) for layer in encoder.layers]

    def encode_window(self, samples: FloatArray, layers: Sequence[int]) -> list[FloatArray]:
        """Return each of `layers` for float32 `samples`, with every frame standardised.

        Parameters
        ----------
        samples : shape (n_frames * STRIDE,)
            At most 30 s.
        layers
            0 is the input of the first transformer layer.

        Returns
        -------
        frames : a list of arrays of shape (n_frames, n_dims)
        """
        with torch.inference_mode():
            hidden = self._embed_samples(torch.from_numpy(samples).to(self._device))
            normalized = [_standardize_rows(hidden)]
            for block in self._blocks[: max(layers)]:
                heads = block.query_key_value(normalized[-1])
                heads = heads.view(1, len(hidden), 3, self._head_count, -1).permute(2, 0, 3, 1, 4)
                attended = functional.scaled_dot_product_attention(*heads)
                hidden += block.attention_output(attended[0].transpose(0, 1).flatten(1))
                expanded = block.expansion(_standardize_rows(hidden))
                hidden += block.contraction(functional.gelu(expanded))
                normalized.append(_standardize_rows(hidden))
            return [normalized[layer].cpu().numpy() for layer in layers]

    def _embed_samples(self, samples: torch.Tensor) -> torch.Tensor:
        encoder, window = self._encoder, torch.hann_window(_FFT_SIZE, device=self._device)
        spectra = torch.stft(
            samples, _FFT_SIZE, STRIDE // 2, window=window, pad_mode="constant", return_complex=True
        )[:, :-1]
        energies = self._mel_filters @ (spectra.real.square() + spectra.imag.square())
        log_mels = (energies.clamp_min(_MEL_FLOOR).log10() + 4) / 4
        channels = functional.gelu(encoder.conv1(log_mels))
        patches = functional.pad(channels, (1, 1)).unfold(1, 3, 2).transpose(0, 1).flatten(1)
        frames = functional.gelu(self._strided_convolution(patches))
        return encoder.embed_positions.weight[: len(frames)] + frames

    def _convert_layer(self, layer: Any) -> _Block:
        attention = layer.self_attn
        projections = attention.q_proj, attention.k_proj, attention.v_proj
        return _Block(
            self._convert_linears(projections, layer.self_attn_layer_norm),
            self._convert_linears([attention.out_proj]),
            self._convert_linears([layer.fc1], layer.final_layer_norm),
            self._convert_linears([layer.fc2]),
        )

    def _convert_linears(self, linears: Sequence[Any], norm: Any = None) -> _Linear:
        """Stack `linears` into one map, preceded by the gain and bias of the layer norm `norm`."""
        weight = torch.cat([linear.weight.flatten(1) for linear in linears])
        bias = torch.cat(
            [0 * linear.weight[:, 0] if linear.bias is None else linear.bias for linear in linears]
        )
        if norm:
            weight, bias = weight * norm.weight, bias + weight @ norm.bias
        if self._quantize and is_int8_supported(weight.shape):
            linear = Int8Linear(weight.numpy(), bias.numpy())
            return lambda inputs: torch.from_numpy(linear(inputs.numpy()))
        return partial(functional.linear, weight=weight, bias=bias)


def normalize_level(samples: FloatArray) -> FloatArray:
    """Scale `samples` to one RMS, so that the utterances of a window are equally loud."""
    return np.asarray(samples * (_TARGET_RMS / max(samples.std(), 1e-5)), np.float32)


def _standardize_rows(rows: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(rows, rows.shape[1:])


def pack_windows(frame_counts: Sequence[int], window_frames: int) -> list[range]:
    """Group consecutive spans into windows of at most `window_frames`; a longer span is alone.

    >>> pack_windows([2, 3, 1, 9, 4], 5)
    [range(0, 2), range(2, 3), range(3, 4), range(4, 5)]
    """
    starts, total = [0], 0
    for index, frame_count in enumerate(frame_counts):
        if total and total + frame_count > window_frames:
            starts.append(index)
            total = 0
        total += frame_count
    return [range(*pair) for pair in pairwise([*starts, len(frame_counts)])]


class WhisperEncoder(Encoder):
    """Frames tile each utterance, and see one frame of the recording beyond each of its ends."""

    margin = 2 * STRIDE / SAMPLE_RATE

    def __init__(self, config: PretrainedConfig, model: Any) -> None:
        super().__init__(config, STRIDE)
        self._layers = WhisperLayers(model.encoder, self.device, quantize=config.quantize)

    def encode_utterances(
        self, utterances: Sequence[FloatArray], layers: Sequence[int]
    ) -> list[list[FloatArray]]:
        chunks, pieces = [], []
        for index, samples in enumerate(utterances):
            frame_count = max(1, round(len(samples) / STRIDE) - 4)
            # Frame 0 of `padded` is centred half a frame before the utterance.
            padded = normalize_level(np.pad(samples, (0, 2 * STRIDE))[3 * STRIDE // 2 :])
            for chunk in self.split_into_chunks(frame_count):
                chunks.append((index, chunk))
                pieces.append(
                    padded[chunk.context_start * STRIDE : (chunk.context_end + 2) * STRIDE]
                )

        def encode_window(members: range) -> list[list[FloatArray]]:
            window = [pieces[member] for member in members]
            with self.lock_device():
                outputs = self._layers.encode_window(np.concatenate(window), layers)
            offsets = compute_offsets([len(piece) // STRIDE for piece in window])
            return [
                [chunks[member][1].trim_context(frames[offset + 1 :]) for frames in outputs]
                for member, offset in zip(members, offsets, strict=False)
            ]

        window_frames = round(self.config.window * SAMPLE_RATE / STRIDE)
        windows = pack_windows([len(piece) // STRIDE for piece in pieces], window_frames)
        parts: list[list[list[FloatArray]]] = [[] for _ in utterances]
        results = chain.from_iterable(map_threads(encode_window, windows))
        for (index, _), result in zip(chunks, results, strict=True):
            parts[index].append(result)
        return [join_chunks(each) for each in parts]
