"""Writing compressed audio and video files in tests, and locating speech in decoded samples."""

from fractions import Fraction

import av
import numpy as np
import soxr
from scipy.signal import correlate

VIDEO_SECONDS = 7
FRAME_RATE = 25


def write_media(
    path, samples, codec, *, rate=48000, video_codec=None, delays=None, track_count=1, **options
):
    """Encode 16 kHz `samples`. `delays` maps a time in `samples` to the seconds of a gap there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", **options) as container:
        container.metadata["title"] = "Title"
        video = container.add_stream(video_codec, FRAME_RATE) if video_codec else None
        packets = []
        tracks = []
        for _ in range(track_count if codec else 0):
            channels = soxr.resample(samples, 16000, rate).reshape(-1, *samples.shape[1:] or [1])
            layout = {1: "mono", 2: "stereo", 8: "7.1"}[channels.shape[1]]
            tracks.append(container.add_stream(codec, rate, layout=layout))
            if codec.startswith("wma"):
                tracks[-1].codec_context.bit_rate = 96000
        if video:
            video.codec_context.width = video.codec_context.height = 32
            for index in range(VIDEO_SECONDS * FRAME_RATE):
                frame = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), format="yuv420p")
                frame.pts, frame.time_base = index, Fraction(1, FRAME_RATE)
                packets += video.encode(frame)
            packets += video.encode(None)
        for track in tracks:
            frame = av.AudioFrame.from_ndarray(channels.reshape(1, -1), format="flt", layout=layout)
            frame.pts, frame.sample_rate, frame.time_base = 0, rate, Fraction(1, rate)
            for packet in track.encode(frame) + track.encode(None):
                time = max(packet.pts * packet.time_base, 0)
                delay = sum(seconds for start, seconds in (delays or {}).items() if time >= start)
                packet.pts = packet.dts = packet.pts + round(delay / packet.time_base)
                packets.append(packet)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def measure_delay(actual, reference, start):
    """Return how many seconds later than in `reference` its second at `start` occurs in `actual`."""
    excerpt, samples = reference[round(16000 * start) :][:16000], actual.astype(np.float32)
    index = correlate(samples, excerpt, "valid").argmax()
    assert np.corrcoef(samples[index : index + 16000], excerpt)[0, 1] > 0.9
    return index / 16000 - start


def concatenate_files(path, *contents):
    path.write_bytes(b"".join(contents))
    return path
