"""What the outputs of stages 1 to 5 have in common, whether in archives or in memory."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.intervals import Intervals
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.core.utterances import UtteranceTable
from segment.features.transforms import apply_cmvn

# The precision with which timing is stored. Outputs in memory round alike, for the same results.
FRAME_SHIFT_FORMAT = ".10g"
FIRST_CENTRE_FORMAT = ".7g"


@dataclass
class OutputMetadata:
    """All of an output besides its tables. A field is None if the stage has no such thing."""

    model_arrays: ArrayDict
    speaker_tables: dict[str, list[str]] = field(default_factory=dict)
    timing: FrameTiming | None = None
    frame_counts: IntArray | None = None
    cmvn_statistics: FloatArray | None = None
    tokens: Intervals | None = None


class Output(ABC):
    """A `StageOutput` that can also be written. Subclasses decide where the arrays are kept.

    Attributes
    ----------
    frame_counts : shape (n_utterances,)
        The number of feature frames.
    cmvn_statistics : shape (n_speakers, 2, n_dims + 1)
        Kaldi's CMVN statistics, or None if the features are not to be normalised.
    """

    model_arrays: ArrayDict
    timing: FrameTiming
    frame_counts: IntArray
    cmvn_statistics: FloatArray | None
    feature_dimension: int

    def __init__(self, corpus: UtteranceTable) -> None:
        self.corpus = corpus

    @abstractmethod
    def load_table(self, table_name: str, shard_index: int) -> RaggedArray:
        """Load one shard of the table `table_name`."""

    @abstractmethod
    def write_shard(self, shard_index: int, tables: dict[str, RaggedArray]) -> ArrayDict:
        """Store one shard of each of `tables`, and return what `finish_writing` needs of it."""

    @abstractmethod
    def finish_writing(self, metadata: OutputMetadata, shard_results: list[ArrayDict]) -> None:
        """Store `metadata`, given each shard's result of `write_shard`."""

    def load_features(self, shard_index: int) -> RaggedArray:
        """Load one shard of the features, with per-speaker CMVN applied if they have statistics."""
        frames = self.load_table("feats", shard_index)
        if self.cmvn_statistics is None:
            return frames
        speakers = self.corpus.utterances.labels[self.corpus.get_shard_slice(shard_index)]
        present_speakers, speaker_indices = np.unique(speakers, return_inverse=True)
        return apply_cmvn(frames, self.cmvn_statistics[present_speakers], speaker_indices)

    def sample_frames(self, frame_count: int, rng: np.random.Generator) -> FloatArray:
        """Draw about `frame_count` normalised frames uniformly from the corpus."""
        fraction = frame_count / int(self.frame_counts.sum())
        shard_sizes = np.add.reduceat(self.frame_counts, self.corpus.shard_offsets[:-1]).tolist()
        rows = [
            np.sort(rng.choice(size, min(size, int(np.ceil(fraction * size))), replace=False))
            for size in shard_sizes
        ]
        parts = map_threads(
            lambda index: self.load_features(index).values[rows[index]], self.corpus.shard_indices
        )
        return np.concatenate(parts)

    @cached_property
    def feature_means(self) -> FloatArray:
        """What CMVN subtracts from each dimension, averaged over the speakers; else zeros."""
        if (statistics := self.cmvn_statistics) is None:
            return np.zeros(self.feature_dimension)
        return np.asarray((statistics[:, 0, :-1] / statistics[:, :1, -1]).mean(axis=0))

    @cached_property
    def feature_deviations(self) -> FloatArray:
        """The within-speaker standard deviation that CMVN divides each dimension by; else ones."""
        if (statistics := self.cmvn_statistics) is None:
            return np.ones(self.feature_dimension)
        sums, squares, counts = statistics[:, 0, :-1], statistics[:, 1, :-1], statistics[:, :1, -1]
        return np.sqrt(np.maximum((squares - sums**2 / counts).sum(axis=0) / counts.sum(), 0))

    @property
    def frame_format(self) -> dict[str, float]:
        """The dimension and frame shift of features, as a saved model records them."""
        return {"dims": self.feature_dimension, "shift": self.timing.frame_shift}
