"""Recording ids of audio and video files."""

import pytest

from segment.io.names import RecordingIdResolver, assign_recording_ids


@pytest.mark.parametrize(
    ("expected", "unused_paths"),
    [
        ({"x.wav": "x"}, ["x.MP4", "X.mov", "x.eaf"]),
        ({"x.mp4.wav": "x.mp4"}, ["x.mp4"]),
        ({"x.m4a": "x"}, ["x.mp4"]),
        ({"x.wav": "x_wav"}, ["x.m4a"]),
        ({"x.wav": "x_wav", "x.mp3": "x_mp3"}, ["x.mkv"]),
        ({"a/x.wav": "x", "b/x.mp4": "b_x", "x.mov": "x_mov"}, []),
        ({"a_x.wav": "a_x", "a/x.mp4": "a_x_mp4", "b/x.mp4": "b_x"}, []),
    ],
)
def test_video_files_change_no_id_of_an_audio_file(expected, unused_paths):
    assert assign_recording_ids([*unused_paths, *expected]) == expected


def test_resolver_tells_namesakes_apart_by_suffix():
    resolve_id = RecordingIdResolver({"x": "a/x.wav", "x_mov": "x.mov"})
    assert [resolve_id(name) for name in ("x", "x.wav", "X.MOV")] == ["x", "x", "x_mov"]
