"""The utterances of a corpus, and their partition into shards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.intervals import Intervals

SHARD_SECONDS = 300
"""The duration of speech per shard. Shards depend on the data alone, never on --nj."""


@dataclass(frozen=True)
class UtteranceTable:
    """The utterances of a corpus, sorted by recording and start time."""

    utterance_ids: list[str]
    utterances: Intervals  # labelled by speaker

    @cached_property
    def durations(self) -> FloatArray:
        """The duration of each utterance, in seconds."""
        return self.utterances.ends - self.utterances.starts

    @cached_property
    def pauses(self) -> Intervals | None:
        """The pauses and noises inside the utterances. Those that VAD has cut have none."""
        return None

    @cached_property
    def shard_offsets(self) -> IntArray:
        """Shard ``i`` contains the utterances ``shard_offsets[i]:shard_offsets[i + 1]``."""
        preceding_seconds = np.cumsum(self.durations) - self.durations
        shard_starts = np.unique(preceding_seconds // SHARD_SECONDS, return_index=True)[1]
        return np.append(shard_starts, len(self.utterance_ids))

    @property
    def shard_indices(self) -> range:
        """The indices of all shards."""
        return range(len(self.shard_offsets) - 1)

    def get_shard_slice(self, shard_index: int) -> slice:
        """Return the slice of utterance indices in shard `shard_index`."""
        return slice(*self.shard_offsets[shard_index : shard_index + 2].tolist())

    def find_shards_containing(self, utterance_mask: BoolArray) -> list[int]:
        """Return the indices of the shards that contain an utterance of `utterance_mask`."""
        return np.flatnonzero(
            np.logical_or.reduceat(utterance_mask, self.shard_offsets[:-1])
        ).tolist()

    def sample_utterances(
        self, seconds: float, rng: np.random.Generator, *, groups: IntArray | None = None
    ) -> BoolArray:
        """Select random utterances until their total duration reaches `seconds`.

        Parameters
        ----------
        groups : shape (n_utterances,), optional
            A group index per utterance. If given, `seconds` applies to each group separately.

        Returns
        -------
        sample_mask : shape (n_utterances,)
        """
        groups = np.zeros(len(self.utterance_ids), np.int64) if groups is None else groups
        order = np.lexsort((rng.random(len(groups)), groups))
        preceding_seconds = np.cumsum(self.durations[order]) - self.durations[order]
        group_starts = np.searchsorted(groups[order], groups[order])
        sample_mask = np.zeros(len(order), bool)
        sample_mask[order] = preceding_seconds - preceding_seconds[group_starts] < seconds
        return sample_mask
