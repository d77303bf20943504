"""The fast path for plain tables, which must agree with the general parser."""

from unittest.mock import patch

import numpy as np
import pytest

from segment.io.alignments import read_alignment
from segment.io.classes import read_classes
from tests.helpers import expect_error

CLASS_TEXT = "Class 7\na 0.1 0.2\nb 0.3 0.5\n\nClass 10\na 1 2\n\nClass 2\nb 2 3\n\n"
ALIGNMENT_TEXT = "a 0 0.5 x\na 0.5 1 y\nb 0 1 x\n"


@pytest.mark.parametrize(
    ("read_file", "text"), [(read_classes, CLASS_TEXT), (read_alignment, ALIGNMENT_TEXT)]
)
def test_fast_path_matches_general_parser(read_file, text, tmp_path):
    (tmp_path / "plain.phn").write_text(text)
    (tmp_path / "commented.phn").write_text(text + "# a comment\n")
    actual, reference = read_file(tmp_path / "plain.phn"), read_file(tmp_path / "commented.phn")
    assert actual.to_rows() == reference.to_rows()
    np.testing.assert_array_equal(actual.line_numbers, reference.line_numbers)


@pytest.mark.parametrize(
    ("read_file", "text", "expected_location"),
    [
        (read_classes, CLASS_TEXT.replace("Class 2", "Class 7"), ":8"),
        (read_classes, CLASS_TEXT.replace("b 2 3", "b 3 2"), ":9"),
        (read_classes, CLASS_TEXT.replace("0.2\nb", "0.2 b\n"), ":2"),
        (read_alignment, ALIGNMENT_TEXT.replace("x\na", "x a\n", 1), ":1"),
    ],
)
def test_fast_path_reports_invalid_line(read_file, text, expected_location, tmp_path):
    (tmp_path / "file.phn").write_text(text)
    with expect_error(f"file.phn{expected_location}"):
        read_file(tmp_path / "file.phn")


@pytest.mark.parametrize(
    ("read_file", "text"),
    [
        (read_alignment, "\n" + ALIGNMENT_TEXT),
        (read_alignment, ALIGNMENT_TEXT.replace("\nb", "\n\nb")),
        (read_alignment, ALIGNMENT_TEXT + "# a comment\n"),
        (read_classes, "\n" + CLASS_TEXT),
        (read_classes, CLASS_TEXT.replace("Class 7", "Class 7 [a]")),
        (read_classes, CLASS_TEXT.replace("\n\nClass 2", "\n\n\nClass 2")),
    ],
)
def test_inapplicable_fast_path_parses_no_rows(read_file, text, tmp_path):
    (tmp_path / "file.phn").write_text(text)
    with patch("numpy.loadtxt", wraps=np.loadtxt) as loadtxt:
        assert read_file(tmp_path / "file.phn").recording_names == ["a", "b"]
    loadtxt.assert_not_called()
