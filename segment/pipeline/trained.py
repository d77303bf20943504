"""A trained system apart from its experiment: reading, saving, loading and migrating it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from segment.core.arrays import ArrayDict
from segment.core.config import MethodConfig
from segment.core.errors import InputError, format_truncated_list, make_unknown_name_error
from segment.core.registry import REGISTERED_METHODS
from segment.core.stages import FEATURES_STAGE, ROLE_STAGES, USER_INPUT_OPTIONS, USER_TRANSCRIPTS
from segment.io.npz import read_arrays, write_arrays
from segment.pipeline.archives import read_frame_format, read_model_arrays
from segment.pipeline.graph import Node, System
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import (
    MANIFEST_NAME,
    CacheKey,
    OutputManifest,
    describe_changes,
    find_integrity_error,
    read_manifest,
)
from segment.pipeline.plugins import compute_plugin_digests, list_methods
from segment.pipeline.settings import Settings
from segment.pipeline.systems import find_missing_user_input

FrameFormat = dict[str, float]
_Record = dict[str, Any]  # an output's method, version, options, --seed, inputs and frame format


@dataclass(frozen=True)
class TrainedSystem:
    """The nodes of stages 1 to 5 by role; and by node name, each model and the features' format."""

    nodes: dict[str, Node]
    model_arrays: dict[str, ArrayDict]
    frame_formats: dict[str, FrameFormat]

    @classmethod
    def read_experiment(cls, layout: ExperimentLayout, system_name: str) -> TrainedSystem:
        """Read a system that has finished stage 5."""
        records, models = {}, {}
        for name, manifest in read_lineage(layout, system_name).items():
            directory = layout.get_output_directory(name)
            inputs = {role: each for role, (each, _) in manifest.cache_key["inputs"].items()}
            is_features = directory.parent.name == FEATURES_STAGE.name
            frames = read_frame_format(directory) if is_features else None
            records[name] = manifest.cache_key | {"inputs": inputs, "frames": frames}
            models[name] = read_model_arrays(directory)
        roles = _resolve_roles(layout, system_name)
        return cls._from_records(roles, records, models)

    @classmethod
    def load(cls, path: Path) -> tuple[TrainedSystem, dict[str, Any]]:
        """Read what `save` wrote, and return it with its `parameters`."""
        arrays = read_arrays(path, hint="restore it, or save the model again")
        if "system" not in arrays:
            raise InputError(f"{path} is not a saved system; give a file that Model.save wrote")
        header = json.loads(str(arrays.pop("system")))
        models: dict[str, ArrayDict] = {name: {} for name in header["requests"]}
        for key, array in arrays.items():
            output_name, _, array_name = key.rpartition("/")
            models[output_name][array_name] = array
        return cls._from_records(header["roles"], header["requests"], models), header["about"]

    def save(self, path: Path, parameters: Mapping[str, Any]) -> None:
        """Write one .npz file of plain arrays, one of which holds the options and `parameters` as JSON."""
        records = {
            node.name: {
                "method": node.config.method_name,
                "version": node.config.version,
                "options": node.config.get_recorded_options(),
                "--seed": node.seed,
                "inputs": {role: each.name for role, each in node.inputs.items()},
                "frames": self.frame_formats.get(node.name),
            }
            for node in self.all_nodes
        }
        roles = {role: node.name for role, node in self.nodes.items()}
        header = {"roles": roles, "requests": records, "about": parameters}
        arrays = {
            f"{output_name}/{array_name}": array
            for output_name, model in self.model_arrays.items()
            for array_name, array in model.items()
        }
        header_text = json.dumps(header, sort_keys=True, default=np.generic.item)
        write_arrays(path, arrays | {"system": np.array(header_text)})

    @property
    def all_nodes(self) -> list[Node]:
        """The distinct nodes of stages 1 to 5."""
        return self.make_system("").all_nodes[:-1]

    @property
    def supports_inference(self) -> bool:
        """Whether the system can label speech that it was not trained on."""
        return all(node.config.supports_inference for node in self.all_nodes)

    def make_system(self, name: str) -> System:
        """Return the graph of the system under `name`."""
        return System.from_nodes(name, self.nodes)

    def validate_inputs(self, name: str, settings: Settings, *, has_audio: bool) -> None:
        """Refuse a new corpus that lacks a kind of input that the system `name` was trained with."""
        for node in self.all_nodes:
            missing_input = find_missing_user_input(node.config, settings, has_audio)
            if missing_input == USER_TRANSCRIPTS:
                continue
            if option := USER_INPUT_OPTIONS.get(missing_input or ""):
                raise InputError(f"{name} was trained with {option}; give it for the new speech")
            if missing_input:
                raise InputError(f"{name} was trained with audio, which the new corpus lacks")

    def validate_frame_format(self, node: Node, actual: FrameFormat) -> None:
        """Refuse features of `node` whose dimension or frame shift differs from that in training."""
        if (expected := self.frame_formats.get(node.name, actual)) != actual:
            raise InputError(
                f"the model was trained on {expected['dims']} dimensions every {expected['shift']:g} s, "
                f"not {actual['dims']} every {actual['shift']:g} s; give the same kind of features"
            )

    @classmethod
    def _from_records(
        cls, roles: dict[str, str], records: dict[str, _Record], models: dict[str, ArrayDict]
    ) -> TrainedSystem:
        """Rebuild the nodes that were stored as `records`, migrating those of older versions."""
        nodes: dict[str, Node] = {}
        model_arrays, frame_formats = {}, {}

        def build_node(stored_name: str) -> Node:
            if stored_name not in nodes:
                record = records[stored_name]
                config, arrays = migrate_output(
                    stored_name.split("/")[0], record, models[stored_name]
                )
                inputs = {
                    role: build_node(record["inputs"][role])
                    for role in config.get_input_names()
                    if role in ROLE_STAGES
                }
                nodes[stored_name] = node = Node(config, record["--seed"], inputs)
                model_arrays[node.name] = arrays
                if record["frames"]:
                    frame_formats[node.name] = record["frames"]
            return nodes[stored_name]

        nodes_by_role = {role: build_node(name) for role, name in roles.items()}
        return cls(nodes_by_role, model_arrays, frame_formats)


def read_lineage(layout: ExperimentLayout, system_name: str) -> dict[str, OutputManifest]:
    """Return the manifests of a trained system's outputs by name, refusing any that are inconsistent."""
    if system_name not in (names := list_trained_systems(layout)):
        kind = f"system that has finished stage 5 in {layout.path}"
        raise make_unknown_name_error(kind, system_name, names)
    manifests: dict[str, OutputManifest] = {}

    def read_output(name: str) -> OutputManifest:
        if name not in manifests:
            directory = layout.get_output_directory(name)
            if not (manifest := read_manifest(directory)):
                raise InputError(
                    f"{directory / MANIFEST_NAME} is missing or corrupt; run the recipe again first"
                )
            cause = find_integrity_error(directory, manifest) or _describe_plugin_changes(
                directory.parent.name, manifest.cache_key
            )
            for input_name, digest in manifest.cache_key["inputs"].values():
                if read_output(input_name).digest != digest:
                    cause = cause or f"{layout.get_output_directory(input_name)} has changed"
            if cause:
                raise InputError(
                    f"{system_name} is stale, because {cause}; run the recipe again first"
                )
            manifests[name] = manifest
        return manifests[name]

    for output_name in _resolve_roles(layout, system_name).values():
        read_output(output_name)
    return manifests


def _resolve_roles(layout: ExperimentLayout, system_name: str) -> dict[str, str]:
    """Return the name of a system's output for each role that has a method of stages 1 to 5."""
    roles = (role for role in ROLE_STAGES if role not in ("review", "scoring"))
    return {
        role: layout.resolve_output_name(system_name, role)
        for role in roles
        if layout.get_role_link(system_name, role).exists()
    }


def list_trained_systems(layout: ExperimentLayout) -> list[str]:
    """Return the systems that have finished stage 5, refusing an experiment that has none."""
    if names := layout.list_trained_systems():
        return names
    raise InputError(
        f"{layout.path} holds no trained system; run its recipe first, or name it with --exp"
    )


def _find_stored_method(stage_name: str, method_name: str) -> type[MethodConfig]:
    if method_name not in (
        methods := REGISTERED_METHODS[stage_name]
    ) and method_name not in list_methods(stage_name):
        raise InputError(
            f"the model uses the {stage_name} method '{method_name}', which is not registered; "
            "install its package, or call segment.load_plugin with its file first"
        )
    return methods[method_name]


def _describe_plugin_changes(stage_name: str, cache_key: CacheKey) -> str:
    """Name the plug-in files of an output's method that were edited after it was computed."""
    digests = compute_plugin_digests(_find_stored_method(stage_name, cache_key["method"]))
    stored = {
        name: cache_key.get("files", {}).get(name, digest) for name, digest in digests.items()
    }
    return format_truncated_list(describe_changes({"files": stored}, {"files": digests}))


def migrate_output(
    stage_name: str, record: _Record, arrays: ArrayDict
) -> tuple[MethodConfig, ArrayDict]:
    """Convert a stored output's options and model to the installed version of its method."""
    method_name, options = record["method"], record["options"]
    config_type = _find_stored_method(stage_name, method_name)
    if record["version"] > config_type.version:
        raise InputError(
            f"the model has version {record['version']} of {method_name}, but version "
            f"{config_type.version} is installed; upgrade it"
        )
    for version in range(record["version"], config_type.version):
        options, arrays = config_type.migrate_model(version, dict(options), dict(arrays))
    return config_type(**options), arrays
