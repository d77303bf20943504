"""``segment apply``: run the stages on new speech, with the models of a finished experiment."""

import os
import shlex
import sys
from pathlib import Path

from segment.cli.logs import add_log_file
from segment.cli.parser import CommandParser
from segment.cli.supervisor import (
    CALLER_VARIABLE,
    RecipeDeclaration,
    get_caller_directory,
    get_supervised_options,
    load_supervised_decisions,
    supervise_run,
)
from segment.core.errors import InputError
from segment.core.stages import FEATURES_STAGE, REPORT_STAGE
from segment.corpus.index import RECIPE_MARKER
from segment.pipeline.layout import (
    DEFAULT_EXPERIMENT,
    LOCK_NAME,
    OPTIONS_NAME,
    SNAPSHOT_NAME,
    ExperimentLayout,
)
from segment.pipeline.settings import Settings, read_remembered_options
from segment.pipeline.snapshot import NO_DECISIONS, resolve_decisions_path

_OPTION_NAMES = (
    *("systems", "exp", "nj", "feats", "frame-shift", "frame-offset"),
    *("boundaries", "tiers", "channel", "skip-bad", "unset"),
)
_INITIAL_FILES = {
    LOCK_NAME,
    OPTIONS_NAME,
    SNAPSHOT_NAME,
    ".DS_Store",
}  # all that a run leaves if it is stopped at once


def main(argv: list[str]) -> int:
    """Label a corpus into a directory, which becomes an experiment directory of its own."""
    parser = CommandParser(
        "segment apply",
        usage="segment apply WORK NEW_CORPUS OUT [options]",
        description="Label new speech with the systems that WORK has trained (all, unless --systems\n"
        "names some), without training again.",
    )
    parser.add_argument("work", metavar="WORK", help="A recipe that has been run")
    parser.add_argument(
        "corpus", metavar="NEW_CORPUS", help="A directory of audio, or a Kaldi data directory"
    )
    parser.add_argument(
        "out", metavar="OUT", type=Path, help="A new or empty directory, or an earlier OUT"
    )
    parser.add_run_options(_OPTION_NAMES)
    arguments = parser.parse_command_line(argv)
    experiment_name = dict(arguments.options).get("exp", str(DEFAULT_EXPERIMENT))
    source = ExperimentLayout(Path(arguments.work, experiment_name))
    if (options := get_supervised_options(Path())) is not None:
        _label_corpus(Path(arguments.work), experiment_name, Path(arguments.corpus), options)
        return 0
    if not source.path.is_dir():
        raise InputError(
            f"{source.path} does not exist; give the directory of a recipe that has been run"
        )
    _validate_output_directory(arguments.out)
    directories = [
        os.path.abspath(path) for path in (arguments.work, arguments.corpus, arguments.out)
    ]
    decisions_path = resolve_decisions_path(
        read_remembered_options(source) or {}, Path(directories[0])
    )
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.environ[CALLER_VARIABLE] = os.getcwd()
    os.chdir(arguments.out)  # so that, as in a recipe, the paths in scp files start here
    command = [sys.executable, "-m", "segment", "apply", *directories, f"--exp={experiment_name}"]
    pairs = [pair for pair in arguments.options if pair[0] != "exp"]
    pairs.append(("decisions", str(decisions_path or NO_DECISIONS)))
    return supervise_run(command, pairs, RecipeDeclaration(has_system_files=False), Path())


def _validate_output_directory(directory: Path) -> None:
    if not directory.exists() or all(
        (directory / name).exists() for name in (RECIPE_MARKER, LOCK_NAME)
    ):
        return
    if directory.is_file() or set(os.listdir(directory)) - _INITIAL_FILES:
        raise InputError(
            f"{directory} has files that segment apply did not write; name a new directory"
        )


def _label_corpus(
    work_directory: Path, experiment_name: str, corpus_directory: Path, options: dict[str, str]
) -> None:
    from segment.cli.step import plan_stages, run_stages
    from segment.pipeline.data_preparation import prepare_data
    from segment.pipeline.inference import InferenceExperiment, read_trained_systems
    from segment.pipeline.reviews import record_applied_directory

    settings = Settings.from_options(options, load_supervised_decisions())
    source, layout = ExperimentLayout(work_directory / experiment_name), ExperimentLayout(Path())
    (layout.path / RECIPE_MARKER).touch()
    add_log_file(layout.log_directory / "apply.log")
    system_names = settings.systems if "systems" in options else None
    trained_systems = read_trained_systems(work_directory, experiment_name, system_names)
    data_directory = layout.default_data_directory
    prepare_data(corpus_directory, data_directory, settings, get_caller_directory())
    experiment = InferenceExperiment(data_directory, layout.path, settings, trained_systems, source)
    plan_stages(experiment, FEATURES_STAGE.number, REPORT_STAGE.number, redo=False)
    argv = [
        "segment",
        "apply",
        str(work_directory),
        str(corpus_directory),
        os.getcwd(),
        "--exp",
        experiment_name,
    ]
    run_stages(experiment, FEATURES_STAGE.number, REPORT_STAGE.number, command=shlex.join(argv))
    record_applied_directory(source, layout.path)
