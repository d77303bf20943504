"""Ranking the classes, tokens and utterances that are most worth a decision.

Each kind of item has its own ranking, and the kinds take turns, since their gains have no common unit.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import cycle, islice
from math import isqrt
from typing import Literal, NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets, concatenate_ranges
from segment.core.errors import format_count
from segment.core.intervals import Intervals
from segment.decisions.matching import TokenIndex, locate_spans
from segment.decisions.review import PROPOSED, Clustering, Review
from segment.decisions.state import DecisionState

ItemKind = Literal["class", "token", "utterance"]

_SCHEDULE: tuple[ItemKind, ...] = ("class", "class", "class", "class", "token")
_SPELLING_SCHEDULE: tuple[ItemKind, ...] = (
    *("utterance", "utterance", "class", "utterance"),
    *("utterance", "token", "utterance", "utterance"),
)
_CANDIDATES_PER_ITEM = 20  # from which items that differ from each other are chosen
_MIN_SCORE = 1e-3  # of an open item, which then is still offered after all others
_COVERAGE_DECAY = 0.3  # the factor on a class's value for each of its tokens that is transcribed
_OVERHEAD_SECONDS = 3.0  # added to an utterance's duration to give the cost of transcribing it
_TIME_TOLERANCE = 1e-3j  # as a time key
_UTTERANCE_REASON = (
    "Its words recur in the corpus, and the model is not yet sure how to spell them."
)


class QueueItem(NamedTuple):
    """A question for the user, and the `reason` for asking it.

    `number` is a class number, a row of `Review.tokens`, or an utterance index.
    """

    kind: ItemKind
    number: int
    reason: str


class SpellingEvidence(NamedTuple):
    """For each token of a clustering, the confidence in its spelling and whether it is transcribed."""

    confidences: FloatArray
    is_aligned: BoolArray


class ReviewQueue:
    """Ranks the open questions about a `clustering`, whose tokens lie in the sorted `utterances`.

    Parameters
    ----------
    typicality : shape (n_tokens,)
        Each token's mean cosine with the other tokens of its class, or NaN where it is unknown.
    spellings
        None for a system that does not spell.
    """

    def __init__(
        self,
        clustering: Clustering,
        utterances: Intervals,
        typicality: FloatArray,
        spellings: SpellingEvidence | None,
    ) -> None:
        tokens, is_known = clustering.tokens, np.isfinite(typicality)

        def average_by_class(values: FloatArray, rows: BoolArray | slice) -> FloatArray:
            """Return each class's mean, smoothed by one token that has the mean of all."""
            labels, values, count = tokens.labels[rows], values[rows], len(clustering.sizes)
            prior = values.mean() if len(values) else 1
            sums, sizes = np.bincount(labels, values, count), np.bincount(labels, minlength=count)
            return np.asarray((sums + prior) / (sizes + 1))

        tightness = average_by_class(typicality, is_known)
        # Short tokens resemble each other more, yet are less often whole words.
        durations = average_by_class(tokens.ends - tokens.starts, slice(None))
        self._class_values = np.maximum(tightness, _MIN_SCORE) ** 2 * np.sqrt(durations)
        doubts = np.fmax(tightness[tokens.labels] - typicality, 0) + _MIN_SCORE
        self._schedule, self._coverage = _SCHEDULE, None
        if spellings:
            errors = np.maximum(1 - spellings.confidences, _MIN_SCORE) * ~spellings.is_aligned
            self._class_values *= np.maximum(average_by_class(errors, slice(None)), _MIN_SCORE)
            self._coverage = _ClassCoverage(clustering, utterances, errors, spellings.is_aligned)
            self._schedule, doubts = _SPELLING_SCHEDULE, doubts * errors
        self._doubts = doubts.astype(np.float32)

    def rank_items(
        self,
        review: Review,
        state: DecisionState,
        count: int,
        skipped: Collection[tuple[ItemKind, int]] = (),
    ) -> list[QueueItem]:
        """Return at most `count` unanswered items, the most valuable first.

        The kinds and numbers in `skipped` are left out, and the next of each kind takes their turns.
        """

        def list_skipped(kind: ItemKind) -> list[int]:
            return [number for each, number in skipped if each == kind]

        is_closed = np.zeros(len(review.sizes), bool)
        is_closed[[n for n, each in review.entries.items() if each.name or each.is_discarded]] = (
            True
        )
        sources = {
            "class": self._rank_classes(review, is_closed, list_skipped("class"), count),
            "token": self._rank_tokens(review, state, list_skipped("token"), count),
        }
        if self._coverage:
            sources["utterance"] = self._coverage.rank_utterances(
                state, list_skipped("utterance"), count
            )
        answer_count = int(is_closed[review.class_map].sum()) + len(skipped)
        answer_count += len(state.verdicts[review.unit]) + len(state.transcripts)
        turn = answer_count % len(self._schedule)
        kinds = islice(cycle(self._schedule), turn, turn + count * len(self._schedule))
        return list(islice(filter(None, (next(sources[kind], None) for kind in kinds)), count))

    def _rank_classes(
        self, review: Review, is_closed: BoolArray, skipped: list[int], count: int
    ) -> Iterator[QueueItem]:
        """Yield the large and coherent classes. One that the user has split off has the best value."""
        values = np.full(len(review.sizes), self._class_values.max(initial=_MIN_SCORE))
        values[: len(self._class_values)] = self._class_values
        for number in _select_top(review.sizes * values * ~is_closed, skipped, count):
            size = format_count(int(review.sizes[number]), "token")
            yield QueueItem("class", number, f"One name here would label {size}.")

    def _rank_tokens(
        self, review: Review, state: DecisionState, skipped: list[int], count: int
    ) -> Iterator[QueueItem]:
        """Yield the doubtful tokens of named classes. Each verdict on a class lowers its priority."""
        verdict_counts = Counter(each.entry_id for each in state.verdicts[review.unit].values())
        weights, labels = np.zeros(len(review.sizes), np.float32), review.tokens.labels
        for number, entry in review.entries.items():
            weights[number] = bool(entry.name) / (1 + verdict_counts[entry.entry_id])
        if not (weights.any() and len(self._doubts)):
            return
        scores = weights[labels] * self._doubts[review.source_rows] * (review.statuses == PROPOSED)
        ranks, candidates = Counter[int](), []
        for row in _select_top(scores, skipped, _CANDIDATES_PER_ITEM * count):
            ranks[number := int(labels[row])] += 1
            candidates.append((ranks[number], row, review.entries[number].name))
        for _, row, name in sorted(candidates, key=lambda each: each[0]):
            yield QueueItem(
                "token", row, f"Of the unchecked tokens of “{name}”, it is among the least certain."
            )


class _ClassCoverage:
    """Ranks utterances by the expected spelling `errors` in their classes, per second of effort.

    A class counts once in an utterance, and less with each of its tokens that is transcribed. So the
    utterances cover the frequent and doubtful words, and a repetition of a sentence is not chosen.
    """

    def __init__(
        self,
        clustering: Clustering,
        utterances: Intervals,
        errors: FloatArray,
        is_aligned: BoolArray,
    ) -> None:
        from scipy.sparse import csr_array

        tokens, class_count = clustering.tokens, len(clustering.sizes)
        self._lookup, self._index = clustering.lookup, TokenIndex(utterances)
        self._durations = utterances.ends - utterances.starts
        aligned_counts = np.bincount(tokens.labels[is_aligned], minlength=class_count)
        self._values = (
            np.bincount(tokens.labels, errors, class_count) * _COVERAGE_DECAY**aligned_counts
        )
        first_rows = np.searchsorted(tokens.start_keys, utterances.start_keys - _TIME_TOLERANCE)
        end_rows = np.searchsorted(tokens.start_keys, utterances.end_keys - _TIME_TOLERANCE)
        totals = compute_offsets(is_aligned)
        is_transcribed = 2 * (totals[end_rows] - totals[first_rows]) > end_rows - first_rows
        end_rows[is_transcribed] = first_rows[is_transcribed]
        labels = tokens.labels[concatenate_ranges(first_rows, end_rows)]
        self._incidence = csr_array(
            (np.ones(len(labels)), labels, compute_offsets(end_rows - first_rows)),
            (len(utterances), class_count),
        )
        self._incidence.sum_duplicates()
        self._incidence.data[:] = 1

    def rank_utterances(
        self, state: DecisionState, skipped: list[int], count: int
    ) -> Iterator[QueueItem]:
        """Yield utterances greedily, each as if those before it and the `skipped` were transcribed."""
        incidence, costs = self._incidence, self._durations + _OVERHEAD_SECONDS
        closed = [*self._find_typed_utterances(state), *skipped]
        values = self._values * _COVERAGE_DECAY ** incidence[closed].sum(axis=0)
        scores = incidence @ np.maximum(values, _MIN_SCORE) / costs
        # Scores only fall, so an utterance that is the best with a current score is the best of all.
        heap = [(-scores[i], i) for i in _select_top(scores, closed, _CANDIDATES_PER_ITEM * count)]
        heapq.heapify(heap)
        while heap:
            _, index = heapq.heappop(heap)
            classes = incidence.indices[slice(*incidence.indptr[index : index + 2])]
            key = -np.maximum(values[classes], _MIN_SCORE).sum() / costs[index], index
            if heap and key > heap[0]:
                heapq.heappush(heap, key)
            else:
                values[classes] *= _COVERAGE_DECAY
                yield QueueItem("utterance", index, _UTTERANCE_REASON)

    def _find_typed_utterances(self, state: DecisionState) -> list[int]:
        """Return the utterances of which typed transcripts cover more than half."""
        utterances, labels = self._index.tokens, [0] * len(state.transcripts)
        spans, _ = locate_spans(state.transcripts, labels, self._lookup, utterances)
        queries, rows, _ = self._index.find_overlaps(spans)
        starts = np.maximum(spans.starts[queries], utterances.starts[rows])
        seconds = np.minimum(spans.ends[queries], utterances.ends[rows]) - starts
        is_typed = 2 * np.bincount(rows, seconds, len(utterances)) > self._durations
        return list(np.flatnonzero(is_typed).tolist())


def _select_top(scores: FloatArray, excluded: list[int], count: int) -> list[int]:
    """Return the indices of the `count` highest positive `scores` but the `excluded`, highest first."""
    is_open = scores > 0
    is_open[excluded] = False
    indices: IntArray = np.flatnonzero(is_open)
    if len(indices) > count:
        # A sample gives a lower bound. np.partition of all scores is slow where many are equal.
        open_scores, stride = scores[indices], isqrt(len(indices) // count)
        threshold = np.sort(open_scores[::stride])[-count]
        indices = np.append(
            indices[open_scores > threshold], indices[open_scores == threshold][:count]
        )
    return list(indices[np.argsort(-scores[indices], kind="stable")][:count].tolist())
