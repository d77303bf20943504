"""Decoding each recording once, to validate it, compute its levels and save a 16 kHz copy."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arrays import Array, FloatArray
from segment.core.errors import InputError, format_truncated_list
from segment.core.limits import MAX_CORPUS_HOURS, MAX_RECORDING_HOURS
from segment.core.parallel import map_processes, map_threads
from segment.corpus.duplicates import find_duplicates
from segment.corpus.index import Recording
from segment.corpus.vad import compute_levels
from segment.io.audio import open_audio, read_header_duration, write_wav
from segment.io.audio_types import NoAudioTrackError
from segment.io.files import compute_digest, write_bytes
from segment.io.pipes import is_pipe, resolve_location
from segment.io.scp_keys import find_stale_entries
from segment.io.wav_archive import read_wav_archive_keys

log = logging.getLogger(__name__)

_RECORDINGS_PER_TASK = 64
_HEADERS_PER_TASK = 1024
_LONG_RECORDING_SECONDS = 60
# A summary file holds this header, then the levels.
_SUMMARY_HEADER_DTYPE = np.dtype(
    [
        ("sample_count", "<i8"),
        ("channel_count", "<i4"),
        ("track_count", "<i4"),
        ("is_native", "?"),
        ("checksum", "S16"),
    ]
)
LEVEL_DTYPE = np.dtype("<f2")


@dataclass(frozen=True)
class DecodedRecording:
    """The summary of a decoded recording.

    `channel_count` and `track_count` are the source's, `checksum` is the digest of the decoded
    samples, and `levels` are their levels in dB per 10 ms. `copy_path` is the 16 kHz mono WAV file,
    or None if the source can be read in place. A valid file that adds no audio to the corpus has a
    `skip_reason` and no samples.
    """

    duration: float
    channel_count: int
    checksum: str
    levels: FloatArray
    copy_path: Path | None
    track_count: int = 1
    skip_reason: str | None = None


def decode_recordings(
    recordings: Mapping[str, Recording], scratch_directory: Path, *, channel: int | None
) -> tuple[dict[str, DecodedRecording], dict[str, str]]:
    """Decode `recordings`, reading `channel` or, if it is None, the mix of all channels.

    Results are cached in `scratch_directory`, so that a resumed run decodes nothing twice.

    Returns
    -------
    decoded
        The readable recordings, by id.
    error_messages
        The error for each unreadable recording, by id.
    """
    sources = {
        recording_id: resolve_location(recording.location, recording.base_directory)
        for recording_id, recording in recordings.items()
        if not is_pipe(recording.location)
    }
    header_durations = map_processes(
        lambda source: read_header_duration(*source),
        list(sources.values()),
        None,
        chunk_size=_HEADERS_PER_TASK,
    )
    validate_durations(dict(zip(sources, header_durations, strict=True)))
    stale_messages = _find_stale_offsets(sources)

    def try_decode(recording_id: str) -> DecodedRecording | str:
        recording = recordings[recording_id]
        cache_key = compute_digest(
            recording_id, recording.location, recording.get_signature(), str(channel)
        )
        try:
            if recording_id in stale_messages:
                raise InputError(stale_messages[recording_id])
            return _decode_recording(recording, scratch_directory / cache_key, channel)
        except NoAudioTrackError as error:
            return _make_skipped_recording(str(error))
        except InputError as error:
            if recording_id not in sources:
                return f"{recording_id}: {error}"
            return f"{recording.base_directory / recording.location}: {error}"

    results = _decode_in_parallel(try_decode, list(recordings), header_durations)
    decoded, error_messages = {}, {}
    for recording_id, result in zip(recordings, results, strict=True):
        if isinstance(result, str):
            error_messages[recording_id] = result
        else:
            decoded[recording_id] = result
    decoded |= _skip_duplicates(recordings, decoded)
    _log_unused_audio(recordings, decoded)
    validate_durations({recording_id: audio.duration for recording_id, audio in decoded.items()})
    if channel:
        _validate_channel(channel, decoded)
    return decoded, error_messages


def validate_durations(durations: Mapping[str, float]) -> None:
    """Raise `InputError` if `durations`, in seconds by recording id, exceed the size limits."""
    max_seconds = 3600 * MAX_RECORDING_HOURS
    if long_ids := [key for key, seconds in durations.items() if seconds > max_seconds]:
        raise InputError(
            f"{format_truncated_list(long_ids)}: longer than the limit of {MAX_RECORDING_HOURS} hours; "
            "split it into shorter recordings"
        )
    if (total_hours := sum(durations.values()) / 3600) > MAX_CORPUS_HOURS:
        raise InputError(
            f"the corpus has {total_hours:.0f} hours, over the limit of {MAX_CORPUS_HOURS}; use a subset"
        )


def _find_stale_offsets(sources: Mapping[str, tuple[Path, int]]) -> dict[str, str]:
    """Return an error message for each id whose archive and offset hold another id's audio."""
    offsets_by_path: dict[Path, dict[str, int]] = defaultdict(dict)
    for recording_id, (path, offset) in sources.items():
        if offset:
            offsets_by_path[path][recording_id] = offset
    messages: dict[str, str] = {}
    for path, offsets in offsets_by_path.items():
        messages |= find_stale_entries(offsets, read_wav_archive_keys(path))
    return messages


def _make_skipped_recording(reason: str) -> DecodedRecording:
    return DecodedRecording(0.0, 1, "", np.zeros(0, LEVEL_DTYPE), None, skip_reason=reason)


def _skip_duplicates(
    recordings: Mapping[str, Recording], decoded: Mapping[str, DecodedRecording]
) -> dict[str, DecodedRecording]:
    """Return a replacement for each file whose sound another holds. An scp file's entries all stay."""
    paths = {
        key: recordings[key].name
        for key, audio in decoded.items()
        if recordings[key].name == recordings[key].location and not audio.skip_reason
    }
    originals = find_duplicates(paths, {key: decoded[key].levels for key in paths})
    return {
        key: _make_skipped_recording(f"its sound is also in {paths[original_id]}")
        for key, original_id in originals.items()
    }


def _log_unused_audio(
    recordings: Mapping[str, Recording], decoded: Mapping[str, DecodedRecording]
) -> None:
    """Name the recordings that are skipped, and those of which only one audio track is read."""
    if reasons := [
        f"{recordings[key].name} ({audio.skip_reason})"
        for key, audio in decoded.items()
        if audio.skip_reason
    ]:
        log.warning("not used: %s", format_truncated_list(reasons))
    if names := [recordings[key].name for key, audio in decoded.items() if audio.track_count > 1]:
        log.warning(
            "only the default audio track of %s is read; to use another, extract it to a WAV file",
            format_truncated_list(names),
        )


def _decode_in_parallel(
    decode: Callable[[str], DecodedRecording | str],
    recording_ids: list[str],
    header_durations: Collection[float],
) -> list[DecodedRecording | str]:
    """Map `decode` over `recording_ids`: in threads if the mean duration is long, else in processes.

    A long recording spends its time in the decoder, which releases the GIL. A short one spends it
    mostly in Python, which threads cannot run in parallel.
    """
    mean_seconds = sum(header_durations) / max(len(header_durations), 1)
    if mean_seconds > _LONG_RECORDING_SECONDS:
        return map_threads(decode, recording_ids, "decoding")
    return map_processes(decode, recording_ids, "decoding", chunk_size=_RECORDINGS_PER_TASK)


def _validate_channel(channel: int, decoded: Mapping[str, DecodedRecording]) -> None:
    """Raise `InputError` if a recording lacks `channel`. Mono ones are exempt, unless all are mono."""
    multichannel = {
        key: audio for key, audio in decoded.items() if audio.channel_count > 1
    } or decoded
    if invalid_ids := [
        key for key, audio in multichannel.items() if audio.channel_count <= channel
    ]:
        raise InputError(
            f"--channel {channel} does not exist in {format_truncated_list(invalid_ids)}; "
            "channels are numbered from 0"
        )


def _decode_recording(
    recording: Recording, cache_stem: Path, channel: int | None
) -> DecodedRecording:
    """Load the summary cached at `cache_stem`, decoding `recording` first if the cache is incomplete."""
    summary_path, copy_path = cache_stem.with_suffix(".levels"), cache_stem.with_suffix(".wav")
    is_cached = summary_path.exists() and (
        copy_path.exists() or np.fromfile(summary_path, _SUMMARY_HEADER_DTYPE, 1)["is_native"]
    )
    if not is_cached:
        write_bytes(summary_path, _convert_recording(recording, copy_path, channel))
    summary = summary_path.read_bytes()
    header = np.frombuffer(summary, _SUMMARY_HEADER_DTYPE, 1)[0]
    sample_count, channel_count, track_count, is_native, checksum = header.item()
    return DecodedRecording(
        sample_count / SAMPLE_RATE,
        channel_count,
        checksum.decode(),
        np.frombuffer(summary, LEVEL_DTYPE, offset=_SUMMARY_HEADER_DTYPE.itemsize),
        None if is_native else copy_path,
        track_count,
    )


def _convert_recording(recording: Recording, copy_path: Path, channel: int | None) -> bytes:
    """Write `recording` to `copy_path`, unless it can be read in place, and return its summary."""
    block_summaries: list[tuple[int, str, FloatArray]] = []

    def summarize_blocks(blocks: Iterator[Array]) -> Iterator[Array]:
        for block in blocks:
            block_summaries.append((len(block), compute_digest(block.data), compute_levels(block)))
            yield block

    with open_audio(
        recording.location,
        recording.base_directory,
        channel=channel,
        scratch_directory=copy_path.parent,
    ) as audio:
        # An scp line cannot hold every path, and Kaldi parses some endings as an offset or a range.
        is_native = (
            audio.is_native
            and recording.location.lower().endswith(".wav")
            and str(recording.base_directory / recording.location).isprintable()
        )
        if is_native:
            for _ in summarize_blocks(audio.blocks):
                pass
        else:
            write_wav(copy_path, summarize_blocks(audio.blocks))
    sample_counts, checksums, block_levels = zip(*block_summaries, strict=True)
    header = np.array(
        (
            sum(sample_counts),
            audio.channel_count,
            audio.track_count,
            is_native,
            compute_digest(*checksums),
        ),
        _SUMMARY_HEADER_DTYPE,
    )
    return header.tobytes() + b"".join(
        levels.astype(LEVEL_DTYPE).tobytes() for levels in block_levels
    )
