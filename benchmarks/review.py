"""What a simulated user's decisions gain if they come from the review queue, or at random.

There are three arms. "random" has the queue's kinds of item in the same order, and "random, as long"
repeats that order until as many seconds have been heard. All are scored on the speech from which none
has learned any text.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, get_args

import numpy as np

from benchmarks.semisupervised import SYSTEM as SPELLING_SYSTEM, draw_transcripts, format_draws
from benchmarks.simulated_user import SimulatedUser, find_gold_words
from benchmarks.workspace import Workspace
from segment.core.intervals import Intervals
from segment.core.transcripts import TranscriptSpan, convert_to_intervals
from segment.corpus.stored_gold import read_stored_gold
from segment.decisions.editor import ReviewSession
from segment.decisions.queue import ItemKind, ReviewQueue, SpellingEvidence
from segment.decisions.review import PROPOSED
from segment.decisions.store import DecisionStore
from segment.export.results import Results
from segment.export.tokens import find_utterance_indices
from segment.io.tables import write_table
from segment.pipeline.reviews import read_clustering
from segment.pipeline.snapshot import NO_DECISIONS
from segment.report.classes import ClassTable
from segment.report.experiment_reader import read_results
from segment.report.system_reader import open_features
from segment.scoring import untranscribed
from segment.scoring.gold import remove_silence
from segment.scoring.summary import compute_scores

_INITIAL_MINUTES = 1  # of transcripts, for the system that spells


class _Outcome(NamedTuple):
    """A run's `results`, the `transcripts` that it learned from, and the user's `effort` before it."""

    results: Results
    transcripts: Sequence[TranscriptSpan]
    effort: dict[str, float]


def evaluate_queue(
    workspace: Workspace, system: str, decision_count: int = 200, draw_count: int = 3
) -> Iterator[str]:
    """Report each arm's scores in per cent and its effort, for each draw and then over all.

    A draw chooses the system's seed, the initial transcripts and the random items.
    """
    figures: dict[str, list[dict[str, float]]] = defaultdict(list)
    for seed in range(draw_count):
        with TemporaryDirectory(dir=workspace.prepare_corpus().path.parent) as directory:
            outcomes = _run_arms(workspace, system, decision_count, seed, Path(directory))
        transcripts = [each for outcome in outcomes.values() for each in outcome.transcripts]
        for arm, (results, _, effort) in outcomes.items():
            figures[arm].append(_score_results(results, system, transcripts) | effort)
            yield f"draw {seed}, {arm}: {format_draws(figures[arm][-1:])}"
    yield from (f"{arm}: {format_draws(draws)}" for arm, draws in figures.items())


def _run_arms(
    workspace: Workspace, system: str, decision_count: int, seed: int, directory: Path
) -> dict[str, _Outcome]:
    """Run `system` without decisions, and then with each arm's, which are stored in `directory`."""
    data, options = workspace.prepare_corpus(), dict[str, object](seed=seed)
    gold = read_stored_gold(data, "wrd")
    assert gold
    words = remove_silence(gold).select_recordings(data.utterances.recording_names).sort_rows()
    if is_spelling := system == SPELLING_SYSTEM:
        options["transcripts"] = path = directory / "text"
        write_table(path, list(draw_transcripts(words, _INITIAL_MINUTES, seed).items()))

    def run_system(decisions: object, effort: dict[str, float]) -> _Outcome:
        experiment = workspace.run_systems(system, options | {"decisions": decisions})
        transcripts = experiment.read_training_transcripts() if is_spelling else []
        return _Outcome(read_results(experiment), transcripts, effort)

    before = run_system(NO_DECISIONS, {})
    clustering = read_clustering(workspace.layout, system, data)
    spellings = before.results.spellings.get(system)
    features = open_features(workspace.layout, data, system)
    table = ClassTable(before.results, system, features)
    typicality = np.full(len(clustering.tokens), np.nan)
    typicality[table.sample_indices] = table.typicality
    evidence = SpellingEvidence(spellings.confidences, spellings.is_aligned) if spellings else None
    queue = ReviewQueue(clustering, data.utterances, typicality, evidence)
    users = {
        arm: SimulatedUser(
            ReviewSession(DecisionStore(directory / f"{index}.sqlite"), clustering),
            data.utterances,
            words,
            spellings.words if spellings else None,
        )
        for index, arm in enumerate(["queue", "random", "random, as long"])
    }
    queue_user, random_user, long_user = users.values()
    follow_queue(queue_user, queue, decision_count)
    transcribed = find_utterance_indices(
        clustering.tokens.select_rows(spellings.is_aligned if spellings else slice(0)),
        data.utterances,
    )
    kinds, seconds = queue_user.answered_kinds, queue_user.effort["seconds heard"]
    answer_at_random(random_user, kinds, transcribed.tolist(), seed)
    answer_at_random(long_user, kinds, transcribed.tolist(), seed, seconds)
    outcomes = {"before": before}
    for arm, user in users.items():
        counts = {f"{kind} items": user.answered_kinds.count(kind) for kind in get_args(ItemKind)}
        effort = counts | {"skipped items": len(user.skipped)} | user.effort
        outcomes[arm] = run_system(user.session.store.path, effort)
    return outcomes


def follow_queue(user: SimulatedUser, queue: ReviewQueue, decision_count: int) -> None:
    """Answer the first item of `queue`, `decision_count` times or until it is empty."""
    for _ in range(decision_count):
        review, (state, _) = user.session.get_review(), user.session.store.read_state()
        for kind, number, _ in queue.rank_items(review, state, 1, user.skipped):
            user.answer_item(kind, number)


def answer_at_random(
    user: SimulatedUser,
    kinds: Sequence[ItemKind],
    transcribed: Sequence[int],
    seed: int,
    seconds: float | None = None,
) -> None:
    """Answer a random open item of each of `kinds`, or else of them in a cycle until `seconds` are heard.

    The utterances `transcribed` are not open. A token is drawn from the named classes as in the queue,
    and waits until there is one.
    """
    rng, pending = np.random.default_rng(seed), list[ItemKind]()
    answered: dict[ItemKind, list[int]] = {"class": [], "utterance": list(transcribed)}

    def answer_kind(kind: ItemKind) -> bool:
        review = user.session.get_review()
        named = [number for number, entry in review.entries.items() if entry.name]
        if kind == "token":
            is_open = np.isin(review.tokens.labels, named) & (review.statuses == PROPOSED)
        else:
            is_open = review.sizes > 0 if kind == "class" else np.ones(len(user.utterances), bool)
            is_open[answered[kind] + (named if kind == "class" else [])] = False
        if is_open.any():
            user.answer_item(kind, number := int(rng.choice(np.flatnonzero(is_open))))
            answered.get(kind, []).append(number)
        return bool(is_open.any())

    for kind in kinds if seconds is None else cycle(kinds):
        if len(pending) > len(kinds) or (seconds and user.effort["seconds heard"] >= seconds):
            break
        pending = [each for each in (*pending, kind) if not answer_kind(each)]


def _score_results(
    results: Results, system: str, transcripts: Sequence[TranscriptSpan]
) -> dict[str, float]:
    """Return percentages for the utterances that `transcripts` do not touch."""
    utterances, spellings = results.data.utterances, results.spellings.get(system)
    spans = convert_to_intervals(transcripts, utterances.recording_names)
    spans = untranscribed.find_transcribed_spans(spans, utterances)

    def select_scored(table: Intervals) -> Intervals:
        return untranscribed.remove_spans(table, spans)

    speech, tokens = select_scored(utterances), results.systems[system]
    words, phones = (select_scored(results.gold[tier]) for tier in ("words", "phones"))
    scores = compute_scores(select_scored(tokens), phones=phones, words=words, speech=speech)
    figures = {key: scores[key] for key in ("token_fscore", "ned")}
    if spellings:
        figures["letter_error_rate"] = untranscribed.compute_letter_error_rate(
            select_scored(spellings.words), words, speech
        )
    labelled = select_scored(_label_by_text(results, system))
    words = remove_silence(words)
    expected = find_gold_words(labelled.select_recordings(words.recording_names), words)
    texts = [row[3] for row in labelled.select_recordings(words.recording_names).to_rows()]
    correct_count = sum(text == word for text, word in zip(texts, expected, strict=True))
    figures["label precision"] = correct_count / max(len(texts), 1)
    figures["label recall"] = correct_count / len(words)
    return {name: 100 * (value or 0) for name, value in figures.items()}


def _label_by_text(results: Results, system: str) -> Intervals:
    """Label each token by its class's name or else its spelling, and drop those that have neither."""
    entries, spellings = results.entries.get(system, {}), results.spellings.get(system)
    tokens = spellings.tokens if spellings else results.systems[system]
    texts = [row[3] for row in spellings.words.to_rows()] if spellings else [""] * len(tokens)
    for row, (*_, number) in enumerate(tokens.to_rows()):
        if entry := entries.get(int(number)):
            texts[row] = entry.name or texts[row]
    labelled = replace(tokens, label_names=texts, labels=np.arange(len(texts)))
    return labelled.select_rows(~labelled.match_labels(""))
