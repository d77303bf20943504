"""Atomic output and directory listings."""

import os

import pytest

from segment.io.files import list_tree_files, write_chunks


@pytest.mark.parametrize("old_content", [b"", b"abc", b"abcdef", b"abcdefg", b"xbcdef", b"abcdex"])
@pytest.mark.parametrize("chunks", [[], [b"abcdef"], [b"ab", b"", b"cd", b"ef"]])
def test_write_chunks_replaces_only_different_content(tmp_path, old_content, chunks):
    path, expected = tmp_path / "file", b"".join(chunks)
    path.write_bytes(old_content)
    os.utime(path, (1, 1))
    write_chunks(path, iter(chunks))
    assert path.read_bytes() == expected
    assert (path.stat().st_mtime == 1) == (old_content == expected)
    assert os.listdir(tmp_path) == ["file"]


def test_write_chunks_keeps_old_content_if_iteration_fails(tmp_path):
    def generate_chunks():
        yield b"new"
        raise RuntimeError

    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(RuntimeError):
        write_chunks(tmp_path / "file", generate_chunks())
    assert (tmp_path / "file").read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["file"]


def test_list_tree_files_includes_hidden_files_and_does_not_follow_links(tmp_path):
    (tmp_path / ".hidden/empty").mkdir(parents=True)
    (tmp_path / ".hidden/.a").touch()
    (tmp_path / "z").touch()
    (tmp_path / "file_link").symlink_to("z")
    (tmp_path / "directory_link").symlink_to(".hidden")
    assert list_tree_files(tmp_path) == [".hidden/.a", "file_link", "z"]
