"""``segment systems``."""

from segment.cli.parser import CommandParser
from segment.pipeline.descriptions import format_system_file, format_system_list


def main(argv: list[str]) -> None:
    """Print the list of systems, or one system as a file."""
    parser = CommandParser(
        "segment systems",
        description="List the systems, or print one with all its options.\n"
        "Save it as conf/systems/NEW.conf to make your own.",
    )
    parser.add_argument("name", metavar="NAME", nargs="?", help="The system to print")
    name = parser.parse_command_line(argv).name
    print(format_system_file(name) if name else format_system_list(), end="")
