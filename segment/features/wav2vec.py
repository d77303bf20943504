"""The hidden layers of a wav2vec 2.0, HuBERT or WavLM model. Each utterance is encoded by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from segment.core.arrays import FloatArray
from segment.core.parallel import map_threads
from segment.features.config import PretrainedConfig
from segment.features.encoder import Encoder, join_chunks


class Wav2VecEncoder(Encoder):
    """Frames are `stride` samples apart, and the convolutions see `width` samples for each."""

    def __init__(
        self, config: PretrainedConfig, model: Any, stride: int, width: int, *, normalize: bool
    ) -> None:
        super().__init__(config, stride)
        self._model, self._width, self._normalizes_input = model.to(self.device), width, normalize

    def encode_utterances(
        self, utterances: Sequence[FloatArray], layers: Sequence[int]
    ) -> list[list[FloatArray]]:
        return map_threads(lambda samples: self._encode_utterance(samples, layers), utterances)

    def _encode_utterance(self, samples: FloatArray, layers: Sequence[int]) -> list[FloatArray]:
        stride, width = self.stride, self._width
        if self._normalizes_input:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        samples = np.pad(samples, (0, max(width - len(samples), 0))).astype(np.float32)
        frame_count, results = 1 + (len(samples) - width) // stride, []
        for chunk in self.split_into_chunks(frame_count):
            is_last = chunk.context_end == frame_count
            end_sample = None if is_last else (chunk.context_end - 1) * stride + width
            inputs = torch.from_numpy(samples[chunk.context_start * stride : end_sample])[None]
            with torch.inference_mode(), self.lock_device():
                states = self._model(
                    inputs.to(self.device), output_hidden_states=True
                ).hidden_states
                results.append([chunk.trim_context(states[n][0].cpu().numpy()) for n in layers])
        return join_chunks(results)
