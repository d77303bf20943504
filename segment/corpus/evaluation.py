"""Scoring any system's output files against gold files."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from segment.core.errors import InputError, format_count, format_truncated_list
from segment.core.intervals import Intervals
from segment.corpus.gold import RECORDING_FILE_SUFFIXES, read_root_table
from segment.corpus.gold_reader import GOLD_TITLES, GoldReader, join_gold_tables
from segment.corpus.index import CorpusIndex
from segment.corpus.interval_files import (
    get_recording_name,
    is_rttm_file,
    list_interval_files,
    read_segmentations,
)
from segment.corpus.kaldi_keys import KaldiKeys
from segment.corpus.recording_names import match_recording_names
from segment.corpus.speech_files import read_speech
from segment.corpus.times import resolve_recording_ids, validate_time_units, validate_typical_length
from segment.io.files import list_files
from segment.io.names import RecordingIdResolver
from segment.scoring.frames import compute_class_composition, format_class_label
from segment.scoring.gold import normalize_silence_words, remove_silence
from segment.scoring.layers import LayeredGold
from segment.scoring.ratios import Scores
from segment.scoring.summary import compute_scores

log = logging.getLogger(__name__)

# A longer median suggests another unit: a phone lasts about 8 frames, and an utterance 200.
_MAX_TYPICAL_TOKEN_SECONDS = 4.0
_MAX_TYPICAL_SPEECH_SECONDS = 60.0


class Evaluator:
    """Scores hypotheses against the gold phones `phn` and words `wrd`, within the speech `vad`.

    Each path is a file or a directory, in any format that docs/scoring.md lists.
    """

    def __init__(
        self, *, phn: Path | None = None, wrd: Path | None = None, vad: Path | None = None
    ) -> None:
        self._paths = {kind: path for kind, path in {"phn": phn, "wrd": wrd}.items() if path}
        # Kaldi's tables beside any of the files decode a CTM that is keyed by utterance.
        self._directories = [_get_directory(path) for path in (vad, phn, wrd) if path]
        self._read_directory_keys = cache(KaldiKeys.from_directories)
        self._tiers: dict[str, Intervals] = {}
        self._end_times: dict[str, float] = {}
        for kind, path in self._paths.items():
            tier = _read_gold(path, kind, partial(self._read_keys, path))
            self._tiers[kind] = tier = self._rename_recordings(tier).sort_rows()
            ends = np.zeros(len(tier.recording_names))
            np.maximum.at(ends, tier.recordings, tier.ends)
            for name, end in zip(tier.recording_names, ends.tolist(), strict=True):
                self._end_times[name] = max(end, self._end_times.get(name, 0))
        if "wrd" in self._tiers:
            self._tiers["wrd"] = normalize_silence_words(self._tiers["wrd"], self._tiers.get("phn"))
        self._speech = None
        if vad:
            speech = read_speech(vad, partial(self._convert_keys, vad))
            self._speech = self._match_gold(speech, _MAX_TYPICAL_SPEECH_SECONDS)

    def read_hypotheses(self, paths: Sequence[Path], tier_name: str = "") -> dict[str, Intervals]:
        """Read the fragments of each system in `paths`, by a name for display.

        `tier_name` selects one tier or system in each path that has several.
        """
        hypotheses = {}
        for path in paths:
            tables = read_segmentations(path, partial(self._convert_keys, path), tier_name)
            if not tables:
                raise InputError(f"{path} has no tier of segments to score; name another file")
            for name, table in tables.items():
                title = str(path) if len(tables) == 1 else f"{path}:{name}" if paths[1:] else name
                hypotheses[title] = self._match_gold(table, _MAX_TYPICAL_TOKEN_SECONDS)
                self._warn_about_coverage(title, hypotheses[title])
        return hypotheses

    def compute_scores(self, fragments: Intervals) -> Scores:
        """Return the metrics as fractions. One that needs a file that was not given is None."""
        phones, words = self._tiers.get("phn"), self._tiers.get("wrd")
        return compute_scores(fragments, phones=phones, words=words, speech=self._speech)

    def compute_class_labels(self, fragments: Intervals) -> dict[str, str]:
        """Label each class by its gold phones, as in Duran et al.'s Table 1, in decreasing purity."""
        if (phones := self._tiers.get("phn")) is None:
            raise InputError("class labels need gold phones; give --phn")
        fragments = fragments.select_recordings(phones.recording_names).sort_rows()
        speech = fragments.map_names(labels=lambda _: "")
        gold = LayeredGold.from_tiers({"phones": phones})
        *labels, lengths = gold.compute_label_runs("phones", speech, fragments)
        gold_labels, class_labels = np.repeat(labels, lengths, axis=1)
        compositions = compute_class_composition(
            gold_labels, class_labels - 1, ["?", *gold.tiers["phones"].label_names]
        )
        purities = {
            class_index: phone_counts[0][1] / sum(frame_count for _, frame_count in phone_counts)
            for class_index, phone_counts in compositions.items()
        }
        return {
            fragments.label_names[class_index]: format_class_label(compositions[class_index])
            for class_index in sorted(purities, key=lambda class_index: -purities[class_index])
        }

    def _read_keys(self, path: Path) -> KaldiKeys:
        return self._read_directory_keys(*dict.fromkeys([_get_directory(path), *self._directories]))

    def _convert_keys(self, path: Path, table: Intervals) -> Intervals:
        return self._read_keys(path).convert_table(table)

    def _rename_recordings(self, table: Intervals) -> Intervals:
        """Name the recordings of `table` as the gold that has been read does."""
        names = match_recording_names(table.recording_names, list(self._end_times))
        return table.map_names(recordings=lambda name: names.get(name, name))

    def _match_gold(self, table: Intervals, max_typical_seconds: float) -> Intervals:
        """Rename the recordings of `table` as in the gold, and validate its names and time units."""
        table = self._rename_recordings(table)
        if len(table) and self._end_times:
            gold_names = RecordingIdResolver({name: name for name in self._end_times})
            scored_rows = resolve_recording_ids(table, gold_names, allow_unknown=True)
            validate_time_units(
                scored_rows, self._end_times, max_typical_seconds=max_typical_seconds
            )
        # The gold may end too early to show the unit, or be absent.
        validate_typical_length(table, 15 * max_typical_seconds)
        return table

    def _warn_about_coverage(self, title: str, fragments: Intervals) -> None:
        """Name the recordings that have fragments and no gold, and those with the reverse."""
        fragment_names, spoken_names = _get_used_recordings(fragments), set()
        for kind, tier in self._tiers.items():
            spoken_names |= _get_used_recordings(remove_silence(tier))
            if unscored_names := sorted(fragment_names - set(tier.recording_names)):
                log.warning(
                    "%s lacks %s, which it therefore does not score: %s",
                    self._paths[kind],
                    format_count(len(unscored_names), "recording"),
                    format_truncated_list(unscored_names),
                )
        if missed_names := sorted(spoken_names - fragment_names):
            log.warning(
                "%s has no fragments in %s with gold, which lowers coverage and recall: %s",
                title,
                format_count(len(missed_names), "recording"),
                format_truncated_list(missed_names, 20),
            )


def score_class_file(
    class_path: Path, *, phn: Path | None = None, wrd: Path | None = None, vad: Path | None = None
) -> Scores:
    """Score the one system in `class_path`; see `Evaluator`."""
    evaluator = Evaluator(phn=phn, wrd=wrd, vad=vad)
    (fragments,) = evaluator.read_hypotheses([class_path]).values()
    return evaluator.compute_scores(fragments)


def compute_class_labels(class_path: Path, *, phn: Path | None) -> dict[str, str]:
    """Label the classes of the one system in `class_path`; see `Evaluator.compute_class_labels`."""
    evaluator = Evaluator(phn=phn)
    (fragments,) = evaluator.read_hypotheses([class_path]).values()
    return evaluator.compute_class_labels(fragments)


def _read_gold(path: Path, kind: str, read_keys: Callable[[], KaldiKeys]) -> Intervals:
    """Read the gold of `kind` in a file, in a corpus, or in a directory with a file per recording."""
    reader, tables = GoldReader(read_keys), []
    if is_rttm_file(path):
        raise InputError(f"{path} lists speakers and no {GOLD_TITLES[kind]}; give it as --vad")
    if path.is_dir():
        find_table = CorpusIndex(path, list_files(path), {}).find_file
        if (table := read_root_table(find_table, reader, kind)) is not None:
            tables = [table]
    if not tables:
        suffixes = [f".{kind}", *RECORDING_FILE_SUFFIXES[len(GOLD_TITLES) :]]
        tables = reader.read_recording_files(
            list_interval_files(path, (), suffixes),
            [kind],
            lambda file, _: get_recording_name(file, path),
            check_suffixes=path.is_dir(),
        )[kind]
    if not tables or not len(tier := join_gold_tables(tables)):
        causes = reader.describe_rejections(kind) or [
            "in a TextGrid or an ELAN file, name the tiers 'phones' and 'words'"
        ]
        raise InputError(f"{path} holds no gold intervals; {'; '.join(causes)}")
    validate_typical_length(remove_silence(tier), _MAX_TYPICAL_TOKEN_SECONDS)
    return tier


def _get_directory(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _get_used_recordings(table: Intervals) -> set[str]:
    return {table.recording_names[i] for i in np.flatnonzero(np.bincount(table.recordings))}
