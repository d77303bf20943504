"""An experiment directory whose models were fitted on another corpus."""

import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from segment.core.errors import InputError
from segment.core.stages import FEATURES_STAGE, Stage
from segment.io.datadir import DataDir
from segment.io.files import compute_file_digest, make_recipe_relative
from segment.io.npz import serialize_arrays
from segment.pipeline.archives import read_frame_format
from segment.pipeline.experiment import Experiment
from segment.pipeline.graph import Node, ReviewConfig
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.links import adopt_unrecorded_results
from segment.pipeline.managed_directory import ManagedDirectory
from segment.pipeline.manifest import MANIFEST_NAME, CacheKey, read_manifest
from segment.pipeline.settings import Settings
from segment.pipeline.snapshot import DecisionSnapshot
from segment.pipeline.staleness import validate_trained_system
from segment.pipeline.trained import TrainedSystem, list_trained_systems

if TYPE_CHECKING:
    from segment.pipeline.review_output import ReviewInput

log = logging.getLogger(__name__)


class InferenceExperiment(Experiment):
    """Applies `trained_systems`, by name, of the experiment `source`.

    Copies of their models are inputs of its outputs.
    """

    def __init__(
        self,
        data_directory: Path,
        path: Path,
        settings: Settings,
        trained_systems: dict[str, TrainedSystem],
        source: ExperimentLayout,
    ) -> None:
        systems = [trained.make_system(name) for name, trained in trained_systems.items()]
        super().__init__(data_directory, path, settings, systems)
        self._trained_systems, self._source = trained_systems, source
        self._source_names = {
            trained.nodes["clustering"].name: source.resolve_output_name(name, "clustering")
            for name, trained in trained_systems.items()
        }
        self._model_states: dict[str, CacheKey] = {}
        adopt_unrecorded_results(self.layout)
        for name, trained in trained_systems.items():
            trained.validate_inputs(name, settings, has_audio=self.data_state.has_audio)
            for output_name, arrays in trained.model_arrays.items():
                model_path = self.layout.get_model_copy_path(output_name)
                ManagedDirectory(path).replace_file(
                    str(model_path.relative_to(path)), serialize_arrays(arrays)
                )
                state = {
                    "file": make_recipe_relative(model_path),
                    "content": compute_file_digest(model_path),
                }
                self._model_states[output_name] = {"model": state}

    @property
    def training_decisions(self) -> DecisionSnapshot:
        return DecisionSnapshot()

    def describe_unused_decisions(self) -> list[str]:
        return []  # most are about the training corpus

    def make_cache_key(self, node: Node) -> CacheKey:
        cache_key = super().make_cache_key(node) | self._model_states.get(node.name, {})
        if isinstance(node.config, ReviewConfig) and self._has_source_data:
            source_name = self._source_names[node.inputs["clustering"].name]
            manifest = read_manifest(self._source.get_output_directory(source_name))
            cache_key["the trained classes"] = manifest and manifest.digest
        return cache_key

    def open_trained_input(self, clustering: Node) -> "ReviewInput | None":
        from segment.pipeline.review_output import ReviewInput

        data_directory = self._source.find_data_directory()
        if not self._has_source_data:
            log.warning(
                "%s is missing, so classes do not get their names; run its recipe to restore it",
                data_directory,
            )
            return None
        source_name, state = self._source_names[clustering.name], self.settings.decisions.state
        return ReviewInput(self._source, source_name, DataDir.read(data_directory), state)

    @cached_property
    def _has_source_data(self) -> bool:
        return (self._source.find_data_directory() / MANIFEST_NAME).exists()

    def finish_stage(self, stage: Stage) -> None:
        super().finish_stage(stage)
        for node in self.list_nodes(stage) if stage == FEATURES_STAGE else ():
            frame_format = read_frame_format(self.get_output_directory(node))
            for trained in self._trained_systems.values():
                trained.validate_frame_format(node, frame_format)


def read_trained_systems(
    recipe_directory: Path, experiment_name: str, system_names: list[str] | None
) -> dict[str, TrainedSystem]:
    """Read a recipe's trained `system_names`, or by default all that can label new speech."""
    layout = ExperimentLayout(recipe_directory / experiment_name)
    trained_systems = {}
    for name in system_names or list_trained_systems(layout):
        validate_trained_system(recipe_directory, experiment_name, name, allow_new_files=True)
        trained_systems[name] = TrainedSystem.read_experiment(layout, name)
    usable = {name: each for name, each in trained_systems.items() if each.supports_inference}
    if unusable_names := [name for name in trained_systems if name not in usable]:
        message = f"{' and '.join(unusable_names)} can only label the speech that it was trained on"
        if system_names or not usable:
            raise InputError(
                f"{message}; train and apply another system, such as words or eskmeans"
            )
        log.warning("%s, and is left out", message)
    return usable
