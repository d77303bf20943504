import numpy as np
import pytest

from segment.core.intervals import Intervals
from segment.decisions.editor import TimeRange
from segment.decisions.queue import ReviewQueue, SpellingEvidence
from tests.decisions.helpers import open_session


class QueueUnderTest:
    """Tokens of one second in the `classes`, and utterances of two tokens each."""

    def __init__(self, directory, classes, typicality=np.nan, confidences=None):
        rows = [("a", start, start + 1, number) for start, number in enumerate(classes)]
        self.session = open_session(directory / "decisions.sqlite", rows)
        starts = range(0, len(classes), 2)
        utterances = Intervals.from_rows(("a", start, start + 2, "speaker") for start in starts)
        spellings = confidences and SpellingEvidence(
            np.array(confidences), np.equal(confidences, 1)
        )
        typicality = np.broadcast_to(typicality, len(classes))
        self.queue = ReviewQueue(self.session.clustering, utterances, typicality, spellings)

    def rank_items(self, count=50, skipped=()):
        review, (state, _) = self.session.get_review(), self.session.store.read_state()
        return [item[:2] for item in self.queue.rank_items(review, state, count, skipped)]

    def list_numbers(self, kind):
        return [number for each, number in self.rank_items() if each == kind]

    def answer_item(self, kind, number):
        with self.session.record_step("answer") as editor:
            if kind == "class" and number % 3 == 2:
                editor.reject_class(number)
            elif kind == "class":
                editor.name_class(number, f"word {number % 2}")
            elif kind == "utterance":
                editor.transcribe_range(TimeRange(0, 2 * number, 2 * number + 2), "two words")
            elif number % 2:
                editor.reject_tokens([TimeRange(0, number, number + 1)])
            else:
                editor.confirm_tokens([TimeRange(0, number, number + 1)], "word 0")


def test_coherent_class_precedes_a_larger_but_diffuse_one(tmp_path):
    classes = [0] * 6 + [1] * 4 + [2] * 2
    assert QueueUnderTest(tmp_path, classes).list_numbers("class") == [0, 1, 2]
    typicality = [0.1] * 6 + [0.8, 0.8, np.nan, 0.8] + [0.8] * 2
    assert QueueUnderTest(tmp_path, classes, typicality).list_numbers("class") == [1, 2, 0]


def test_atypical_tokens_of_named_classes_are_offered_one_class_at_a_time(tmp_path):
    typicality = [0.9, 0.1, 0.2, 0.9, 0.9, 0.7, 0.9, 0.9, 0.0, 0.9]
    queue = QueueUnderTest(tmp_path, [0] * 4 + [1] * 4 + [2] * 2, typicality)
    assert queue.list_numbers("token") == []
    queue.answer_item("class", 0)
    queue.answer_item("class", 1)
    rows = queue.list_numbers("token")
    assert rows[:2] == [1, 5] and 2 in rows[2:4] and sorted(rows) == list(range(8))


def test_utterances_cover_frequent_uncertain_classes_without_repetition(tmp_path):
    classes = [0, 1, 0, 1, 2, 3, 4, 5, 6, 7]
    queue = QueueUnderTest(tmp_path, classes, confidences=[0.2] * 6 + [0.9, 0.9, 1, 1])
    assert queue.list_numbers("utterance") == [0, 2, 1, 3]
    queue.answer_item("utterance", 1)
    assert queue.list_numbers("utterance") == [2, 0, 3]


def test_skipped_item_gives_its_turn_to_the_next_of_its_kind(tmp_path):
    queue = QueueUnderTest(tmp_path, [0] * 9 + [1] * 3 + [2] * 2)
    queue.answer_item("class", 0)
    assert queue.rank_items(1) == [("class", 1)]
    assert queue.rank_items(1, [("class", 1)]) == [("class", 2)]
    assert ("token", 0) not in queue.rank_items(skipped=[("token", 0)])


@pytest.mark.parametrize("confidences", [None, [0.5] * 12])
def test_no_answered_item_returns_and_the_queue_ends(tmp_path, confidences):
    queue, answered = QueueUnderTest(tmp_path, [0, 1, 2, 3] * 3, 0.5, confidences), []
    while items := queue.rank_items():
        assert len(set(items)) == len(items) and not set(items) & set(answered)
        queue.answer_item(*items[0])
        answered.append(items[0])
    kinds = [kind for kind, _ in answered]
    expected = [4, 9, 6 if confidences else 0]
    assert list(map(kinds.count, ["class", "token", "utterance"])) == expected
