"""Write docs/options.md from the help texts of the options. Run it after changing one."""

from collections.abc import Iterator
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from segment.core.config import format_limits, format_option_value
from segment.core.stages import METHOD_STAGES
from segment.pipeline.descriptions import get_method_summary
from segment.pipeline.plugins import list_methods, list_plugin_files
from segment.pipeline.settings import RUN_OPTIONS

PAGE_PATH = Path(__file__).parents[1] / "docs" / "options.md"
_INTRODUCTION = """\
# Options

`tools/write_options_page.py` generates this page from the help texts in the code.

## Options of a run

`segment run`, every `run.sh` and every script in `steps/` take these. [Running](running.md) explains them.

| Option | Meaning |
|---|---|"""
_METHODS_INTRODUCTION = """
## Options of the methods

Change an option with `--set SECTION.KEY=VALUE`, and a section's method with
`--set SECTION.method=NAME`. The defaults below are the methods' own; a [system](systems.md) may set
others, which `segment systems NAME` prints. The section `cut_features` takes the methods of `features`,
for a second stream on which boundaries are found. A *landmark* is a boundary from stage 4."""


def format_page() -> str:
    """Return the text of the page."""
    return "\n".join(_iterate_lines()) + "\n"


def _iterate_lines() -> Iterator[str]:
    yield _INTRODUCTION
    for name, option in RUN_OPTIONS.items():
        yield _format_row(f"`--{name} {option.metavar}`", option.help)
    yield _METHODS_INTRODUCTION
    for stage in METHOD_STAGES:
        yield f"\n## Stage {stage.number}: `{stage.name}`"
        for name, config_type in list_methods(stage.name).items():
            if list_plugin_files(config_type):
                continue
            yield f"\n### `{name}`\n\n{get_method_summary(config_type)}"
            if options := fields(config_type):
                yield "\n| Key | Default | Allowed | Meaning |\n|---|---|---|---|"
                yield from map(_format_option, options)


def _format_option(option: Field[Any]) -> str:
    default, metadata = format_option_value(option.default), option.metadata
    allowed = ", ".join(metadata["choices"]) or format_limits(*metadata["limits"])
    return _format_row(f"`{option.name}`", default and f"`{default}`", allowed, metadata["help"])


def _format_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE_PATH.write_text(format_page(), "utf-8")
