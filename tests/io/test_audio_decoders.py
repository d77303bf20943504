"""Files that are concatenated, tagged or truncated, or whose header declares a wrong length."""

import struct

import numpy as np
import pytest
import soundfile
import soxr

from segment.io.audio import read_audio, read_header_duration
from segment.io.audio_headers import split_pcm_streams
from segment.io.file_view import FileView
from tests.helpers import expect_error, write_audio
from tests.io.media_helpers import concatenate_files, measure_delay

PCM_FORMATS = [{"format": name} for name in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU")]
PCM_FORMATS += [{"format": "WAV", "endian": "BIG"}, {"format": "AU", "endian": "LITTLE"}]
MP3 = {"format": "MP3"}
ALL_FORMATS = [
    *PCM_FORMATS,
    {"format": "NIST"},
    {"format": "NIST", "subtype": "ULAW"},
    {"format": "FLAC"},
    {"format": "OGG"},
    {"format": "OGG", "subtype": "OPUS"},
    MP3,
]
ID3V1_TAG = b"TAG" + 125 * b"x"
ID3V2_TAG = b"ID3\3\0\0\0\0\x40\0" + bytes(8192)
LIST_CHUNK = b"LIST" + struct.pack("<I", 8000) + b"INFO" + 7996 * b"x"


@pytest.fixture
def encode_audio(tmp_path):
    def encode_samples(samples, rate=16000, **options):
        return write_audio(tmp_path / "source", samples, rate, **options).read_bytes()

    return encode_samples


@pytest.fixture
def decode_bytes(tmp_path):
    return lambda *contents: read_audio(concatenate_files(tmp_path / "take", *contents))


@pytest.mark.parametrize("options", ALL_FORMATS, ids=str)
def test_concatenated_files_give_both_recordings(
    encode_audio, decode_bytes, speech_samples, options
):
    first = encode_audio(speech_samples, **options)
    second = encode_audio(np.tile(speech_samples[::-1, None], 2), 24000, **options)
    expected = np.concatenate([decode_bytes(first), decode_bytes(second)])
    np.testing.assert_array_equal(decode_bytes(first, second), expected)
    assert len(expected) == pytest.approx(len(speech_samples) * 5 / 3, abs=1)


@pytest.mark.parametrize("options", ALL_FORMATS, ids=str)
def test_tags_change_no_samples(encode_audio, decode_bytes, speech_samples, options):
    content = encode_audio(speech_samples, **options)
    for parts in (ID3V2_TAG, content), (content, ID3V1_TAG), (content, ID3V2_TAG):
        np.testing.assert_array_equal(decode_bytes(*parts), decode_bytes(content))


@pytest.mark.parametrize("options", ALL_FORMATS, ids=str)
def test_truncated_file_is_refused(encode_audio, decode_bytes, speech_samples, options):
    content = encode_audio(speech_samples, **options)
    for fraction in 0.5, 0.96:
        with expect_error("take", "truncated"):
            decode_bytes(content[: int(fraction * len(content))])


@pytest.mark.parametrize("options", [{"format": "OGG"}, MP3], ids=str)
def test_truncated_first_stream_is_refused(encode_audio, decode_bytes, speech_samples, options):
    content = encode_audio(speech_samples, **options)
    with expect_error("take", "truncated"):
        decode_bytes(content[: len(content) // 2], content)


def test_ogg_whose_length_includes_trimmed_start_is_read(
    encode_audio, decode_bytes, speech_samples, monkeypatch
):
    content = encode_audio(speech_samples, format="OGG")
    monkeypatch.setattr(soundfile.SoundFile, "frames", len(speech_samples) + 104)
    assert len(decode_bytes(content)) == len(speech_samples)


@pytest.mark.parametrize("options", PCM_FORMATS, ids=str)
@pytest.mark.parametrize("declared_count", [0, 16000])
def test_short_header_gives_whole_audio(
    encode_audio, decode_bytes, speech_samples, options, declared_count
):
    content = encode_audio(speech_samples, **options)
    header_bytes = len(content) - 2 * len(speech_samples)
    header = encode_audio(speech_samples[:declared_count], **options)[:header_bytes]
    np.testing.assert_array_equal(
        decode_bytes(header, content[header_bytes:]), decode_bytes(content)
    )


def test_short_flac_header_gives_whole_audio(encode_audio, decode_bytes, speech_samples):
    content = encode_audio(speech_samples, format="FLAC")
    actual = decode_bytes(content[:22], struct.pack(">I", 16000), content[26:])
    np.testing.assert_array_equal(actual, decode_bytes(content))


@pytest.mark.parametrize("data_bytes", [None, 0, 32000, 0xFFFFFFFF])
def test_wav_metadata_is_not_read_as_sound(encode_audio, decode_bytes, speech_samples, data_bytes):
    content = encode_audio(speech_samples, format="WAV")
    size_field = content[40:44] if data_bytes is None else struct.pack("<I", data_bytes)
    actual = decode_bytes(content[:40], size_field, content[44:], LIST_CHUNK, ID3V1_TAG)
    np.testing.assert_array_equal(actual, decode_bytes(content))


def test_wave64_metadata_is_not_read_as_sound(encode_audio, decode_bytes, speech_samples):
    content = encode_audio(speech_samples[:32000], format="W64")
    chunk = b"list" + bytes(12) + struct.pack("<Q", 8024) + 8000 * b"x"
    assert len(decode_bytes(content, chunk)) == 32000


@pytest.mark.parametrize("declared_bytes", [32000, 0xFFFFFFFF])
def test_wav_over_4_gib_is_read_to_its_end(encode_audio, tmp_path, declared_bytes):
    header, data_bytes = encode_audio(np.zeros(0), format="WAV"), (1 << 32) + 32000
    with (tmp_path / "a.wav").open("w+b", buffering=0) as file:
        file.write(header[:40] + struct.pack("<I", declared_bytes) + 20000 * b"\1\2")
        file.seek(44 + data_bytes - 2)  # the file is sparse
        file.write(b"\7\0" + LIST_CHUNK)
        (stream,) = split_pcm_streams(FileView.from_descriptor(file.fileno()))
        with soundfile.SoundFile(stream) as sound:
            sound.seek(data_bytes // 2 - 1)
            assert sound.read(dtype="int16").tolist() == [7]
    assert read_header_duration(tmp_path / "a.wav") == data_bytes / 32000


def test_truncated_wav_over_2_gib_is_refused(encode_audio, decode_bytes, speech_samples):
    content = encode_audio(speech_samples, format="WAV")
    with expect_error("take", "truncated"):
        decode_bytes(content[:40], struct.pack("<I", 3_000_000_000), content[44:])


@pytest.mark.parametrize("padding", [(48000, 0), (0, 48000)])
@pytest.mark.parametrize("prefix", [b"", ID3V2_TAG, bytes(500)], ids=["bare", "tag", "zeros"])
def test_mp3_without_xing_frame_is_read_whole(
    encode_audio, decode_bytes, tmp_path, speech_samples, padding, prefix
):
    samples = np.pad(speech_samples, padding)
    content = encode_audio(soxr.resample(samples, 16000, 44100), 44100, **MP3)
    frames = content[content.index(b"\xff\xfb", 200) :]
    actual = decode_bytes(prefix, frames, ID3V1_TAG)
    assert len(actual) == pytest.approx(len(samples), abs=1000)
    assert 0 <= measure_delay(actual, samples, 3.5) < 0.03
    assert read_header_duration(tmp_path / "take") == pytest.approx(len(samples) / 16000, abs=0.3)
    assert len(decode_bytes(prefix, frames, ID3V1_TAG, prefix, frames)) == pytest.approx(
        2 * len(actual), abs=1
    )
    with expect_error("take", "corrupt"):
        decode_bytes(frames[:9000], bytes(9000), frames[18000:])


def test_tagged_mp3_files_keep_their_times_when_concatenated(
    encode_audio, decode_bytes, speech_samples
):
    contents = [encode_audio(samples, **MP3) for samples in (speech_samples[::-1], speech_samples)]
    actual = decode_bytes(*(ID3V2_TAG + content + ID3V1_TAG for content in contents))
    assert measure_delay(actual, speech_samples, 1) == pytest.approx(len(speech_samples) / 16000)
