"""What a user has transcribed: text for spans of recordings."""

from collections.abc import Sequence
from typing import NamedTuple

from segment.core.intervals import Intervals

_MAX_SECONDS = 1e9  # in place of infinity, which time keys cannot hold


class TranscriptSpan(NamedTuple):
    """The `text` that is spoken from `start` to `end` of `recording`, in seconds.

    Attributes
    ----------
    end
        Infinite for the text of a whole recording.
    location
        The file and line or tier, for messages.
    is_timed_word
        Whether the span is one word of a word-level alignment, whose times are then kept.
    is_excerpt
        Whether the span is a token that was cut from running speech, such as one that a user confirmed.
    """

    recording: str
    start: float
    end: float
    text: str
    location: str
    is_timed_word: bool = False
    is_excerpt: bool = False


def convert_to_intervals(
    transcripts: Sequence[TranscriptSpan], recording_names: list[str]
) -> Intervals:
    """Return the spans that lie in `recording_names`, without their text."""
    rows = ((each.recording, each.start, min(each.end, _MAX_SECONDS), "") for each in transcripts)
    return Intervals.from_rows(rows).select_recordings(recording_names)
