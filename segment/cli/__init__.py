"""The ``segment`` command. Each subcommand is a module that parses, calls one function and prints.

Only the chosen subcommand is imported, because every step of a recipe is a new process.
"""

import argparse
import gc
import os
import sys
from importlib import import_module

from segment import __version__
from segment.cli.logs import run_with_error_reporting
from segment.core.errors import make_unknown_name_error

_USER_COMMANDS = {
    "run": "find the phones and words in a directory of audio",
    "serve": "listen to the result in a browser, correct it and retrain",
    "decisions": "import corrections from ELAN or Praat, or list the decisions",
    "apply": "label new audio with what a recipe has learned",
    "search": "list where a clip or a span is spoken",
    "score": "score a class file against gold",
    "systems": "list the systems, or show one with all its options",
}
_SCRIPT_COMMANDS = ("recipe", "step", "job", "script")  # called by the shell scripts and launchers
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> int:
    """Run the subcommand in ``sys.argv``, and return the exit status."""
    # Only --nj makes work parallel, so no result depends on how a library splits its sums.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    gc.set_threshold(100_000)  # large tables make many objects, and no cycles
    argv = sys.argv[1:] or ["--help"]
    command = _make_parser().parse_args(argv[:1]).command

    def run_command() -> int | None:
        if command not in (*_USER_COMMANDS, *_SCRIPT_COMMANDS):
            raise make_unknown_name_error("command", command, _USER_COMMANDS)
        exit_status: int | None = import_module(f"segment.cli.{command}").main(argv[1:])
        return exit_status

    exit_status = run_with_error_reporting(run_command)
    gc.freeze()  # or exiting would spend 0.2 s on collecting numba's objects
    return exit_status


def _make_parser() -> argparse.ArgumentParser:
    command_lines = "".join(f"  {name:<11}{text}\n" for name, text in _USER_COMMANDS.items())
    parser = argparse.ArgumentParser(
        "segment",
        usage="segment COMMAND [arguments]",
        description=f"commands:\n{command_lines}\nEach command takes --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"zrsegment {__version__}")
    return parser
