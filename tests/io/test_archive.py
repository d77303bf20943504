"""Kaldi archives, including the cases that kaldiio misreads."""

import struct

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.io.archive import read_archive, read_ragged_archive, write_archive
from tests.helpers import expect_error
from tests.io.helpers import RNG, assert_records_equal, read_records, write_records


def test_archive_round_trips_doubles_and_empty_records(tmp_path):
    expected = {"d": RNG.normal(size=(3, 2)), "e": np.zeros((0, 0), np.float32)}
    expected |= {"i": np.zeros(0, np.int32), "j": np.array([-1, 7], np.int32), "v": np.ones(3)}
    write_records(tmp_path / "a.ark", expected)
    assert_records_equal(read_records(tmp_path / "a.ark"), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a [ 0 0.25 0.5 ]\n", {"a": [[0, 0.25, 0.5]]}),
        ("utt20 7 ", {"utt20": [7]}),
        ("1 \n2 4 4\n", {"1": [], "2": [4, 4]}),
        ("a\t3 4\n", {"a": [3, 4]}),
        ("a 1\n\nb 2\n", {"a": [1], "b": [2]}),
        ("a 1\n b 2\n", {"a": [1], "b": [2]}),
        ("a  [\n 1 2 ]\n", {"a": [[1, 2]]}),
        ("\ufeffa  [\r\n 1 2\r\n 3 4 ]\r\nb [ 5 6 ]\r\n", {"a": [[1, 2], [3, 4]], "b": [[5, 6]]}),
    ],
)
def test_read_archive_parses_text_records(tmp_path, text, expected):
    (tmp_path / "t.ark").write_bytes(text.encode())
    assert {
        key: array.tolist() for key, array in read_records(tmp_path / "t.ark").items()
    } == expected


@pytest.mark.parametrize(
    "record",
    [b"[ 1 2\n 3 4\n", b"[ 1 2\n 3 ]\n", b"\0BCM " + struct.pack("<ffii", 0, 0, 0, 0) + bytes(4)],
)
def test_read_archive_names_corrupt_record(tmp_path, record):
    (tmp_path / "a.ark").write_bytes(b"key " + record)
    with expect_error("a.ark", "'key'", "corrupt"):
        read_records(tmp_path / "a.ark")


@pytest.mark.parametrize("shape, dtype", [((3,), "f4"), ((), "f4"), ((2,), "f8"), ((), "i4")])
def test_read_ragged_archive_requires_exact_keys_and_size(tmp_path, shape, dtype):
    keys, rng, path = ["é", "b", "c"], np.random.default_rng(0), tmp_path / "a.ark"
    batch = RaggedArray.from_arrays(
        rng.integers(-9, 9, (n, *shape)).astype(dtype) for n in (0, 5, 2)
    )
    write_archive(path, keys, [batch])
    actual = read_ragged_archive(path, keys)
    np.testing.assert_array_equal(actual.values, batch.values, strict=True)
    assert (
        actual.lengths.tolist() == [len(array) for _, _, array in read_archive(path)] == [0, 5, 2]
    )
    for wrong_keys in keys[:2], keys[::-1], [*keys, "d"]:
        assert read_ragged_archive(path, wrong_keys) is None
    content = path.read_bytes()
    for byte_count in range(len(content)):
        path.write_bytes(content[:byte_count])
        assert read_ragged_archive(path, keys) is None
