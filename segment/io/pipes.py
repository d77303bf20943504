"""Kaldi's 'command |' inputs. A location is a path, an archive's path with ':offset', or such a command."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO

from segment.core.errors import InputError

_MAX_STDERR_CHARACTERS = 400
_OFFSET_PATTERN = re.compile(r"(.+):([0-9]+)", re.DOTALL)


def is_pipe(location: str) -> bool:
    """Return whether `location` is a command."""
    return location.endswith("|")


def resolve_location(location: str, base_directory: Path) -> tuple[Path, int]:
    """Return the file and the byte offset of `location`, which is not a command.

    A file whose own name ends like an offset is read from its start.
    """
    match = _OFFSET_PATTERN.fullmatch(location)
    if match and not os.path.isfile(base_directory / location):
        return base_directory / match[1], int(match[2])
    return base_directory / location, 0


def run_pipe(location: str, working_directory: Path, output: IO[bytes]) -> None:
    """Run the command `location`, write its stdout to `output`, and rewind `output`.

    Raise `InputError` if any command of the pipeline fails, or if there is no output.
    """
    command = location.removesuffix("|").strip()
    argv = ["bash", "-o", "pipefail", "-c", command]
    with (
        tempfile.TemporaryFile() as stderr_file,
        subprocess.Popen(
            argv, cwd=working_directory, stdin=DEVNULL, stdout=PIPE, stderr=stderr_file
        ) as process,
    ):
        assert process.stdout
        # This process does the writing, so that a full disk is not reported as an input error.
        with open(output.fileno(), "wb", closefd=False) as target:
            shutil.copyfileobj(process.stdout, target)
        exit_status = process.wait()
        stderr_file.seek(0)
        stderr = " ".join(stderr_file.read().decode(errors="replace").split())
    if exit_status or not os.fstat(output.fileno()).st_size:
        outcome = f"exited with status {exit_status}" if exit_status else "wrote nothing"
        details = f" ({stderr[-_MAX_STDERR_CHARACTERS:]})" if stderr else ""
        raise InputError(
            f"the command '{command}' {outcome}{details}; check that it runs in {working_directory}"
        )
    output.seek(0)


def list_candidate_paths(location: str) -> list[str]:
    """List the strings in `location` that may be file paths: itself, or a command's arguments.

    An argument such as ``--config=FILE`` or ``ark:FILE`` also contributes ``FILE``. For
    ``ARCHIVE:OFFSET``, the first path is the archive.
    """
    if not is_pipe(location):
        match = _OFFSET_PATTERN.fullmatch(location)
        return [match[1], location] if match else [location]
    arguments = location.split()
    with suppress(ValueError):
        arguments = shlex.split(location)
    candidates = (
        candidate
        for argument in arguments
        for candidate in (argument, argument.split("=")[-1].split(":")[-1])
        if candidate
    )
    return list(dict.fromkeys(candidates))


def find_base_directory(location: str, directories: list[Path]) -> Path:
    """Return the first of `directories` in which a relative path of `location` is a file.

    If there is none, return the first of `directories`.
    """
    relative_paths = [path for path in list_candidate_paths(location) if not os.path.isabs(path)]
    matching_directories = (
        directory
        for directory in directories
        for path in relative_paths
        if os.path.isfile(os.path.join(directory, path))
    )
    return next(matching_directories, directories[0])
