"""The parent process of a run: it holds the lock, remembers the options, and ends all jobs.

A run.sh, a step run alone and ``segment apply`` each start twice. The first time they only pass
their arguments to `supervise_run`, which starts them again with validated options in the environment.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from segment.cli.parser import OptionPairs
from segment.cli.processes import lock_experiment, run_process_group
from segment.cli.remembered import (
    CORPUS_OPTIONS,
    TRANSIENT_OPTIONS,
    expand_config_files,
    format_arguments,
    update_options,
)
from segment.core.errors import InputError
from segment.io.files import make_recipe_relative, open_atomic, write_json
from segment.pipeline.launchers import cancel_job_arrays, validate_launcher
from segment.pipeline.layout import DEFAULT_EXPERIMENT, ExperimentLayout
from segment.pipeline.settings import FEATS_BASE_OPTION, Settings, read_remembered_options
from segment.pipeline.snapshot import DecisionSnapshot, resolve_decisions_path
from segment.pipeline.systems import validate_overrides

CALLER_VARIABLE = "SEGMENT_CALLER"
STANDALONE_OPTION = "alone"
"""Present in the options of a step that the user started, and not a run.sh."""
_RUN_VARIABLE = "SEGMENT_RUN"
_RANGE_OPTIONS = ("stage", "stop-stage")
_DEPENDENT_OPTIONS = {"frame-shift": "feats", "frame-offset": "feats", "layer": "pretrained"}


@dataclass(frozen=True)
class RecipeDeclaration:
    """A run.sh's `defaults`, and its own `options`, of which some are `path_options`.

    Without `has_system_files`, --systems names systems that are trained already.
    """

    defaults: dict[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    path_options: tuple[str, ...] = ()
    has_system_files: bool = True


def get_caller_directory() -> Path:
    """Return the directory in which the user typed the command, where their relative paths start."""
    return Path(os.environ.get(CALLER_VARIABLE, ".")).resolve()


def get_supervised_options(experiment_directory: Path) -> dict[str, str] | None:
    """Return the options of this process's run, if that run holds the lock on `experiment_directory`."""
    run = json.loads(os.environ.get(_RUN_VARIABLE, "null"))
    is_locked = run and Path(os.path.abspath(experiment_directory)).is_relative_to(run["exp"])
    return run["options"] if is_locked else None


def load_supervised_decisions() -> DecisionSnapshot:
    """Return the decisions that were in force when this process's run started."""
    path = json.loads(os.environ[_RUN_VARIABLE]).get("snapshot")
    return DecisionSnapshot.load(Path(path)) if path else DecisionSnapshot()


def format_run_command() -> str:
    """Return the command that repeats this run from the recipe's directory, with every option explicit."""
    run = json.loads(os.environ[_RUN_VARIABLE])
    omitted_names = (*TRANSIENT_OPTIONS, STANDALONE_OPTION)
    options = {name: value for name, value in run["options"].items() if name not in omitted_names}
    if (directory := make_recipe_relative(run["exp"])) != str(DEFAULT_EXPERIMENT):
        options["exp"] = directory
    feats_base = options.get(FEATS_BASE_OPTION, ".")
    comment = (
        "" if feats_base == "." else f"  # paths in --feats start at {shlex.quote(feats_base)}"
    )
    return shlex.join(["./run.sh", *format_arguments(options)]) + comment


def supervise_run(
    argv: Sequence[str],
    pairs: OptionPairs,
    recipe: RecipeDeclaration,
    experiment_directory: Path | None = None,
) -> int:
    """Run `argv` with the options `pairs` under the experiment's lock, and return its exit status.

    Without `experiment_directory`, `argv` is a run.sh, and --exp names the directory.
    """
    is_recipe, caller_directory = experiment_directory is None, get_caller_directory()
    pairs = expand_config_files(pairs, recipe.options, caller_directory)
    transient = {name: value for name, value in pairs if name in (*_RANGE_OPTIONS, "exp")}
    Settings.from_options(transient)
    directory = experiment_directory or transient.pop("exp", DEFAULT_EXPERIMENT)
    layout = ExperimentLayout(Path(make_recipe_relative(directory)))
    with lock_experiment(layout) as lock_descriptor:
        stored = read_remembered_options(layout)
        previous = stored or (
            _read_inherited_options(recipe) if stored is None and is_recipe else {}
        )
        remembered = update_options(
            previous, pairs, path_options=recipe.path_options, base_directory=caller_directory
        )
        options = recipe.defaults | remembered | transient
        settings = _validate_options(options, previous, pairs, recipe)
        if _has_only_features(options):
            options.setdefault("feats", options["corpus"])
        if ("feats", options.get("feats")) in pairs and options["feats"].endswith(":-"):
            options["feats"] = remembered["feats"] = _save_standard_input(options["feats"], layout)
        cancel_job_arrays(layout)
        given_names = dict(pairs)
        kept = {
            k: v for k, v in previous.items() if remembered.get(k) == v and k not in given_names
        }
        if kept_arguments := format_arguments(kept):
            print(f"remembered in {layout.path}: {shlex.join(kept_arguments)}", file=sys.stderr)
        write_json(layout.options_path, remembered)
        try:
            if settings.decisions.decisions:
                settings.decisions.save(layout.snapshot_path)
            environment = _make_environment(layout, options, settings)
            exit_status = run_process_group(argv, environment, lock_descriptor)
        finally:
            layout.snapshot_path.unlink(missing_ok=True)
            cancel_job_arrays(layout)
        is_refused = exit_status == InputError.exit_status
        if is_refused and stored is None:
            layout.options_path.unlink()
        elif is_refused and stored is not None:
            write_json(layout.options_path, stored)
    if exit_status and is_recipe:
        _print_resume_command(argv[-1], layout, pairs if is_refused else [], transient)
    return exit_status


def _read_inherited_options(recipe: RecipeDeclaration) -> dict[str, str]:
    options = read_remembered_options(ExperimentLayout(DEFAULT_EXPERIMENT)) or {}
    return {name: options[name] for name in (*CORPUS_OPTIONS, *recipe.options) if name in options}


def _validate_options(
    options: Mapping[str, str],
    previous: Mapping[str, str],
    pairs: OptionPairs,
    recipe: RecipeDeclaration,
) -> Settings:
    settings = Settings.from_options(options)
    decisions_path = resolve_decisions_path(options)
    settings = replace(settings, decisions=DecisionSnapshot.read_store(decisions_path))
    if recipe.has_system_files:
        if decisions_path and "decisions" in options and not decisions_path.exists():
            print(
                f"--decisions {decisions_path} does not exist, so none are applied", file=sys.stderr
            )
        new_keys = [key for key in settings.overrides if previous.get(key) != options[key]]
        validate_overrides(settings, new_keys)
    validate_launcher(settings.cmd)
    available_names = {*options, "feats"} if _has_only_features(options) else set(options)
    for name, _ in pairs:
        if name in _DEPENDENT_OPTIONS and _DEPENDENT_OPTIONS[name] not in available_names:
            raise InputError(f"--{name} describes --{_DEPENDENT_OPTIONS[name]}, which is not given")
    return settings


def _has_only_features(options: Mapping[str, str]) -> bool:
    """Return whether the corpus is a Kaldi data directory with features and no audio."""
    corpus = options.get("corpus")
    return bool(
        corpus and Path(corpus, "feats.scp").is_file() and not Path(corpus, "wav.scp").exists()
    )


def _save_standard_input(rspecifier: str, layout: ExperimentLayout) -> str:
    """Save the standard input, which a later run could not read again, and return its new rspecifier."""
    with open_atomic(path := layout.path / "stdin") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    return rspecifier.removesuffix("-") + os.path.relpath(path, get_caller_directory())


def _make_environment(
    layout: ExperimentLayout, options: Mapping[str, str], settings: Settings
) -> dict[str, str]:
    """Return the child's environment. utils/parse_options.sh reads its SEGMENT_OPTION_ variables."""
    variables = {
        name.replace("-", "_"): value for name, value in options.items() if "." not in name
    }
    variables |= {
        "exp": str(layout.path),
        "data": str(layout.default_data_directory),
        "stop_stage": str(settings.stop_stage),
        "systems": " ".join(settings.systems),
    }
    run = {"exp": os.path.abspath(layout.path), "options": options}
    if settings.decisions.decisions:
        run["snapshot"] = os.path.abspath(layout.snapshot_path)
    return {
        **os.environ,
        _RUN_VARIABLE: json.dumps(run),
        **{f"SEGMENT_OPTION_{name}": value for name, value in variables.items()},
    }


def _print_resume_command(
    script: str, layout: ExperimentLayout, refused_pairs: OptionPairs, transient: Mapping[str, str]
) -> None:
    """Print a command that works in the user's directory, so that their relative paths stay valid."""
    is_in_recipe = get_caller_directory() == Path.cwd()
    argv = [os.path.join(".", os.path.relpath(script)) if is_in_recipe else os.path.abspath(script)]
    if layout.path != DEFAULT_EXPERIMENT:
        argv += ["--exp", str(layout.path)]
    for name, value in refused_pairs:
        if name not in (*_RANGE_OPTIONS, "exp"):
            argv += [f"--{name}", value]
    if "stop-stage" in transient:
        argv += ["--stop-stage", transient["stop-stage"]]
    refusal = "The run was refused, so its options are not remembered. After correcting that"
    print(f"{refusal if refused_pairs else 'To resume'}: {shlex.join(argv)}", file=sys.stderr)
