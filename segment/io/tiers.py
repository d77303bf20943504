"""The annotation tier types that the TextGrid and EAF modules share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from segment.core.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Tier:
    """A tier that was read from an annotation file.

    `intervals` holds (start, end, text), in seconds. A `dependent` tier annotates a parent tier.
    `speaker` is ELAN's participant if `has_participant`, and else the tier's name. `type_name` is
    ELAN's linguistic type. `annotation_texts` has, for each interval of an ELAN tier, the texts of
    the annotations in it: several if they have no times of their own, and "" for an empty one.
    """

    name: str
    speaker: str
    intervals: list[tuple[float, float, str]]
    dependent: bool = False
    has_participant: bool = False
    type_name: str = ""
    annotation_texts: Sequence[Sequence[str]] = ()

    def shift_times(self, seconds: float) -> "Tier":
        """Return this tier with `seconds` added to every time."""
        if not seconds:
            return self
        intervals = [
            (round(start + seconds, 9), round(end + seconds, 9), text)
            for start, end, text in self.intervals
        ]
        return replace(self, intervals=intervals)


class OutputTier(NamedTuple):
    """A tier to write, as columns of sorted, disjoint intervals.

    Interval i runs from `starts[i]` to `ends[i]` seconds and has the text `texts[labels[i]]`.
    """

    name: str
    starts: FloatArray
    ends: FloatArray
    labels: IntArray
    texts: list[str]
