"""Determining the utterances of a corpus and their speakers."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from segment.core.arrays import FloatArray
from segment.core.errors import InputError, format_truncated_list
from segment.core.intervals import Intervals
from segment.core.limits import MAX_RECORDING_HOURS, MAX_UTTERANCE_SECONDS
from segment.core.parallel import map_processes
from segment.core.shards import AudioSource
from segment.corpus.annotations import RecordingAnnotation, read_annotations
from segment.corpus.index import CorpusIndex
from segment.corpus.pauses import find_pauses
from segment.corpus.sound_classifier import score_recording
from segment.corpus.spans import Span, subtract_spans
from segment.corpus.speaker_inference import infer_speakers, pool_short_recordings
from segment.corpus.tier_names import unify_speakers
from segment.corpus.times import resolve_recording_ids, validate_time_range
from segment.corpus.utterance_ids import assign_utterance_ids
from segment.corpus.vad import (
    LEVEL_FRAME_SHIFT,
    detect_speech,
    mute_non_speech,
    split_at_quietest_points,
)
from segment.io.alignments import build_intervals, read_vad_table
from segment.io.datadir import Utterance
from segment.io.names import RecordingIdResolver, convert_name_to_id
from segment.io.tables import read_table

_MIN_UTTERANCE_SECONDS = 0.001
_RECORDINGS_PER_VAD_TASK = 256
_VAD_SOURCE = "VAD"
_NO_AUDIO_SOURCE = "all frames"


class UtteranceBuilder:
    """Builds the utterances of `corpus`.

    Parameters
    ----------
    recording_names
        The original name of every recording, by id.
    durations
        Seconds, for each recording whose duration is known.
    levels
        The output of `compute_levels`, for each recording that has audio.
    excluded_recordings
        The reason, for each recording that --skip-bad excludes or that adds no audio.
    audio
        The recordings that have `levels`, or None if there are none.

    Attributes
    ----------
    skipped
        The reason, by id, for each recording or given span that yields no utterance.
    used_files
        The tables and annotation files that were used, relative to the corpus root.
    """

    def __init__(
        self,
        corpus: CorpusIndex,
        recording_names: Mapping[str, str],
        durations: Mapping[str, float],
        levels: Mapping[str, FloatArray],
        excluded_recordings: Mapping[str, str],
        audio: AudioSource | None,
    ) -> None:
        self._corpus, self._recording_names = corpus, recording_names
        self._durations, self._levels, self._audio = durations, levels, audio
        self._resolve_id = RecordingIdResolver(recording_names)
        self._speech: dict[str, list[Span]] = {}
        self.skipped = dict(excluded_recordings)
        self.used_files: set[str] = set()

    def build_utterances(self, requested_tiers: str | None) -> list[Utterance]:
        """Return the given or detected utterances, split to at most `MAX_UTTERANCE_SECONDS`.

        `requested_tiers` is the value of --tiers.
        """
        keeps_ids = self._corpus.is_kaldi and (
            self._corpus.find_file("segments") or not self._levels
        )
        if requested_tiers is None and keeps_ids:
            unsplit_utterances = self._read_kaldi_utterances()
        else:
            unsplit_utterances = assign_utterance_ids(self._find_utterances(requested_tiers))
        utterances = [
            part
            for utterance in unsplit_utterances
            if utterance.recording not in self.skipped
            for part in self._clip_and_split(utterance)
        ]
        used_recordings = {utterance.recording for utterance in utterances}
        for recording_id in sorted(set(self._recording_names) - used_recordings):
            self.skipped.setdefault(recording_id, "no speech was given or detected in it")
        id_counts = Counter(utterance.utterance_id for utterance in utterances)
        if duplicate_ids := [key for key, id_count in id_counts.items() if id_count > 1]:
            raise InputError(
                f"{self._corpus.root}: two utterances would have the id "
                f"{format_truncated_list(duplicate_ids)}; rename one"
            )
        if not utterances:
            raise InputError(
                f"{self._corpus.root}: no recording holds speech; "
                "check the audio, or list the speech in vad.txt"
            )
        return utterances

    def detect_pauses(self, utterances: list[Utterance]) -> Intervals:
        """Return the pauses and noises inside those of `utterances` that VAD did not find."""
        given = [each for each in utterances if self._levels and each.source != _VAD_SOURCE]
        return find_pauses(given, self._detect_speech(sorted({each.recording for each in given})))

    def _read_kaldi_utterances(self) -> list[Utterance]:
        """Read a Kaldi data directory. Without `segments` and audio, each matrix is an utterance."""
        if path := self._use_table("segments"):
            spans = self._read_segments_file(path)
        else:
            spans = {
                key: (key, 0.0, self._durations.get(key, 0.0)) for key in self._recording_names
            }
        utterance_ids = {key: key for key in spans}
        given_speakers = self._read_speakers(utterance_ids, "utterance")
        speakers, source = given_speakers or utterance_ids, path.name if path else _NO_AUDIO_SOURCE
        utterances = [
            Utterance(key, *span, speakers[key], source=source) for key, span in spans.items()
        ]
        if given_speakers or not self._audio:
            return utterances
        utterances = [each for each in utterances if each.recording not in self.skipped]
        return infer_speakers(utterances, pool_short_recordings(utterances), self._audio)

    def _read_segments_file(self, path: Path) -> dict[str, tuple[str, float, float]]:
        """Return (recording id, start, end) by utterance id."""
        table = read_table(path, "utterance recording start end")
        for column_name in ("recording", "start", "end"):
            table.build_mapping("utterance", column_name)  # rejects contradictory lines
        # An end of -1 is the end of the recording. An excluded recording has no known duration.
        recording_ends = dict.fromkeys(self.skipped, 3600.0 * MAX_RECORDING_HOURS)
        recording_ends |= self._durations
        given_ends = zip(
            table.columns["recording"], table.parse_seconds("end").tolist(), strict=True
        )
        table.columns["end"] = [
            recording_ends.get(name, end) if end == -1 else end for name, end in given_ends
        ]
        intervals = build_intervals(table, *table.parse_spans(), label_column="utterance")
        intervals = resolve_recording_ids(intervals, self._resolve_id)
        validate_time_range(intervals, self._durations)
        return {
            convert_name_to_id(key): (recording_id, start, end)
            for recording_id, start, end, key in intervals.to_rows()
        }

    def _find_utterances(self, requested_tiers: str | None) -> list[Utterance]:
        """Return utterances without ids: from vad.txt, or else from annotation files and VAD."""
        if requested_tiers is None and (path := self._use_table("vad.txt")):
            speech = resolve_recording_ids(read_vad_table(path), self._resolve_id)
            validate_time_range(speech, self._durations)
            utterances = [Utterance("", *row, source=path.name) for row in speech.to_rows()]
        else:
            annotations = self._read_annotations(requested_tiers)
            utterances = [
                Utterance("", recording_id, *span, speaker, source="annotations")
                for recording_id, annotation in annotations.items()
                for speaker, spans in annotation.turns.items()
                for span in spans
            ]
            if requested_tiers is None:
                utterances += self._detect_utterances(annotations)
        return self._assign_default_speakers(utterances)

    def _read_annotations(self, requested_tiers: str | None) -> dict[str, RecordingAnnotation]:
        """Read the annotations, with speaker ids that hold for the whole corpus."""
        annotations = read_annotations(
            self._corpus, self._resolve_id, self._durations, self._levels, requested_tiers
        )
        self.used_files |= {
            each.file_name for key, each in annotations.items() if key not in self.skipped
        }
        speaker_ids = unify_speakers({key: set(each.turns) for key, each in annotations.items()})
        active_names = {
            speaker.casefold()
            for annotation in annotations.values()
            for speaker, spans in annotation.turns.items()
            if spans
        }
        # A name that all files share is less informative than utt2spk or directories.
        if len(active_names) == 1 and (
            self._has_recording_speakers()
            or len(set(self._corpus.get_default_speakers().values())) > 1
        ):
            speaker_ids |= {key: "" for key in speaker_ids if key[1].casefold() in active_names}
        renamed_annotations = {}
        for recording_id, annotation in annotations.items():
            turns: dict[str, list[Span]] = {}
            for speaker, spans in annotation.turns.items():
                turns.setdefault(speaker_ids[recording_id, speaker], []).extend(spans)
            renamed_annotations[recording_id] = replace(annotation, turns=turns)
        return renamed_annotations

    def _detect_utterances(self, annotations: Mapping[str, RecordingAnnotation]) -> list[Utterance]:
        """Run VAD on each recording that is not excluded, and keep what `annotations` do not cover."""
        speech = self._detect_speech(sorted(set(self._recording_names) - set(self.skipped)))
        source, utterances = _VAD_SOURCE if self._levels else _NO_AUDIO_SOURCE, []
        for recording_id, spans in speech.items():
            speaker, remainders = "", spans
            if annotation := annotations.get(recording_id):
                remainders = subtract_spans(spans, annotation.speech + annotation.non_speech)
                if len(annotation.turns) > 1:
                    speaker = f"{recording_id}_unknown"
                elif annotation.speech:
                    (speaker,) = annotation.turns
            utterances += [
                Utterance("", recording_id, *span, speaker, source=source) for span in remainders
            ]
        return utterances

    def _detect_speech(self, recording_ids: list[str]) -> dict[str, list[Span]]:
        """Return the result of `_detect_spans` for each of `recording_ids`, which is computed once."""
        new_ids = [key for key in recording_ids if key not in self._speech]
        spans = map_processes(
            self._detect_spans, new_ids, None, chunk_size=_RECORDINGS_PER_VAD_TASK
        )
        self._speech.update(zip(new_ids, spans, strict=True))
        return {key: self._speech[key] for key in recording_ids}

    def _detect_spans(self, recording_id: str) -> list[Span]:
        """Return a recording's VAD segments in seconds, or its whole duration if it has no audio."""
        duration = self._durations[recording_id]
        if not self._audio:
            return [(0.0, duration)]
        log_odds = score_recording(self._audio, recording_id, duration)
        return detect_speech(mute_non_speech(self._levels[recording_id], log_odds))

    def _assign_default_speakers(self, utterances: list[Utterance]) -> list[Utterance]:
        """Give `utterances` without a speaker that of utt2spk, or else infer one; and deduplicate."""
        unlabelled = sorted({utterance for utterance in utterances if not utterance.speaker})
        names = {each.recording: self._recording_names[each.recording] for each in unlabelled}
        unlabelled = [each for each in unlabelled if each.recording not in self.skipped]
        audio = self._audio
        if names and self._has_recording_speakers():
            speakers, audio = self._read_speakers(names, "recording"), None
        elif audio and self._corpus.audio_scp_path:
            speakers = pool_short_recordings(unlabelled)
        elif not (speakers := self._corpus.get_default_speakers()):  # the index lists no audio
            speakers, audio = dict.fromkeys(names, "speaker"), None
        # The tier "Ana" and the directory "ana" are one speaker.
        spellings = {speaker.casefold(): speaker for speaker in sorted(set(speakers.values()))}
        labelled = (
            utterance._replace(
                speaker=spellings.get(utterance.speaker.casefold(), utterance.speaker)
            )
            for utterance in utterances
            if utterance.speaker
        )
        return sorted({*labelled, *infer_speakers(unlabelled, speakers, audio)})

    def _has_recording_speakers(self) -> bool:
        """Return whether there is an utt2spk that is keyed by recording, not by `segments`."""
        return bool(self._corpus.find_file("utt2spk")) and not self._corpus.find_file("segments")

    def _read_speakers(self, names: Mapping[str, str], key_column: str) -> dict[str, str]:
        """Read utt2spk, which must cover every id in `names`. Return an empty dict if it is absent.

        `names` maps ids to original names, and `key_column` is "utterance" or "recording".
        """
        if not (path := self._use_table("utt2spk")):
            return {}
        resolve_id = RecordingIdResolver(names)
        table = read_table(path, f"{key_column} speaker")
        table.columns[key_column] = [resolve_id(name) or name for name in table.columns[key_column]]
        speakers = table.build_mapping(key_column, "speaker")
        if missing_ids := [key for key in names if key not in speakers]:
            raise InputError(
                f"{path} names no speaker for {format_truncated_list(missing_ids)}; "
                f"add a line '{key_column} speaker' for each"
            )
        return {key: convert_name_to_id(speaker) for key, speaker in speakers.items()}

    def _use_table(self, name: str) -> Path | None:
        """Find the corpus's table `name`, and record it in `used_files`."""
        if path := self._corpus.find_file(name):
            self.used_files.add(path.name)
        return path

    def _clip_and_split(self, utterance: Utterance) -> list[Utterance]:
        """Clip `utterance` to its recording, and split it if it is too long. Skip it if it is empty."""
        start = max(utterance.start, 0.0)
        end = min(utterance.end, self._durations.get(utterance.recording, math.inf))
        if end - start < _MIN_UTTERANCE_SECONDS:
            self.skipped[utterance.utterance_id] = (
                f"the utterance from {utterance.start:g} to {utterance.end:g} s is empty"
            )
            return []
        if end - start <= MAX_UTTERANCE_SECONDS:
            return [utterance._replace(start=start, end=end)]
        levels = self._levels.get(utterance.recording)
        if levels is None:
            levels = np.zeros(math.ceil(end / LEVEL_FRAME_SHIFT), np.float16)
        boundaries = split_at_quietest_points(start, end, levels, max_seconds=MAX_UTTERANCE_SECONDS)
        digit_count = len(str(len(boundaries) - 1))
        return [
            utterance._replace(
                utterance_id=f"{utterance.utterance_id}-{part_number:0{digit_count}d}",
                start=part_start,
                end=part_end,
                parent=utterance.utterance_id,
            )
            for part_number, (part_start, part_end) in enumerate(pairwise(boundaries), 1)
        ]
