"""The user's writing system, as far as the transcripts show it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from segment.alignment.letters import join_graphemes, split_marks
from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray

MAX_LETTER_COUNT = 400
_MAX_MARK_COUNT = 24  # the most frequent combinations of marks are predicted; others count as none
_MARK_WEIGHT = 2.0  # of the acoustic evidence for marks, against the log count of a written form

Word = tuple[int, ...]
"""The indices of a word's graphemes, or of its base letters."""


@dataclass(frozen=True)
class Orthography:
    """The `graphemes` of the transcripts, and their `words` in order, as indices of graphemes."""

    graphemes: list[str]
    words: RaggedArray

    @classmethod
    def from_words(cls, words: Sequence[list[str]]) -> "Orthography":
        """Index `words`, each a list of graphemes. Their lower-case and unmarked forms are added."""
        written = {grapheme for word in words for grapheme in word}
        parts = set(map(split_marks, written))
        graphemes = sorted(written | set(map("".join, parts)) | {letter for letter, _ in parts})
        indices = {grapheme: index for index, grapheme in enumerate(graphemes)}
        orthography = cls(
            graphemes, RaggedArray.from_arrays(np.array([indices[g] for g in w]) for w in words)
        )
        if len(orthography.letters) > MAX_LETTER_COUNT:
            raise InputError(
                f"the transcripts have {len(orthography.letters)} different letters, but at most "
                f"{MAX_LETTER_COUNT} can be learned; romanise them, with spaces between the words"
            )
        return orthography

    @cached_property
    def letters(self) -> list[str]:
        """The base letters."""
        return sorted({split_marks(each)[0] for each in self.graphemes})

    @cached_property
    def letter_indices(self) -> IntArray:
        """Each grapheme's index into `letters`."""
        return np.array([self.letters.index(split_marks(each)[0]) for each in self.graphemes])

    @cached_property
    def marks(self) -> dict[str, int]:
        """A number from 1 for each combination of marks that is predicted."""
        counts: Counter[str] = Counter()
        for index, count in Counter(self.words.values.tolist()).items():
            counts[split_marks(self.graphemes[index])[1]] += count
        del counts[""]
        return {
            marks: index for index, (marks, _) in enumerate(counts.most_common(_MAX_MARK_COUNT), 1)
        }

    @property
    def mark_count(self) -> int:
        """The number of `marks`, and 1 for none."""
        return len(self.marks) + 1

    @cached_property
    def mark_indices(self) -> IntArray:
        """Each grapheme's number in `marks`, or 0."""
        return np.array([self.marks.get(split_marks(each)[1], 0) for each in self.graphemes])

    @cached_property
    def word_counts(self) -> Counter[Word]:
        """The count of each word, under its most frequent capitalisation."""
        variants: dict[str, Counter[Word]] = defaultdict(Counter)
        for word in self.words:
            variants[self.format_word(word).lower()][tuple(word.tolist())] += 1
        return Counter({each.most_common(1)[0][0]: each.total() for each in variants.values()})

    @cached_property
    def lexicon(self) -> dict[Word, list[Word]]:
        """The written forms of each sequence of base letters."""
        forms = defaultdict(list)
        for word in self.word_counts:
            forms[tuple(self.letter_indices[list(word)].tolist())].append(word)
        return dict(forms)

    def format_word(self, word: IntArray | Word) -> str:
        """Return the text of `word`, which indexes `graphemes`."""
        return join_graphemes([self.graphemes[index] for index in word])

    def restore_marks(
        self, words: RaggedArray, mark_scores: FloatArray
    ) -> tuple[IntArray, BoolArray]:
        """Choose the graphemes of `words`, which index `letters`.

        A word of the transcripts gets the likeliest of its written forms. In any other, each letter
        gets the likeliest of the marks that it has in the transcripts.

        Parameters
        ----------
        mark_scores : shape (n_letters, n_marks)
            The log probability of each combination of marks.

        Returns
        -------
        graphemes : shape (n_letters,)
        is_known : shape (n_words,)
        """
        candidates = self._plain_graphemes[words.values]
        choices = np.where(candidates < 0, -np.inf, mark_scores).argmax(axis=1)
        graphemes, is_known = (
            candidates[np.arange(len(choices)), choices],
            np.zeros(len(words), bool),
        )

        def score_form(form: Word, scores: FloatArray) -> float:
            evidence = scores[np.arange(len(form)), self.mark_indices[list(form)]].sum()
            return float(np.log(self.word_counts[form]) + _MARK_WEIGHT * evidence)

        for index, word in enumerate(words):
            if forms := self.lexicon.get(tuple(word.tolist())):
                rows = slice(*words.offsets[index : index + 2])
                if len(forms) > 1:
                    forms = [max(forms, key=partial(score_form, scores=mark_scores[rows]))]
                graphemes[rows], is_known[index] = forms[0], True
        return graphemes, is_known

    @cached_property
    def _plain_graphemes(self) -> IntArray:
        """The lower-case grapheme for each letter and combination of marks, or -1 if there is none."""
        table = np.full((len(self.letters), self.mark_count), -1)
        for index in sorted(range(len(self.graphemes)), key=lambda i: -len(self.graphemes[i])):
            if self.graphemes[index] == "".join(split_marks(self.graphemes[index])):
                table[self.letter_indices[index], self.mark_indices[index]] = index
        return table
