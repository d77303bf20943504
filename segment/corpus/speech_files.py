"""Reading the speech that ``segment score --vad`` names, in any format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from segment.core.errors import InputError
from segment.core.intervals import Intervals, encode_names
from segment.core.speaker_intervals import concatenate_intervals, get_speakers
from segment.corpus.interval_files import (
    get_recording_name,
    is_annotation_file,
    is_rttm_file,
    list_interval_files,
    read_annotation_file,
    read_interval_file,
)
from segment.corpus.interval_labels import LabelKind
from segment.corpus.own_exports import find_exported_tiers, is_gold_copy
from segment.corpus.speaker_tiers import list_spans, select_speaker_tiers
from segment.corpus.tier_names import extract_speaker
from segment.io.alignments import UNLABELLED
from segment.io.tables import read_script

_MAX_GAP_SECONDS = 2e-4  # between adjacent tokens, whose times a CTM rounds separately


def read_speech(path: Path, convert_keys: Callable[[Intervals], Intervals]) -> Intervals:
    """Read the spans of speech in the file or directory `path`, labelled by speaker or "".

    Utterances keep their edges. Adjacent tokens, words or phones are merged, as their edges are the
    boundaries to be scored. See `read_segmentations` for `convert_keys`.
    """
    tables = [
        table
        for file in list_interval_files(path, ("segments", "vad.txt"))
        for table in _read_speech_file(file, get_recording_name(file, path), convert_keys)
    ]
    if not sum(map(len, tables)):
        raise InputError(
            f"--vad {path} holds no speech; name another file, or leave the option out"
        )
    return concatenate_intervals(tables)


def _read_speech_file(
    path: Path, recording: str, convert_keys: Callable[[Intervals], Intervals]
) -> Iterator[Intervals]:
    if is_annotation_file(path) and len(turns := _read_speaker_tiers(path, recording)):
        yield turns
        return
    named_tables = read_interval_file(path, recording, convert_keys)
    tables = [table for name, table in named_tables if not is_gold_copy(name)]
    if is_rttm_file(path):
        yield from tables
    elif len(tables) == 1 and tables[0].label_names == [UNLABELLED]:
        yield _label_by_speaker(path, tables[0])
    elif tables:
        tokens = concatenate_intervals(tables).map_names(labels=lambda _: "")
        spans = replace(tokens, ends=tokens.ends + _MAX_GAP_SECONDS).sort_rows().merge_overlaps()
        yield replace(spans, ends=(spans.ends - _MAX_GAP_SECONDS).round(9))


def _read_speaker_tiers(path: Path, recording: str) -> Intervals:
    """Read the turns of those tiers that stage 0 takes for speakers."""
    tiers = read_annotation_file(path)[0]
    exported_names = find_exported_tiers(path, tiers)
    rows = (
        (recording, start, end, extract_speaker(tier))
        for tier in select_speaker_tiers((t for t in tiers if t.name not in exported_names), None)
        for start, end in list_spans(tier, LabelKind.SPEECH)
    )
    return replace(Intervals.from_rows(rows), source=str(path))


def _label_by_speaker(path: Path, utterances: Intervals) -> Intervals:
    """Take the speakers from a column of the table `path`, or from the utt2spk beside `segments`."""
    names, speakers = get_speakers(utterances)
    if path.name == "segments" and (speaker_path := path.with_name("utt2spk")).is_file():
        speakers_by_id = read_script(speaker_path)
        row_speakers = [speakers_by_id.get(key, "") for key in read_script(path)]
        if len(row_speakers) == len(utterances):
            names, speakers = encode_names(row_speakers)
    return replace(utterances, label_names=names, labels=speakers)
