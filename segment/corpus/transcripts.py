"""Reading --transcripts: a table, or a directory of ELAN, TextGrid, .txt and .lab files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from segment.alignment.letters import split_graphemes
from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import Intervals
from segment.core.transcripts import TranscriptSpan
from segment.corpus.annotation_files import read_annotation_files
from segment.corpus.annotations import matches_any_pattern, parse_tier_patterns
from segment.corpus.index import CorpusIndex, Recording
from segment.corpus.kaldi_keys import KaldiKeys, UtteranceSpan
from segment.corpus.times import validate_time_range
from segment.corpus.transcript_options import ANNOTATION_SUFFIXES, TranscriptOptions
from segment.corpus.transcript_tables import KeyResolver, read_recording_text, read_transcript_table
from segment.corpus.transcript_tiers import list_tier_spans, select_transcript_tiers
from segment.io.datadir import DataDir
from segment.io.files import read_text
from segment.io.names import RecordingIdResolver

_TABLE_STEMS = ("readme", "license", "licence", "vad", "utt2spk", "segments")  # no transcripts
_MAX_WORD_GAP_SECONDS = 0.05  # between two lines of one word each that count as timed words


def read_transcripts(
    options: TranscriptOptions, data: DataDir, corpus_directory: Path, notes: list[str]
) -> list[TranscriptSpan]:
    """Read the transcripts of the recordings of `data`, which was made from `corpus_directory`.

    What the user should know, such as which tiers and files were not used, is added to `notes`.
    """
    path, names = options.path, data.read_recording_names()
    root, file_names = options.list_files()
    recordings = {key: Recording(name, name, root) for key, name in names.items()}
    index, resolve_id = CorpusIndex(root, file_names, recordings), RecordingIdResolver(names)
    utterances = {
        **KaldiKeys.from_data(data).utterances,
        **KaldiKeys.from_directories(root).utterances,
    }

    def resolve_key(key: str) -> UtteranceSpan | None:
        span = UtteranceSpan(key, 0, math.inf)
        span = span if key in names else utterances.get(key, span)
        recording_id = resolve_id(span.recording)
        return span._replace(recording=recording_id) if recording_id else None

    if options.table_path and not _is_recording_text(options.table_path, resolve_key):
        if options.tiers:
            raise InputError(
                f"{options.table_path} is a table, and has no tiers; use --unset transcript-tiers"
            )
        transcripts = read_transcript_table(options.table_path, resolve_key, notes)
    else:
        transcripts = list(_read_tiers(index, resolve_id, options.tiers, corpus_directory, notes))
        annotated_ids = {each.recording for each in transcripts}
        transcripts += _read_text_files(index, resolve_id, resolve_key, annotated_ids, notes)
    durations = {name: float(text) for name, text in data.read_table("reco2dur").items()}
    if not (transcripts := clean_transcripts(transcripts, durations)):
        raise InputError(
            f"--transcripts {path} has no words for any recording; give a table of 'recording text', or "
            "files that are named like the recordings" + "".join(f"; {note}" for note in notes)
        )
    return transcripts


def clean_transcripts(
    transcripts: Sequence[TranscriptSpan], durations: Mapping[str, float]
) -> list[TranscriptSpan]:
    """Validate and sort `transcripts`, drop those without words, and mark the words that have times.

    `durations` is seconds by recording id.
    """
    distinct: dict[tuple[object, ...], TranscriptSpan] = {}
    for each in transcripts:
        if words := split_graphemes(each.text):
            # A recording has one text. A second text for a span is kept, for the aligner to name.
            first = distinct.setdefault((*each[:3], math.isinf(each.end) or str(words)), each)
            if split_graphemes(first.text) != words:
                raise InputError(
                    f"{each.location}: {each.recording} has another transcript in {first.location}; "
                    "join the two, or give each its start and end"
                )
    transcripts = sorted(distinct.values())
    timed = [each for each in transcripts if math.isfinite(each.end)]
    for each in timed:
        if not each.start <= each.end:
            raise InputError(
                f"{each.location}: the end {each.end:g} is before the start {each.start:g}"
            )
        if not 0 <= each.start <= each.end <= durations.get(each.recording, math.inf):
            table = Intervals.from_rows([(*each[:3], "")])
            validate_time_range(replace(table, source=each.location), durations)
    is_word = [len(split_graphemes(each.text)) == 1 for each in transcripts]
    is_joined = [
        is_word[i]
        and is_word[i + 1]
        and left.recording == right.recording
        and abs(right.start - left.end) < _MAX_WORD_GAP_SECONDS
        for i, (left, right) in enumerate(pairwise(transcripts))
    ]
    return [
        each._replace(is_timed_word=each.is_timed_word or any(is_joined[max(i - 1, 0) : i + 1]))
        for i, each in enumerate(transcripts)
    ]


def _is_recording_text(path: Path, resolve_key: KeyResolver) -> bool:
    """Return whether `path` is named after a recording, and does not start with a key as a table does."""
    first_words = read_text(path).split(maxsplit=1)[:1]
    return bool(resolve_key(path.stem)) and not any(map(resolve_key, first_words))


def _read_tiers(
    index: CorpusIndex,
    resolve_id: RecordingIdResolver,
    requested_tiers: str | None,
    corpus_directory: Path,
    notes: list[str],
) -> Iterator[TranscriptSpan]:
    """Yield the spans of each recording's first annotation file that has any."""
    sources = [each for each in read_annotation_files(index, resolve_id) if not each.is_secondary]
    unmatched_files = set(index.find_files_by_suffix(*ANNOTATION_SUFFIXES))
    notes += _describe_unmatched_files(unmatched_files - {each.file_name for each in sources})
    tier_names = {tier.name for source in sources for tier in source.tiers}
    patterns = requested_tiers and parse_tier_patterns(
        requested_tiers, tier_names, "transcript-tiers"
    )
    used_names, finished_ids = set(), set()
    for file_name, recording_id, tiers, *_ in sources:
        path = index.root / file_name
        if patterns:
            tiers = [tier for tier in tiers if matches_any_pattern(tier.name, patterns)]
        else:  # in the corpus, a tier of words is gold
            is_in_corpus = path.parent.resolve().is_relative_to(corpus_directory.resolve())
            tiers = select_transcript_tiers(path, tiers, may_use_gold=not is_in_corpus)
        if recording_id not in finished_ids and (
            spans := list(list_tier_spans(path, tiers, recording_id))
        ):
            used_names |= {tier.name for tier in tiers}
            finished_ids.add(recording_id)
            yield from spans
    if tier_names:
        used, unused = (
            format_truncated_list(sorted(each), 10) or "none"
            for each in (used_names, tier_names - used_names)
        )
        notes.append(
            f"transcripts come from the tiers: {used}; --transcript-tiers can also name: {unused}"
        )


def _read_text_files(
    index: CorpusIndex,
    resolve_id: RecordingIdResolver,
    resolve_key: KeyResolver,
    annotated_ids: set[str],
    notes: list[str],
) -> Iterator[TranscriptSpan]:
    """Yield the text of the files that are named after an utterance or a recording without tiers."""
    unmatched_files = set()
    for name in sorted(set(index.files) - set(index.find_files_by_suffix(*ANNOTATION_SUFFIXES))):
        if not (span := resolve_key(index.find_recording_id(name, resolve_id) or Path(name).stem)):
            unmatched_files.add(name)
        elif span.recording not in annotated_ids:
            yield from read_recording_text(index.root / name, span)
    notes += _describe_unmatched_files(
        {name for name in unmatched_files if Path(name).stem.lower() not in _TABLE_STEMS}
    )


def _describe_unmatched_files(names: set[str]) -> list[str]:
    message = (
        f"ignoring transcripts that match no recording: {format_truncated_list(sorted(names))}"
    )
    return [message] if names else []
