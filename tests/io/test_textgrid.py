"""Reading the encodings and formats in which Praat saves a TextGrid."""

import struct

import pytest

from segment.io.textgrid import read_textgrid
from segment.io.tiers import Tier
from tests.helpers import expect_error, write_textgrid

EXPECTED = [Tier("José", "José", [(0, 1.5, ""), (1.5, 4, "sí")])]
CHRONOLOGICAL_TEXT = """"Praat chronological TextGrid text file"
0 4   ! Time domain.
2   ! Number of tiers.
"IntervalTier" "José" 0 4
"TextTier" "bell" 0 4

! José:
1 0 1.5
""

! bell:
2 1
"H"

! José:
1 1.5 4
"sí"
"""
BINARY_CONTENT = b"".join(
    [
        b"ooBinaryFile\x08TextGrid" + struct.pack(">dd?i", 0, 4, True, 2),
        b"\x0cIntervalTier\xff\xff\0\4" + "José".encode("utf-16-be") + struct.pack(">ddi", 0, 4, 2),
        struct.pack(">ddH", 0, 1.5, 0),
        struct.pack(">ddHH", 1.5, 4, 0xFFFF, 2) + "sí".encode("utf-16-be"),
        b"\x08TextTier\0\4bell" + struct.pack(">ddidH", 0, 4, 1, 1, 1) + b"H",
    ]
)


def test_latin1_textgrid_is_read(tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", 4, {"José": EXPECTED[0].intervals}, "latin-1")
    assert read_textgrid(tmp_path / "a.TextGrid") == EXPECTED


@pytest.mark.parametrize(
    "content",
    [CHRONOLOGICAL_TEXT.encode("utf-16"), BINARY_CONTENT],
    ids=["chronological", "binary"],
)
def test_other_formats_are_read_unless_truncated(tmp_path, content):
    path = tmp_path / "a.TextGrid"
    path.write_bytes(content)
    assert read_textgrid(path) == EXPECTED
    path.write_bytes(content[:-10])
    with expect_error("a.TextGrid", "Praat"):
        read_textgrid(path)
