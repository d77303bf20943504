"""The default systems' quality: variation over seeds, ablations, and query-by-example search."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np

from benchmarks.workspace import Workspace
from segment.clustering.word_costs import CUE_WEIGHTS
from segment.core.arrays import normalize_l2
from segment.core.intervals import Intervals, encode_time_keys
from segment.io.alignments import read_alignment
from segment.search import Hit, SearchIndex


@dataclass(frozen=True)
class Ablation:
    """Disables one component, by run `options` or by `patches` from dotted names to replacements."""

    options: Mapping[str, object] = field(default_factory=dict)
    patches: Mapping[str, object] = field(default_factory=dict)


def _zero_cues(*names: str) -> Ablation:
    weights = CUE_WEIGHTS | dict.fromkeys(names, (0, 0, 0))
    return Ablation(patches={"segment.clustering.word_costs.CUE_WEIGHTS": weights})


_METRIC_KEYS = {
    "phones": ("ari", "phone_boundary_fscore", "pnmi"),
    "words": ("token_fscore", "ned", "grouping_fscore", "coverage"),
}
ABLATIONS = {
    "phones": {
        "merging (32 units from the start)": Ablation({"clustering.units": 32}),
        "Viterbi training (one iteration)": Ablation({"clustering.iterations": 1}),
        "boundary refinement": Ablation({"clustering.keep_cuts": True}),
        "the duration model": Ablation({"clustering.durations": False}),
        "channel mean subtraction": Ablation(
            patches={
                "segment.clustering.methods.sampled.subtract_channel_means": (
                    lambda frames, *_, **__: frames
                )
            }
        ),
        "masking": Ablation({"features.masking": 0}),
        "VTLN": Ablation({"features.vtln": False}),
    },
    "words": {
        "learned features": Ablation(
            patches={
                "segment.clustering.word_encoder.WordEncoder.encode_frames": (
                    lambda encoder, frames, _: frames.with_values(
                        normalize_l2(frames.values * encoder.scales.distance)
                    )
                )
            }
        ),
        "surprise": _zero_cues("short", "long", "change"),
        "the odds of onsets and offsets": _zero_cues("onset", "offset"),
        "sonority in the costs": _zero_cues("sonority", "nucleus"),
        "the terms for a stretch's first and last token": _zero_cues(
            "first_duration", "last_duration", "last_duration_squared", "whole_stretch"
        ),
        "the word rate": Ablation(
            patches={"segment.clustering.word_costs.estimate_syllables_per_word": lambda *_: 1.0}
        ),
        "the lexicon's term in segmentation": Ablation({"clustering.weight": 0}),
        "frame weights in embeddings": Ablation(
            patches={
                "segment.clustering.word_candidates._compute_frame_weights": (
                    lambda frames, _: np.ones(len(frames.values))
                )
            }
        ),
        "merging of means": Ablation(patches={"segment.clustering.lexicon._MEANS_PER_CLASS": 1}),
        "VTLN": Ablation({"features.vtln": False}),
    },
}
SEARCH_FRAMES_TARGET = "segment.search.SearchIndex._unit_frames"
HIT_COUNT = 10


def evaluate_seeds(workspace: Workspace) -> Iterator[str]:
    """Report the mean and the range of each score of the default systems over three seeds."""
    return summarize_seeds(workspace, _METRIC_KEYS, {})


def evaluate_rivals(workspace: Workspace) -> Iterator[str]:
    """Report `words` beside the two systems that it must beat, with seed 0."""
    keys = ("token_fscore", "ned") if workspace.prepare_corpus().read_gold("phn") else ()
    workspace.run_systems("words eskmeans sylseg")
    for name in "words", "eskmeans", "sylseg":
        scores = workspace.format_scores(name, (*keys, "word_token_fscore", "word_purity"))
        counts = workspace.read_scores(name)
        yield f"{name}: {scores}, {counts['classes']} classes, {counts['fragments']} tokens"


def summarize_seeds(
    workspace: Workspace, metric_keys: Mapping[str, Sequence[str]], options: Mapping[str, object]
) -> Iterator[str]:
    """Run the systems of `metric_keys` with three seeds, and report their scores of those keys."""
    runs_by_system: dict[str, list[dict[str, float]]] = {name: [] for name in metric_keys}
    for seed in 2, 1, 0:
        workspace.run_systems(" ".join(metric_keys), {**options, "seed": seed})
        for name, runs in runs_by_system.items():
            runs.append(workspace.read_scores(name))
    for name, runs in runs_by_system.items():
        for key in (*metric_keys[name], "classes"):
            values = np.array([scores[key] for scores in runs]) * (1 if key == "classes" else 100)
            yield f"{name} {key}: {values.mean():.1f} ({values.min():.1f} to {values.max():.1f})"


def evaluate_ablations(workspace: Workspace) -> Iterator[str]:
    """Report the scores of seed 0 under each of `ABLATIONS`."""
    # Cache keys do not record patches, so no other benchmark may reuse these outputs.
    workspace = Workspace(workspace.corpus_directory, workspace.work_directory / "ablations")
    for system_name, ablations in ABLATIONS.items():
        for component, ablation in ablations.items():
            with ExitStack() as stack:
                for target, replacement in ablation.patches.items():
                    stack.enter_context(patch(target, replacement))
                workspace.run_systems(system_name, ablation.options, redo_stage=5)
            scores = workspace.format_scores(system_name, _METRIC_KEYS[system_name][:2])
            yield f"{system_name} without {component}: {scores}"


def evaluate_search(workspace: Workspace) -> Iterator[str]:
    """Report precision at 10 for 200 gold tokens of 0.25 s or more, of words with over ten tokens."""
    workspace.run_systems("words eskmeans")
    words = read_alignment(workspace.data_directory / "gold.wrd").sort_rows()
    is_frequent = np.bincount(words.labels)[words.labels] > HIT_COUNT
    candidate_rows = np.flatnonzero(is_frequent & (words.ends - words.starts >= 0.25))
    queries = words.select_rows(np.random.default_rng(0).permutation(candidate_rows)[:200])
    index = SearchIndex(workspace.work_directory, "words")
    yield f"DTW on learned features: {100 * _compute_precision(index, queries, words):.1f}%"
    # The first index has cached the learned features, so the baseline needs its own.
    index, mfccs = (
        SearchIndex(workspace.work_directory, "words"),
        workspace.load_features("eskmeans"),
    )
    with (
        patch.object(index, "_features", workspace.open_features("eskmeans")),
        patch(SEARCH_FRAMES_TARGET, mfccs.with_values(normalize_l2(mfccs.values))),
    ):
        precision = _compute_precision(index, queries, words)
    yield f"DTW on MFCCs: {100 * precision:.1f}%"


def _compute_precision(index: SearchIndex, queries: Intervals, words: Intervals) -> float:
    """Return the fraction of hits whose midpoint lies in a gold token of the query's word."""
    correct_count = sum(
        count_correct_hits(
            index.search_span(recording, start, end, hit_count=HIT_COUNT), words, word
        )
        for recording, start, end, word in queries.to_rows()
    )
    return correct_count / (HIT_COUNT * len(queries))


def count_correct_hits(hits: list[Hit], words: Intervals, word: str) -> int:
    """Count the distinct gold tokens of `word` in which the midpoint of one of `hits` lies."""
    spans = Intervals.from_rows((*hit[:3], "") for hit in hits).select_recordings(
        words.recording_names
    )
    rows = words.find_covering_rows(
        encode_time_keys(spans.recordings, (spans.starts + spans.ends) / 2)
    )
    return int(words.match_labels(word)[np.unique(rows[rows >= 0])].sum())
