"""The log lines that say how much of a corpus's audio and which of its files stage 0 uses."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from segment.core.errors import format_count
from segment.core.intervals import Intervals
from segment.corpus.gold import list_gold_files
from segment.corpus.index import CorpusIndex
from segment.corpus.spans import Span, merge_spans, sum_durations
from segment.io.datadir import Utterance
from segment.io.names import RecordingIdResolver
from segment.io.pipes import list_candidate_paths

_MAX_LISTED_SUFFIXES = 20


def describe_audio_usage(
    utterances: Iterable[Utterance], durations: Mapping[str, float], *, has_audio: bool
) -> str:
    """Say how much of the recordings `utterances` cover, by source. Overlaps count once.

    `durations` is seconds by recording id, and may lack recordings if there is no audio.
    """
    spans: dict[tuple[str, str], list[Span]] = {}
    for utterance in utterances:
        key = utterance.source, utterance.recording
        spans.setdefault(key, []).append((utterance.start, utterance.end))
    seconds_by_source: dict[str, float] = {}
    for (source, _), recording_spans in sorted(spans.items()):
        seconds = sum_durations(merge_spans(recording_spans))
        seconds_by_source[source] = seconds_by_source.get(source, 0) + seconds
    used_seconds, total_seconds = sum(seconds_by_source.values()), sum(durations.values())
    amount = _format_duration(used_seconds)
    if all(recording_id in durations for _, recording_id in spans):
        amount += (
            f" ({used_seconds / total_seconds:.0%}) of {_format_duration(total_seconds)} "
            f"of {'audio' if has_audio else 'features'}"
        )
    if len(seconds_by_source) == 1:
        return f"using {amount}, from {next(iter(seconds_by_source))}"
    parts = (f"{_format_duration(value)} from {key}" for key, value in seconds_by_source.items())
    return f"using {amount}: {', '.join(parts)}"


def list_used_gold_files(
    corpus: CorpusIndex, gold: Mapping[str, Intervals], resolve_id: RecordingIdResolver
) -> set[str]:
    """List the files behind `gold`: each tier's table, or else the gold files of its recordings."""
    sources = {tier.source for tier in gold.values()}
    recording_ids = {
        key for tier in gold.values() if not tier.source for key in tier.recording_names
    }
    has_ctm = any(".ctm" in Path(source).name.lower() for source in sources)
    return {
        name
        for name in list_gold_files(corpus)
        if str(corpus.root / name) in sources
        or (has_ctm and Path(name).stem.lower() in ("reco2file_and_channel", "phones", "words"))
        or (recording_ids and corpus.find_recording_id(name, resolve_id) in recording_ids)
    }


def describe_unused_files(
    corpus: CorpusIndex, used_names: set[str], input_paths: Iterable[str | Path]
) -> str | None:
    """Count by suffix, with an example of each, the files of `corpus` that nothing reads.

    Recordings count as read. So do `used_names`, which are relative to the corpus root, and
    `input_paths`, which may lie anywhere.
    """
    unused_names = set(corpus.files) - used_names
    if not corpus.audio_scp_path:
        unused_names -= {recording.name for recording in corpus.recordings.values()}
    elif unused_names := unused_names - {corpus.audio_scp_path.name}:
        input_paths = [
            *input_paths,
            *(
                os.path.join(recording.base_directory, path)
                for recording in corpus.recordings.values()
                for path in list_candidate_paths(recording.location)
            ),
        ]
    base_names = set(map(os.path.basename, unused_names))
    real_paths = {
        os.path.realpath(path) for path in input_paths if os.path.basename(path) in base_names
    }
    names_by_suffix: dict[str, list[str]] = {}
    for name in sorted(unused_names):
        if not (real_paths and os.path.realpath(corpus.root / name) in real_paths):
            names_by_suffix.setdefault(os.path.splitext(name)[1].lower(), []).append(name)
    if not names_by_suffix:
        return None
    groups = sorted(names_by_suffix.items(), key=lambda item: -len(item[1]))
    parts = [
        f"{len(names)} {suffix or 'without a suffix'} ({'such as ' * (len(names) > 1)}{names[0]!r})"
        for suffix, names in groups[:_MAX_LISTED_SUFFIXES]
    ]
    if other_count := sum(len(names) for _, names in groups[_MAX_LISTED_SUFFIXES:]):
        parts.append(f"{other_count} of other kinds")
    file_count = sum(map(len, names_by_suffix.values()))
    return f"not using {format_count(file_count, 'file')} of the corpus: {', '.join(parts)}"


def _format_duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.2f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.1f} s"
