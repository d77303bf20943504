"""The report's description of a run: all its inputs other than the corpus and the tokens."""

from dataclasses import dataclass
from typing import Any, Protocol

from segment.core.arrays import FloatArray, IntArray
from segment.scoring.ratios import Scores


class FeatureReader(Protocol):
    """Random access to the features that a system clustered."""

    @property
    def feature_dimension(self) -> int:
        """The number of values in a frame."""

    def read_frames(self, utterance_indices: IntArray, times: FloatArray) -> FloatArray:
        """Read the frames whose centres are nearest to `times`.

        Parameters
        ----------
        utterance_indices : shape (n_tokens,)
            The utterance of each row of `times`.
        times : shape (n_tokens, n_times)
            Seconds from the utterance's start.

        Returns
        -------
        frames : shape (n_tokens, n_times, feature_dimension)
        """


class BoundarinessReader(Protocol):
    """Random access to a system's boundariness."""

    def read_curve(self, utterance_index: int) -> tuple[FloatArray, FloatArray]:
        """Return times in seconds from the utterance's start, and the boundariness at each."""


@dataclass(frozen=True)
class OutputSummary:
    """One stage output that a system depends on.

    `seconds` is the elapsed time, or None if it was not recorded. `shared` tells whether another
    system depends on the same output.
    """

    stage: str
    method: str
    options: dict[str, Any]
    seconds: float | None
    shared: bool


@dataclass(frozen=True)
class SystemSummary:
    """A system's scores, its outputs in stage order, and readers of its features and boundariness."""

    scores: Scores
    outputs: list[OutputSummary]
    features: FeatureReader
    boundariness: BoundarinessReader | None


@dataclass(frozen=True)
class RunSummary:
    """A run: the corpus's short name, the stage titles and the summary of each system.

    `command` reproduces the run when executed in the recipe directory. `gold_note` says where the
    gold comes from.
    """

    corpus: str
    command: str
    stages: list[str]
    systems: dict[str, SystemSummary]
    gold_note: str = ""
