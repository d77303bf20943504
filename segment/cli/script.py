"""``segment script FILE [arguments]``, which a run.sh calls for a Python script in local/."""

import os
import runpy
import sys


def main(argv: list[str]) -> None:
    """Run the script with this installation, and with its reporting of errors."""
    sys.argv = argv
    sys.path.insert(0, os.path.dirname(os.path.abspath(argv[0])))  # as Python does for a script
    runpy.run_path(argv[0], run_name="__main__")
