"""The text in the user's decisions as transcripts, and its precedence over --transcripts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from segment.alignment.letters import split_graphemes
from segment.core.transcripts import TranscriptSpan
from segment.decisions.records import RecordingLookup, Span, list_recordings
from segment.io.datadir import DataDir
from segment.pipeline.snapshot import DecisionSnapshot

# A transcript of which less speech was typed again still aligns, as one of a long recording does.
_MAX_RETYPED_FRACTION = 0.2


def _convert_texts(
    texts: Mapping[Span, str], data: DataDir, *, are_tokens: bool
) -> list[TranscriptSpan]:
    """Return the sorted `texts` that have words and lie in the recordings of `data`.

    If they `are_tokens`, those of one word keep their times.
    """
    lookup, transcripts = RecordingLookup(list_recordings(data)), []
    for (recording, start, end), text in texts.items():
        if (index := lookup.find_index(recording)) >= 0 and (words := split_graphemes(text)):
            kind = "confirmed token" if are_tokens else "typed transcript"
            location = f"the {kind} at {start:.2f} s of {recording.name}"
            recording_id = data.utterances.recording_names[index]
            is_timed_word = are_tokens and len(words) == 1
            transcripts.append(
                TranscriptSpan(recording_id, start, end, text, location, is_timed_word, are_tokens)
            )
    return sorted(transcripts)


def add_typed_transcripts(
    given: Sequence[TranscriptSpan], decisions: DecisionSnapshot, data: DataDir
) -> list[TranscriptSpan]:
    """Return the typed transcripts, and after them those of `given` that they do not replace.

    Where two transcripts overlap, the aligner gives the speech to the earlier in the list.
    """
    typed = _convert_texts(decisions.state.transcripts, data, are_tokens=False)
    typed_spans = _SpansByRecording(typed)
    speech = _SpansByRecording(TranscriptSpan(*row, "") for row in data.utterances.to_rows())

    def is_replaced(transcript: TranscriptSpan) -> bool:
        seconds = typed_spans.sum_overlaps(transcript)
        return seconds > 0 and seconds > _MAX_RETYPED_FRACTION * speech.sum_overlaps(transcript)

    return [*typed, *(each for each in given if not is_replaced(each))]


def add_confirmed_words(
    transcripts: Sequence[TranscriptSpan], decisions: DecisionSnapshot, data: DataDir
) -> list[TranscriptSpan]:
    """Add the confirmed tokens of named words to the result of `add_typed_transcripts`.

    A word replaces a transcript of one word, unless that was typed. Inside a longer
    one it is left out, as the transcript's other words would be lost or misaligned.
    """
    typed = _convert_texts(decisions.state.transcripts, data, are_tokens=False)
    words = _convert_texts(decisions.named_words, data, are_tokens=True)
    typed_spans = _SpansByRecording(typed)
    words = [each for each in words if not typed_spans.covers_most_of(each)]
    word_spans, typed_set = _SpansByRecording(words), set(typed)
    kept = [
        each
        for each in transcripts
        if each in typed_set or not word_spans.covers_most_of(each) or len(each.text.split()) > 1
    ]
    kept_spans = _SpansByRecording(kept)
    return [*(each for each in words if not kept_spans.covers_most_of(each)), *kept]


class _SpansByRecording:
    def __init__(self, spans: Iterable[TranscriptSpan]) -> None:
        self._spans: dict[str, list[TranscriptSpan]] = defaultdict(list)
        for span in spans:
            self._spans[span.recording].append(span)

    def sum_overlaps(self, query: TranscriptSpan) -> float:
        """Return the seconds that the spans share with `query`."""
        return sum(
            min(span.end, query.end) - max(span.start, query.start)
            for span in self._spans[query.recording]
            if span.start < query.end and query.start < span.end
        )

    def covers_most_of(self, query: TranscriptSpan) -> bool:
        return 2 * self.sum_overlaps(query) > query.end - query.start
