"""Word recognition through learned phone correspondences, within a speaker and across two."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations, product
from typing import TYPE_CHECKING

import numpy as np

from segment.core.arrays import Array, FloatArray
from segment.core.intervals import Intervals
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.reproductions.correspondence_models import LinearModel, WarpedModel, compute_dtw_scores
from segment.reproductions.speakers import (
    INDUCED_PHONE_COUNT,
    MIN_WORD_PHONES,
    FrameSpan,
    Speaker,
    load_speakers,
)
from segment.reproductions.study import InsufficientDataError, Study, StudyResult, create_figure
from segment.scoring.frames import compute_class_composition
from segment.scoring.table import format_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_TOKENS_PER_WORD = 7
_TRIAL_COUNTS_BY_WORD_COUNT = {13: 200, 100: 20}
_DTW_FRAME_SHIFT = 0.01

ModelType = type[LinearModel] | type[WarpedModel]


def run_within_speaker_study(study: Study) -> StudyResult:
    """Run the paper's protocol on one speaker, by default the one with the most speech."""
    (speaker,) = load_speakers(study, 1)
    return _compare_recognizers(study, [(speaker, speaker)])


def run_cross_speaker_study(study: Study) -> StudyResult:
    """Recognise each of two speakers' words from the other's, with separately induced phones."""
    first, second = load_speakers(study, 2)
    result = _compare_recognizers(study, [(first, second), (second, first)])
    result.figures["mapping"] = _plot_phone_mapping(study, first, second)
    return result


@dataclass
class _Trial:
    """A sample of training tokens of each word from both speakers, and of one probe per word."""

    observed: Speaker
    stored: Speaker
    observed_spans: list[list[FrameSpan]]
    stored_spans: list[list[FrameSpan]]
    probe_spans: list[FrameSpan]

    @classmethod
    def sample_tokens(
        cls,
        observed: Speaker,
        stored: Speaker,
        words: list[str],
        tokens_per_word: int,
        rng: np.random.Generator,
    ) -> "_Trial":
        """Sample up to `tokens_per_word` training tokens and one test token of each of `words`."""

        def sample_spans(spans: list[FrameSpan], span_count: int) -> list[FrameSpan]:
            return [spans[i] for i in rng.permutation(len(spans))[:span_count]]

        observed_spans, stored_spans = (
            [sample_spans(speaker.training_tokens[word], tokens_per_word) for word in words]
            for speaker in (observed, stored)
        )
        probe_spans = [
            span for word in words for span in sample_spans(observed.test_tokens.get(word, []), 1)
        ]
        return cls(observed, stored, observed_spans, stored_spans, probe_spans)

    def fit_model(self, model_type: ModelType, segmentation: str) -> LinearModel | WarpedModel:
        """Fit on all pairs of tokens of the same word, with the phones of `segmentation`."""
        a, b = self.observed.induced_phones[segmentation], self.stored.induced_phones[segmentation]
        stride, is_same_speaker = self._get_stride(model_type), self.observed is self.stored
        span_pairs = chain.from_iterable(
            combinations(stored, 2) if is_same_speaker else product(observed, stored)
            for observed, stored in zip(self.observed_spans, self.stored_spans, strict=True)
        )
        pairs = [(a[slice(*left, stride)], b[slice(*right, stride)]) for left, right in span_pairs]
        return model_type.fit(pairs, phone_count=INDUCED_PHONE_COUNT, symmetric=is_same_speaker)

    def score_with_model(self, model_type: ModelType, segmentation: str) -> list[FloatArray]:
        """Score each probe against all stored tokens with a fitted correspondence model."""
        model = self.fit_model(model_type, segmentation)
        probes, stored_tokens = self._slice_tokens(
            self.observed.induced_phones[segmentation],
            self.stored.induced_phones[segmentation],
            self._get_stride(model_type),
        )
        return [model.score_tokens(probe, stored_tokens) for probe in probes]

    def score_with_cepstra(self) -> list[FloatArray]:
        """Score each probe against all stored tokens by DTW on the cosine similarity of frames."""
        probes, stored_tokens = self._slice_tokens(
            self.observed.cepstra, self.stored.cepstra, self._get_stride(WarpedModel)
        )
        return [
            compute_dtw_scores(probe @ stored_tokens.values.T, stored_tokens.offsets, 0.0)
            for probe in probes
        ]

    def _slice_tokens(
        self, observed_frames: Array, stored_frames: Array, stride: int
    ) -> tuple[list[Array], RaggedArray]:
        """Return every `stride`-th frame of each probe and of each stored token."""
        probes = [observed_frames[start:end:stride] for start, end in self.probe_spans]
        return probes, RaggedArray.from_arrays(
            stored_frames[start:end:stride] for spans in self.stored_spans for start, end in spans
        )

    def _get_stride(self, model_type: ModelType) -> int:
        """Return the subsampling factor in frames. The paper's model uses every frame."""
        if model_type is LinearModel:
            return 1
        return convert_seconds_to_frames(_DTW_FRAME_SHIFT, self.observed.corpus.timing.frame_shift)


_RECOGNIZERS: dict[str, Callable[[_Trial], list[FloatArray]]] = {
    "Paper": lambda trial: trial.score_with_model(LinearModel, "threshold"),
    "Warped": lambda trial: trial.score_with_model(WarpedModel, "threshold"),
    "Warped, peaks": lambda trial: trial.score_with_model(WarpedModel, "peaks"),
    "DTW on MFCCs": _Trial.score_with_cepstra,
}


@dataclass
class _Condition:
    """One row of the results: trials of `word_count` words that are sampled from `word_pool`."""

    observed: Speaker
    stored: Speaker
    word_pool: list[str]
    word_count: int
    tokens_per_word: int

    def run_trial(self, study: Study, trial_index: int) -> list[float]:
        """Return the accuracy of each recogniser, which predicts the best stored token's word."""
        rng = study.create_rng(self.word_count, trial_index)
        words = [self.word_pool[i] for i in rng.permutation(len(self.word_pool))[: self.word_count]]
        trial = _Trial.sample_tokens(self.observed, self.stored, words, self.tokens_per_word, rng)
        predictions = (
            np.argmax(score_probes(trial), axis=1) // self.tokens_per_word
            for score_probes in _RECOGNIZERS.values()
        )
        return [float(np.mean(indices == np.arange(self.word_count))) for indices in predictions]


def _find_condition(observed: Speaker, stored: Speaker, word_count: int) -> _Condition | None:
    """Return the feasible condition with the most tokens per word, which is at least 2, or None.

    A word needs that many training tokens from both speakers, and a test token from `observed`.
    """
    for tokens_per_word in range(_MAX_TOKENS_PER_WORD, 1, -1):
        word_pool = sorted(
            word
            for word in observed.test_tokens
            if all(
                len(speaker.training_tokens.get(word, ())) >= tokens_per_word
                for speaker in (observed, stored)
            )
        )
        if len(word_pool) >= word_count:
            return _Condition(observed, stored, word_pool, word_count, tokens_per_word)
    return None


def _compare_recognizers(study: Study, speaker_pairs: list[tuple[Speaker, Speaker]]) -> StudyResult:
    """Tabulate each recogniser's accuracy for each (observed, stored) pair and vocabulary size."""
    rows, metrics = [["Observed, stored", "Words", "Tokens", "Pool", "Chance", *_RECOGNIZERS]], {}
    for (observed, stored), (word_count, trial_count) in product(
        speaker_pairs, _TRIAL_COUNTS_BY_WORD_COUNT.items()
    ):
        if not (condition := _find_condition(observed, stored, word_count)):
            continue
        title = f"{observed.name}, {stored.name}"
        run_trial = partial(condition.run_trial, study)
        accuracies = np.array(
            map_threads(run_trial, range(trial_count), f"{title}: {word_count} words")
        )
        margins = 1.96 * accuracies.std(axis=0, ddof=1) / np.sqrt(trial_count)
        sizes = {"tokens": condition.tokens_per_word, "pool": len(condition.word_pool)}
        row = [title, str(word_count), *map(str, sizes.values()), f"{100 / word_count:.1f}"]
        entry: dict[str, object] = {**sizes, "draws": trial_count, "chance": 1 / word_count}
        for name, mean, margin in zip(_RECOGNIZERS, accuracies.mean(axis=0), margins, strict=True):
            row.append(f"{100 * mean:.1f} ± {100 * margin:.1f}")
            entry[name] = {"mean": mean, "margin": margin}
        rows.append(row)
        metrics[f"{title}, {word_count} words"] = entry
    if not metrics:
        raise InsufficientDataError(
            f"fewer than {min(_TRIAL_COUNTS_BY_WORD_COUNT)} words of {MIN_WORD_PHONES} or more "
            "phones recur in both the training set and the test set"
        )
    note = "Per cent of words recognised: the mean over random draws from the pool, with its 95% interval.\n"
    return StudyResult(format_columns(rows) + note, metrics)


def _plot_phone_mapping(study: Study, observed: Speaker, stored: Speaker) -> "Figure":
    """Plot the gains of a `WarpedModel` that is fitted on all the words of both speakers."""
    words = sorted(observed.training_tokens.keys() & stored.training_tokens.keys())
    trial = _Trial.sample_tokens(observed, stored, words, _MAX_TOKENS_PER_WORD, study.create_rng())
    model = trial.fit_model(WarpedModel, "peaks")
    assert isinstance(model, WarpedModel)
    gold_phones = study.read_gold("phn")
    rows, columns = (_label_induced_phones(speaker, gold_phones) for speaker in (observed, stored))
    figure, ((axes,),) = create_figure(1, 1, width=10.5, height=9.2)
    image = axes.imshow(model.gains[np.ix_(list(rows), list(columns))], cmap="Blues", vmin=0)
    axes.set_yticks(range(len(rows)), list(rows.values()), fontsize=5.5)
    axes.set_xticks(range(len(columns)), list(columns.values()), fontsize=5.5, rotation=90)
    axes.set(
        ylabel=f"{observed.name}'s induced phones",
        xlabel=f"{stored.name}'s induced phones, by their most frequent gold phone",
    )
    figure.colorbar(image, shrink=0.6, label="log P(a, b) / (P(a) P(b))")
    return figure


def _label_induced_phones(speaker: Speaker, gold_phones: Intervals) -> dict[int, str]:
    """Return the most frequent gold label of each induced phone, in the order of those labels."""
    composition = compute_class_composition(
        speaker.corpus.label_frames(gold_phones),
        speaker.induced_phones["peaks"],
        ["?", *gold_phones.label_names],
    )
    labelled_phones = sorted((counts[0][0], phone) for phone, counts in composition.items())
    return {phone: label for label, phone in labelled_phones}
