"""The argument parser of all subcommands, and the options of a run as part of it."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from segment.core.errors import InputError, make_unknown_name_error
from segment.pipeline.settings import RUN_OPTIONS, RunOption

OptionPairs = list[tuple[str, str]]
"""Run options as (name without dashes, value), in the order in which they were given."""

_RECIPE_OPTION = RunOption("VALUE", "An option of this recipe")


class CommandParser(argparse.ArgumentParser):
    """Raises `InputError` for a wrong command line, and suggests the nearest option."""

    def __init__(self, program: str, *, description: str, usage: str | None = None) -> None:
        self._option_names: list[str] = []
        super().__init__(
            program,
            usage=usage,
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def add_argument(self, *names: str, **parameters: Any) -> argparse.Action:
        self._option_names += [name for name in names if name.startswith("--")]
        return super().add_argument(*names, **parameters)

    def add_run_options(self, names: Iterable[str] = RUN_OPTIONS) -> None:
        """Add the options `names`, which are collected in the attribute `options` as `OptionPairs`."""
        self.set_defaults(options=[])
        for name in names:
            metavar, help_text = RUN_OPTIONS.get(name, _RECIPE_OPTION)
            self.add_argument(
                f"--{name}", dest="options", action=_AppendPair, metavar=metavar, help=help_text
            )

    def parse_command_line(self, argv: Sequence[str]) -> argparse.Namespace:
        """Parse `argv`. As in Kaldi, ``--stop_stage`` is ``--stop-stage``."""
        argv = list(map(_normalize_option_name, argv))
        for argument in argv[: argv.index("--") if "--" in argv else None]:
            if (
                argument.startswith("--")
                and (name := argument.partition("=")[0]) not in self._option_names
            ):
                raise make_unknown_name_error("option", name, self._option_names)
        arguments, extra_arguments = self.parse_known_intermixed_args(argv)
        if extra_arguments:
            self.error(f"'{extra_arguments[0]}' belongs to no option; quote values with spaces")
        return arguments

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n{self.format_usage().rstrip()}")


class _AppendPair(argparse.Action):
    def __call__(
        self,
        _: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: Any,
        option: str | None = None,
    ) -> None:
        namespace.options = [*namespace.options, (self.option_strings[0].removeprefix("--"), value)]


def _normalize_option_name(argument: str) -> str:
    if not argument.startswith("--"):
        return argument
    name, equals, value = argument.partition("=")
    return name.replace("_", "-") + equals + value
