"""The base class of the pretrained encoders: their device, threads and chunks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from threading import Lock
from typing import ClassVar, NamedTuple

import numpy as np
import torch

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray
from segment.features.config import PretrainedConfig


class Chunk(NamedTuple):
    """The frames from `start` to `end` of an utterance, which are encoded with a wider context."""

    context_start: int
    start: int
    end: int
    context_end: int

    def trim_context(self, frames: FloatArray) -> FloatArray:
        """Return the chunk's own rows of `frames`, which begin at `context_start`."""
        return frames[self.start - self.context_start : self.end - self.context_start]


class Encoder(ABC):
    """Maps 16 kHz samples to frames that are `stride` samples apart, on a GPU if there is one."""

    margin: ClassVar[float] = 0
    """The seconds of its recording that an utterance must have on each side."""

    def __init__(self, config: PretrainedConfig, stride: int) -> None:
        self.config, self.stride, self._gpu_lock = config, stride, Lock()
        other_device = "mps" if torch.backends.mps.is_available() else "cpu"
        self.device = "cuda" if torch.cuda.is_available() else other_device

    @abstractmethod
    def encode_utterances(
        self, utterances: Sequence[FloatArray], layers: Sequence[int]
    ) -> list[list[FloatArray]]:
        """Encode `utterances` of any length, each as samples in [-1, 1] with `margin` on both sides.

        Returns
        -------
        frames
            For each utterance and each of `layers`, an array of shape (n_frames, n_dims). Layer 0 is
            the input of the first transformer layer.
        """

    def lock_device(self) -> AbstractContextManager[object]:
        """Return a context for one pass. Threads scale on a CPU, but only multiply a GPU's memory."""
        return nullcontext() if self.device == "cpu" else self._gpu_lock

    def split_into_chunks(self, frame_count: int) -> list[Chunk]:
        """Split an utterance evenly into chunks, each with ``overlap`` seconds of context per side."""
        chunk_frames, overlap = (
            round(seconds * SAMPLE_RATE / self.stride)
            for seconds in (self.config.chunk, self.config.overlap)
        )
        offsets = np.linspace(0, frame_count, 1 - (-frame_count // chunk_frames)).astype(int)
        return [
            Chunk(max(start - overlap, 0), start, end, min(end + overlap, frame_count))
            for start, end in pairwise(offsets.tolist())
        ]


def join_chunks(chunks: Sequence[Sequence[FloatArray]]) -> list[FloatArray]:
    """Concatenate the frames of an utterance's `chunks`, each of which lists its layers."""
    if len(chunks) == 1:
        return list(chunks[0])
    return [np.concatenate(layer_chunks) for layer_chunks in zip(*chunks, strict=True)]
