"""Errors that are shown to the user as a message, without a traceback."""

import difflib
from collections.abc import Iterable


class Failure(Exception):
    """A runtime error: the same command may succeed once its cause is removed."""

    exit_status = 1


class InputError(Failure, ValueError):
    """An invalid option or input. The run is rejected, and its options are not saved."""

    exit_status = 2


def format_truncated_list(names: Iterable[object], limit: int = 5) -> str:
    """Join the first `limit` of `names` with commas, and append the count of the rest."""
    strings = [str(name) for name in names]
    suffix = f" and {len(strings) - limit} more" if len(strings) > limit else ""
    return ", ".join(strings[:limit]) + suffix


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`: "1 speaker", "2 speakers"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def make_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Return an error for the unknown `name` that suggests the closest of `valid_names`.

    `kind` says what is named, such as "option". Without a close match, the choices are listed.
    """
    choices = sorted(set(valid_names))
    close_matches = difflib.get_close_matches(name, choices, n=1, cutoff=0.5)
    hint = (
        f"did you mean '{close_matches[0]}'?"
        if close_matches
        else f"choose from: {format_truncated_list(choices, 40) or 'none'}"
    )
    return InputError(f"unknown {kind} '{name}'; {hint}")
