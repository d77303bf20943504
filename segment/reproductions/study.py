"""The input and the result of a study, which is one experiment of a paper."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from segment.core.intervals import Intervals
from segment.io.datadir import DataDir
from segment.io.files import read_json
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.experiment import Experiment
from segment.pipeline.graph import System
from segment.pipeline.layout import RESULT_NAMES
from segment.scoring.gold import find_overlaps, remove_silence

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class InsufficientDataError(Exception):
    """The corpus lacks what a study needs. The study is skipped, with the message as the reason."""


@dataclass
class StudyResult:
    """The contents of results.txt and results.json, and the figures by file stem."""

    text: str
    metrics: dict[str, Any]
    figures: "dict[str, Figure]" = field(default_factory=dict)


@dataclass
class Study:
    """An experiment that has completed stage 6, and the names in --speakers, which may be empty."""

    experiment: Experiment
    speakers: list[str]

    @property
    def data(self) -> DataDir:
        """The experiment's data directory."""
        return self.experiment.data

    def get_classes_path(self, system_name: str) -> Path:
        """Return a system's class file as its method wrote it, without the user's decisions."""
        link = self.experiment.layout.get_role_link(system_name, "clustering")
        return link / RESULT_NAMES["clustering"]

    def read_scores(self, system: System) -> Any:
        """Return the scores of the file of `get_classes_path`."""
        node, name = system.nodes["scoring"], RESULT_NAMES["scoring"]
        if self.experiment.is_current(node):
            return read_json(self.experiment.get_output_directory(node) / name)
        with TemporaryDirectory() as directory:
            self.experiment.open_scoring(node.inputs, Path(directory))()
            return read_json(Path(directory, name))

    def open_output(self, system_name: str, role: str) -> ArchiveOutput:
        """Open the output that has `role` in the system `system_name`."""
        return ArchiveOutput(self.experiment.layout.get_role_link(system_name, role), self.data)

    def read_gold(self, tier_name: str) -> Intervals:
        """Read the tier "phn" or "wrd", with the same recording indices as the utterances."""
        if (tier := self.data.read_gold(tier_name)) is None:
            raise InsufficientDataError(
                f"the corpus has no gold {'phones' if tier_name == 'phn' else 'words'}"
            )
        if find_overlaps(remove_silence(tier)).any():
            raise InsufficientDataError("the corpus's gold has overlapping speakers")
        return tier.select_recordings(self.data.utterances.recording_names)

    def create_rng(self, *stream_key: int) -> np.random.Generator:
        """Create a generator that depends only on --seed and `stream_key`."""
        return np.random.default_rng([self.experiment.settings.seed, *stream_key])


def create_figure(
    row_count: int, column_count: int, *, width: float = 3.6, height: float = 2.0
) -> "tuple[Figure, Any]":
    """Create a figure and its 2-D array of axes, each `width` by `height` inches.

    Text is drawn literally and never parsed as mathtext.
    """
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9})
    figure = Figure((width * column_count, height * row_count + 0.4), dpi=130, layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False)
