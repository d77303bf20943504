"""Running a method's tasks: in threads, or as job arrays whose arguments and results are files."""

import logging
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from segment.core.arrays import ArrayDict
from segment.core.errors import Failure, format_truncated_list
from segment.core.parallel import map_threads
from segment.io.files import compute_digest, read_json, write_json
from segment.io.npz import read_arrays, write_arrays
from segment.pipeline.launchers import get_job_log_path, launch_job_array, limit_job_count
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.plugins import list_loaded_plugins
from segment.pipeline.scratch import copy_arrays
from segment.pipeline.settings import Settings

log = logging.getLogger(__name__)

TaskFunction = Callable[..., ArrayDict]
_JOB_ARRAY_NAME = "job_array.json"
_COMMON_ARGUMENTS_NAME = "common.npz"
_TASK_DONE_SUFFIX = " is done"


class ThreadExecutor:
    """Runs tasks in threads. With a `scratch_directory`, cached results outlast an interruption."""

    def __init__(self, scratch_directory: Path | None = None) -> None:
        self._scratch_directory = scratch_directory

    def map_tasks(
        self,
        task_name: str,
        function: TaskFunction,
        arguments: Mapping[int, ArrayDict],
        *,
        cache_results: bool,
        run_locally: bool,
    ) -> dict[int, ArrayDict]:
        """Return ``function(index, **arrays)`` for each item of `arguments`."""
        label = task_name.replace("_", " ") if cache_results else None
        if not (cache_results and self._scratch_directory):
            results = map_threads(lambda i: function(i, **arguments[i]), list(arguments), label)
            return dict(
                zip(arguments, map(copy_arrays, results) if cache_results else results, strict=True)
            )
        paths = _name_result_files(self._scratch_directory / "cached", task_name, arguments)

        def run_task(index: int) -> None:
            write_arrays(paths[index], function(index, **arguments[index]))

        map_threads(run_task, _find_pending_indices(paths, task_name, logging.INFO), label)
        return {index: read_arrays(path) for index, path in paths.items()}

    def discard_uncached_results(self) -> None:
        """Do nothing, as uncached results are never written."""


class JobArrayExecutor(ThreadExecutor):
    """Runs the tasks of the output `output_name` as job arrays of the launcher ``settings.cmd``."""

    def __init__(
        self,
        scratch_directory: Path,
        layout: ExperimentLayout,
        data_directory: Path,
        output_name: str,
        settings: Settings,
    ) -> None:
        super().__init__(scratch_directory)
        self._directory, self._layout, self._settings = scratch_directory, layout, settings
        self._data_directory, self._output_name = data_directory, output_name

    def map_tasks(
        self,
        task_name: str,
        function: TaskFunction,
        arguments: Mapping[int, ArrayDict],
        *,
        cache_results: bool,
        run_locally: bool,
    ) -> dict[int, ArrayDict]:
        if run_locally:
            return super().map_tasks(
                task_name, function, arguments, cache_results=cache_results, run_locally=True
            )
        result_directory = self._directory / ("cached" if cache_results else "uncached")
        paths = _name_result_files(result_directory, task_name, arguments)
        log_level = logging.INFO if cache_results else logging.DEBUG
        if indices := _find_pending_indices(paths, task_name, log_level):
            self._run_job_array(task_name, {index: arguments[index] for index in indices}, paths)
        return {index: read_arrays(path) for index, path in paths.items()}

    def discard_uncached_results(self) -> None:
        """Delete the files that carried uncached results."""
        shutil.rmtree(self._directory / "uncached", ignore_errors=True)

    def _run_job_array(
        self, task_name: str, arguments: dict[int, ArrayDict], result_paths: dict[int, Path]
    ) -> None:
        array_directory, indices = self._directory / "job_array", list(arguments)
        _write_arguments(array_directory, arguments)
        job_count = limit_job_count(self._settings.cmd, min(self._settings.nj, len(indices)))
        jobs = [
            [(index, str(result_paths[index])) for index in indices[job_index::job_count]]
            for job_index in range(job_count)
        ]
        description = {
            "experiment": str(self._layout.path),
            "data": str(self._data_directory),
            "output": self._output_name,
            "plugins": list_loaded_plugins(),
            "task": task_name,
            "jobs": jobs,
        }
        write_json(array_directory / _JOB_ARRAY_NAME, description)
        log_directory = self._layout.get_job_log_directory(self._output_name, task_name)
        log.debug(
            "%s: %d tasks as %d jobs, with logs in %s",
            task_name,
            len(indices),
            job_count,
            log_directory,
        )
        launcher_error = launch_job_array(
            self._settings.cmd,
            self._layout,
            ["job", str(array_directory)],
            job_count,
            log_directory,
        )
        failed_jobs = [
            number
            for number, tasks in enumerate(jobs, 1)
            if not all(result_paths[index].exists() for index, _ in tasks)
        ]
        if failed_jobs:
            cause = _describe_failure(
                get_job_log_path(log_directory, failed_jobs[0]), launcher_error
            )
            raise Failure(
                f"job {format_truncated_list(failed_jobs)} of {job_count} did not finish: {cause}"
            )


def read_job_array(array_directory: Path) -> dict[str, Any]:
    """Read the description of the job array that a `JobArrayExecutor` submitted."""
    description: dict[str, Any] = read_json(array_directory / _JOB_ARRAY_NAME)
    return description


def run_job_tasks(array_directory: Path, job_number: int, function: TaskFunction) -> None:
    """Call `function` for each task of the job `job_number`, counted from 1, and write the results."""
    description = read_job_array(array_directory)
    common_arguments = read_arrays(array_directory / _COMMON_ARGUMENTS_NAME)
    for index, result_path in description["jobs"][job_number - 1]:
        if Path(result_path).exists():  # the job was requeued
            continue
        arguments = common_arguments | read_arrays(array_directory / f"{index}.npz")
        write_arrays(Path(result_path), function(index, **arguments))
        log.info("%s %d%s", description["task"], index + 1, _TASK_DONE_SUFFIX)


def _write_arguments(directory: Path, arguments: dict[int, ArrayDict]) -> None:
    """Write each task's arguments, and those that all tasks share only once."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    common = {
        name: array
        for name, array in next(iter(arguments.values())).items()
        if all(arrays.get(name) is array for arrays in arguments.values())
    }
    write_arrays(directory / _COMMON_ARGUMENTS_NAME, common)
    for index, arrays in arguments.items():
        write_arrays(
            directory / f"{index}.npz", {name: arrays[name] for name in arrays.keys() - common}
        )


def _name_result_files(
    directory: Path, task_name: str, arguments: Mapping[int, ArrayDict]
) -> dict[int, Path]:
    """Name each result after a digest of its arguments, so that a file that exists is valid."""
    directory.mkdir(exist_ok=True)
    distinct = {id(array): array for arrays in arguments.values() for array in arrays.values()}
    digests = {key: compute_digest(array.tobytes()) for key, array in distinct.items()}
    return {
        index: directory
        / f"{task_name}.{index}.{compute_digest(*(digests[id(each)] for each in arrays.values()))}.npz"
        for index, arrays in arguments.items()
    }


def _find_pending_indices(paths: dict[int, Path], task_name: str, log_level: int) -> list[int]:
    indices = [index for index, path in paths.items() if not path.exists()]
    if done_count := len(paths) - len(indices):
        log.log(log_level, "%s: %d of %d tasks are already done", task_name, done_count, len(paths))
    return indices


def _describe_failure(log_path: Path, launcher_error: str) -> str:
    """Return the last messages in a failed job's log, or else what else is known."""
    fallback = launcher_error or "it was cancelled or killed"
    if not log_path.exists():
        return fallback
    messages = [
        line
        for line in log_path.read_text(errors="replace").splitlines()
        if line.strip() and not line.startswith("#") and not line.endswith(_TASK_DONE_SUFFIX)
    ]
    return f"{' / '.join(messages[-3:]) or fallback} (see {log_path})"
