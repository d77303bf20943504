"""Formatting of scores as plain-text tables."""

from collections.abc import Iterable, Mapping, Sequence

from segment.scoring.metrics import METRICS

_COLUMN_KEYS = (
    *("ned", "coverage", "boundary_fscore", "token_fscore", "type_fscore", "grouping_fscore"),
    *("letter_error_rate", "held_out_letter_error_rate"),
    *(
        "word_boundary_fscore",
        "word_token_fscore",
        "phone_boundary_fscore",
        "phone_boundary_rvalue",
    ),
    *("purity", "ari", "pnmi", "bitrate", "classes", "fragments"),
)


def format_score(key: str, value: float | None) -> str:
    """Format the `value` of metric `key`: a fraction as a percentage, and None as "-"."""
    if value is None:
        return "-"
    if key == "mean_length":
        return f"{value:.3f}"
    return f"{value:.0f}" if key in ("bitrate", "classes", "fragments") else f"{100 * value:.1f}"


def describe_scored_speech(all_scores: Iterable[Mapping[str, float | None]]) -> list[str]:
    """Return a sentence on the speech that was scored, if transcribed speech was left out."""
    seconds = next(iter(all_scores)).get("untranscribed_seconds")
    if seconds is None:
        return []
    return [f"Scores count only the {seconds / 60:.1f} minutes of speech that have no transcript."]


def format_columns(rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` of cells as lines, left-aligning the first column and right-aligning the rest."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded_rows = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "".join("  ".join(cells).rstrip() + "\n" for cells in padded_rows)


def format_score_table(scores_by_system: Mapping[str, Mapping[str, float | None]]) -> str:
    """Format the main metrics with one row per system, omitting those that are None for all."""
    keys = [
        key
        for key in _COLUMN_KEYS
        if any(scores.get(key) is not None for scores in scores_by_system.values())
    ]
    rows = [
        [system_name, *(format_score(key, scores.get(key)) for key in keys)]
        for system_name, scores in scores_by_system.items()
    ]
    return format_columns([["System", *(METRICS[key].short_title for key in keys)], *rows])
