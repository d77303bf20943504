"""``segment decisions``."""

import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from segment.cli.parser import CommandParser
from segment.core.errors import InputError, format_count, make_unknown_name_error
from segment.decisions.store import DecisionStore
from segment.decisions.text import format_decisions
from segment.pipeline.layout import ExperimentLayout

if TYPE_CHECKING:
    from segment.decisions.review import Clustering

_DESCRIPTION = """\
import  Store as decisions the corrections that you made to exported tiers in ELAN or Praat.
export  Print the decisions that are in force, separated by tabs."""


def main(argv: list[str]) -> None:
    """Import corrections, or print the decisions."""
    parser = CommandParser(
        "segment decisions",
        usage="segment decisions (import WORK [FILE_OR_DIR ...] | export WORK) [--exp DIR]",
        description=_DESCRIPTION,
    )
    parser.add_argument("action", metavar="import|export", help="What to do")
    parser.add_argument("work", metavar="WORK", type=Path, help="A recipe that has been run")
    parser.add_argument(
        "paths",
        metavar="FILE_OR_DIR",
        type=Path,
        nargs="*",
        default=[],
        help="Edited .eaf files or TextGrids (default: those among the exports)",
    )
    parser.add_argument(
        "--exp", metavar="DIR", help="The experiment directory in WORK (default: exp)"
    )
    arguments = parser.parse_command_line(argv)
    if arguments.action not in ("import", "export"):
        raise make_unknown_name_error("action", arguments.action, ("import", "export"))
    if arguments.action == "export" and arguments.paths:
        raise InputError(f"export prints the decisions; to save them, write > {arguments.paths[0]}")
    from segment.pipeline.reviews import find_decisions_path

    layout = ExperimentLayout.find_in(arguments.work, arguments.exp)
    if not (path := find_decisions_path(arguments.work, layout)):
        raise InputError(f"{layout.path} was run with --decisions none; name another with --exp")
    if not layout.path.is_dir() and not (arguments.action == "export" and path.exists()):
        raise InputError(
            f"{layout.path} does not exist; give the WORK of a recipe that has been run"
        )
    if arguments.action == "export":
        lines = format_decisions(DecisionStore(path))
        sys.stdout.buffer.writelines(line.encode() for line in lines)
    else:
        _import_paths(layout, DecisionStore(path), arguments.paths)


def _import_paths(layout: ExperimentLayout, store: DecisionStore, paths: list[Path]) -> None:
    from segment.export.importer import Importer
    from segment.io.datadir import DataDir
    from segment.pipeline.data_state import DataState
    from segment.pipeline.manifest import read_manifest
    from segment.pipeline.reviews import read_clustering

    read_data = cache(DataDir.read)

    def read_current_clustering(system_name: str) -> "Clustering":
        manifest = read_manifest(layout.get_role_link(system_name, "clustering"))
        data_directory = layout.find_data_directory()
        if not manifest or DataState(data_directory).describe_changes(manifest.cache_key):
            raise InputError(
                f"{layout.path} has no current classes of {system_name}; run that system first"
            )
        return read_clustering(layout, system_name, read_data(data_directory))

    results = Importer(layout, store, read_current_clustering).import_paths(paths)
    for result in results:
        if result.counts or result.notes:
            print(result)
    if count := sum(result.counts.total() for result in results):
        print(f"Run the recipe again to apply the {format_count(count, 'correction')}.")
    elif results:
        print(f"There are no new corrections in {format_count(len(results), 'file')}.")
    else:
        directories = ", ".join(map(str, paths or [layout.export_directory]))
        print(f"There are no edited exports in {directories}.")
