"""``segment serve``."""

import os
import sys
from pathlib import Path

from segment.cli.parser import CommandParser
from segment.core.errors import InputError


def main(argv: list[str]) -> None:
    """Print the address, and serve until interrupted."""
    parser = CommandParser(
        "segment serve",
        usage="segment serve WORK [options]",
        description="Listen to a recipe's result in a browser, correct it, search it and retrain.",
    )
    parser.add_argument(
        "work", metavar="WORK", type=Path, help="A recipe that has finished stage 5"
    )
    parser.add_argument(
        "--exp", metavar="DIR", help="The experiment directory in WORK (default: exp)"
    )
    parser.add_argument(
        "--port", metavar="N", type=int, default=0, help="The port (default: a free one)"
    )
    parser.add_argument("--no-browser", action="store_true", help="Only print the address")
    arguments = parser.parse_command_line(argv)
    if not 0 <= arguments.port < 1 << 16:
        raise InputError(f"--port must be from 1 to 65535, not {arguments.port}")
    from segment.serve.server import serve_experiment

    # Without a display, a text browser would take over the terminal.
    has_display = sys.platform == "darwin" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    open_browser = sys.stdout.isatty() and has_display and not arguments.no_browser
    serve_experiment(arguments.work, arguments.exp, port=arguments.port, open_browser=open_browser)
