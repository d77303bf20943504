"""``segment search``."""

import re
from pathlib import Path

from segment.cli.parser import CommandParser
from segment.core.errors import InputError
from segment.core.parallel import use_workers
from segment.pipeline.settings import count_available_cores


def main(argv: list[str]) -> None:
    """Print a line for each hit."""
    parser = CommandParser(
        "segment search",
        usage="segment search WORK (CLIP | RECORDING START END | --text WORD) [options]",
        description="List where a query is spoken: recording, start, end and score, best first.",
    )
    parser.add_argument(
        "work", metavar="WORK", type=Path, help="A recipe that has finished stage 5"
    )
    parser.add_argument(
        "query",
        nargs="*",
        help="An audio file; or a recording, a start and an end, in seconds or as [H:]M:S",
    )
    parser.add_argument(
        "--text", metavar="WORD", help="A word or phrase in the orthography of --transcripts"
    )
    parser.add_argument(
        "--top", metavar="N", type=int, default=20, help="The number of hits (default: 20)"
    )
    parser.add_argument(
        "--exp", metavar="DIR", help="The experiment directory in WORK (default: exp)"
    )
    parser.add_argument(
        "--system",
        help="The system whose features are used (default: words, or else another)",
    )
    arguments = parser.parse_command_line(argv)
    name, *span = arguments.query or [""]
    if len(arguments.query) not in ((1, 3) if arguments.text is None else (0,)):
        raise InputError("give one audio file, or a recording, a start and an end, or --text")
    start, end = map(parse_time, span or ("0", "0"))
    if arguments.top < 1:
        raise InputError(f"--top must be at least 1, not {arguments.top}")
    from segment.search import SearchIndex

    index = SearchIndex(
        arguments.work, arguments.system, arguments.exp, by_text=arguments.text is not None
    )
    with use_workers(count_available_cores()):
        if arguments.text is not None:
            hits = index.search_text(arguments.text, hit_count=arguments.top)
        elif span:
            hits = index.search_span(name, start, end, hit_count=arguments.top)
        else:
            hits = index.search_clip(Path(name), hit_count=arguments.top)
    for hit in hits:
        print(f"{hit.recording}\t{hit.start:.3f}\t{hit.end:.3f}\t{hit.score:.3f}")


def parse_time(text: str) -> float:
    """Convert "61.8", "1:01.8" or "00:01:01.800" to seconds. A decimal comma and a final "s" are allowed."""
    match = re.fullmatch(r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*|[.,]\d+) ?s?", text.strip())
    if not match:
        raise InputError(
            f"'{text}' is not a time; give seconds, as in 61.8, or [H:]M:S, as in 1:01.8"
        )
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
    if (match[2] and seconds >= 60) or (match[1] and minutes >= 60):
        raise InputError(f"'{text}' is not a time; in [H:]M:S, minutes and seconds are below 60")
    return 3600 * hours + 60 * minutes + seconds
