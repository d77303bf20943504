"""Opening the computation of an output in its staging directory, in a run or in one of its jobs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from segment.core.config import MethodConfig
from segment.core.fit_context import Executor
from segment.core.shards import ShardSource, UserTables
from segment.core.stages import AUDIO, USER_BOUNDARIES, USER_FEATURES, USER_TRANSCRIPTS
from segment.core.transcripts import TranscriptSpan
from segment.io.audio import WavAudio
from segment.io.datadir import DataDir
from segment.io.files import read_json, write_json
from segment.io.npz import read_arrays
from segment.pipeline import store
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.executors import (
    JobArrayExecutor,
    ThreadExecutor,
    read_job_array,
    run_job_tasks,
)
from segment.pipeline.graph import Node
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import CacheKey
from segment.pipeline.method_run import MethodRun
from segment.pipeline.plugins import find_method, load_plugin
from segment.pipeline.scratch import FileScratch
from segment.pipeline.settings import LOCAL_LAUNCHER, Settings

_FOLLOWERS_NAME = "followers.json"
_TRANSCRIPTS_NAME = "transcripts.json"


def open_method_output(
    node: Node,
    followers: Sequence[Node],
    cache_key: CacheKey,
    layout: ExperimentLayout,
    data: DataDir,
    settings: Settings,
    read_transcripts: Callable[[], Sequence[TranscriptSpan]],
) -> Callable[[], None]:
    """Validate the user's inputs to `node`, and return the function that fills its staging directory."""
    scratch_directory = store.get_scratch_directory(layout.get_output_directory(node.name))
    _prepare_user_tables(node.config, data, settings, scratch_directory)
    if USER_TRANSCRIPTS in node.config.get_input_names():
        write_json(scratch_directory / _TRANSCRIPTS_NAME, {"spans": read_transcripts()})
    write_json(scratch_directory / _FOLLOWERS_NAME, {"names": [each.name for each in followers]})
    executor = ThreadExecutor(scratch_directory)
    if settings.cmd != LOCAL_LAUNCHER:
        executor = JobArrayExecutor(scratch_directory, layout, data.path, node.name, settings)
    run = _open_run(node.config, node.name, cache_key, layout, data, executor)
    run.method.validate_resources()
    trained_arrays = read_arrays(Path(cache_key["model"]["file"])) if "model" in cache_key else None
    return partial(run.compute_output, trained_arrays)


def run_job(array_directory: Path, job_number: int) -> None:
    """Run the tasks of one job of the array in `array_directory`."""
    description = read_job_array(array_directory)
    for plugin_path in description["plugins"]:
        load_plugin(plugin_path)
    layout, data = ExperimentLayout(Path(description["experiment"])), Path(description["data"])
    run = _open_staged_run(description["output"], layout, DataDir.read(data))
    run_job_tasks(array_directory, job_number, run.get_task(description["task"]))


def _open_staged_run(output_name: str, layout: ExperimentLayout, data: DataDir) -> MethodRun:
    """Open the run whose staging directory has been prepared, with its tasks in this process."""
    directory = layout.get_output_directory(output_name)
    cache_key = store.read_staged_cache_key(directory)
    assert cache_key
    config = find_method(directory.parent.name, cache_key["method"])(**cache_key["options"])
    executor = ThreadExecutor(store.get_scratch_directory(directory))
    return _open_run(config, output_name, cache_key, layout, data, executor)


def _open_run(
    config: MethodConfig,
    output_name: str,
    cache_key: CacheKey,
    layout: ExperimentLayout,
    data: DataDir,
    executor: Executor,
) -> MethodRun:
    directory = layout.get_output_directory(output_name)
    scratch_directory = store.get_scratch_directory(directory)
    input_names = {role: name for role, (name, _) in cache_key["inputs"].items()}
    outputs = {
        name: ArchiveOutput(layout.get_output_directory(name), data)
        for name in input_names.values()
    }
    transcripts = read_json(scratch_directory / _TRANSCRIPTS_NAME)
    shards = ShardSource(
        data,
        {role: outputs[name] for role, name in input_names.items()},
        cache_key["--seed"] or 0,
        WavAudio(data.read_table("wav.scp")) if AUDIO in config.get_input_names() else None,
        _open_user_tables(config, data, scratch_directory),
        [TranscriptSpan(*row) for row in transcripts["spans"]] if transcripts else (),
    )
    output = ArchiveOutput(store.get_staging_directory(directory), data)
    run = MethodRun(config, shards, output, executor, FileScratch(scratch_directory / "arrays"))
    follower_names = read_json(scratch_directory / _FOLLOWERS_NAME)["names"]
    run.followers = [_open_staged_run(name, layout, data) for name in follower_names]
    return run


# The readers of the user's files are imported on demand, as most runs need neither.
def _prepare_user_tables(
    config: MethodConfig, data: DataDir, settings: Settings, scratch_directory: Path
) -> None:
    if USER_FEATURES in config.get_input_names() and settings.feats:
        from segment.corpus.user_features import prepare_user_features

        prepare_user_features(data, settings.feats, scratch_directory)
    if USER_BOUNDARIES in config.get_input_names() and settings.boundaries:
        from segment.corpus.user_boundaries import prepare_user_boundaries

        tier_name = getattr(config, "tier", "")
        prepare_user_boundaries(data, settings.boundaries, tier_name, scratch_directory)


def _open_user_tables(
    config: MethodConfig, data: DataDir, scratch_directory: Path
) -> UserTables | None:
    if USER_FEATURES in config.get_input_names():
        from segment.corpus.user_features import open_user_features

        return open_user_features(data, scratch_directory)
    if USER_BOUNDARIES in config.get_input_names():
        from segment.corpus.user_boundaries import UserBoundaries

        return UserBoundaries(data, scratch_directory)
    return None
