"""Running the pipeline within this process, and reading its results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from segment.core.ragged import RaggedArray
from segment.core.stages import FEATURES_STAGE, SCORING_STAGE
from segment.io.datadir import DataDir
from segment.io.files import read_json
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.data_preparation import prepare_data
from segment.pipeline.experiment import Experiment
from segment.pipeline.layout import DEFAULT_EXPERIMENT, ExperimentLayout
from segment.pipeline.planner import plan_run
from segment.pipeline.runner import run_pipeline
from segment.pipeline.settings import Settings
from segment.pipeline.snapshot import DecisionSnapshot, resolve_decisions_path


@dataclass
class Workspace:
    """A corpus, and a work directory in the layout of a recipe."""

    corpus_directory: Path
    work_directory: Path
    extra_corpora: Sequence[Path] = ()  # further sources of the enlarged corpora

    @property
    def layout(self) -> ExperimentLayout:
        """The layout of the experiment directory."""
        return ExperimentLayout(self.work_directory / DEFAULT_EXPERIMENT)

    @property
    def data_directory(self) -> Path:
        """The output of stage 0."""
        return self.work_directory / "data"

    def prepare_corpus(self) -> DataDir:
        """Run stage 0, and return the data directory."""
        return self.run_systems("eskmeans", last_stage=0).data

    def run_systems(
        self,
        systems: str,
        options: Mapping[str, object] | None = None,
        *,
        redo_stage: int | None = None,
        last_stage: int = SCORING_STAGE.number,
    ) -> Experiment:
        """Run the space-separated `systems` on one thread, recomputing from `redo_stage` onwards."""
        options = {"systems": systems, "nj": 1, **(options or {})}
        texts = {key: str(value) for key, value in options.items()}
        decisions = DecisionSnapshot.read_store(resolve_decisions_path(texts, self.work_directory))
        settings = Settings.from_options(texts, decisions)
        self.layout.path.mkdir(parents=True, exist_ok=True)
        prepare_data(self.corpus_directory, self.data_directory, settings, Path.cwd())
        experiment = Experiment(self.data_directory, self.layout.path, settings)
        if redo_stage:
            _run_stages(experiment, FEATURES_STAGE.number, redo_stage - 1, redo=False)
        _run_stages(
            experiment, redo_stage or FEATURES_STAGE.number, last_stage, redo=bool(redo_stage)
        )
        return experiment

    def open_features(self, system_name: str) -> ArchiveOutput:
        """Open the output of a system's stage 1."""
        link = self.layout.get_role_link(system_name, "feats")
        return ArchiveOutput(link, DataDir.read(self.data_directory))

    def load_features(self, system_name: str) -> RaggedArray:
        """Load a system's features of the whole corpus, with CMVN if the system uses it."""
        features = self.open_features(system_name)
        shards = list(map(features.load_features, features.corpus.shard_indices))
        return RaggedArray.concatenate_utterances(shards)

    def read_scores(self, system_name: str) -> dict[str, float]:
        """Read a system's scores.json."""
        return dict(read_json(self.layout.get_result_path(system_name, "scoring")))

    def format_scores(self, system_name: str, keys: Iterable[str], precision: int = 1) -> str:
        """Format a system's scores `keys` as percentages with `precision` decimals."""
        scores = self.read_scores(system_name)
        return ", ".join(f"{key} {100 * scores[key]:.{precision}f}" for key in keys)


def _run_stages(experiment: Experiment, first_stage: int, last_stage: int, *, redo: bool) -> None:
    if first_stage <= last_stage:
        plan_run(experiment, first_stage=first_stage, last_stage=last_stage, redo=redo)
        run_pipeline(experiment, first_stage=first_stage, last_stage=last_stage)
