"""The result of stage 5: spans of utterances with their classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.intervals import Intervals
from segment.core.method import Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard

_MIN_TOKEN_SECONDS = 1.5e-4  # a shorter token lies in a margin, or has no length in classes.txt


class Tokens(NamedTuple):
    """Classified spans of utterances.

    Attributes
    ----------
    utterance_indices : shape (n_tokens,)
        Each token's utterance, within a shard or within the corpus.
    spans : shape (n_tokens, 2)
        Start and end, in seconds from the start of the utterance.
    classes : shape (n_tokens,)
    """

    utterance_indices: IntArray
    spans: FloatArray
    classes: IntArray

    @classmethod
    def concatenate_parts(cls, parts: Sequence["Tokens"]) -> "Tokens":
        """Put the rows of `parts` end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select_rows(self, rows: IntArray | BoolArray | slice) -> "Tokens":
        """Return the tokens at `rows`."""
        return Tokens(self.utterance_indices[rows], self.spans[rows], self.classes[rows])

    def select_shard(self, shard: Shard) -> "Tokens":
        """Of a corpus's tokens in utterance order, return those of `shard`, indexed within it."""
        first, last = shard.utterance_slice.start, shard.utterance_slice.stop
        tokens = self.select_rows(slice(*np.searchsorted(self.utterance_indices, [first, last])))
        return tokens._replace(utterance_indices=tokens.utterance_indices - first)

    def to_tables(self, shard: Shard) -> Tables:
        """Return the tables of stage 5 for tokens that are indexed within `shard`."""
        tokens = self.select_rows(self.spans[:, 1] - self.spans[:, 0] > _MIN_TOKEN_SECONDS)
        grouping = tokens.utterance_indices, shard.utterance_count
        return {
            "segments": RaggedArray.from_groups(tokens.spans, *grouping),
            "classes": RaggedArray.from_groups(tokens.classes, *grouping),
        }

    def to_intervals(self, utterances: Intervals) -> Intervals:
        """Return tokens that index `utterances` in recording time, rounded to 0.1 ms."""
        starts, ends = (utterances.starts[self.utterance_indices] + self.spans.T).round(4)
        class_names = [str(label) for label in range(self.classes.max(initial=0) + 1)]
        recordings = utterances.recordings[self.utterance_indices]
        return Intervals(
            utterances.recording_names, recordings, starts, ends, class_names, self.classes
        )
