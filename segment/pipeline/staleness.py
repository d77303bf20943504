"""Checking, without changing anything, that a trained system is as current as a run would find it."""

import logging
from pathlib import Path

from segment.core.errors import InputError, format_truncated_list
from segment.corpus.feature_options import FeatureOptions
from segment.corpus.transcript_options import TranscriptOptions
from segment.io.signatures import get_directory_signatures, get_file_signature, track_file_contents
from segment.pipeline.data_preparation import find_corpus_changes
from segment.pipeline.data_state import DataState
from segment.pipeline.layout import ExperimentLayout, use_recipe_directory
from segment.pipeline.manifest import MANIFEST_NAME, CacheKey, OutputManifest, describe_changes
from segment.pipeline.plugins import find_method
from segment.pipeline.settings import (
    CORPUS_BASE_OPTION,
    FEATS_BASE_OPTION,
    Settings,
    read_remembered_options,
)
from segment.pipeline.system_files import USER_SYSTEMS_DIRECTORY, load_system_plugins
from segment.pipeline.systems import SystemResolver
from segment.pipeline.trained import TrainedSystem, read_lineage

log = logging.getLogger(__name__)


def validate_trained_system(
    recipe_directory: Path, experiment_name: str | None, system_name: str, *, allow_new_files: bool
) -> None:
    """Refuse a system whose outputs are altered, or older than its data, inputs, plug-ins or system file.

    What has been archived is not checked: a corpus, data directory or --feats that is gone altogether.
    Nor are methods' versions, as models are migrated. With `allow_new_files`, additions to the corpus
    only give a warning.
    """
    layout = ExperimentLayout.find_in(recipe_directory.absolute(), experiment_name)
    with use_recipe_directory(recipe_directory):
        load_system_plugins(system_name)
        manifests, options = (
            read_lineage(layout, system_name),
            read_remembered_options(layout) or {},
        )
        changes = _find_system_file_changes(layout, system_name, options, manifests)
        with track_file_contents(layout.input_record_path, read_only=True):
            for output_name, manifest in manifests.items():
                changes += _find_user_input_changes(manifest.cache_key, options)
                changes += _find_resource_changes(output_name.split("/")[0], manifest.cache_key)
        if ((data_directory := layout.find_data_directory()) / MANIFEST_NAME).exists():
            data_state = DataState(data_directory)
            for manifest in manifests.values():
                changes += data_state.describe_changes(manifest.cache_key)
            changes += find_corpus_changes(data_state, Path(options.get(CORPUS_BASE_OPTION, ".")))
    if not changes:
        return
    message = f"{system_name} in {layout.path} is stale, because {format_truncated_list(dict.fromkeys(changes))}"
    if not (allow_new_files and all(change.endswith(" is new") for change in changes)):
        raise InputError(f"{message}; run its recipe again first")
    log.warning("%s; it is applied as it was trained", message)


def _find_user_input_changes(cache_key: CacheKey, options: dict[str, str]) -> list[str]:
    """Describe the changes to the files of the user's inputs that an output was made from."""
    old_files = cache_key.get("files", {})
    if "--boundaries" in cache_key and Path(cache_key["--boundaries"]).exists():
        new_files = {name: get_file_signature(name) for name in old_files}
    elif "--transcripts" in cache_key and (path := Path(cache_key["--transcripts"])).exists():
        new_files = TranscriptOptions(path, cache_key["--transcript-tiers"]).get_state()["files"]
    elif "--feats" in cache_key and cache_key["--feats"] == options.get(
        "feats", options.get("corpus")
    ):
        features = FeatureOptions(cache_key["--feats"], Path(options.get(FEATS_BASE_OPTION, ".")))
        try:
            new_files = features.get_state()["files"]
        except InputError:
            return []
    else:
        return []
    return describe_changes({"files": old_files}, {"files": new_files})


def _find_resource_changes(stage_name: str, cache_key: CacheKey) -> list[str]:
    """Describe the changes to the directory of a pretrained model that an output was made with."""
    config_type = find_method(stage_name, cache_key["method"])
    if not config_type.loads_resources or cache_key["version"] != config_type.version:
        return []
    directory = config_type(**cache_key["options"]).get_resource_directory()
    if not (directory and directory.is_dir()):
        return []
    old_files = cache_key.get("files", {})
    new_files = get_directory_signatures(directory)
    return describe_changes({"files": old_files}, {"files": old_files | new_files})


def _find_system_file_changes(
    layout: ExperimentLayout,
    system_name: str,
    options: dict[str, str],
    manifests: dict[str, OutputManifest],
) -> list[str]:
    """Say whether the recipe's own system file, if the last run used it, now asks for other outputs."""
    path, settings = USER_SYSTEMS_DIRECTORY / f"{system_name}.conf", Settings.from_options(options)
    if not (path.exists() and system_name in settings.systems):
        return []
    # The system was trained, so it had any transcripts that it needs, perhaps from decisions.
    options = {"transcripts": "."} | options
    has_user_features = any("--feats" in manifest.cache_key for manifest in manifests.values())
    if has_user_features and not settings.feats:  # the corpus itself is the features
        options["feats"] = options.get("corpus", ".")
    settings = Settings.from_options(options)
    resolvers = (
        SystemResolver(system_name, settings, has_audio)
        for has_audio in ((True, False) if has_user_features else (True,))
    )
    if all(
        manifest.cache_key["version"]
        == find_method(name.split("/")[0], manifest.cache_key["method"]).version
        for name, manifest in manifests.items()
    ):
        is_unchanged = any(each.system.nodes["clustering"].name in manifests for each in resolvers)
    else:  # the defaults and the built-in systems of an older release may differ without any edit
        migrated_nodes = TrainedSystem.read_experiment(layout, system_name).nodes
        is_unchanged = any(each.matches_user_keys(migrated_nodes) for each in resolvers)
    return [] if is_unchanged else [f"{path} or the options have changed"]
