"""What each action does to the tokens, now and in a later clustering."""

import numpy as np
import pytest

from segment.core.errors import InputError
from segment.decisions.editor import ReviewSession, TimeRange
from segment.decisions.review import CONFIRMED, REJECTED, Clustering
from tests.decisions.helpers import list_tokens, open_session

ROWS = [("a.wav", second, second + 1, second % 3) for second in range(9)]


@pytest.fixture
def session(tmp_path):
    return open_session(tmp_path / "decisions.sqlite", ROWS)


def record_edit(session, action, *arguments, **options):
    with session.record_step(action) as editor:
        getattr(editor, action)(*arguments, **options)


def list_labels(session):
    return [row[3] for row in list_tokens(session)]


def test_name_follows_the_tokens_into_a_renumbered_clustering(session):
    record_edit(session, "name_class", 1, "  nga\u0301\n")
    assert list_labels(session) == [0, "ngá", 2] * 3
    rows = [("sub/a.flac", start + 0.1, end, 7 - label) for _, start, end, label in ROWS]
    later = open_session(session.store.path, [*rows, ("z.wav", 0, 1, 6)])
    assert list_labels(later) == [7, "ngá", 5] * 3 + ["ngá"]


def test_decisions_skip_a_recording_of_another_duration_and_another_unit(session):
    record_edit(session, "name_class", 1, "x")
    record_edit(session, "confirm_tokens", [TimeRange(0, 0, 0.1)], "x")
    assert list_labels(open_session(session.store.path, ROWS, duration=90)) == [0, 1, 2] * 3
    assert list_labels(open_session(session.store.path, [("a.wav", 0, 0.1, 4)])) == [4]


def test_name_carries_over_to_another_method_but_the_rejection_of_a_class_does_not(session):
    record_edit(session, "name_class", 1, "x")
    record_edit(session, "reject_class", 2)
    assert list_labels(session) == [0, "x"] * 3
    assert list_labels(open_session(session.store.path, ROWS, method="other")) == [0, "x", 2] * 3


def test_merging_keeps_the_targets_number_and_a_used_name_merges(session):
    record_edit(session, "name_class", 0, "x")
    record_edit(session, "merge_class", 0, 2)
    assert list_labels(session) == ["x", 1, "x"] * 3
    assert list(session.get_review().entries) == [2]
    record_edit(session, "name_class", 1, "x")
    assert session.get_review().sizes.tolist() == [0, 0, 9]
    with pytest.raises(InputError, match="with itself"):
        record_edit(session, "merge_class", 1, 2)
    with pytest.raises(InputError, match="no class 40"):
        record_edit(session, "name_class", 40, "y")


def test_split_move_and_reject(session):
    record_edit(session, "confirm_tokens", [TimeRange(0, 0, 1), TimeRange(0, 3, 4)], None)
    record_edit(session, "confirm_tokens", [TimeRange(0, 1, 2)], 2)
    record_edit(session, "reject_tokens", [TimeRange(0, 8, 9), TimeRange(0, 3, 4)])
    assert list_labels(session) == [4, 2, 2, 1, 2, 0, 1]
    record_edit(session, "reject_class", 2)
    assert list_labels(session) == [4, 1, 0, 1]
    record_edit(session, "restore_class", 2)
    record_edit(session, "clear_tokens", [TimeRange(0, 1, 2), TimeRange(0, 8, 9)])
    assert list_labels(session) == [4, 1, 2, 1, 2, 0, 1, 2]


def test_moved_boundary_trims_its_neighbours_but_not_another_speaker(tmp_path):
    session = open_session(tmp_path / "db", [*ROWS[:4], ("a.wav", 1.5, 2.6, 9)])
    record_edit(session, "confirm_tokens", [TimeRange(0, 0, 1)], 0)
    record_edit(
        session, "confirm_tokens", [TimeRange(0, 0.75, 2.25)], 1, replaced=[TimeRange(0, 1, 2)]
    )
    expected = [(0, 0.75, 0), (0.75, 2.25, 1), (1.5, 2.6, 9), (2.25, 3, 2), (3, 4, 0)]
    assert [row[1:] for row in list_tokens(session)] == expected
    assert (session.get_review().statuses == CONFIRMED).tolist() == [1, 1, 0, 0, 0]


def test_span_is_confirmed_in_a_clustering_without_tokens(session):
    tokens = session.clustering.tokens.select_rows(slice(0))
    empty = ReviewSession(session.store, Clustering(tokens, session.clustering.lookup))
    record_edit(empty, "confirm_tokens", [TimeRange(0, 1, 2)], "x")
    assert list_tokens(empty) == [("a.wav", 1, 2, "x")]


def test_transcript_replaces_that_of_the_same_span(session):
    record_edit(session, "transcribe_range", TimeRange(0, 0, 4), "one")
    record_edit(session, "transcribe_range", TimeRange(0, 4, 8), "two")
    record_edit(session, "transcribe_range", TimeRange(0, 0.1, 4), "three")
    assert list(session.store.read_state()[0].transcripts.values()) == ["two", "three"]
    record_edit(session, "transcribe_range", TimeRange(0, 4, 8), " ")
    assert list(session.store.read_state()[0].transcripts.values()) == ["three"]


def test_large_class_is_identified_by_a_sample(tmp_path):
    rows = [("a.wav", i / 4, (i + 1) / 4, i % 2) for i in range(400)]
    record_edit(session := open_session(tmp_path / "db", rows), "name_class", 0, "x")
    assert len(session.store.read_state()[0].entries[1].members) == 32
    later = open_session(tmp_path / "db", [(*rows[0][:3], 5), (*rows[1][:3], 5), *rows[2:]])
    assert list_labels(later) == [5, 5] + ["x", 1] * 199


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_keep_tokens_disjoint_and_undo_restores_each_state(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = [(name, i / 2, (i + 1) / 2, rng.integers(6)) for name in "ab" for i in range(20)]
    session, history = open_session(tmp_path / "db", rows), []
    for _ in range(25):
        history.append(list_tokens(session))
        tokens = session.get_review().tokens
        row = rng.integers(len(tokens))
        old = TimeRange(tokens.recordings[row], tokens.starts[row], tokens.ends[row])
        start = round(max(0, old.start + rng.uniform(-0.6, 0.1)), 2)
        new = TimeRange(old.recording, start, round(start + rng.uniform(0.2, 1), 2))
        number, choice = int(tokens.labels[row]), rng.integers(5)
        if choice < 3:
            target = [number, "x", None][choice]
            record_edit(session, "confirm_tokens", [new], target, replaced=[old] * int(choice == 0))
            assert new[1:] in [each[1:3] for each in list_tokens(session)]
        elif choice == 3:
            record_edit(session, "reject_tokens", [old])
            assert old[1:] not in [r[1:3] for r in list_tokens(session) if r[0] == "ab"[old[0]]]
        else:
            record_edit(session, "name_class", number, str(rng.choice(["x", "y"])))
        review = session.get_review()
        kept = review.tokens.select_rows(review.statuses != REJECTED)
        assert (kept.end_keys[:-1] <= kept.start_keys[1:] + 1e-3j).all()
        assert list_tokens(open_session(tmp_path / "db", rows)) == list_tokens(session)
    for step in reversed(session.store.list_steps()):
        session.store.set_undone(step.step_id, True)
        assert list_tokens(session) == history.pop()
