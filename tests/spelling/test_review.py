"""Spellings after the user's decisions."""

import numpy as np

from segment.decisions.editor import ReviewSession, TimeRange
from segment.decisions.store import DecisionStore
from segment.io.datadir import DataDir
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.reviews import read_clustering
from segment.spelling.tables import Spellings
from tests.spelling.conftest import SYSTEM


def test_spellings_follow_rejected_trimmed_and_new_tokens(spelled_run, tmp_path):
    layout, data = ExperimentLayout(spelled_run[1] / "exp"), DataDir.read(spelled_run[1] / "data")
    old = Spellings.read(ArchiveOutput(layout.get_role_link(SYSTEM, "clustering"), data), data)
    session = ReviewSession(DecisionStore(tmp_path / "d"), read_clustering(layout, SYSTEM, data))
    tokens = old.tokens
    ranges = list(map(TimeRange, tokens.recordings, tokens.starts, tokens.ends))
    is_joined = tokens.end_keys[:-1] == tokens.start_keys[1:]
    is_long = (old.letters.lengths >= 5) & old.is_aligned
    row = np.flatnonzero(is_joined & is_long[1:])[3]
    widened = ranges[row]._replace(end=old.letters[row + 1][0, 1])
    last = ranges[-1]
    sliver = last._replace(end=round(last.start + (last.end - last.start) / 4, 4))
    with session.record_step("review") as editor:
        editor.reject_tokens(ranges[:1])
        editor.confirm_tokens([widened], "ŋ'ɔ́")
        editor.confirm_tokens([sliver], int(tokens.labels[-1]))
    review = session.get_review()
    new = old.apply_review(review)
    assert new.tokens.to_rows() == review.kept_tokens.to_rows()
    old_words, new_words = old.words.to_rows(), new.words.to_rows()
    assert new_words[: row - 1] == old_words[1:row]
    assert new_words[row - 1][1:] == (widened.start, widened.end, "ŋ'ɔ́")
    assert new.is_aligned[row - 1] and new.confidences[row - 1] == 1
    assert new_words[row][3] == old_words[row + 1][3][1:]
    assert new_words[-2][1:] == (*sliver[1:], old.class_spellings[tokens.labels[-1]])
    assert new.confidences[-2] == 0 and not new.is_aligned[-2]
    number = new.tokens.labels[row - 1]
    assert (new.class_spellings[number], new.class_confidences[number]) == ("ŋ'ɔ́", 1)
    assert len(new.class_confidences) == len(new.class_spellings) >= len(review.sizes)
    covering_rows = new.tokens.find_covering_rows(new.aligned_letters.start_keys)
    assert (covering_rows >= 0).all() and row - 1 not in covering_rows
