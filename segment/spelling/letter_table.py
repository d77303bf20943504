"""Timed letters, which both forced alignment and decoding produce. Times count steps of 10 ms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets, concatenate_ranges
from segment.core.ragged import RaggedArray

STEP_SECONDS = 0.01
FRAME_SECONDS = 2 * STEP_SECONDS
"""The time between the network's inputs."""
LEAD_SECONDS = 0.005
"""By how much a boundary precedes its step, as it precedes the peak of the boundary classifier."""


def count_steps(durations: FloatArray) -> IntArray:
    """Return the even number of steps of utterances that last `durations` seconds."""
    return 2 * np.maximum(np.rint(durations / FRAME_SECONDS), 1).astype(np.int64)


def convert_seconds_to_steps(seconds: FloatArray) -> FloatArray:
    """Return the nearest step to each of `seconds`, which may be infinite."""
    return np.floor(seconds / STEP_SECONDS + 0.51)


class Pieces(NamedTuple):
    """Parts of utterances, each from the step `starts` to before the step `ends`."""

    utterance_indices: IntArray
    starts: IntArray
    ends: IntArray

    @classmethod
    def from_mask(cls, mask: RaggedArray) -> "Pieces":
        """Return the runs of true steps in `mask`."""
        is_first, values = mask.positions == 0, mask.values
        first_rows = np.flatnonzero(values & (is_first | ~np.roll(values, 1)))
        last_rows = np.flatnonzero(values & (np.roll(is_first, -1) | ~np.roll(values, -1)))
        positions = mask.positions
        return cls(
            mask.utterance_indices[first_rows], positions[first_rows], positions[last_rows] + 1
        )

    @classmethod
    def concatenate_parts(cls, parts: Sequence["Pieces"]) -> "Pieces":
        """Put the rows of `parts`, of which there may be none, end to end."""
        return cls(*np.concatenate([np.zeros((3, 0), np.int64), *parts], axis=1))

    def add_margins(self, margin: int, step_counts: IntArray) -> "Pieces":
        """Widen each piece by `margin` steps on both sides, within utterances of `step_counts`."""
        return self._replace(
            starts=np.maximum(self.starts - margin, 0),
            ends=np.minimum(self.ends + margin, step_counts[self.utterance_indices]),
        )

    def select_rows(self, rows: IntArray | BoolArray | slice) -> "Pieces":
        """Return the pieces at `rows`."""
        return Pieces(*(column[rows] for column in self))

    def get_step_rows(self, offsets: IntArray) -> IntArray:
        """Return the rows of all their steps, in a table whose utterances start at `offsets`."""
        first_rows = offsets[self.utterance_indices]
        return concatenate_ranges(first_rows + self.starts, first_rows + self.ends)

    def mask_other_steps(self, step_counts: IntArray) -> RaggedArray:
        """Return whether each step of utterances of `step_counts` lies outside the pieces."""
        mask = RaggedArray(np.ones(step_counts.sum(), bool), compute_offsets(step_counts))
        mask.values[self.get_step_rows(mask.offsets)] = False
        return mask


class LetterTable(NamedTuple):
    """Letters in order of utterance and time. Every field has the shape (n_letters,).

    Attributes
    ----------
    starts, ends
        Steps from the start of the utterance. They are fractions only in a very short timed word.
    graphemes
        Indices into `Orthography.graphemes`.
    """

    utterance_indices: IntArray
    starts: FloatArray
    ends: FloatArray
    graphemes: IntArray
    is_word_start: BoolArray

    @classmethod
    def concatenate_parts(cls, parts: Sequence["LetterTable"]) -> "LetterTable":
        """Put the rows of `parts` end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select_rows(self, rows: IntArray | BoolArray | slice) -> "LetterTable":
        """Return the letters at `rows`, which must keep words whole."""
        return LetterTable._make(column[rows] for column in self)

    def get_time_order(self) -> IntArray:
        """Return the permutation that sorts the letters."""
        return np.lexsort((self.starts, self.utterance_indices))

    def get_step_ranges(self, offsets: IntArray) -> tuple[IntArray, IntArray]:
        """Return each letter's first and exclusive last row, if the utterances start at `offsets`."""
        first_rows = offsets[self.utterance_indices]
        return first_rows + self.starts.astype(np.int64), first_rows + self.ends.astype(np.int64)

    def average_steps(self, values: FloatArray, offsets: IntArray) -> FloatArray:
        """Return each letter's mean of `values`, which have a row for each step, or else its nearest row."""
        first_rows, end_rows = self.get_step_ranges(offsets)
        lengths = np.maximum(end_rows - first_rows, 1)
        rows, weights = (
            concatenate_ranges(first_rows, first_rows + lengths),
            np.repeat(1 / lengths, lengths),
        )
        from scipy.sparse import csr_array

        matrix = csr_array(
            (weights.astype(np.float32), rows, compute_offsets(lengths)),
            (len(lengths), len(values)),
        )
        return np.asarray(matrix @ values)

    @property
    def words(self) -> RaggedArray:
        """The graphemes of each word."""
        return self.group_by_word(self.graphemes)

    def group_by_word(self, values: IntArray | FloatArray) -> RaggedArray:
        """Group `values`, one for each letter, by word."""
        return RaggedArray(values, np.append(np.flatnonzero(self.is_word_start), len(values)))
