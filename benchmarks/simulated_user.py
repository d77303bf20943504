"""A user who answers the items of a review queue from the gold words."""

from collections import Counter

import numpy as np

from segment.core.arrays import IntArray
from segment.core.intervals import Intervals
from segment.decisions.editor import Editor, ReviewSession, TimeRange
from segment.decisions.matching import TokenIndex
from segment.decisions.queue import ItemKind
from segment.decisions.review import REJECTED
from segment.export.tokens import find_utterance_indices

_HEARD_TOKEN_COUNT = 8  # of a class
_TOLERANCE_SECONDS = 0.05  # a boundary that is closer to the gold's is not dragged


def find_gold_words(tokens: Intervals, words: Intervals) -> list[str]:
    """Return the label of the gold word that matches each of `tokens`, or "" if none does."""
    rows = TokenIndex(words).match_spans(tokens).tolist()
    return [words.label_names[words.labels[row]] if row >= 0 else "" for row in rows]


def get_time_range(table: Intervals, row: int) -> TimeRange:
    """Return the recording and the times of a row."""
    return TimeRange(int(table.recordings[row]), float(table.starts[row]), float(table.ends[row]))


class SimulatedUser:
    """Records answers in `session`, and counts the `effort`. All tables index the same recordings.

    Parameters
    ----------
    words
        The sorted gold words, without silence.
    draft
        The tokens labelled by their proposed spellings, which the user need not type, if there are any.
    """

    def __init__(
        self,
        session: ReviewSession,
        utterances: Intervals,
        words: Intervals,
        draft: Intervals | None,
    ) -> None:
        self.session, self.utterances, self._words, self._draft = session, utterances, words, draft
        self.effort: dict[str, float] = {"seconds heard": 0, "words typed": 0}
        self.answered_kinds: list[ItemKind] = []
        self.skipped: list[tuple[ItemKind, int]] = []

    def answer_item(self, kind: ItemKind, number: int) -> None:
        """Make one decision about a class, a row of the review's tokens, or an utterance."""
        answers = {
            "class": self._judge_class,
            "token": self._judge_token,
            "utterance": self._transcribe_utterance,
        }
        with self.session.record_step(f"Answer the {kind} {number}") as editor:
            answers[kind](editor, number)
            if not editor.decisions:
                self.skipped.append((kind, number))
        self.answered_kinds.append(kind)

    def _judge_class(self, editor: Editor, number: int) -> None:
        """Name a class if half of a sample is one word, and reject it if most are no words at all."""
        review = editor.review
        rows = np.flatnonzero((review.tokens.labels == number) & (review.statuses != REJECTED))
        indices = np.linspace(0, len(rows) - 1, min(len(rows), _HEARD_TOKEN_COUNT)).astype(int)
        heard = self._hear_rows(review.tokens, rows[indices])
        counts = Counter(filter(None, find_gold_words(heard, self._words)))
        if 2 * counts.total() < len(heard):
            editor.reject_class(number)
        elif 2 * max(counts.values()) >= len(heard):
            editor.name_class(number, counts.most_common(1)[0][0])
            self.effort["words typed"] += 1

    def _judge_token(self, editor: Editor, row: int) -> None:
        """Reject a token that is no word. Otherwise give it the word's name, and if need be its times."""
        review, words = editor.review, self._words
        token = get_time_range(review.tokens, row)
        (match,) = TokenIndex(words).match_spans(self._hear_rows(review.tokens, np.array([row])))
        if match < 0:
            editor.reject_tokens([token])
            return
        word, name = get_time_range(words, match), words.label_names[words.labels[match]]
        if max(abs(word.start - token.start), abs(word.end - token.end)) > _TOLERANCE_SECONDS:
            editor.confirm_tokens([word], name, replaced=[token])
        else:
            editor.confirm_tokens([token], name)
        self.effort["words typed"] += name != review.entries[review.tokens.labels[row]].name

    def _transcribe_utterance(self, editor: Editor, index: int) -> None:
        self._hear_rows(self.utterances, np.array([index]))
        words = self._list_words(self._words, index)
        draft = self._list_words(self._draft, index) if self._draft else []
        editor.transcribe_range(get_time_range(self.utterances, index), " ".join(words))
        self.effort["words typed"] += (Counter(words) - Counter(draft)).total()

    def _list_words(self, table: Intervals, index: int) -> list[str]:
        """Return the labels of the rows of `table` that lie in the utterance `index`."""
        table = table.select_rows(table.recordings == self.utterances.recordings[index])
        table = table.select_rows(find_utterance_indices(table, self.utterances) == index)
        return [row[3] for row in table.to_rows()]

    def _hear_rows(self, table: Intervals, rows: IntArray) -> Intervals:
        heard = table.select_rows(rows)
        self.effort["seconds heard"] += float((heard.ends - heard.starts).sum())
        return heard
