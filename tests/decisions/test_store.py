import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from segment.core.errors import InputError
from segment.decisions.store import DecisionStore
from tests.decisions.helpers import list_tokens, open_session


def test_reading_creates_no_file_and_a_failed_step_stores_nothing(tmp_path):
    session = open_session(tmp_path / "db", [("a", 0, 1, 0)])
    assert session.store.list_steps() == [] and not (tmp_path / "db").exists()
    with pytest.raises(InputError, match="at most 200"), session.record_step("") as editor:
        editor.name_class(0, "x")
        editor.gloss_class(0, 201 * "y")
    assert list_tokens(session) == [("a", 0, 1, 0)]


def test_concurrent_writers_lose_no_step(tmp_path):
    rows = [("a", number, number + 1, number) for number in range(12)]

    def name_class(number):
        with open_session(tmp_path / "db", rows).record_step("") as editor:
            editor.name_class(number, f"'; DROP TABLE steps; {number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(name_class, range(12)))
    names = [row[3] for row in list_tokens(open_session(tmp_path / "db", rows))]
    assert names == [f"'; DROP TABLE steps; {number}" for number in range(12)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "format 2, not 1; upgrade"),
        ("PRAGMA application_id = 0", "another program"),
        (None, "not a database; restore it"),
    ],
)
def test_unusable_file_is_refused_and_unchanged(tmp_path, statement, message):
    DecisionStore(path := tmp_path / "db").add_step("x", [])
    if statement:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    else:
        path.write_text(100 * "text ")
    content = path.read_bytes()
    with pytest.raises(InputError, match=message):
        DecisionStore(path).add_step("y", [])
    assert path.read_bytes() == content
