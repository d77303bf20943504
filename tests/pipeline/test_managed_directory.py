"""Committing files to a directory that users may edit."""

import sys

import pytest

from segment.pipeline.managed_directory import ManagedDirectory


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_leaves_no_stale_or_partial_files(tmp_path):
    with ManagedDirectory(tmp_path).stage_files("1") as directory:
        directory.write("a/old.txt", ["old"])
    with pytest.raises(OSError, match=r"No space left.*b\.txt"), directory.stage_files("2"):
        directory.write("a.txt", ["complete"])
        directory.get_staging_path("b.txt").symlink_to("/dev/full")
        directory.write("b.txt", ["does not fit"])
    assert list(tmp_path.iterdir()) == []
    assert not directory.is_up_to_date("1")
    assert not directory.is_up_to_date("2")


def test_commit_keeps_edited_files_and_writes_new_version_beside_them(tmp_path):
    def commit_version(version):
        """Commit x.txt with `version` as its text, and return the text of every x* file."""
        with ManagedDirectory(tmp_path).stage_files(version) as directory:
            directory.write("x.txt", [version])
        return {path.name: path.read_text() for path in tmp_path.glob("x*")}

    (tmp_path / "x.txt").write_text("edit A")
    assert commit_version("1") == {"x.txt": "edit A", "x.new.txt": "1"}
    assert commit_version("2") == {"x.txt": "edit A", "x.new.txt": "2"}
    (tmp_path / "x.new.txt").write_text("edit B")
    assert commit_version("3") == {"x.txt": "edit A", "x.new.txt": "edit B", "x.new2.txt": "3"}
    (tmp_path / "x.new2.txt").replace(tmp_path / "x.txt")
    assert commit_version("3") == {"x.txt": "3", "x.new.txt": "edit B"}
    assert commit_version("4") == {"x.txt": "4", "x.new.txt": "edit B"}
