"""Reading RTTM files."""

import pytest

from segment.io.rttm import read_rttm
from tests.helpers import expect_error


@pytest.mark.parametrize(
    ("line", "recording", "speaker"),
    [
        ("SPEAKER take 1 0.5 0.75 <NA> <NA> ana", "take", "ana"),
        ("SPEAKER take 1 0.5 0.75 <NA> <NA> 0 0.93 <NA>", "take", "0"),
        ("SPEAKER take <NA> 0.5 0.75 <NA> <NA> <NA> <NA> <NA>", "take", ""),
        ("SPEAKER take 1 1 0.5 0.75 <NA> <NA> ana <NA> <NA>", "take 1", "ana"),
        ("SPEAKER day 1 2 3 b 1 0.5 0.75 <NA> <NA> Ana Li <NA> <NA>", "day 1 2 3 b", "Ana Li"),
        ("SPEAKER take 1 0.5 0.75 <NA> <NA> Speaker 2 <NA>", "take", "Speaker 2"),
        ("SPEAKER\ttake 1\t1\t0.5\t0.75\t<NA>\t<NA>\tAna Li\t<NA>\t<NA>", "take 1", "Ana Li"),
        ("SPEAKER,take,1,0.5,0.75,<NA>,<NA>,ana,<NA>,<NA>", "take", "ana"),
    ],
)
def test_read_rttm_finds_fields_around_names_with_spaces(tmp_path, line, recording, speaker):
    (tmp_path / "a.rttm").write_text(f"SPKR-INFO take 1 <NA> <NA> <NA> unknown ana <NA>\n{line}\n")
    assert read_rttm(tmp_path / "a.rttm").to_rows() == [(recording, 0.5, 1.25, speaker)]


def test_read_rttm_rejects_missing_channel(tmp_path):
    (tmp_path / "a.rttm").write_text("SPEAKER take 0.5 0.75 <NA> <NA> ana <NA> <NA>\n")
    with expect_error("a.rttm:1", "channel"):
        read_rttm(tmp_path / "a.rttm")
