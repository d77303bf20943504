"""Decoding recordings of every format in stage 0."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from segment.core.limits import MAX_UTTERANCE_SECONDS
from segment.corpus.decode import decode_recordings
from segment.corpus.index import Recording
from tests.helpers import (
    expect_error,
    read_rows,
    read_utterances,
    require_dependency,
    run_command,
    write_audio,
)
from tests.io.media_helpers import write_media


def read_decoded_audio(data_directory):
    """Return the samples of each recording, as later stages read them."""
    wav_paths = dict(
        line.split(maxsplit=1) for line in (data_directory / "wav.scp").read_text().splitlines()
    )
    recordings = {key: soundfile.read(Path(path)) for key, path in wav_paths.items()}
    assert {rate for _, rate in recordings.values()} == {16000}
    return {key: samples for key, (samples, _) in recordings.items()}


def compute_correlation(actual, expected):
    assert abs(len(actual) - len(expected)) <= 2
    sample_count = min(len(actual), len(expected))
    return np.corrcoef(actual[:sample_count], expected[:sample_count])[0, 1]


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.WAV", 16000, {"subtype": "PCM_16"}),
        ("a.wav", 44100, {"subtype": "PCM_24"}),
        ("a.wav", 96000, {"subtype": "FLOAT"}),
        ("a.wav", 48000, {"format": "WAVEX"}),
        ("a.wav", 22050, {"format": "RF64"}),
        ("a.wav", 8000, {"subtype": "ULAW"}),
        ("a.Flac", 22050, {}),
        ("a.ogg", 32000, {}),
        ("a.opus", 48000, {"format": "OGG", "subtype": "OPUS"}),
        ("a.MP3", 44100, {}),
        ("a.sph", 8000, {"format": "NIST"}),
        ("a.wav", 16000, {"format": "NIST", "endian": "BIG"}),
        ("a.aiff", 11025, {}),
    ],
)
@pytest.mark.parametrize("channel_count", [1, 2])
def test_all_formats_decode_to_same_samples(
    prepare_data, corpus_directory, speech_samples, name, rate, options, channel_count
):
    samples = np.tile(soxr.resample(speech_samples, 16000, rate)[:, None], channel_count)
    write_audio(corpus_directory / name, 0.8 * samples, rate, **options)
    actual = read_decoded_audio(prepare_data(corpus_directory))["a"]
    assert compute_correlation(actual, speech_samples) > 0.95


@pytest.mark.parametrize("suffix", ["mp3", "flac", "opus", "ogg", "wav"])
def test_ffmpeg_streams_are_decoded_completely(
    prepare_data, corpus_directory, tmp_path, speech_samples, suffix
):
    require_dependency(shutil.which("ffmpeg"), "ffmpeg")
    source = write_audio(tmp_path / "source.wav", speech_samples)
    command = f'ffmpeg -v error -i "$0" -ar 48000 -f {suffix} - | cat >"$1"'
    run_command("bash", "-c", command, source, corpus_directory / f"a.{suffix}")
    assert len(read_decoded_audio(prepare_data(corpus_directory))["a"]) == pytest.approx(
        len(speech_samples), abs=1600
    )


def test_channels_are_averaged_or_selected(prepare_data, corpus_directory, speech_samples):
    left, right = speech_samples, speech_samples[::-1]
    write_audio(corpus_directory / "a.wav", np.stack([left, right], axis=1))
    for channel, expected in (None, left + right), (0, left), (1, right):
        actual = read_decoded_audio(prepare_data(corpus_directory, channel=channel))["a"]
        assert compute_correlation(actual, expected) > 0.999
    with expect_error("--channel 2", "in a"):
        prepare_data(corpus_directory, channel=2)


@pytest.mark.parametrize("gain", [32768, 1e-4])
def test_float_audio_keeps_precision_at_any_scale(
    prepare_data, corpus_directory, speech_samples, gain
):
    write_audio(corpus_directory / "a.wav", gain * speech_samples, subtype="FLOAT")
    actual = read_decoded_audio(prepare_data(corpus_directory))["a"]
    assert compute_correlation(actual, speech_samples) > 0.9999


@pytest.mark.parametrize("placeholder", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_wav_with_placeholder_size_is_decoded_completely(
    prepare_data, corpus_directory, speech_samples, placeholder
):
    content = write_audio(corpus_directory / "a.wav", speech_samples).read_bytes()
    length = struct.pack("<I", placeholder)
    (corpus_directory / "a.wav").write_bytes(
        content[:4] + length + content[8:40] + length + content[44:]
    )
    actual = read_decoded_audio(prepare_data(corpus_directory))["a"]
    assert compute_correlation(actual, speech_samples) > 0.9999


def test_all_corrupt_recordings_are_reported_together(
    prepare_data, corpus_directory, speech_samples
):
    write_audio(corpus_directory / "good.wav", speech_samples)
    for name in "cut1.wav", "cut2.flac", "cut3.ogg", "cut4.sph", "cut5.mp3":
        options = {"format": "NIST"} if name.endswith("sph") else {}
        content = write_audio(corpus_directory / name, speech_samples, **options).read_bytes()
        (corpus_directory / name).write_bytes(content[: 2 * len(content) // 3])
    (corpus_directory / "empty.wav").touch()
    (corpus_directory / "link.wav").symlink_to("missing.wav")
    write_audio(corpus_directory / "nan.wav", np.append(speech_samples, np.nan), subtype="FLOAT")
    write_audio(corpus_directory / "none.wav", speech_samples[:0])
    (corpus_directory / "text.m4a").write_text("no audio")
    corrupt_paths = sorted(path for path in corpus_directory.iterdir() if path.stem != "good")
    with expect_error("10 of 11", *(path.name for path in corrupt_paths), "--skip-bad true"):
        prepare_data(corpus_directory)
    data_directory = prepare_data(corpus_directory, skip_bad=True)
    assert list(read_decoded_audio(data_directory)) == ["good"]
    assert [row[0] for row in read_rows(data_directory / "skipped")] == [
        path.stem for path in corrupt_paths
    ]


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("cat a.wav; echo device error >&2; exit 3", "device error"),
        ("true", "wrote nothing"),
        ("false | cat a.wav", "status 1"),
        ("head -c 30000 a.wav", "truncated"),
    ],
)
def test_failing_or_truncated_pipe_is_reported(
    prepare_data, corpus_directory, speech_samples, command, expected_message
):
    write_audio(corpus_directory / "a.wav", speech_samples)
    (corpus_directory / "wav.scp").write_text(f"good cat a.wav |\nbad {command} |\n")
    with expect_error("1 of 2", "bad", expected_message):
        prepare_data(corpus_directory)


def test_video_without_sound_is_named_and_skipped(
    prepare_data, corpus_directory, speech_samples, caplog
):
    write_media(corpus_directory / "talk.MP4", speech_samples, "aac", video_codec="mpeg4")
    write_media(corpus_directory / "scenery.mov", None, None, video_codec="mpeg4")
    data_directory = prepare_data(corpus_directory)
    assert (
        compute_correlation(
            read_decoded_audio(data_directory)["talk"][:80000], speech_samples[:80000]
        )
        > 0.95
    )
    assert [row[0] for row in read_rows(data_directory / "skipped")] == ["scenery"]
    assert "scenery.mov (the video has no audio track)" in caplog.text


@pytest.mark.parametrize("repeat_count", [1, 4])
def test_video_is_skipped_only_if_its_namesake_has_all_its_sound(
    corpus_directory, tmp_path, speech_samples, repeat_count
):
    samples = np.tile(speech_samples, repeat_count)
    write_audio(corpus_directory / "audio/x.wav", np.pad(samples, 12345))
    contents = {"copy/x.mp4": samples, "other/x.mp4": samples[::-1], "copy/y.mp4": samples}
    contents["longer/x.mp4"] = np.concatenate([samples, samples[::-1]])
    for name, content in contents.items():
        write_media(corpus_directory / name, 0.5 * content, "aac", video_codec="mpeg4")
    names = ["audio/x.wav", *contents]
    recordings = {name: Recording(name, name, corpus_directory) for name in names}
    decoded, errors = decode_recordings(recordings, tmp_path, channel=None)
    actual = {name: audio.skip_reason for name, audio in decoded.items() if audio.skip_reason}
    assert (actual, errors) == ({"copy/x.mp4": "its sound is also in audio/x.wav"}, {})


def test_wav_archive_is_read_by_offset_and_key(
    prepare_data, corpus_directory, tmp_path, speech_samples
):
    expected = {"r1": speech_samples, "r2": speech_samples[::-1]}
    records = [
        f"{key} ".encode() + write_audio(tmp_path / "a.wav", samples).read_bytes()
        for key, samples in expected.items()
    ]
    archive_path, scp_path = corpus_directory / "wav.ark", corpus_directory / "wav.scp"
    archive_path.write_bytes(b"".join(records))
    scp_path.write_text(f"r1 wav.ark:3\nsp-r2 wav.ark:{len(records[0]) + 3}\n")
    actual = read_decoded_audio(prepare_data(corpus_directory))
    assert compute_correlation(actual["r1"], expected["r1"]) > 0.9999
    assert compute_correlation(actual["sp-r2"], expected["r2"]) > 0.9999
    archive_path.write_bytes(b"".join(reversed(records)))
    with expect_error("2 of 2", "wav.ark:3", "'r1' points at the record of 'r2'"):
        prepare_data(corpus_directory)
    archive_path.write_bytes(b"".join(records)[:-1000])
    with expect_error("1 of 2", "wav.ark", "truncated"):
        prepare_data(corpus_directory)
    scp_path.write_text("r1 wav.ark:4\n")
    with expect_error("wav.ark:4", "no audio starts"):
        prepare_data(corpus_directory)


def test_kaldiio_flac_archive_is_read(prepare_data, corpus_directory, speech_samples):
    kaldiio = pytest.importorskip("kaldiio")
    expected = {"r1": speech_samples, "r2": speech_samples[::-1]}
    kaldiio.save_ark(
        str(corpus_directory / "flac.ark"),
        {key: (16000, samples) for key, samples in expected.items()},
        scp=str(corpus_directory / "wav.scp"),
        write_function="soundfile",
        write_kwargs={"format": "flac"},
    )
    actual = read_decoded_audio(prepare_data(corpus_directory))
    assert min(compute_correlation(actual[key], expected[key]) for key in expected) > 0.9999


def test_silent_and_tiny_recordings_are_skipped_and_clipped_audio_is_kept(
    prepare_data, corpus_directory, speech_samples
):
    write_audio(corpus_directory / "clipped.wav", np.clip(30 * speech_samples, -1, 1))
    write_audio(corpus_directory / "silent.wav", np.zeros(16000))
    write_audio(corpus_directory / "tiny.wav", speech_samples[8000:8050])
    data_directory = prepare_data(corpus_directory)
    assert {row[0] for row in read_utterances(data_directory)} == {"clipped"}
    assert [row[0] for row in read_rows(data_directory / "skipped")] == ["silent", "tiny"]


def test_vad_adapts_to_each_recording_level(prepare_data, corpus_directory, speech_samples):
    noise = np.random.default_rng(0).normal(0, 1e-3, len(speech_samples) + 64000)
    for name, gain in ("loud", 1), ("quiet", 0.03):
        write_audio(
            corpus_directory / f"{name}.wav", gain * (np.pad(speech_samples, 32000) + noise)
        )
    for name in "loud", "quiet":
        spans = np.array(
            [row[1:3] for row in read_utterances(prepare_data(corpus_directory)) if row[0] == name]
        )
        assert spans.min() > 1.9 and spans.max() < 2.1 + len(speech_samples) / 16000
        assert np.diff(spans).sum() > 0.7 * len(speech_samples) / 16000


def test_two_hour_utterance_is_split_without_gaps(prepare_data, corpus_directory, speech_samples):
    with soundfile.SoundFile(corpus_directory / "long.wav", "w", 16000, 1) as file:
        while file.frames < 7200 * 16000:
            file.write(speech_samples)
    (corpus_directory / "vad.txt").write_text("long 0 7200\n")
    spans = np.array([row[1:3] for row in read_utterances(prepare_data(corpus_directory))])
    (corpus_directory / "long.wav").unlink()
    assert (spans[0, 0], spans[-1, 1]) == (0, 7200)
    assert (spans[1:, 0] == spans[:-1, 1]).all()
    assert np.diff(spans).max() <= MAX_UTTERANCE_SECONDS + 1e-6


@pytest.mark.parametrize(
    ("recording_count", "hours", "expected_message"), [(1, 25, "24 hours"), (9, 23, "limit of 200")]
)
def test_duration_limits_are_checked_from_headers(
    prepare_data, corpus_directory, recording_count, hours, expected_message
):
    for index in range(recording_count):
        write_audio(corpus_directory / f"{index}.wav", np.zeros(3600 * hours), 1)
    with expect_error(expected_message):
        prepare_data(corpus_directory)
    assert not list(Path().rglob("*.wav"))
