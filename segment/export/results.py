"""The input of the exports and the report: a data directory, its gold and each system's tokens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray
from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import Intervals
from segment.corpus.own_exports import SPELLING_TIER_SUFFIXES
from segment.corpus.stored_gold import read_stored_gold
from segment.decisions.matching import TokenIndex
from segment.decisions.state import Entry
from segment.export.tokens import transcribe_tokens, trim_rounding_overlaps
from segment.io.datadir import DataDir
from segment.scoring.layers import LayeredGold
from segment.spelling.tables import Spellings

GOLD_SUFFIXES = {"words": "wrd", "phones": "phn"}


class ExportedRecording(NamedTuple):
    """A recording's id, its name in the corpus, its seconds and its 16 kHz WAV file, if any."""

    recording_id: str
    original_name: str
    duration: float
    audio_path: Path | None


@dataclass(frozen=True)
class Results:
    """Tokens and gold of a corpus. Every table is sorted and indexes recordings as `data.utterances`.

    Attributes
    ----------
    data
        The data directory in which the tokens were discovered.
    systems
        Tokens labelled by class, by system name.
    gold
        Gold tiers under the keys "words" and "phones". Either key may be absent.
    spellings
        The same tokens with their spellings, for the systems that propose any.
    entries, confirmed_tokens
        For the systems with decisions: the user's entries by class number, and the tokens that the
        user has confirmed, labelled as in `systems`.
    """

    data: DataDir
    systems: dict[str, Intervals]
    gold: dict[str, Intervals]
    spellings: dict[str, Spellings] = field(default_factory=dict)
    entries: dict[str, dict[int, Entry]] = field(default_factory=dict)
    confirmed_tokens: dict[str, Intervals] = field(default_factory=dict)

    @classmethod
    def from_systems(cls, data: DataDir, systems: Mapping[str, Intervals]) -> Results:
        """Validate and sort the tokens in `systems`, and read the gold tiers of `data`."""
        recording_ids = data.utterances.recording_names
        for name, tokens in systems.items():
            if unknown_ids := sorted(set(tokens.recording_names) - set(recording_ids)):
                raise InputError(
                    f"{tokens.source or name} has recording ids that are not in "
                    f"{data.path / 'segments'}: {format_truncated_list(unknown_ids)}; "
                    "pass the data directory in which these classes were discovered"
                )
        gold = {
            name: tier.select_recordings(recording_ids).sort_rows()
            for name, suffix in GOLD_SUFFIXES.items()
            if (tier := read_stored_gold(data, suffix)) is not None
        }
        return cls(
            data,
            {
                name: trim_rounding_overlaps(tokens.select_recordings(recording_ids).sort_rows())
                for name, tokens in systems.items()
            },
            {name: tier for name, tier in gold.items() if len(tier)},
        )

    @cached_property
    def text_tiers(self) -> dict[str, Intervals]:
        """The guessed words, aligned words and aligned letters of each system, by tier name."""
        tiers = {}
        for name, each in self.spellings.items():
            tables = (
                each.words.select_rows(~each.is_aligned),
                each.words.select_rows(each.is_aligned),
                each.aligned_letters,
            )
            for suffix, table in zip(SPELLING_TIER_SUFFIXES, tables, strict=True):
                if len(table):
                    tiers[name + suffix] = trim_rounding_overlaps(table)
        return tiers

    @cached_property
    def class_names(self) -> dict[str, dict[str, str]]:
        """For the systems with decisions, the user's names by class label."""
        return {
            system: {str(number): each.name for number, each in entries.items() if each.name}
            for system, entries in self.entries.items()
        }

    def list_class_texts(self, system: str) -> list[str]:
        """Return, for each label name of `system`, the user's name, or else the spelling, or else itself."""
        spellings = self.spellings[system].class_spellings if system in self.spellings else []
        texts = {str(number): text for number, text in enumerate(spellings) if text}
        texts |= self.class_names.get(system, {})
        return [texts.get(label, label) for label in self.systems[system].label_names]

    def find_confirmed_tokens(self, system: str) -> BoolArray:
        """Return the mask of the tokens of `system` that are among its `confirmed_tokens`."""
        tokens = self.systems[system]
        mask = np.zeros(len(tokens), bool)
        if confirmed := self.confirmed_tokens.get(system):
            confirmed = confirmed.select_recordings(tokens.recording_names)
            rows = TokenIndex(tokens).match_spans(confirmed)
            mask[rows[rows >= 0]] = True
        return mask

    def align_with_gold(self, tokens: Intervals, tier: str) -> tuple[Intervals, Intervals]:
        """Return `tokens` and the gold `tier` without overlap; see `LayeredGold.assign_fragments`."""
        gold = self._layered_gold
        return gold.assign_fragments(tokens, self.data.utterances), gold.tiers[tier]

    def transcribe_tokens(self, tokens: Intervals, tier: str) -> Intervals:
        """Relabel `tokens` with their labels in the gold `tier`, of one speaker where several overlap."""
        transcribed = transcribe_tokens(*self.align_with_gold(tokens, tier), tier)
        return replace(tokens, label_names=transcribed.label_names, labels=transcribed.labels)

    @cached_property
    def all_recordings(self) -> list[ExportedRecording]:
        """The recordings with utterances and the readable ones without any, sorted by id."""
        columns = self.original_names, self.data.recording_durations, self.audio_paths
        recordings = list(map(ExportedRecording, self.data.utterances.recording_names, *columns))
        names = self.data.read_recording_names()
        for key, seconds in self.data.read_table("skipped2dur").items():
            recordings.append(ExportedRecording(key, names.get(key, key), float(seconds), None))
        # After an edit of `segments`, a skipped recording may have utterances too.
        return sorted({each.recording_id: each for each in reversed(recordings)}.values())

    @cached_property
    def _layered_gold(self) -> LayeredGold:
        return LayeredGold.from_tiers(self.gold)

    @cached_property
    def original_names(self) -> list[str]:
        """Each recording's name in the corpus, from reco2name."""
        names = self.data.read_recording_names()
        return [names[recording_id] for recording_id in self.data.utterances.recording_names]

    @cached_property
    def display_names(self) -> list[str]:
        """`original_names` without their common directory prefix."""
        paths = [name.split("/") for name in self.original_names]
        levels = zip(*(path[:-1] for path in paths), strict=False)
        prefix_length = len(list(takewhile(lambda components: len(set(components)) == 1, levels)))
        return ["/".join(path[prefix_length:]) for path in paths]

    @cached_property
    def audio_paths(self) -> list[Path | None]:
        """Each recording's 16 kHz WAV file, or None if wav.scp has no entry for it."""
        wav_scp = self.data.read_table("wav.scp")
        return [
            Path(wav_scp[recording_id]) if recording_id in wav_scp else None
            for recording_id in self.data.utterances.recording_names
        ]
