"""What the log says about the transcripts and about the speller's accuracy."""

import logging
from collections.abc import Sequence
from textwrap import shorten

from segment.core.errors import format_count
from segment.core.transcripts import TranscriptSpan
from segment.spelling.forced_alignment import AlignedTranscripts
from segment.spelling.letter_table import STEP_SECONDS

log = logging.getLogger(__name__)

_MAX_LOGGED_REJECTIONS = 10
_MAX_USEFUL_ERROR_RATE = 0.6


def report_alignment(
    transcripts: Sequence[TranscriptSpan], aligned: AlignedTranscripts
) -> list[str]:
    """Log what was aligned, and return a line for each transcript that is left out."""
    log.info(
        "aligned %s with %.1f minutes of speech",
        format_count(len(aligned.orthography.words), "word"),
        (aligned.pieces.ends - aligned.pieces.starts).sum() * STEP_SECONDS / 60,
    )
    lines = [
        f"{transcripts[index].location}: {reason}: {shorten(transcripts[index].text, 60, placeholder=' …')}"
        for index, reason in sorted(aligned.rejections.items())
    ]
    if lines:
        log.warning(
            "%d of %d transcripts do not fit their audio, and are left out:%s",
            len(lines),
            len(transcripts),
            "".join(f"\n  {line}" for line in lines[:_MAX_LOGGED_REJECTIONS]),
        )
    return lines


def report_error_rate(error_rate: float | None) -> None:
    """Log the letter error rate on held-out transcripts, as a warning if it is too high to be of use."""
    if error_rate is None:
        log.warning("too few utterances are transcribed to estimate the letter error rate")
    elif error_rate > _MAX_USEFUL_ERROR_RATE:
        log.warning(
            "%.0f%% of the letters of held-out transcripts are wrong; check that the transcripts are "
            "those of the audio and no translation, or transcribe more",
            100 * error_rate,
        )
    else:
        log.info("the letter error rate on held-out transcripts is %.1f%%", 100 * error_rate)
