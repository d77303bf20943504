"""Stage 0 for the files or arrays that a Python caller gives."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arguments import validate_positive_number
from segment.core.arrays import Array, FloatArray, IntArray
from segment.core.blocks import split_into_blocks
from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.core.limits import FRAME_SHIFT_RANGE
from segment.core.parallel import map_threads
from segment.core.spool import ArraySpool, SpooledArray
from segment.core.transcripts import TranscriptSpan
from segment.core.utterances import UtteranceTable
from segment.corpus.decode import LEVEL_DTYPE, validate_durations
from segment.corpus.feature_options import FeatureOptions
from segment.corpus.index import CorpusIndex
from segment.corpus.matrices import validate_matrices
from segment.corpus.speaker_inference import infer_speakers
from segment.corpus.transcripts import clean_transcripts
from segment.corpus.user_features import UserFeatures, locate_frames
from segment.corpus.utterances import UtteranceBuilder
from segment.corpus.vad import compute_levels
from segment.corpus.without_audio import compute_matrix_duration
from segment.io.audio import convert_audio, read_audio, read_header_duration
from segment.io.audio_types import BLOCK_SAMPLES
from segment.io.matrices import convert_to_matrix

FileOrArray = str | os.PathLike[str] | Array
Recordings = Iterable[FileOrArray]
Transcripts = Sequence[str | Sequence[tuple[float, float, str]] | None]
_MAX_CHANNEL_COUNT = 8


class CallerRecording(NamedTuple):
    """One of the caller's recordings, the id of its speaker, and whether the caller named that."""

    content: Path | Array
    speaker: str
    is_speaker_given: bool


class SpooledAudio:
    """The `AudioSource` of decoded recordings in `spool`."""

    def __init__(self, spool: ArraySpool, recordings: Mapping[str, SpooledArray]) -> None:
        self._spool, self._recordings = spool, recordings

    def read_spans(self, recording: str, starts: FloatArray, ends: FloatArray) -> list[IntArray]:
        """Read int16 spans of `recording`, given in seconds. Outside the recording, samples are 0."""
        spans = []
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            first, last = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
            samples = self._spool.read_array(
                self._recordings[recording], slice(max(first, 0), last)
            )
            span, left_padding = np.zeros(last - first, samples.dtype), max(-first, 0)
            span[left_padding : left_padding + len(samples)] = samples
            spans.append(span)
        return spans


@dataclass(frozen=True)
class MemoryCorpus:
    """Utterances with either `audio` or `features`, and the `spool` that holds large arrays."""

    utterance_table: UtteranceTable
    spool: ArraySpool
    audio: SpooledAudio | None = None
    features: UserFeatures | None = None
    transcripts: Sequence[TranscriptSpan] = ()


def list_recordings(
    recordings: Recordings, speakers: Sequence[object] | None, *, are_features: bool
) -> dict[str, CallerRecording]:
    """Give the caller's `recordings` and `speakers` ids that sort in the caller's order."""
    is_one_array = isinstance(recordings, np.ndarray) and recordings.ndim == 1 + are_features
    if is_one_array or isinstance(recordings, str | os.PathLike):
        raise InputError("give a list of recordings; put a single one in brackets")
    contents = [
        Path(each) if isinstance(each, str | os.PathLike) else np.asarray(each)
        for each in recordings
    ]
    if not contents:
        raise InputError("the list of recordings is empty; check the paths that made it")
    is_speaker_given = speakers is not None
    if speakers is None:
        speakers = [each.absolute().parent if isinstance(each, Path) else "" for each in contents]
    if len(speakers) != len(contents):
        raise InputError(f"there are {len(contents)} recordings but {len(speakers)} speakers")
    for path in (each for each in contents if isinstance(each, Path)):
        if are_features:
            raise InputError(f"{path} is a file, but frame_shift is for arrays")
        if not path.is_file():
            raise InputError(f"{path} is not a file")
    speaker_ids = {name: f"{index:07d}" for index, name in enumerate(dict.fromkeys(speakers))}
    digit_count = len(str(len(contents) - 1))
    return {
        f"recordings[{index:0{digit_count}d}]": CallerRecording(
            content, speaker_ids[speaker], is_speaker_given
        )
        for index, (content, speaker) in enumerate(zip(contents, speakers, strict=True))
    }


def list_transcripts(
    transcripts: Transcripts, recording_ids: Sequence[str]
) -> list[TranscriptSpan]:
    """Convert the caller's `transcripts`, one for each of `recording_ids`, to spans."""
    if isinstance(transcripts, str | os.PathLike | Mapping) or len(transcripts) != len(
        recording_ids
    ):
        raise InputError(
            f"transcripts must be a list with an item for each of the {len(recording_ids)} recordings: "
            "its text, a list of (start, end, text), or None"
        )
    spans = []
    for index, (recording_id, item) in enumerate(zip(recording_ids, transcripts, strict=True)):
        location = f"transcripts[{index}]"
        if item is None or (isinstance(item, float) and np.isnan(item)):  # as pandas marks no value
            continue
        try:
            for start, end, text in [(0, np.inf, item)] if isinstance(item, str) else item:
                spans.append(
                    TranscriptSpan(recording_id, float(start), float(end), str(text), location)
                )
        except (TypeError, ValueError):
            raise InputError(
                f"{location} must be text, a list of (start, end, text), or None"
            ) from None
    if not (spans := clean_transcripts(spans, {})):
        raise InputError("the transcripts have no words; give the text of some recordings")
    return spans


def load_audio_corpus(
    recordings: Mapping[str, CallerRecording], sample_rate: int, spool: ArraySpool
) -> MemoryCorpus:
    """Decode `recordings`, whose arrays have `sample_rate`, into `spool`, and find their speech."""
    validate_positive_number(sample_rate, "sample_rate")

    def estimate_duration(content: Path | Array) -> float:
        if isinstance(content, Path):
            return read_header_duration(content)
        return content.shape[0] / sample_rate if content.ndim else 0

    def decode_recording(recording_id: str) -> tuple[SpooledArray, FloatArray]:
        content = recordings[recording_id].content
        samples = read_samples(content, sample_rate, recording_id)
        blocks = split_into_blocks(len(samples), BLOCK_SAMPLES)
        levels = np.concatenate([compute_levels(samples[rows]) for rows in blocks])
        return spool.append_array(samples), levels.astype(LEVEL_DTYPE)

    validate_durations({key: estimate_duration(each.content) for key, each in recordings.items()})
    results = dict(zip(recordings, map_threads(decode_recording, list(recordings)), strict=True))
    spooled = {key: samples for key, (samples, _) in results.items()}
    durations = {key: samples.shape[0] / SAMPLE_RATE for key, samples in spooled.items()}
    levels, audio = {key: each[1] for key, each in results.items()}, SpooledAudio(spool, spooled)
    return MemoryCorpus(_find_utterances(recordings, durations, levels, audio), spool, audio=audio)


def load_feature_corpus(
    recordings: Mapping[str, CallerRecording], options: FeatureOptions, spool: ArraySpool
) -> MemoryCorpus:
    """Validate `recordings` as feature matrices, all of whose frames count as speech."""
    frame_shift, (min_shift, max_shift) = options.frame_shift or 0, FRAME_SHIFT_RANGE
    if not min_shift <= frame_shift <= max_shift:
        raise InputError(
            f"frame_shift must be {min_shift} to {max_shift} seconds, not {frame_shift:g}"
        )

    def load_matrix(recording_id: str) -> Array:
        return convert_to_matrix(np.asarray(recordings[recording_id].content), recording_id)

    frame_counts = validate_matrices(recordings, load_matrix, "the features")
    timing = {"frame_shift": frame_shift, "frame_offset": options.frame_offset}
    durations = {
        key: compute_matrix_duration(count, **timing) for key, count in frame_counts.items()
    }
    validate_durations(durations)
    table = _find_utterances(recordings, durations, {}, None)
    ranges = [
        locate_frames(key, frame_counts[key], start, end - start, **timing)
        for key, start, end, _ in table.utterances.to_rows()
    ]
    return MemoryCorpus(
        table, spool, features=UserFeatures(table, frame_shift, ranges, load_matrix)
    )


def read_samples(content: FileOrArray, sample_rate: int, name: str) -> IntArray:
    """Return a file, or an array at `sample_rate` that errors call `name`, as 16 kHz mono int16."""
    if isinstance(content, str | os.PathLike):
        return read_audio(Path(content))
    array = np.asarray(content)
    is_valid_shape = array.ndim == 1 or (
        array.ndim == 2 and 0 < array.shape[1] <= _MAX_CHANNEL_COUNT
    )
    if not is_valid_shape or array.dtype.kind not in "fiu":
        raise InputError(
            f"{name}: {array.dtype} of shape {array.shape} is not samples; channels come last, "
            "and features need frame_shift"
        )
    full_scale = min(np.iinfo(array.dtype).max + 1, 2**31) if array.dtype.kind == "i" else 1
    channels = (array / full_scale).astype(np.float32)
    try:
        samples = convert_audio(channels[:, None] if array.ndim == 1 else channels, sample_rate)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not len(samples):
        raise InputError(f"{name} has no samples; remove it")
    return samples


def _find_utterances(
    recordings: Mapping[str, CallerRecording],
    durations: Mapping[str, float],
    levels: Mapping[str, FloatArray],
    audio: SpooledAudio | None,
) -> UtteranceTable:
    """Find the utterances as for a corpus directory without any table, to the precision of `segments`."""
    empty_index, names = CorpusIndex(Path("recordings"), [], {}), {key: key for key in recordings}
    builder = UtteranceBuilder(empty_index, names, durations, levels, {}, audio)
    speakers = {key: each.speaker for key, each in recordings.items()}
    is_given = any(each.is_speaker_given for each in recordings.values())
    utterances = infer_speakers(
        builder.build_utterances(None), speakers, None if is_given else audio
    )
    utterances.sort(key=lambda each: (each.recording, each.start, each.end))
    rows = (
        (each.recording, round(each.start, 7), round(each.end, 7), each.speaker)
        for each in utterances
    )
    return UtteranceTable([each.utterance_id for each in utterances], Intervals.from_rows(rows))
