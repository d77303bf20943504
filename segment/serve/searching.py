"""Searching the experiment's recordings and those labelled by ``segment apply`` at once."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock

from segment import SAMPLE_RATE
from segment.core.errors import Failure, InputError
from segment.core.parallel import use_workers
from segment.decisions.editor import TimeRange
from segment.io.files import write_temporary_file
from segment.pipeline.settings import count_available_cores
from segment.search import Hit, SearchIndex
from segment.serve.recordings import CorpusPart
from segment.serve.snapshot import Snapshot, get_result_signature

HIT_COUNT = 50

SearchResult = tuple[list[tuple[TimeRange, float]], list[str]]
"""The hits with their scores, best first, and a note on each part that was not searched."""


class CorpusSearch:
    """Searches the parts of a `snapshot` with the features of a system, one query at a time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._lock = snapshot, Lock()
        self._indexes: dict[tuple[Path, str], SearchIndex] = {}

    def search_span(self, system_name: str, query: TimeRange) -> SearchResult:
        """Search for a span. A part that was labelled by another model is searched for its audio."""
        recordings = self._snapshot.recordings
        owner, recording_id = recordings.get_owner(query.recording)

        def search_part(index: SearchIndex) -> list[Hit]:
            own_index = self._open_index(owner, system_name)
            frames = own_index.read_span(recording_id, query.start, query.end)
            if index.has_same_features(own_index):
                return index.search_frames(frames, hit_count=HIT_COUNT + 3)
            clip = query.recording, round(query.start * SAMPLE_RATE), round(query.end * SAMPLE_RATE)
            with write_temporary_file(recordings.encode_sound([clip])) as path:
                return index.search_clip(path, hit_count=HIT_COUNT)

        return self._search_parts(system_name, search_part, [query])

    def search_clip(self, system_name: str, file_name: str, content: bytes) -> SearchResult:
        """Search for the speech in an uploaded audio file."""
        with write_temporary_file(content) as path:
            try:
                return self._search_parts(
                    system_name, lambda index: index.search_clip(path, hit_count=HIT_COUNT), []
                )
            except InputError as error:
                raise InputError(str(error).replace(str(path), file_name)) from None

    def search_text(self, system_name: str, text: str) -> SearchResult:
        """Search for a word with a system that spells."""
        return self._search_parts(
            system_name, lambda index: index.search_text(text, hit_count=HIT_COUNT), []
        )

    def _search_parts(
        self,
        system_name: str,
        search_part: Callable[[SearchIndex], list[Hit]],
        excluded: list[TimeRange],
    ) -> SearchResult:
        snapshot, hits, notes = self._snapshot, [], []
        with self._lock, use_workers(count_available_cores()):
            for part in snapshot.recordings.parts:
                try:
                    hits += [
                        (TimeRange(part.indices[hit.recording], hit.start, hit.end), hit.score)
                        for hit in search_part(self._open_index(part, system_name))
                    ]
                except Failure as error:
                    if part is snapshot.recordings.parts[0]:
                        raise
                    notes.append(f"{part.directory} was not searched: {error}")
        distinct_hits = []
        for hit, score in sorted(hits, key=lambda pair: -pair[1]):
            if not any(
                hit.recording == each.recording and hit.start < each.end and each.start < hit.end
                for each in excluded
            ):
                distinct_hits.append((hit, score))
                excluded = [*excluded, hit]
        return distinct_hits[:HIT_COUNT], notes

    def _open_index(self, part: CorpusPart, system_name: str) -> SearchIndex:
        snapshot = self._snapshot
        if get_result_signature(snapshot.layout) != snapshot.signature:
            raise InputError("a run is replacing the results; search again when it has ended")
        if (key := (part.directory, system_name)) not in self._indexes:
            is_own = part is snapshot.recordings.parts[0]
            experiment_name = str(snapshot.layout.path) if is_own else None
            self._indexes[key] = SearchIndex(
                part.directory, system_name, experiment_name, data=part.data
            )
        return self._indexes[key]
