"""Compressed audio and the sound of video files."""

import sys

import numpy as np
import pytest

from segment.io.audio import open_audio, read_audio, read_header_duration
from segment.io.media_timeline import TimedFrame, align_frames
from tests.helpers import expect_error, run_command, write_audio
from tests.io.media_helpers import concatenate_files, measure_delay, write_media

VIDEO_FORMATS = [
    ("mp4", "aac", "mpeg4"),
    ("mov", "pcm_s16le", "mpeg4"),
    ("3gp", "aac", "mpeg4"),
    ("mkv", "flac", "mpeg4"),
    ("webm", "libopus", "libvpx"),
    ("mpg", "mp2", "mpeg1video"),
    ("mts", "ac3", "mpeg2video"),
]
SIZED_FORMATS = [
    ("m4a", "aac", None),
    ("m4a", "alac", None),
    ("wma", "wmav2", None),
    ("avi", "pcm_u8", "mpeg4"),
    ("flv", "aac", None),
    ("mkv", "flac", "mpeg4"),
    ("mp4", "aac", "mpeg4"),
]


@pytest.mark.parametrize(("suffix", "codec", "video_codec"), VIDEO_FORMATS + SIZED_FORMATS)
def test_media_is_decoded_by_content(tmp_path, speech_samples, suffix, codec, video_codec):
    path = write_media(tmp_path / f"a.{suffix}", speech_samples, codec, video_codec=video_codec)
    actual = read_audio(path.rename(tmp_path / "a.wav"))
    assert len(actual) == pytest.approx(len(speech_samples), abs=1000)
    tolerance = 0.05 if suffix in ("wma", "flv") else 0.011  # these do not declare their delay
    assert measure_delay(actual, speech_samples, 3.5) == pytest.approx(0, abs=tolerance)


@pytest.mark.parametrize(("suffix", "codec", "video_codec"), VIDEO_FORMATS)
def test_late_start_and_gap_keep_player_times(tmp_path, speech_samples, suffix, codec, video_codec):
    # MOV has no timestamps for uncompressed audio.
    codec = "alac" if codec.startswith("pcm") else codec
    path = tmp_path / f"a.{suffix}"
    write_media(path, speech_samples, codec, video_codec=video_codec, delays={0: 0.5, 2.5: 0.7})
    actual = [measure_delay(read_audio(path), speech_samples, start) for start in (0.3, 3.5)]
    assert actual == pytest.approx([0.5, 1.2], abs=0.011)


def test_timestamp_jitter_and_clock_reset_change_no_samples():
    times = np.tile(np.arange(200) * 0.02, 2)
    times[1:] += np.random.default_rng(0).uniform(-0.02, 0.02, 399)
    frames = [TimedFrame(np.ones((320, 1), np.float32), 16000, time) for time in times]
    actual = np.concatenate([frame.samples for frame in align_frames(frames, 0, 600)])
    assert actual.all() and len(actual) == pytest.approx(400 * 320, abs=480)


@pytest.mark.parametrize(("suffix", "codec", "video_codec"), SIZED_FORMATS)
def test_truncated_media_is_refused(tmp_path, speech_samples, suffix, codec, video_codec):
    path = write_media(tmp_path / f"a.{suffix}", speech_samples, codec, video_codec=video_codec)
    content = path.read_bytes()
    for byte_count in len(content) // 2, len(content) - 100:
        with expect_error(path.name, "truncated"):
            read_audio(concatenate_files(path, content[:byte_count]))
    with expect_error(path.name):
        read_audio(concatenate_files(path, content[: len(content) // 2].ljust(len(content), b"\0")))


@pytest.mark.parametrize("suffix", ["m4a", "aac"])
def test_overwritten_packets_are_refused(tmp_path, speech_samples, suffix):
    content = write_media(tmp_path / f"a.{suffix}", speech_samples, "aac").read_bytes()
    path = concatenate_files(tmp_path / "b", content[:9000], bytes(9000), content[18000:])
    with expect_error("b: ", "corrupt"):
        read_audio(path)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("aac", "aac"), ("mts", "mp2"), ("m4a", "aac"), ("wma", "wmav2")]
)
def test_sample_rate_and_layout_may_change(tmp_path, speech_samples, suffix, codec):
    reversed_samples = speech_samples[::-1]
    first = write_media(tmp_path / f"a.{suffix}", speech_samples, codec, rate=32000)
    second = write_media(tmp_path / f"b.{suffix}", np.tile(reversed_samples[:, None], 2), codec)
    actual = read_audio(concatenate_files(tmp_path / "c", first.read_bytes(), second.read_bytes()))
    assert measure_delay(actual, speech_samples, 3.5) == pytest.approx(0, abs=0.1)
    expected_delay = len(speech_samples) / 16000
    assert measure_delay(actual, reversed_samples, 3.5) == pytest.approx(expected_delay, abs=0.15)


def test_tags_between_aac_streams_are_skipped(tmp_path, speech_samples):
    path = write_media(tmp_path / "a.aac", speech_samples, "aac")
    content = b"ID3\3\0\0\0\0\x40\0" + bytes(8192) + path.read_bytes() + b"TAG" + bytes(125)
    actual = read_audio(concatenate_files(tmp_path / "b", content, content))
    assert len(actual) == pytest.approx(2 * len(read_audio(path)), abs=1)


def test_eight_channels_are_decoded(tmp_path, speech_samples):
    path = write_media(tmp_path / "a.m4a", np.tile(speech_samples[:, None], 8), "aac")
    assert measure_delay(read_audio(path), speech_samples, 1) == 0


def test_amr_pauses_keep_their_duration(tmp_path):
    speech_frame, comfort_noise_frame, empty_frame = (
        b"\x3c" + bytes(31),
        b"\x44" + bytes(5),
        b"\x7c",
    )
    pause = 10 * (comfort_noise_frame + 4 * empty_frame)
    path = concatenate_files(tmp_path / "a.amr", b"#!AMR\n", *2 * [pause, 50 * speech_frame])
    assert len(read_audio(path)) == 4 * 16000


def test_tag_that_is_not_utf8_is_ignored(tmp_path, speech_samples):
    path = write_media(tmp_path / "a.avi", speech_samples, "pcm_s16le", rate=16000)
    path.write_bytes(path.read_bytes().replace(b"Title", b"Titl\xe9"))
    assert len(read_audio(path)) == len(speech_samples)


def test_audio_tracks_are_counted(tmp_path, speech_samples):
    write_media(tmp_path / "a.mkv", speech_samples, "flac", track_count=2)
    with open_audio("a.mkv", tmp_path, channel=None, scratch_directory=tmp_path) as audio:
        assert (audio.track_count, sum(map(len, audio.blocks))) == (2, len(speech_samples))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile b.mts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{directory}/b.mts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlist_does_not_open_other_files(tmp_path, speech_samples, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_media(tmp_path / "b.mts", speech_samples, "mp2")
    (tmp_path / "a.mp4").write_text(playlist.format(directory=tmp_path))
    with expect_error("a.mp4", "not readable as audio"):
        read_audio(tmp_path / "a.mp4")


@pytest.mark.parametrize("suffix", ["aac", "m4a"])
def test_header_duration_is_right_after_leading_silence(tmp_path, speech_samples, suffix):
    samples = np.pad(speech_samples, (160000, 0))
    path = write_media(tmp_path / f"a.{suffix}", samples, "aac")
    assert read_header_duration(path) == pytest.approx(len(samples) / 16000, abs=0.1)


def test_pyav_is_not_imported_for_libsndfile_formats(tmp_path, speech_samples):
    for suffix in "wav", "flac", "ogg", "mp3":
        write_audio(tmp_path / f"a.{suffix}", speech_samples)
    code = (
        "import sys, pathlib, segment.io.audio as audio\n"
        "for path in pathlib.Path(sys.argv[1]).glob('a.*'):\n"
        "    audio.read_header_duration(path), audio.read_audio(path)\n"
        "print('av' in sys.modules)"
    )
    assert run_command(sys.executable, "-c", code, tmp_path).strip() == "False"
