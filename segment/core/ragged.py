"""A ragged array: the rows of many utterances as one contiguous array plus offsets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from segment.core.arrays import Array, IntArray, compute_offsets, concatenate_ranges


@dataclass(frozen=True)
class RaggedArray:
    """The rows of many utterances. Utterance ``u`` is ``values[offsets[u]:offsets[u + 1]]``.

    Examples
    --------
    >>> codes = RaggedArray.from_arrays([np.array([7, 7]), np.array([2])])
    >>> codes.offsets, codes[1]
    (array([0, 2, 3]), array([2]))
    """

    values: Array
    offsets: IntArray

    @classmethod
    def from_arrays(cls, utterances: Iterable[Array]) -> RaggedArray:
        """Concatenate one array per utterance. Empty arrays do not affect the shape or dtype."""
        arrays = list(utterances)
        nonempty_arrays = [array for array in arrays if len(array)] or arrays[:1]
        offsets = compute_offsets([len(array) for array in arrays])
        return cls(np.concatenate(nonempty_arrays), offsets)

    @classmethod
    def concatenate_utterances(cls, ragged_arrays: Sequence[RaggedArray]) -> RaggedArray:
        """Concatenate the utterances of `ragged_arrays`, in order."""
        lengths = np.concatenate([ragged.lengths for ragged in ragged_arrays])
        values = cls.from_arrays(ragged.values for ragged in ragged_arrays).values
        return cls(values, compute_offsets(lengths))

    @classmethod
    def from_groups(
        cls, values: Array, utterance_indices: IntArray, utterance_count: int
    ) -> RaggedArray:
        """Group the rows of `values` by `utterance_indices`, keeping their order in each group."""
        order = np.argsort(utterance_indices, kind="stable")
        lengths = np.bincount(utterance_indices, minlength=utterance_count)
        return cls(values[order], compute_offsets(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, utterance_index: int) -> Array:
        return self.values[self.offsets[utterance_index] : self.offsets[utterance_index + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self.values[start:end] for start, end in pairwise(self.offsets.tolist()))

    @property
    def lengths(self) -> IntArray:
        """The row count of each utterance."""
        return np.diff(self.offsets)

    @property
    def utterance_indices(self) -> IntArray:
        """The utterance index of each row."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> IntArray:
        """The index of each row within its utterance."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def with_values(self, values: Array) -> RaggedArray:
        """Return a ragged array of `values` with the same offsets."""
        return RaggedArray(values, self.offsets)

    def select_utterances(self, utterance_indices: IntArray) -> RaggedArray:
        """Return the utterances at `utterance_indices`, in that order."""
        starts, ends = self.offsets[utterance_indices], self.offsets[utterance_indices + 1]
        return RaggedArray(
            self.values[concatenate_ranges(starts, ends)], compute_offsets(ends - starts)
        )
