"""Splitting a file into its audio streams, and choosing the decoder for each by its content.

libsndfile decodes every stream that it reads completely, and PyAV decodes the rest.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import soundfile

from segment import SAMPLE_RATE
from segment.core.errors import InputError
from segment.io.audio_headers import has_pcm_header, split_pcm_streams
from segment.io.audio_tags import skip_tags
from segment.io.audio_types import BLOCK_SAMPLES, AudioBlock, CorruptAudioError
from segment.io.file_view import FileView
from segment.io.flac import split_flac_streams
from segment.io.media_headers import split_media_files
from segment.io.mp3 import has_xing_frame, split_mp3_streams, starts_with_mp3_frames
from segment.io.ogg import is_multiplexed_ogg, split_ogg_streams

_HIGH_RESOLUTION_SUBTYPES = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")
_UNKNOWN_FRAME_COUNT = 1 << 62  # libsndfile reports at least this if the header has no length
_NATIVE_ENCODING = ("WAV", "PCM_16", "FILE", 1, SAMPLE_RATE)
_MP3_FRAME_SAMPLES = 1152
_FREE_FORMAT_MP3_PATTERN = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\0-\x0b]")


class _SequentialSoundFile(soundfile.SoundFile):
    """Disables soundfile's seek after each read, which fails in a FLAC file of unknown length."""

    def seekable(self) -> bool:
        return False


class _Stream(NamedTuple):
    """Part of a file that is decoded by itself. With a `media_format`, it is left to PyAV."""

    view: FileView
    media_format: str | None = None


class AudioDecoder:
    """Decodes `view`. Raises `InputError` if its headers show that it is incomplete.

    After decoding, `is_native` says whether `view` is a whole 16 kHz mono 16-bit WAV file.
    """

    def __init__(self, view: FileView) -> None:
        if not view.size:
            raise InputError("the file is empty; restore it, or remove it")
        self._streams, self.is_native = _split_streams(view), False

    def decode_blocks(self) -> Iterator[AudioBlock]:
        """Yield all the audio from its start. The sample rate and the channel count may change."""
        for view, media_format in self._streams:
            if media_format or (sound := _open_sound_file(view)) is None:
                from segment.io.media import decode_media

                yield from decode_media(view, media_format)
                continue
            with sound:
                encoding = sound.format, sound.subtype, sound.endian, sound.channels
                self.is_native = (
                    view.is_whole_file and (*encoding, sound.samplerate) == _NATIVE_ENCODING
                )
                yield from _read_blocks(sound)


def estimate_duration(view: FileView) -> float:
    """Return the seconds of audio in `view` from its headers, or 0 if they do not say."""
    content = _remove_leading_tags(view)
    # Finding the streams of these would take a pass over much data.
    is_scan_slow = content.read_at(0, 4) == b"fLaC" or (
        starts_with_mp3_frames(content) and not has_xing_frame(content)
    )
    seconds = 0.0
    for stream, media_format in [_Stream(content)] if is_scan_slow else _split_streams(view):
        if media_format or (sound := _open_sound_file(stream)) is None:
            from segment.io.media import read_media_duration

            seconds += read_media_duration(stream)
            continue
        with sound:
            seconds += sound.frames / sound.samplerate if sound.frames < _UNKNOWN_FRAME_COUNT else 0
    return seconds


def _remove_leading_tags(view: FileView) -> FileView:
    return view.select_range(skip_tags(view, 0))


def _split_streams(file: FileView) -> list[_Stream]:
    view = _remove_leading_tags(file)
    header = view.read_at(0, 12)
    if has_pcm_header(header):
        return list(map(_Stream, split_pcm_streams(view)))
    if header.startswith(b"fLaC"):
        return list(map(_Stream, split_flac_streams(view)))
    if header.startswith(b"OggS"):
        links = split_ogg_streams(view)
        return [_Stream(link, "ogg" if is_multiplexed_ogg(link) else None) for link in links]
    if not starts_with_mp3_frames(view):
        if (sound := _open_sound_file(view)) is not None:
            sound.close()
            return [_Stream(view)]
        from segment.io.media import probe_media_format

        if (media_format := probe_media_format(view)) != "mp3":
            return [_Stream(part, media_format) for part in split_media_files(view)]
    # libsndfile stops at the length that it estimates, unless a Xing frame declares the length.
    streams = [
        _Stream(stream, None if has_exact_header else "mp3")
        for stream, has_exact_header in split_mp3_streams(view)
    ]
    if len(streams) == 1 and not streams[0].media_format and has_xing_frame(view):
        return [_Stream(file)]  # libsndfile skips the tags, and reads a whole file faster
    return streams or [_Stream(view, "mp3")]


def _open_sound_file(view: FileView) -> soundfile.SoundFile | None:
    """Open `view` with libsndfile, or return None if libsndfile cannot decode all of it."""
    content = _remove_leading_tags(view) if view.is_whole_file else view
    header = content.read_at(0, 3)
    # libsndfile takes what starts like an MPEG frame for MP3, and its decoder prints the errors.
    is_mp3 = header.startswith(b"\xff")
    if is_mp3 and not (has_xing_frame(content) or _FREE_FORMAT_MP3_PATTERN.match(header)):
        return None
    try:
        if view.is_whole_file:
            # libsndfile closes the descriptor of a file that it rejects, even if asked not to.
            os.lseek(view.descriptor, 0, os.SEEK_SET)
            sound = _SequentialSoundFile(os.dup(view.descriptor))
        else:
            view.seek(0)
            sound = _SequentialSoundFile(view)
    except soundfile.LibsndfileError:
        return None
    if sound.subtype.startswith("MPEG") and not is_mp3:  # in a WAV file, with an estimated length
        sound.close()
        return None
    return sound


def _read_blocks(sound: soundfile.SoundFile) -> Iterator[AudioBlock]:
    """Yield the blocks of `sound`, and then refuse it if it is shorter than its header declares."""
    frame_count, is_high_resolution = 0, sound.subtype in _HIGH_RESOLUTION_SUBTYPES
    # libsndfile stops at the declared length, but asking for more makes it parse trailing bytes.
    while requested_frames := min(BLOCK_SAMPLES, sound.frames - frame_count):
        try:
            samples = sound.read(requested_frames, "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise CorruptAudioError(
                f"the audio is truncated or corrupt ({error.error_string.rstrip('.')})"
            ) from None
        if not len(samples):
            break
        frame_count += len(samples)
        yield AudioBlock(samples, sound.samplerate, is_high_resolution)
    # These declare samples that their codec trims at the start. Their truncation is checked elsewhere.
    tolerance = 2 * _MP3_FRAME_SAMPLES if sound.format in ("MP3", "OGG") else 0
    if frame_count + tolerance < sound.frames < _UNKNOWN_FRAME_COUNT:
        raise CorruptAudioError(
            f"the audio is truncated after {frame_count / sound.samplerate:.2f} s"
        )
