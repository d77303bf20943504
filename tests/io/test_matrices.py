"""User-supplied feature matrices."""

import pickle

import numpy as np
import pytest

from segment.io.matrices import MatrixSource, is_mapped
from tests.helpers import expect_error
from tests.io.helpers import (
    MATRICES,
    assert_records_equal,
    load_matrices,
    write_records,
)


@pytest.mark.parametrize("array", [np.ones(9, np.float32), np.ones((3, 3)), np.ones(9, np.int32)])
def test_matrix_source_rejects_truncated_record(tmp_path, array):
    path = tmp_path / "a.ark"
    write_records(path, {"key": array})
    content = path.read_bytes()
    for byte_count in range(1, len(content)):
        path.write_bytes(content[:byte_count])
        with expect_error("a.ark", "truncated"):
            load_matrices("ark:a.ark", tmp_path)


def test_matrix_source_rejects_pickles_without_loading(tmp_path):
    class FileCreatingPickle:
        def __reduce__(self):
            return open, (str(tmp_path / "loaded"), "w")

    (tmp_path / "p.ark").write_bytes(b"key PKL" + pickle.dumps(FileCreatingPickle()))
    (tmp_path / "p.scp").write_text("key p.ark:4\n")
    (tmp_path / "npy").mkdir()
    np.save(tmp_path / "npy/key.npy", np.array([FileCreatingPickle()]))
    np.savez(tmp_path / "p.npz", key=np.array([FileCreatingPickle()]))
    for specifier in "ark:p.ark", "scp:p.scp", "npy", "p.npz":
        with expect_error("'key'", "pickled", "run code"):
            load_matrices(specifier, tmp_path)
    assert not (tmp_path / "loaded").exists()


def test_matrix_source_rejects_duplicate_key(archive_path, tmp_path):
    (tmp_path / "twice.ark").write_bytes(2 * archive_path.read_bytes())
    (tmp_path / "twice.scp").write_text("u1 a.ark:3\nu1 a.ark:41\n")
    with expect_error("'u1' occurs twice"):
        load_matrices("ark:twice.ark", tmp_path)
    with expect_error("twice.scp:2", "'u1'"):
        load_matrices("scp:twice.scp", tmp_path)


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("cat a.ark; echo broken >&2; false", "broken"),
        ("false | cat a.ark", "status 1"),
        ("true", "nothing"),
    ],
)
def test_matrix_source_rejects_failing_pipe(archive_path, tmp_path, command, expected_message):
    with expect_error(command, expected_message):
        load_matrices(f"ark:{command} |", tmp_path)


def test_permissive_scp_skips_only_invalid_entry(archive_path, tmp_path):
    valid_lines = (tmp_path / "a.scp").read_text()
    (tmp_path / "b.scp").write_text(f"bad missing.ark:3\n{valid_lines}")
    assert_records_equal(load_matrices("scp,p:b.scp", tmp_path), MATRICES)
    with expect_error("missing.ark"):
        load_matrices("scp:b.scp", tmp_path)


def test_scp_offset_inside_record_is_rejected(archive_path, tmp_path):
    for offset in range(4, archive_path.stat().st_size + 9, 7):
        (tmp_path / "b.scp").write_text(f"key a.ark:{offset}\n")
        if f":{offset}\n" not in (tmp_path / "a.scp").read_text():
            with expect_error("a.ark", "'key'"):
                load_matrices("scp:b.scp", tmp_path)


@pytest.mark.parametrize("template", ["{}", "sp0.9-{}", "{}-reverb", "{}0"])
@pytest.mark.parametrize("keys", [("utt1", "utt2"), ("utt1", "utt1-b"), ("1", "11")])
def test_scp_of_rewritten_archive_is_rejected(tmp_path, template, keys):
    matrices = {key: np.full((3, 2), index, np.float32) for index, key in enumerate(keys)}
    offsets = write_records(tmp_path / "a.ark", matrices)
    expected = {template.format(key): matrix for key, matrix in matrices.items()}
    lines = (f"{key} a.ark:{offset}\n" for key, offset in zip(expected, offsets, strict=True))
    (tmp_path / "a.scp").write_text("".join(lines))
    assert_records_equal(load_matrices("scp:a.scp", tmp_path), expected)
    write_records(tmp_path / "a.ark", dict(reversed(matrices.items())))
    with expect_error("a.ark", keys[1], "write the archive and its scp again"):
        load_matrices("scp:a.scp", tmp_path)


def test_scp_key_of_another_archive_is_rejected(tmp_path):
    offsets = write_records(tmp_path / "a.ark", {"utt1": np.ones((3, 2), np.float32)})
    for key in "utt7", "utt10":
        (tmp_path / "a.scp").write_text(f"{key} a.ark:{offsets[0]}\n")
        with expect_error("a.ark", f"'{key}' points at the record of 'utt1'"):
            load_matrices("scp:a.scp", tmp_path)


@pytest.mark.parametrize("is_binary", [True, False])
def test_keyless_matrix_is_read_only_through_scp(tmp_path, is_binary):
    expected = {"key": np.array([[1, 2], [3, 4]], np.float32)}
    write_records(tmp_path / "a.ark", expected)
    content = (tmp_path / "a.ark").read_bytes()[4:] if is_binary else b" [\n  1 2\n  3 4 ]\n"
    (tmp_path / "a.mat").write_bytes(content)
    (tmp_path / "a.scp").write_text("key a.mat\n")
    assert_records_equal(load_matrices("scp:a.scp", tmp_path), expected)
    with expect_error("a.mat", "without a key", "scp"):
        load_matrices("ark:a.mat", tmp_path)


def test_scp_accepts_spaces_and_crlf(archive_path, tmp_path):
    archive_path.rename(tmp_path / "my feats.ark")
    text = (tmp_path / "a.scp").read_text().replace("a.ark", "my feats.ark").replace("\n", "\r\n")
    (tmp_path / "a.scp").write_bytes(text.encode("utf-8-sig"))
    assert_records_equal(load_matrices("scp:a.scp", tmp_path), MATRICES)


def test_large_npz_member_is_memory_mapped(tmp_path):
    long_matrix = np.zeros((12_000, 768), np.float32)
    long_matrix[-1, -1] = 7
    np.savez_compressed(tmp_path / "all.npz", long=long_matrix, short=long_matrix[-2:])
    entries = MatrixSource("all.npz", tmp_path).index_entries(tmp_path)
    matrices = {key: entry.load_matrix(key) for key, entry in entries.items()}
    assert is_mapped(matrices["long"]) and not is_mapped(matrices["short"])
    np.testing.assert_equal(matrices, {"long": long_matrix, "short": long_matrix[-2:]})
