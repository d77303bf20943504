"""Reading spans of WAV files."""

import numpy as np

from segment.io.audio import read_spans
from tests.helpers import write_audio


def test_read_spans_zero_pads_and_ignores_trailing_chunks(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.arange(1, 33, dtype=np.int16))
    path.write_bytes(path.read_bytes() + b"LIST\4\0\0\0junk")
    spans = np.array([(-2, 2), (30, 36), (-5, -3), (40, 42)]).T / 16000
    actual = [span.tolist() for span in read_spans(path, *spans)]
    assert actual == [[0, 0, 1, 2], [31, 32, 0, 0, 0, 0], [0, 0], [0, 0]]
