"""The pauses and noises inside utterances whose times the user gave."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from statistics import median

from segment.core.intervals import Intervals
from segment.corpus.spans import Span, merge_spans
from segment.io.datadir import Utterance

# The shortest pause inside an utterance and at its edge. Where utterances are cut tightly, a shorter gap
# in the detected speech is likelier a long closure, or a weak first or last sound.
_TIGHT_LIMITS, _LOOSE_LIMITS = (0.25, 0.3), (0.12, 0.02)
_LOOSE_MARGIN_SECONDS = 0.1  # the median gap at the edges of utterances that are cut loosely


def find_pauses(utterances: Iterable[Utterance], speech: Mapping[str, Sequence[Span]]) -> Intervals:
    """Return the long gaps that each recording's sorted, detected `speech` leaves in `utterances`.

    An utterance in which no speech was detected has none, since the user says that it is speech.
    """
    gaps = [(each.recording, _list_gaps(each, speech[each.recording])) for each in utterances]
    margins = [end - start for _, spans in gaps for start, end in spans[:1] + spans[-1:]]
    is_loose = median(margins or [0]) >= _LOOSE_MARGIN_SECONDS
    min_inner, min_edge = _LOOSE_LIMITS if is_loose else _TIGHT_LIMITS
    pauses: dict[str, list[Span]] = {}
    for recording, spans in gaps:
        for index, (start, end) in enumerate(spans):
            if end - start >= (min_inner if 0 < index < len(spans) - 1 else min_edge):
                pauses.setdefault(recording, []).append((round(start, 4), round(end, 4)))
    return Intervals.from_rows(
        (key, *span, "") for key, spans in sorted(pauses.items()) for span in merge_spans(spans)
    )


def _list_gaps(utterance: Utterance, speech: Sequence[Span]) -> list[Span]:
    """Return the spans before, between and after the `speech` in `utterance`, which may be negative."""
    first = bisect_right(speech, utterance.start, key=itemgetter(1))
    if not (spans := speech[first : bisect_left(speech, utterance.end, key=itemgetter(0))]):
        return []
    starts, ends = zip(*spans, strict=True)
    return list(zip((utterance.start, *ends), (*starts, utterance.end), strict=True))
