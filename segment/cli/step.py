"""``segment step NAME``, which the scripts in steps/ call, within a run.sh or alone.

NAME is a stage's name, "plan", "stages" for stages 1 to 7, or "studies".
"""

import logging
import os
import sys
from pathlib import Path

from segment.cli.logs import add_log_file
from segment.cli.parser import CommandParser, OptionPairs
from segment.cli.remembered import update_options
from segment.cli.supervisor import (
    STANDALONE_OPTION,
    RecipeDeclaration,
    format_run_command,
    get_caller_directory,
    get_supervised_options,
    load_supervised_decisions,
    supervise_run,
)
from segment.core.stages import DATA_STAGE, REPORT_STAGE, SCORING_STAGE, STAGES_BY_NAME
from segment.io.files import make_recipe_relative
from segment.pipeline.experiment import Experiment
from segment.pipeline.layout import DEFAULT_EXPERIMENT, ExperimentLayout
from segment.pipeline.planner import plan_run
from segment.pipeline.runner import run_pipeline
from segment.pipeline.settings import CORPUS_BASE_OPTION, Settings
from segment.report.stage import remove_stale_report, validate_input_paths, write_report
from segment.reproductions.runner import parse_study_options, run_studies

log = logging.getLogger(__name__)


def main(argv: list[str]) -> int:
    """Run the step. Alone, it first takes the lock and the remembered options, as a recipe would."""
    name, *argv = argv
    directories, pairs = _parse_arguments(name, argv)
    *input_directories, experiment_directory = (
        Path(make_recipe_relative(path)) for path in directories
    )
    if (options := get_supervised_options(experiment_directory)) is None:
        command = [sys.executable, "-m", "segment", "step", name, *directories]
        recipe = RecipeDeclaration({STANDALONE_OPTION: "true"})
        return supervise_run(command, pairs, recipe, experiment_directory)
    options = update_options(options, pairs, path_options=(), base_directory=Path())
    settings = Settings.from_options(options, load_supervised_decisions())
    experiment_directory.mkdir(parents=True, exist_ok=True)
    add_log_file(ExperimentLayout(experiment_directory).log_directory / f"{name}.log")
    if name == DATA_STAGE.name:
        from segment.pipeline.data_preparation import prepare_data

        corpus_directory, data_directory = input_directories
        # Run alone on another corpus than the remembered one, the step starts where it is typed.
        is_new_corpus = STANDALONE_OPTION in options and options.get("corpus") != str(
            corpus_directory
        )
        base_directory = None if is_new_corpus else options.get(CORPUS_BASE_OPTION)
        base_directory = os.path.abspath(base_directory or get_caller_directory())
        prepare_data(corpus_directory, data_directory, settings, Path(base_directory))
    else:
        _run_step(name, Experiment(input_directories[0], experiment_directory, settings), options)
    return 0


def plan_stages(experiment: Experiment, first_stage: int, last_stage: int, *, redo: bool) -> int:
    """Call `plan_run`, remove a report that is then stale, and return the first stage that has work."""
    validate_input_paths(experiment)
    pending_stage = plan_run(experiment, first_stage=first_stage, last_stage=last_stage, redo=redo)
    remove_stale_report(experiment)
    return pending_stage


def run_stages(experiment: Experiment, first_stage: int, last_stage: int, *, command: str) -> None:
    """Run stages between 1 and 7, and print the scores. `command` is shown in the report."""
    run_pipeline(
        experiment, first_stage=first_stage, last_stage=min(last_stage, SCORING_STAGE.number)
    )
    if first_stage <= SCORING_STAGE.number <= last_stage:
        print(experiment.layout.score_table_path.read_text("utf-8"), end="", flush=True)
    if first_stage <= REPORT_STAGE.number <= last_stage:
        log.info("Stage %d: %s", REPORT_STAGE.number, REPORT_STAGE.title)
        write_report(experiment, command=command, force=experiment.settings.stage is not None)


def _parse_arguments(name: str, argv: list[str]) -> tuple[list[str], OptionPairs]:
    """Return the step's directories, of which the last is the experiment's, and its options."""
    is_data_step = name == DATA_STAGE.name
    placeholders = "<corpus> <data-dir> [<exp-dir>]" if is_data_step else "<data-dir> <exp-dir>"
    parser = CommandParser(name, usage=f"steps/<step>.sh [options] {placeholders}", description="")
    if is_data_step:
        parser.add_argument("corpus", help="A directory of audio, or a Kaldi data directory")
    parser.add_argument("data", metavar="data-dir", help="The data directory of stage 0")
    parser.add_argument(
        "exp",
        metavar="exp-dir",
        nargs="?" if is_data_step else None,
        default=str(DEFAULT_EXPERIMENT),
        help="The experiment directory",
    )
    parser.add_run_options()
    arguments = parser.parse_command_line(argv)
    directories = [arguments.corpus] if is_data_step else []
    return [*directories, arguments.data, arguments.exp], arguments.options


def _run_step(name: str, experiment: Experiment, options: dict[str, str]) -> None:
    settings = experiment.settings
    if name == "studies":
        run_studies(experiment.omit_decisions(), options)
        return
    if stage := STAGES_BY_NAME.get(name):
        first_stage = last_stage = stage.number
        if STANDALONE_OPTION in options:
            plan_stages(experiment, first_stage, last_stage, redo=settings.stage == stage.number)
    else:
        parse_study_options(experiment, options)
        last_stage, redo = settings.stop_stage, settings.stage is not None
        first_stage = plan_stages(experiment, settings.stage or 0, last_stage, redo=redo)
    if name == "plan":
        print(first_stage)
    else:
        run_stages(experiment, first_stage, last_stage, command=format_run_command())
