"""Finding a corpus's ELAN, TextGrid and RTTM files, and the recordings that they annotate."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from segment.corpus.index import CorpusIndex, strip_text_suffixes
from segment.corpus.times import resolve_recording_ids
from segment.io.elan import MediaLink, find_default_origin, read_eaf_document
from segment.io.names import RecordingIdResolver
from segment.io.rttm import read_rttm
from segment.io.textgrid import read_textgrid
from segment.io.tiers import Tier


class AnnotationSource(NamedTuple):
    """The tiers that the file `file_name` has for one recording, in seconds from its start.

    An RTTM file has one tier per speaker. A recording is secondary if the file was made for another
    recording of the same event, which may be longer.
    """

    file_name: str
    recording_id: str
    tiers: list[Tier]
    is_rttm: bool = False
    is_secondary: bool = False


def list_annotation_files(corpus: CorpusIndex) -> list[str]:
    """List the annotation files of `corpus`, in their order of precedence for a recording."""
    kaldi_rttm_path = corpus.find_file("rttm")
    return [
        name
        for suffix in (".eaf", ".textgrid", ".rttm")
        for name in corpus.find_files_by_suffix(suffix)
    ] + ([kaldi_rttm_path.name] if kaldi_rttm_path else [])


def read_annotation_files(
    corpus: CorpusIndex, resolve_id: RecordingIdResolver
) -> list[AnnotationSource]:
    """Read every annotation file that belongs to a recording, in their order of precedence."""
    named_eaf_sources: list[AnnotationSource] = []
    linked_eaf_sources: list[AnnotationSource] = []
    other_sources = []
    for file_name in list_annotation_files(corpus):
        named_ids = corpus.find_recording_ids(file_name, resolve_id)
        normalized_name = strip_text_suffixes(file_name).lower()
        if normalized_name.endswith(".eaf"):
            for source in _read_eaf_sources(corpus, file_name, named_ids, resolve_id):
                is_named = source.recording_id in named_ids
                (named_eaf_sources if is_named else linked_eaf_sources).append(source)
        elif normalized_name.endswith(".textgrid"):
            tiers = read_textgrid(corpus.root / file_name)
            other_sources += [
                AnnotationSource(file_name, recording_id, tiers, is_secondary=rank > 0)
                for rank, recording_id in enumerate(named_ids)
            ]
        else:
            other_sources += _read_rttm_sources(corpus, file_name, named_ids, resolve_id)
    return named_eaf_sources + linked_eaf_sources + other_sources


def find_time_origins(
    corpus: CorpusIndex,
    file_name: str,
    links: Sequence[MediaLink],
    named_ids: list[str],
    resolve_id: RecordingIdResolver,
) -> dict[str, float]:
    """Return, by id, the time origin of each recording that the `links` of an ELAN file lead to.

    If no link leads to one of `named_ids`, the links are taken to be outdated.
    """

    def find_linked_ids(link: MediaLink) -> list[str]:
        relative_path = os.path.join(os.path.dirname(file_name), link.relative_url or link.url)
        recording_ids = corpus.match_audio_path(relative_path) or corpus.match_audio_path(link.url)
        # The link may lead to a video whose sound was extracted, or to audio that was converted.
        recording_ids = recording_ids or corpus.match_audio_path(relative_path, any_suffix=True)
        return recording_ids or list(filter(None, [resolve_id(link.url)]))

    origins: dict[str, float] = {}
    for link in links:
        for recording_id in find_linked_ids(link):
            origins.setdefault(recording_id, link.origin)
    if named_ids and origins.keys().isdisjoint(named_ids):
        return dict.fromkeys(named_ids, find_default_origin(corpus.root / file_name, links))
    return origins


def _read_eaf_sources(
    corpus: CorpusIndex, file_name: str, named_ids: list[str], resolve_id: RecordingIdResolver
) -> Iterator[AnnotationSource]:
    """Yield a source for each linked recording, shifted by that link's time origin."""
    tiers, links = read_eaf_document(corpus.root / file_name)
    origins = find_time_origins(corpus, file_name, links, named_ids, resolve_id)
    for rank, recording_id in enumerate(sorted(origins, key=lambda key: key not in named_ids)):
        shifted_tiers = [tier.shift_times(origins[recording_id]) for tier in tiers]
        yield AnnotationSource(file_name, recording_id, shifted_tiers, is_secondary=rank > 0)


def _read_rttm_sources(
    corpus: CorpusIndex, file_name: str, named_ids: list[str], resolve_id: RecordingIdResolver
) -> Iterator[AnnotationSource]:
    """Yield a source for each recording in an RTTM file, or for `named_ids` if it has only one."""
    turns = read_rttm(corpus.root / file_name)
    is_named = bool(named_ids) and len(turns.recording_names) == 1
    if not is_named:
        turns = resolve_recording_ids(turns, resolve_id)
    tiers_by_recording: dict[str, dict[str, Tier]] = {}
    for recording_id, start, end, label in turns.to_rows():
        tiers = tiers_by_recording.setdefault(recording_id, {})
        if label not in tiers:
            tiers[label] = Tier(label, label, [])
        tiers[label].intervals.append((start, end, "?"))
    for name, tiers in tiers_by_recording.items():
        for rank, recording_id in enumerate(named_ids if is_named else [name]):
            yield AnnotationSource(
                file_name, recording_id, list(tiers.values()), is_rttm=True, is_secondary=rank > 0
            )
