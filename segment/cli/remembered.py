"""Merging a command line with --config files and with the options that an experiment remembers.

Options are held as text by name. Each --set is held under its key, which always contains a dot.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from segment.cli.parser import OptionPairs
from segment.core.errors import InputError, make_unknown_name_error
from segment.io.files import make_recipe_relative, read_text
from segment.pipeline.settings import CORPUS_BASE_OPTION, FEATS_BASE_OPTION, RUN_OPTIONS
from segment.pipeline.snapshot import NO_DECISIONS

TRANSIENT_OPTIONS = ("stage", "stop-stage", "exp", "unset", "config")
"""The options that are not remembered."""
CORPUS_OPTIONS = ("tiers", "channel", "skip-bad", CORPUS_BASE_OPTION)
"""The options that a new experiment directory inherits from ``exp``, besides the recipe's own."""
_DEPENDENT_OPTIONS = {
    "feats": ("frame-shift", "frame-offset"),
    "transcripts": ("transcript-tiers",),
}
_EXCLUSIVE_OPTIONS = {"feats": "pretrained", "pretrained": "feats"}


def expand_config_files(
    pairs: OptionPairs, recipe_options: Sequence[str], base_directory: Path
) -> OptionPairs:
    """Replace each --config by the assignments in its file, placed before the command line's."""
    known_names, file_pairs = (*RUN_OPTIONS, *recipe_options), []
    for path in (base_directory / value for name, value in pairs if name == "config"):
        for line_number, line in enumerate(read_text(path).split("\n"), 1):
            try:
                file_pairs += _parse_config_line(line, known_names)
            except ValueError as error:
                cause = (
                    error
                    if isinstance(error, InputError)
                    else "write name=value, with balanced quotes"
                )
                raise InputError(f"{path}:{line_number}: {cause}") from None
    return file_pairs + [pair for pair in pairs if pair[0] != "config"]


def update_options(
    remembered: Mapping[str, str],
    pairs: OptionPairs,
    *,
    path_options: Sequence[str],
    base_directory: Path,
) -> dict[str, str]:
    """Return `remembered` after applying `pairs`.

    Relative paths in the common options and in `path_options` start at `base_directory`.
    """
    options = dict(remembered)
    for name, value in pairs:
        if name == "unset":
            _forget_option(options, value, path_options)
    if all(name in dict(pairs) for name in _EXCLUSIVE_OPTIONS):
        raise InputError("--feats and --pretrained both name the features to cluster; give one")
    for name, value in pairs:
        if name == "set":
            key, setting = _parse_assignment(value)
            # The latest value wins: over the same key, and over any one system's remembered value.
            options = {
                old_key: old_value
                for old_key, old_value in options.items()
                if old_key != key and not (old_key in remembered and old_key.endswith(f":{key}"))
            } | {key: setting}
        elif name not in TRANSIENT_OPTIONS:
            options.pop(_EXCLUSIVE_OPTIONS.get(name, ""), None)
            is_path = (
                name in (*path_options, "boundaries", "transcripts")
                or (name == "pretrained" and (base_directory / value).is_dir())
                or (name == "decisions" and value != NO_DECISIONS)
            )
            options[name] = (
                make_recipe_relative(base_directory / value) if is_path and value else value
            )
            if name == "feats":
                options[FEATS_BASE_OPTION] = make_recipe_relative(base_directory)
            elif name == "cmd":
                options[name] = _rebase_launcher(value, base_directory)
    if any(name in path_options for name, _ in pairs) or (
        path_options and CORPUS_BASE_OPTION not in options
    ):
        options[CORPUS_BASE_OPTION] = make_recipe_relative(base_directory)
    if "feats" not in options:
        options.pop(FEATS_BASE_OPTION, None)
    return options


def format_arguments(options: Mapping[str, str]) -> list[str]:
    """Return the command-line arguments that set `options`."""
    return [
        argument
        for key, value in options.items()
        if key not in (FEATS_BASE_OPTION, CORPUS_BASE_OPTION)
        for argument in (("--set", f"{key}={value}") if "." in key else (f"--{key}", value))
    ]


def _parse_config_line(line: str, known_names: Sequence[str]) -> OptionPairs:
    """Parse ``name=value``, ``name = value`` or ``--name value``, or several ``name=value``."""
    words = shlex.split(re.sub(r"^(\s*[\w.:-]+)\s*=\s*(?![\w-]+=)", r"\1=", line), comments=True)
    if not words:
        return []
    assignments = [word.removeprefix("--").partition("=") for word in words]
    if not all(equals and name.replace("_", "-") in known_names for name, equals, _ in assignments):
        name, equals, value = assignments[0]
        value = " ".join(filter(None, [value, *words[1:]]))
        if not (equals or value):
            raise ValueError(line)
        assignments = [("set", "=", f"{name}={value}") if "." in name else (name, "=", value)]
    pairs = [(name.replace("_", "-"), value) for name, _, value in assignments]
    for name, _ in pairs:
        if name not in known_names:
            raise make_unknown_name_error(
                "option", f"--{name}", (f"--{each}" for each in known_names)
            )
    return pairs


def _parse_assignment(text: str) -> tuple[str, str]:
    """Split the value of --set into its normalised key and its value."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or "." not in key:
        raise InputError(f"--set {text}: write SECTION.KEY=VALUE, as in vq.size=500")
    system_name, colon, option_key = key.rpartition(":")
    return system_name + colon + option_key.replace("-", "_"), value


def _rebase_launcher(cmd: str, base_directory: Path) -> str:
    """Rewrite a launcher's path from `base_directory` so that it is valid in the recipe."""
    with suppress(ValueError):  # unbalanced quotes are reported where the launcher is validated
        program, *options = shlex.split(cmd)
        if "/" in program and (path := base_directory / program).is_file():
            return shlex.join([os.path.join(".", make_recipe_relative(path)), *options])
    return cmd


def _forget_option(options: dict[str, str], name: str, recipe_options: Sequence[str]) -> None:
    name = name if "." in name else name.replace("_", "-").lstrip("-")
    keys = [
        key
        for key in options
        if name in (key, key.rpartition(":")[2]) or (name == "set" and "." in key)
    ]
    keys += [key for key in _DEPENDENT_OPTIONS.get(name, ()) if key in options]
    if not keys and name not in (*RUN_OPTIONS, *recipe_options):
        raise make_unknown_name_error("remembered option", name, [*options, *RUN_OPTIONS])
    for key in keys:
        del options[key]
