"""Gathering, on tokens whose vectors are given by an angle for each second of one recording."""

import numpy as np

from segment.decisions.editor import TimeRange
from segment.decisions.gathering import find_member_entries, fit_prototypes, gather_tokens
from segment.decisions.records import Decision, Span
from tests.decisions.helpers import open_session

ANGLES = np.radians([0, 2, 4, 6, 8, 40, 42, 44, 46, 90, 92, 94, 96, 98])
CLASSES = [0] * 5 + [1] * 9


def embed_spans(spans):
    angles = ANGLES[spans.starts.astype(int)]
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    for rows in np.array_split(np.arange(len(spans)), 2):
        if len(rows):
            yield rows, vectors[rows]


def open_classes(directory, classes):
    rows = [("a", second, second + 1, number) for second, number in enumerate(classes)]
    return open_session(directory / "decisions.sqlite", rows)


def list_gathered_seconds(session):
    prototypes = fit_prototypes(session.clustering, session.store.read_state()[0], embed_spans)
    return np.flatnonzero(
        gather_tokens(prototypes, session.clustering.tokens, embed_spans)
    ).tolist()


def make_ranges(*seconds):
    return [TimeRange(0, second, second + 1) for second in seconds]


def test_named_class_gathers_nothing_until_the_classes_change(tmp_path):
    session = open_classes(tmp_path, CLASSES)
    with session.record_step("name") as editor:
        editor.name_class(0, "moto")
        editor.confirm_tokens(make_ranges(1), 0)
    assert fit_prototypes(session.clustering, session.store.read_state()[0], embed_spans) is None
    assert list_gathered_seconds(open_classes(tmp_path, [0, 1, 2, 0, 1] + [0, 1, 2] * 3))[:5] == [
        *range(5)
    ]


def test_small_class_keeps_its_members_after_any_reshuffling(tmp_path):
    session = open_classes(tmp_path, CLASSES)
    with session.record_step("name") as editor:
        editor.name_class(0, "moto")
        editor.reject_tokens(make_ranges(2))
    clustering = open_classes(tmp_path, [0] * len(CLASSES)).clustering
    entry_ids = find_member_entries(clustering, session.store.read_state()[0])
    assert np.flatnonzero(entry_ids).tolist() == [0, 1, 3, 4]


def test_split_takes_similar_tokens_unless_they_resemble_a_rejected_one(tmp_path):
    session = open_classes(tmp_path, CLASSES)
    with session.record_step("split") as editor:
        editor.confirm_tokens(make_ranges(5, 6), "mai")
    assert list_gathered_seconds(session) == [5, 6, 7, 8]
    [entry_id] = session.store.read_state()[0].entries
    span = Span(session.clustering.lookup.recordings[0], 8, 9)
    session.store.add_step("reject", [Decision("reject", "words", entry_id, span=span)])
    assert list_gathered_seconds(session) == [5, 6]


def test_corrected_boundaries_are_no_counterexample(tmp_path):
    session = open_classes(tmp_path, CLASSES)
    with session.record_step("split") as editor:
        editor.confirm_tokens(make_ranges(5, 6), "mai")
    recording = session.clustering.lookup.recordings[0]
    decisions = [
        Decision(action, "words", 1, span=Span(recording, 7, end))
        for action, end in (("reject", 8), ("confirm", 7.9))
    ]
    session.store.add_step("drag", decisions)
    assert list_gathered_seconds(session) == [5, 6, 7, 8]
