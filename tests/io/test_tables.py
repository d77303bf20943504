"""Writing text tables."""

import os

from segment.io.tables import write_table


def test_write_table_formats_rows_of_any_length(tmp_path):
    write_table(tmp_path / "table", [("100%s", 0.1 + 0.2), ["é", 1, (2, 3)], ("key",)])
    assert (tmp_path / "table").read_text("utf-8") == "100%s 0.30000000000000004\né 1 (2, 3)\nkey\n"


def test_write_table_rewrites_large_table_only_if_changed(tmp_path):
    path, row_count = tmp_path / "table", 70_000
    write_table(path, (("key", index) for index in range(row_count)))
    os.utime(path, (1, 1))
    write_table(path, (("key", index) for index in range(row_count)))
    assert path.stat().st_mtime == 1
    write_table(path, (("key", index) for index in range(row_count + 1)))
    assert path.read_text().splitlines() == [f"key {index}" for index in range(row_count + 1)]
