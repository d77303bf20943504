"""Per-recording exports: a TextGrid, an ELAN file and a symbolic link to the audio."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from segment.core.errors import InputError
from segment.corpus.own_exports import GOLD_COPY_PREFIX, LABEL_TIER_SUFFIX, is_gold_copy
from segment.corpus.source_files import Sources
from segment.decisions.records import Recording
from segment.export.baselines import BaselineStore, Stamp
from segment.export.filenames import make_unique_stems
from segment.export.merging import prepare_document
from segment.export.results import GOLD_SUFFIXES, Results
from segment.export.tokens import split_into_layers
from segment.io.elan import format_eaf
from segment.io.files import compute_digest
from segment.io.textgrid import TextGridDocument, format_textgrid
from segment.io.tiers import OutputTier
from segment.pipeline.managed_directory import ManagedDirectory

log = logging.getLogger(__name__)

# The schema requires a URI, in which these are invalid, but ELAN does not decode percent escapes.
_INVALID_URI_PATTERN = re.compile(r"[%#\[\]]")


class AnnotationWriter:
    """Writer of textgrid/, eaf/ and wav/, which each mirror the directory tree of the corpus.

    The export of a recording with one of `sources` is a copy of that file with further tiers. All
    that is written is recorded in `baselines`.
    """

    def __init__(
        self,
        results: Results,
        directory: ManagedDirectory,
        sources: Sources,
        baselines: BaselineStore,
    ) -> None:
        self._directory, self._sources, self._baselines = directory, sources, baselines
        self._recordings = results.all_recordings
        self._stems = make_unique_stems([each.original_name for each in self._recordings])
        # Cached because many recordings share a directory.
        self._resolve_directory = cache(os.path.realpath)
        tables, class_labels = {}, {}
        for name, tokens in results.systems.items():
            texts = results.list_class_texts(name)
            tier_name = name if texts == tokens.label_names else name + LABEL_TIER_SUFFIX
            tables[tier_name] = replace(tokens, label_names=texts)
            class_labels[tier_name] = tokens.label_names
        tables |= results.text_tiers
        tables |= {GOLD_COPY_PREFIX + name: tier for name, tier in results.gold.items()}
        self._optional_names = set(results.text_tiers)
        recording_ids = [each.recording_id for each in self._recordings]
        if recording_ids != results.data.utterances.recording_names:
            for name in results.gold:  # a recording without detected speech may have gold
                tier = results.data.read_gold(GOLD_SUFFIXES[name])
                assert tier is not None
                tables[GOLD_COPY_PREFIX + name] = tier
            tables = {
                name: table.select_recordings(recording_ids) for name, table in tables.items()
            }
        self._baseline_ids = baselines.add_export(
            list(map(self._get_recording, range(len(recording_ids)))),
            {name: table for name, table in tables.items() if not is_gold_copy(name)},
            class_labels,
        )
        recording_indices = np.arange(len(recording_ids) + 1)
        # Intervals of one tier cannot overlap, so each layer of a table becomes a tier.
        self._layers = [
            (name, layer_number, layer, np.searchsorted(layer.recordings, recording_indices))
            for name, table in tables.items()
            for layer_number, layer in enumerate(split_into_layers(table), 1)
        ]

    def write_recordings(self, recording_indices: Iterable[int]) -> None:
        """Write the TextGrid, the audio link and the ELAN file of some of `all_recordings`."""
        for index in recording_indices:
            stem, audio_path = self._stems[index], self._recordings[index].audio_path
            tiers = self._build_tiers(index)
            tier_ends = (float(tier.ends[-1]) for tier in tiers if len(tier.ends))
            duration = max([self._recordings[index].duration, *tier_ends])
            self._directory.write(
                f"textgrid/{stem}.TextGrid",
                self._copy_textgrid(index, tiers) or format_textgrid(tiers, duration),
            )
            media_url = None
            if audio_path is not None:
                link_name = self._link_audio(f"wav/{stem}.wav", audio_path)
                if _INVALID_URI_PATTERN.search(stem):
                    alias = f"{_INVALID_URI_PATTERN.sub('_', stem)}.{compute_digest(stem)[:8]}"
                    link_name = self._link_audio(f"wav/{alias}.wav", audio_path)
                media_url = "../" * (1 + stem.count("/")) + link_name
            self._directory.write(
                f"eaf/{stem}.eaf",
                self._copy_eaf(index, tiers, media_url)
                or format_eaf(tiers, media_url, self._make_properties(index, 0.0)),
            )

    def _copy_textgrid(self, index: int, tiers: list[OutputTier]) -> Iterable[str] | None:
        """Return the text of a recording's own TextGrid with `tiers` added, if it has a readable one."""
        if source := self._sources.get((self._recordings[index].recording_id, ".textgrid")):
            with _warn_of_unreadable_source():
                document = TextGridDocument(source.path)
                tiers = prepare_document(
                    document, source, tiers, self._get_recording(index), self._baselines
                )
                return document.format_with_tiers(tiers)
        return None

    def _copy_eaf(
        self, index: int, tiers: list[OutputTier], media_url: str | None
    ) -> Iterable[str] | None:
        """Return the text of a recording's own ELAN file with `tiers` added, if it has a readable one."""
        if source := self._sources.get((self._recordings[index].recording_id, ".eaf")):
            from segment.io.elan_document import EafDocument

            with _warn_of_unreadable_source():
                document = EafDocument(source.path, source.origin)
                tiers = prepare_document(
                    document, source, tiers, self._get_recording(index), self._baselines
                )
                document.add_tiers(tiers, self._make_properties(index, source.origin))
                path = self._directory.path / f"eaf/{self._stems[index]}.eaf"
                document.relocate_links(path.parent, media_url)
                return [document.format_xml()]
        return None

    def _get_recording(self, index: int) -> Recording:
        return Recording(self._recordings[index].original_name, self._recordings[index].duration)

    def _make_properties(self, index: int, origin: float) -> Mapping[str, str]:
        return Stamp(self._get_recording(index), origin, self._baseline_ids).to_properties()

    def _link_audio(self, link_name: str, audio_path: Path) -> str:
        """Stage a symbolic link to `audio_path` and return the link's destination name.

        ELAN files refer to the link because its name is stable, whereas stage 0 renumbers its WAV
        files when the corpus changes.
        """
        target = str(audio_path)
        if not audio_path.is_absolute():
            relative_directory = os.path.relpath(
                self._resolve_directory(os.path.dirname(target)),
                self._resolve_directory(os.path.dirname(f"{self._directory.path}/{link_name}")),
            )
            target = os.path.join(relative_directory, audio_path.name)
        os.symlink(target, self._directory.get_staging_path(link_name))
        return self._directory.get_destination_name(link_name)

    def _build_tiers(self, recording_index: int) -> list[OutputTier]:
        """Return a recording's tiers: the non-empty layers, and the first of each table but for text."""
        tiers = []
        for name, layer_number, layer, row_offsets in self._layers:
            rows = slice(*row_offsets[recording_index : recording_index + 2].tolist())
            if (layer_number == 1 and name not in self._optional_names) or rows.start < rows.stop:
                tier_name = name if layer_number == 1 else f"{name} ({layer_number})"
                starts, ends = (np.maximum(times[rows], 0) for times in (layer.starts, layer.ends))
                tiers.append(
                    OutputTier(tier_name, starts, ends, layer.labels[rows], layer.label_names)
                )
        return tiers


@contextmanager
def _warn_of_unreadable_source() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("%s; until then its export lacks its tiers", error)
