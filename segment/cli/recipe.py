"""``segment recipe SCRIPT KIND:NAME=DEFAULT... -- [options]``, called by utils/parse_options.sh.

KIND is "path" or "word" for an option of the recipe's own, and "default" for a common option.
"""

from pathlib import Path

from segment.cli.parser import CommandParser
from segment.cli.supervisor import RecipeDeclaration, supervise_run
from segment.pipeline.settings import RUN_OPTIONS


def main(argv: list[str]) -> int:
    """Parse the options of a run.sh, and run it under supervision."""
    separator_index = argv.index("--")
    script, *declarations = argv[:separator_index]
    recipe = _parse_declarations(declarations)
    header_lines = Path(script).read_text("utf-8").split("\n\n")[0].splitlines()[1:]
    description = "\n".join(line[2:] for line in header_lines).replace("%(", "%%(")
    parser = CommandParser(script, usage="%(prog)s [options]", description=description)
    parser.add_run_options(dict.fromkeys([*recipe.options, *RUN_OPTIONS]))
    arguments = parser.parse_command_line(argv[separator_index + 1 :])
    return supervise_run(["bash", script], arguments.options, recipe)


def _parse_declarations(declarations: list[str]) -> RecipeDeclaration:
    kinds, defaults = {}, {}
    for declaration in declarations:
        head, default = declaration.split("=", 1)
        kind, name = head.replace("_", "-").split(":")
        kinds[name] = kind
        if default:
            defaults[name] = default
    return RecipeDeclaration(
        defaults,
        tuple(name for name, kind in kinds.items() if kind != "default"),
        tuple(name for name, kind in kinds.items() if kind == "path"),
    )
