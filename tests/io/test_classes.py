"""The ZRSC class format."""

import pytest

from segment.io.classes import read_classes
from tests.helpers import expect_error


@pytest.mark.parametrize(
    "text",
    [
        "Class 1\na 0.5 1.25\n\nClass 01\nb 2 3\n\n",
        "\ufeff\r\nClass 1 [x]\r\n a\t0.5\t1.25\r\nClass 01\r\nb  2  3",
        "Class,1,\na,0.5,1.25\n,,\nClass,01,\nb,2,3\n",
    ],
)
def test_read_classes_accepts_all_delimiters(tmp_path, text):
    (tmp_path / "c").write_bytes(text.encode())
    assert read_classes(tmp_path / "c").to_rows() == [("a", 0.5, 1.25, "1"), ("b", 2, 3, "01")]


@pytest.mark.parametrize(
    ("text", "expected_location"),
    [
        ("a 1 2\n", "c:1"),
        ("Class 1\na 1\n", "c:2"),
        ("Class 1\na 2 1\n", "c:2"),
        ("Class 1\nClass 1\n", "c:2"),
        ("", "c has no"),
    ],
)
def test_read_classes_reports_invalid_line(tmp_path, text, expected_location):
    (tmp_path / "c").write_text(text)
    with expect_error(expected_location):
        read_classes(tmp_path / "c")
