"""``segment run``: write a recipe into a directory, and run it."""

import os
import shlex
import sys
import sysconfig
from pathlib import Path

from segment.cli.parser import CommandParser
from segment.core.errors import InputError
from segment.corpus.index import RECIPE_MARKER
from segment.io.files import write_text
from segment.pipeline.layout import LOCK_NAME
from segment.pipeline.system_files import USER_SYSTEMS_DIRECTORY


def main(argv: list[str]) -> None:
    """Replace this process by the recipe's run.sh."""
    parser = CommandParser(
        "segment run",
        usage="segment run CORPUS WORK [options]",
        description="Write a recipe into WORK, and run it.",
    )
    parser.add_argument(
        "corpus", metavar="CORPUS", help="A directory of audio, or a Kaldi data directory"
    )
    parser.add_argument(
        "work", metavar="WORK", type=Path, help="A new or empty directory, or a recipe"
    )
    parser.add_run_options()
    arguments = parser.parse_command_line(argv)
    script = write_recipe(Path(arguments.corpus), arguments.work)
    options = [
        f"--{name}={value}" for name, value in [("corpus", arguments.corpus), *arguments.options]
    ]
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("SEGMENT_")
    }
    os.execvpe("bash", ["bash", os.path.abspath(script), *options], environment)


def write_recipe(corpus_directory: Path, work_directory: Path) -> Path:
    """Write the missing files of a recipe, link it to this installation, and return its run.sh."""
    if not corpus_directory.is_dir():
        raise InputError(
            f"the corpus {corpus_directory} is not a directory; give a directory of audio or a Kaldi data directory"
        )
    if not _can_hold_recipe(work_directory):
        raise InputError(
            f"{work_directory} holds something other than a recipe; name a new or empty directory"
        )
    work_directory.mkdir(parents=True, exist_ok=True)
    (work_directory / RECIPE_MARKER).touch()
    (work_directory / USER_SYSTEMS_DIRECTORY).mkdir(parents=True, exist_ok=True)
    corpus_path, scripts_root = corpus_directory.resolve(), _find_scripts_root()
    if corpus_path.is_relative_to(work_directory.resolve()):
        corpus_path = corpus_path.relative_to(work_directory.resolve())
    for name in "path.sh", "cmd.sh", "run.sh":
        if not (work_directory / name).exists():
            text = (scripts_root / "egs" / "template" / name).read_text()
            text = text.replace("\ncorpus=audio\n", f"\ncorpus={shlex.quote(str(corpus_path))}\n")
            write_text(work_directory / name, text)
    script = work_directory / "run.sh"
    script.chmod(script.stat().st_mode | 0o111)
    targets = {name: scripts_root / name for name in ("steps", "utils", "local")}
    for name, target in ({".bin": _find_program_directory()} | targets).items():
        link = work_directory / name
        if link.is_symlink() and link.readlink() != target:
            link.unlink()
        if not link.exists():
            link.symlink_to(target)
    return script


def _can_hold_recipe(directory: Path) -> bool:
    if (directory / LOCK_NAME).exists():
        return False
    if not directory.exists() or (directory / RECIPE_MARKER).exists():
        return True
    return directory.is_dir() and not set(os.listdir(directory)) - {".DS_Store"}


def _find_scripts_root() -> Path:
    """Return the directory with steps, utils, local and egs/template: in a wheel, or the checkout."""
    package_directory = Path(__file__).resolve().parents[1]
    return (
        package_directory / "kit"
        if (package_directory / "kit").is_dir()
        else package_directory.parent
    )


def _find_program_directory() -> Path:
    program = Path(sys.argv[0])
    return (
        program.absolute().parent
        if program.name == "segment"
        else Path(sysconfig.get_path("scripts"))
    )
