"""Finding typed words among the decoded letters.

A weighted edit distance finds candidates. Its substitution costs come from the network's scores in each
decoded letter, and a match may start or end inside a token, since word boundaries are guesses too. The
candidates are then reranked by how alike they sound to the best of them, and to the word's transcribed
tokens (pseudo-relevance feedback).
"""

import numpy as np

from segment.alignment.letters import split_graphemes, split_marks
from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets, normalize_l2
from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.spelling.tables import Spellings

MAX_QUERY_LETTERS = 100
_LETTER_WEIGHT, _MAX_LETTER_COST, _MISMATCH_COST, _MARK_WEIGHT = 0.25, 1.2, 0.35, 0.25
_DELETION_COST = 1.4
_INSERTION_COST_PER_SECOND, _MAX_INSERTION_COST = 17.0, 1.8
_EDGE_COST = 0.5  # where an edge of the query is no word boundary
_SPACE_COST = 0.1  # where a word boundary within the match differs from the query
_MAX_PAUSE_SECONDS, _BREAK_COST = 0.3, 1e3  # of a longer pause within a match
_CANDIDATE_COUNT = 50
_FEEDBACK_WEIGHT, _FEEDBACK_TEMPERATURE, _TRANSCRIBED_WEIGHT = 7.0, 0.22, 3.0
_PART_COUNT, _POINTS_PER_PART = 4, 3

_Query = list[tuple[str, str, bool]]
"""For each letter: its base, its marks, and whether it starts a word."""


class TextIndex:
    """The letters of `spellings`, with the table ``letter_features`` in the same order."""

    def __init__(self, spellings: Spellings, features: FloatArray) -> None:
        self._orthography = orthography = spellings.model.orthography
        self._tokens, owners = spellings.tokens, spellings.letters.utterance_indices
        self._starts, self._ends = spellings.letters.values[:, :2].T
        self._graphemes, self._recordings = (
            spellings.graphemes.values,
            self._tokens.recordings[owners],
        )
        self._is_word_start = np.append(spellings.letters.positions == 0, True)
        self._is_aligned = spellings.is_aligned[owners]
        column_counts = [len(orthography.letters), orthography.mark_count]
        self._letter_costs, self._mark_costs, self._embeddings = np.split(
            features, np.cumsum(column_counts), 1
        )
        is_break = np.diff(self._recordings, prepend=-1) != 0
        is_break |= np.diff(self._is_aligned, prepend=False)
        is_break |= self._starts - np.roll(self._ends, 1) > _MAX_PAUSE_SECONDS
        self._break_costs = _BREAK_COST * is_break

    def find_text(self, text: str, hit_count: int) -> tuple[Intervals, FloatArray]:
        """Return the best disjoint matches of `text` in the untranscribed speech, and scores of at most 1."""
        query = self._parse_query(text)
        costs, origins = self._match_query(query)
        is_aligned = np.append(False, self._is_aligned)
        is_plausible = costs < _DELETION_COST * len(query)
        ends = _select_disjoint(
            costs, origins, is_plausible & ~is_aligned, max(hit_count, _CANDIDATE_COUNT)
        )
        known_ends = _select_disjoint(costs, origins, is_aligned & (costs < 1), _CANDIDATE_COUNT)
        known_ends = np.array(
            [end for end in known_ends if self._is_exact(origins[end], end, query)], np.int64
        )
        if len(ends):
            weights = np.exp((costs[ends].min() - costs[ends]) / _FEEDBACK_TEMPERATURE)
            weights = np.append(weights, np.full(len(known_ends), _TRANSCRIBED_WEIGHT))
            all_ends = np.append(ends, known_ends)
            embeddings = self._embed_matches(origins[all_ends], all_ends)
            # Each candidate's weighted mean cosine with the others
            cosines = (embeddings @ (weights @ embeddings) - weights) / (
                weights.sum() - weights + 1e-3
            )
            costs[ends] += _FEEDBACK_WEIGHT * (1 - cosines[: len(ends)])
        ends = ends[np.argsort(costs[ends], kind="stable")[:hit_count]]
        names, recordings = self._tokens.recording_names, self._recordings[ends - 1]
        hits = Intervals(
            names, recordings, self._starts[origins[ends]], self._ends[ends - 1], [text], 0 * ends
        )
        return hits, np.exp(-costs[ends] / (_FEEDBACK_WEIGHT + len(query)))

    def _parse_query(self, text: str) -> _Query:
        words, letters = split_graphemes(text), self._orthography.letters
        query = [
            (*split_marks(each), not index) for word in words for index, each in enumerate(word)
        ]
        if not any(letter in letters for letter, _, _ in query):
            raise InputError(
                f"'{text}' has none of the transcripts' letters, which are {' '.join(letters)}; "
                "type it in their orthography"
            )
        if len(query) > MAX_QUERY_LETTERS:
            raise InputError(f"--text has {len(query)} letters; give at most {MAX_QUERY_LETTERS}")
        return query

    def _match_query(self, query: _Query) -> tuple[FloatArray, IntArray]:
        """Return the cost and the first letter of the best match that ends before each letter."""
        costs: FloatArray = (edge_costs := _EDGE_COST * ~self._is_word_start)
        origins: IntArray = np.arange(len(costs))
        insertion_costs = np.minimum(
            _INSERTION_COST_PER_SECOND * (self._ends - self._starts), _MAX_INSERTION_COST
        )
        for index, (letter, marks, starts_word) in enumerate(query):
            match_costs = costs[:-1] + self._compute_substitution_costs(letter, marks)
            if index:
                match_costs += self._break_costs + _SPACE_COST * (
                    self._is_word_start[:-1] != starts_word
                )
            costs, origins = _keep_cheaper(costs + _DELETION_COST, origins, match_costs)
            if index < len(query) - 1:
                costs, origins = _keep_cheaper(
                    costs, origins, costs[:-1] + insertion_costs + self._break_costs
                )
        return costs + edge_costs, origins

    def _compute_substitution_costs(self, letter: str, marks: str) -> FloatArray:
        """Return the cost of reading each decoded letter as `letter` with `marks`."""
        orthography = self._orthography
        if letter not in orthography.letters:
            return np.full(len(self._starts), _MAX_LETTER_COST)
        index = orthography.letters.index(letter)
        costs = np.minimum(_LETTER_WEIGHT * self._letter_costs[:, index], _MAX_LETTER_COST)
        costs += _MISMATCH_COST * (orthography.letter_indices != index)[self._graphemes]
        return np.asarray(
            costs + _MARK_WEIGHT * self._mark_costs[:, orthography.marks.get(marks, 0)]
        )

    def _is_exact(self, start: int, end: int, query: _Query) -> bool:
        """Return whether the letters from `start` to before `end` are whole words that spell `query`."""
        graphemes = (self._orthography.graphemes[each] for each in self._graphemes[start:end])
        pairs = zip(graphemes, self._is_word_start[start:end].tolist(), strict=True)
        return bool(self._is_word_start[end]) and query == [
            (*split_marks(g), flag) for g, flag in pairs
        ]

    def _embed_matches(self, starts: IntArray, ends: IntArray) -> FloatArray:
        """Return a unit vector for each range of letters: their mean features in parts of equal duration."""
        times = compute_offsets(np.rint(1e3 * (self._ends - self._starts)).astype(np.int64) + 1)
        points = np.linspace(times[starts], times[ends], 2 * _PART_COUNT * _POINTS_PER_PART + 1)[
            1::2
        ]
        values = self._embeddings[np.searchsorted(times, points.T, "right") - 1]
        parts = values.reshape(len(starts), _PART_COUNT, _POINTS_PER_PART, -1).mean(axis=2)
        return normalize_l2(parts.reshape(len(starts), -1))


def _keep_cheaper(
    costs: FloatArray, origins: IntArray, advanced_costs: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Merge matches with those that advance by one letter, from the same `origins`, at `advanced_costs`."""
    advanced_costs = np.append(np.inf, advanced_costs)
    is_cheaper = advanced_costs < costs
    return np.minimum(costs, advanced_costs), np.where(is_cheaper, np.roll(origins, 1), origins)


def _select_disjoint(costs: FloatArray, origins: IntArray, mask: BoolArray, count: int) -> IntArray:
    """Return the exclusive ends, where `mask` is true, of the `count` best matches that share no letter."""
    is_taken, ends = np.zeros(len(costs), bool), list[int]()
    candidates = np.flatnonzero(mask & (origins < np.arange(len(costs))))
    for end in candidates[np.argsort(costs[candidates], kind="stable")]:
        if not is_taken[origins[end] : end].any():
            is_taken[origins[end] : end] = True
            ends.append(end)
            if len(ends) == count:
                break
    return np.array(ends, np.int64)
