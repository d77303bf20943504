"""The class table of a system (its lexicon or inventory), in order of decreasing class size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.intervals import Intervals
from segment.decisions.review import find_unit
from segment.export.results import Results
from segment.export.tokens import find_utterance_indices
from segment.report import budget
from segment.report.budget import truncate_text
from segment.report.class_statistics import (
    compute_duration_fractions,
    compute_tightness,
    compute_token_fractions,
    rank_within_groups,
    sample_token_indices,
)
from segment.report.run import FeatureReader

TopLabels = dict[int, list[tuple[str, int]]]
"""The most frequent gold labels with their percentages, by class rank."""

_FRAMES_PER_EMBEDDING = 5
_TOP_LABEL_COUNT = 3


class ClassTable:
    """The classes of one system, identified by their rank in size. Rank 0 is the largest class.

    Attributes
    ----------
    sizes : shape (n_classes,)
        Number of tokens in each class.
    tokens
        The system's tokens, relabelled with class ranks.
    utterance_indices, speaker_indices : shape (n_tokens,)
        Utterance and speaker of each token.
    unit
        Whether the classes form an inventory of "phones" or a lexicon of "words".
    sample_indices : shape (n_sampled,)
        Rows of `tokens` on which tightness is computed.
    tightness : shape (n_classes,)
        Mean pairwise cosine similarity within each class.
    typicality : shape (n_sampled,)
        Mean cosine similarity of each sampled token to the other sampled tokens of its class.
    """

    def __init__(self, results: Results, system: str, features: FeatureReader) -> None:
        tokens, utterances = results.systems[system], results.data.utterances
        sizes = np.bincount(tokens.labels)
        order = np.argsort(-sizes, kind="stable")
        used_labels = order[: np.count_nonzero(sizes)]
        self.sizes = sizes[used_labels]
        self.tokens = replace(
            tokens,
            label_names=[truncate_text(tokens.label_names[i]) for i in used_labels.tolist()],
            labels=np.argsort(order)[tokens.labels],
        )
        self.utterance_indices = find_utterance_indices(tokens, utterances)
        self.speaker_indices = utterances.labels[self.utterance_indices]
        self.unit = find_unit(tokens)
        self._results, self._rng = results, np.random.default_rng(0)
        self._spellings = results.spellings.get(system)
        self._max_sample_size = budget.MAX_SAMPLED_TOKENS // max(2, len(results.systems))
        embedding_dimension = _FRAMES_PER_EMBEDDING * features.feature_dimension
        sample_fraction = min(1, budget.MAX_VALUES_PER_TOKEN / embedding_dimension)
        self.sample_indices = sample_token_indices(
            self.tokens.labels, int(sample_fraction * self._max_sample_size), self._rng
        )
        self.tightness, self.typicality = compute_tightness(
            self._embed_sample(features), self.tokens.labels[self.sample_indices], len(self.sizes)
        )

    @cached_property
    def purity_tier(self) -> str | None:
        """The gold tier for purity: phones for an inventory, words for a lexicon, or else the other."""
        preferred_tiers = ("phones", "words") if self.unit == "phones" else ("words", "phones")
        return next((tier for tier in preferred_tiers if tier in self._results.gold), None)

    @property
    def purity_sample_size(self) -> int:
        """The number of tokens on which purity is computed."""
        return 0 if self.purity_tier is None else len(self._gold_samples[self.purity_tier])

    def iterate_rows(self) -> Iterator[list[Any]]:
        """Yield a row for each class.

        The columns are name, token count, speaker count, mean duration in milliseconds, tightness,
        top gold labels and top phone transcriptions. If the system spells, they go on with the spelling,
        its confidence as a percentage, and whether it is in the transcripts.
        """
        tokens, class_count = self.tokens, len(self.sizes)
        speaker_class_pairs = np.unique(self.speaker_indices * class_count + tokens.labels)
        durations_ms = 1000 * np.bincount(tokens.labels, tokens.ends - tokens.starts) / self.sizes
        top_labels, top_transcriptions = self._find_top_labels(), self._find_top_transcriptions()
        rows = zip(
            tokens.label_names,
            self.sizes.tolist(),
            np.bincount(speaker_class_pairs % max(class_count, 1)).tolist(),
            durations_ms.round().astype(int).tolist(),
            (None if np.isnan(value) else value for value in self.tightness.round(2).tolist()),
            strict=True,
        )
        for rank, row in enumerate(rows):
            gold_cells = top_labels.get(rank, []), top_transcriptions.get(rank, [])
            yield [*row, *gold_cells, *self._describe_spelling(row[0])]

    def describe_charts(self) -> dict[str, Any]:
        """Return the data of the charts of the class sizes and of the gold phones."""
        return {
            "sizeHistogram": self._compute_size_histogram(),
            "phoneMap": self._compute_phone_map(),
        }

    def index_gold_labels(self, label_budget: budget.Budget) -> dict[str, Any]:
        """Return [label, class names, token counts] for the gold labels of the tokens, for searches.

        A phone transcription is between slashes. The rarest labels may be omitted, words last.
        """
        labels = []
        for tier, tokens in self._transcribed_samples.items():
            keys, counts = np.unique(
                tokens.labels * len(self.sizes) + self._gold_samples[tier].labels,
                return_counts=True,
            )
            indices, ranks = np.divmod(keys, max(len(self.sizes), 1))
            class_names = [self.tokens.label_names[rank] for rank in ranks.tolist()]
            offsets = np.searchsorted(indices, np.arange(len(tokens.label_names) + 1)).tolist()
            for index in np.argsort(-np.bincount(indices, counts), kind="stable").tolist():
                if text := truncate_text(tokens.label_names[index]):
                    rows = slice(*offsets[index : index + 2])
                    text = f"/{text}/" if tier == "phones" else text
                    labels.append([text, class_names[rows], counts[rows].tolist()])
        selected = label_budget.select_prefix(labels, budget.count_json_bytes)
        return {"labels": selected, "omittedCount": len(labels) - len(selected)}

    def _compute_size_histogram(self) -> list[list[int]]:
        """Return [class size, number of classes of that size] pairs, by decreasing size."""
        return np.column_stack(np.unique(self.sizes, return_counts=True))[::-1].tolist()

    def _compute_phone_map(self) -> dict[str, Any] | None:
        """Return the unit-by-phone map, or None if no token overlaps a gold phone.

        A cell is the percentage of a class's duration that lies in a phone. Only the largest classes
        and the most frequent phones are included, and rows are ordered to form a diagonal.
        """
        if "phones" not in self._results.gold:
            return None
        tokens, gold = self._results.align_with_gold(self._gold_samples["phones"], "phones")
        ranks, labels, fractions = compute_duration_fractions(tokens, gold)
        row_ranks = np.unique(ranks)[: budget.MAX_PHONE_MAP_SIZE]
        if not len(row_ranks):
            return None
        cells, keep_mask = np.zeros((len(row_ranks), len(gold.label_names))), ranks <= row_ranks[-1]
        cell_rows = np.searchsorted(row_ranks, ranks[keep_mask])
        cells[cell_rows, labels[keep_mask]] = fractions[keep_mask]
        phone_weights = self.sizes[row_ranks] @ cells
        column_count = min(budget.MAX_PHONE_MAP_SIZE, np.count_nonzero(phone_weights))
        phones = np.argsort(-phone_weights)[:column_count]
        cells = cells[:, phones]
        order = np.lexsort((-cells.max(axis=1), cells.argmax(axis=1)))
        class_names = self.tokens.label_names
        return {
            "classes": [class_names[rank] for rank in row_ranks[order].tolist()],
            "phones": [truncate_text(gold.label_names[phone]) for phone in phones.tolist()],
            "percentages": (100 * cells[order]).round().astype(int).tolist(),
        }

    def _describe_spelling(self, class_name: str) -> list[Any]:
        if not (spellings := self._spellings):
            return []
        text, confidence = (
            spellings.class_spellings[int(class_name)],
            spellings.class_confidences[int(class_name)],
        )
        return [
            truncate_text(text),
            round(100 * confidence),
            text.lower() in spellings.transcript_words,
        ]

    def _embed_sample(self, features: FeatureReader) -> FloatArray:
        """Embed each sampled token as the concatenation of evenly spaced feature frames."""
        tokens = self.tokens.select_rows(self.sample_indices)
        utterance_indices = self.utterance_indices[self.sample_indices]
        relative_positions = (np.arange(_FRAMES_PER_EMBEDDING) + 0.5) / _FRAMES_PER_EMBEDDING
        starts = tokens.starts - self._results.data.utterances.starts[utterance_indices]
        times = starts[:, None] + np.outer(tokens.ends - tokens.starts, relative_positions)
        return features.read_frames(utterance_indices, times).reshape(
            len(tokens), _FRAMES_PER_EMBEDDING * features.feature_dimension
        )

    @cached_property
    def _gold_samples(self) -> dict[str, Intervals]:
        """For each gold tier, a sample of tokens from the recordings that have that tier."""
        samples = {}
        for tier, gold in self._results.gold.items():
            has_gold = np.zeros(len(gold.recording_names), bool)
            has_gold[gold.recordings] = True
            tokens = self.tokens.select_rows(has_gold[self.tokens.recordings])
            samples[tier] = tokens.select_rows(
                sample_token_indices(tokens.labels, self._max_sample_size, self._rng)
            )
        return samples

    @cached_property
    def _transcribed_samples(self) -> dict[str, Intervals]:
        """The `_gold_samples`, labelled by their transcriptions."""
        return {
            tier: self._results.transcribe_tokens(tokens, tier)
            for tier, tokens in self._gold_samples.items()
        }

    def _find_top_labels(self) -> TopLabels:
        """Return the labels of `purity_tier` that cover most of each class's duration."""
        if self.purity_tier is None:
            return {}
        tokens, gold = self._results.align_with_gold(
            self._gold_samples[self.purity_tier], self.purity_tier
        )
        return _select_top_labels(*compute_duration_fractions(tokens, gold), gold.label_names)

    def _find_top_transcriptions(self) -> TopLabels:
        """Return the most frequent gold phone transcriptions of each class's tokens."""
        if (tokens := self._gold_samples.get("phones")) is None:
            return {}
        transcribed = self._transcribed_samples["phones"]
        return _select_top_labels(
            *compute_token_fractions(tokens.labels, transcribed.labels), transcribed.label_names
        )


def _select_top_labels(
    ranks: IntArray, labels: IntArray, fractions: FloatArray, label_names: list[str]
) -> TopLabels:
    """Keep the `_TOP_LABEL_COUNT` labels with the largest `fractions` for each class in `ranks`."""
    rows = np.flatnonzero(rank_within_groups(ranks, -fractions) < _TOP_LABEL_COUNT)
    rows = rows[np.argsort(-fractions[rows], kind="stable")]
    top_labels: TopLabels = {}
    for rank, label, fraction in zip(
        *(column[rows].tolist() for column in (ranks, labels, fractions)), strict=True
    ):
        entry = truncate_text(label_names[label]), round(100 * fraction)
        top_labels.setdefault(rank, []).append(entry)
    return top_labels
