"""The further tables of a stage 5 that spells its tokens: writing them, and reading them as text.

``spellings`` has a row for each token: its number of letters, its confidence, and 1 if it was aligned
with a transcript. ``letters`` has a row for each letter: its start and end in seconds, and its grapheme.
``letter_features`` has, for the search by text, each letter's costs of all base letters and of all marks,
which are log probabilities below the best, and its mean principal components.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segment.alignment.letters import join_graphemes
from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_offsets
from segment.core.intervals import Intervals, encode_names
from segment.core.method import Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import StageOutput
from segment.core.tokens import Tokens
from segment.core.utterances import UtteranceTable
from segment.decisions.review import CONFIRMED, REJECTED, Review
from segment.spelling.letter_table import LEAD_SECONDS, STEP_SECONDS, LetterTable, count_steps
from segment.spelling.model import SpellerModel

_MIN_PAUSE_STEPS = 8  # a shorter pause belongs to a word beside it


def convert_letters_to_seconds(
    letters: LetterTable, step_counts: IntArray, durations: FloatArray
) -> FloatArray:
    """Return the spans, of shape (n_letters, 2), in utterances of `step_counts` and `durations`."""
    indices, starts, ends = letters[:3]
    is_first, is_last = np.diff(indices, prepend=-1) != 0, np.diff(indices, append=-1) != 0
    starts = np.where(is_first & (starts < _MIN_PAUSE_STEPS), 0, starts)
    limits = np.where(is_last, step_counts[indices], np.roll(starts, -1))
    steps = np.column_stack([starts, np.where(limits - ends < _MIN_PAUSE_STEPS, limits, ends)])
    limits, seconds = step_counts[indices, None], durations[indices, None]
    # The first and last steps are stretched to the edges of the utterance.
    inner_times = np.minimum(steps * STEP_SECONDS - LEAD_SECONDS * np.minimum(steps, 1), seconds)
    return np.where(steps > limits - 1, seconds - (limits - steps) * STEP_SECONDS / 4, inner_times)


class SpelledTokens(NamedTuple):
    """Tokens of some utterances, with their rows of ``spellings`` and of the letters' tables."""

    tokens: Tokens
    spellings: FloatArray
    letters: FloatArray
    letter_features: FloatArray

    @classmethod
    def from_letters(
        cls,
        letters: LetterTable,
        letter_features: FloatArray,
        word_values: FloatArray,
        durations: FloatArray,
    ) -> "SpelledTokens":
        """Make tokens of class 0. `word_values` is the last two columns of ``spellings``."""
        spans = convert_letters_to_seconds(letters, count_steps(durations), durations)
        words = letters.group_by_word(spans)
        first_rows, last_rows = words.offsets[:-1], words.offsets[1:] - 1
        token_spans = np.column_stack([spans[first_rows, 0], spans[last_rows, 1]])
        return cls(
            Tokens(letters.utterance_indices[first_rows], token_spans, 0 * first_rows),
            np.column_stack([words.lengths, word_values]),
            np.column_stack([spans, letters.graphemes]),
            letter_features,
        )

    @property
    def words(self) -> RaggedArray:
        """Each token's graphemes."""
        offsets = compute_offsets(self.spellings[:, 0].astype(np.int64))
        return RaggedArray(self.letters[:, 2].astype(np.int64), offsets)

    def to_tables(self, classes: IntArray, utterance_count: int) -> Tables:
        """Return all tables of stage 5, with the tokens in `classes`."""
        indices = self.tokens.utterance_indices
        tables = {"segments": self.tokens.spans, "classes": classes, "spellings": self.spellings}
        letter_indices = indices[self.words.utterance_indices]
        letter_tables = {"letters": self.letters, "letter_features": self.letter_features}
        return {
            name: RaggedArray.from_groups(values, owners, utterance_count)
            for group, owners in ((tables, indices), (letter_tables, letter_indices))
            for name, values in group.items()
        }


@dataclass(frozen=True)
class Spellings:
    """A corpus's spelled tokens, sorted by recording and time.

    Attributes
    ----------
    tokens
        Labelled by class.
    confidences : shape (n_tokens,)
        The estimated probability that all base letters of a token are right; 1 if it `is_aligned`.
    is_aligned : shape (n_tokens,)
        Whether a token is a word of a transcript, and so no guess.
    letters : shape (n_letters, 3) for each token
        Start and end in seconds of the recording, and grapheme.
    letter_rows : shape (n_letters,)
        Each letter's row in the stored tables.
    token_texts, class_texts
        After a review, the spellings that replace the model's: by row, and by class number.
    """

    model: SpellerModel
    tokens: Intervals
    confidences: FloatArray
    is_aligned: BoolArray
    letters: RaggedArray
    letter_rows: IntArray
    token_texts: dict[int, str] = field(default_factory=dict)
    class_texts: dict[int, str] = field(default_factory=dict)

    @classmethod
    def read(cls, output: StageOutput, corpus: UtteranceTable) -> "Spellings":
        """Read the finished `output` of the speller."""

        def load_table(name: str, shape: tuple[int, ...]) -> RaggedArray:
            shards = [output.load_table(name, index) for index in corpus.shard_indices]
            table = RaggedArray.concatenate_utterances(shards)
            return table.with_values(table.values.reshape(-1, *shape))

        spans, letters = load_table("segments", (2,)), load_table("letters", (3,))
        classes, utterances = load_table("classes", ()).values, corpus.utterances
        letter_counts, confidences, is_aligned = load_table("spellings", (3,)).values.T
        tokens = Tokens(spans.utterance_indices, spans.values, classes).to_intervals(utterances)
        rows = letters.values.astype(float)
        rows[:, :2] = (rows[:, :2] + utterances.starts[letters.utterance_indices, None]).round(4)
        order = np.lexsort((tokens.ends, tokens.starts, tokens.recordings))
        letter_rows = RaggedArray(
            np.arange(len(rows)), compute_offsets(letter_counts.astype(np.int64))
        )
        letter_rows = letter_rows.select_utterances(order)
        return cls(
            SpellerModel.from_arrays(output.model_arrays),
            tokens.select_rows(order),
            confidences[order],
            is_aligned[order] > 0,
            letter_rows.with_values(rows[letter_rows.values]),
            letter_rows.values,
        )

    def apply_review(self, review: Review) -> "Spellings":
        """Return the spellings of the tokens that `review`, a review of `tokens`, keeps.

        A confirmed token of a named class is spelled as that name, and counts as aligned. A new
        token of another class is spelled as its class, with confidence 0. Any other keeps those of
        its letters that lie in its span.
        """
        order = np.lexsort((review.tokens.ends, review.tokens.starts, review.tokens.recordings))
        order = order[review.statuses[order] != REJECTED]
        tokens, sources = review.tokens.select_rows(order), review.source_rows[order]
        names = {number: entry.name for number, entry in review.entries.items() if entry.name}
        class_texts = {
            number: self._find_commonest_word(sources[(tokens.labels == number) & (sources >= 0)])
            for number in review.entries.keys() - names.keys()
            if number >= len(review.class_map)
        } | names
        class_spellings = replace(self, tokens=tokens, class_texts=class_texts).class_spellings
        is_named = (review.statuses[order] == CONFIRMED) & np.isin(tokens.labels, list(names))
        is_new = sources < 0
        token_texts = {
            row: class_spellings[tokens.labels[row]]
            for row in np.flatnonzero(is_named | is_new).tolist()
        }
        has_letters = ~is_new
        for row in np.flatnonzero(is_named & ~is_new).tolist():
            text = self.model.orthography.format_word(self.graphemes[sources[row]])
            has_letters[row] = self.is_aligned[sources[row]] and text == token_texts[row]
        letters, rows = self._select_letters(tokens, np.maximum(sources, 0), has_letters)
        return Spellings(
            self.model,
            tokens,
            np.where(is_named, 1, self.confidences[sources] * ~is_new),
            is_named | (self.is_aligned[sources] & ~is_new),
            letters,
            self.letter_rows[rows],
            token_texts,
            class_texts,
        )

    def _find_commonest_word(self, rows: IntArray) -> str:
        """Return the most frequent spelling of the tokens at `rows`, or "" if there are none."""
        counts = np.bincount(self.words.labels[rows])
        return self.words.label_names[counts.argmax()] if len(rows) else ""

    def _select_letters(
        self, spans: Intervals, sources: IntArray, has_letters: BoolArray
    ) -> tuple[RaggedArray, IntArray]:
        """Return the letters of the tokens `sources` within `spans`, and their rows in `letters`."""
        rows = self.letters.with_values(np.arange(len(self.letter_rows))).select_utterances(sources)
        owners, letters = rows.utterance_indices, self.letters.values[rows.values]
        starts, ends, centres = (
            spans.starts[owners],
            spans.ends[owners],
            letters[:, :2].mean(axis=1),
        )
        is_inside = (starts <= centres) & (centres <= ends)
        # A token without any letter inside keeps them all, so that it has a spelling.
        is_inside |= np.bincount(owners, is_inside, len(spans))[owners] == 0
        letters[:, :2] = letters[:, :2].clip(starts[:, None], ends[:, None])
        mask = is_inside & has_letters[owners]
        return RaggedArray.from_groups(letters[mask], owners[mask], len(spans)), rows.values[mask]

    @cached_property
    def graphemes(self) -> RaggedArray:
        """Each token's indices into the model's graphemes."""
        return self.letters.with_values(self.letters.values[:, 2].astype(np.int64))

    @cached_property
    def words(self) -> Intervals:
        """The tokens, labelled by spelling."""
        format_word = self.model.orthography.format_word
        texts = [format_word(word.tolist()) for word in self.graphemes]
        for row, text in self.token_texts.items():
            texts[row] = text
        names, labels = encode_names(texts)
        return replace(self.tokens, label_names=names, labels=labels)

    @property
    def aligned_letters(self) -> Intervals:
        """The letters of the transcripts, labelled by grapheme."""
        owners, (starts, ends, _) = self.letters.utterance_indices, self.letters.values.T
        names = [join_graphemes([each]) for each in self.model.orthography.graphemes]
        recordings = self.tokens.recordings[owners]
        letters = Intervals(
            self.tokens.recording_names, recordings, starts, ends, names, self.graphemes.values
        )
        return letters.select_rows(self.is_aligned[owners] & (starts < ends)).sort_rows()

    @cached_property
    def class_spellings(self) -> list[str]:
        """The word of each class."""
        texts = list(map(self.model.orthography.format_word, self.model.class_words))
        texts += [""] * (len(self.tokens.label_names) - len(texts))
        return [self.class_texts.get(number, text) for number, text in enumerate(texts)]

    @cached_property
    def class_evidence(self) -> FloatArray:
        """Each token's confidence if it is spelled as its class, and else 0."""
        spellings = np.array([name.lower() for name in self.words.label_names], object)
        class_spellings = np.array([name.lower() for name in self.class_spellings], object)
        is_equal = spellings[self.words.labels] == class_spellings[self.tokens.labels]
        return np.asarray(self.confidences * is_equal)

    @cached_property
    def class_confidences(self) -> FloatArray:
        """The mean `class_evidence` of each class's tokens."""
        classes, class_count = self.tokens.labels, len(self.class_spellings)
        sizes = np.maximum(np.bincount(classes, minlength=class_count), 1)
        return np.bincount(classes, self.class_evidence, class_count) / sizes

    @cached_property
    def transcript_words(self) -> set[str]:
        """The words of the transcripts, in lower case."""
        orthography = self.model.orthography
        return {orthography.format_word(word).lower() for word in orthography.word_counts}
