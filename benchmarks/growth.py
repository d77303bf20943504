"""Whether named classes survive a tenth more audio, for a simulated user who answers from the gold."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.workspace import Workspace
from segment.core.arrays import IntArray
from segment.core.intervals import Intervals
from segment.decisions.editor import ReviewSession, TimeRange
from segment.decisions.matching import TokenIndex
from segment.decisions.review import CONFIRMED, Clustering, Review
from segment.decisions.store import DecisionStore
from segment.pipeline.reviews import read_clustering
from segment.scoring.gold import remove_silence

SYSTEM = "words"
_NAME_COUNT = 50
_MIN_RIGHT_COUNT = 3  # tokens of one word, without which a class is not named
_ADDED_PERIOD = 11  # every eleventh recording is added later


class _User(NamedTuple):
    """Names the largest classes of up to `max_size` tokens, and confirms `confirmed_count` of each."""

    max_size: float
    confirmed_count: int


_USERS = {"large classes": _User(np.inf, 3), "small classes": _User(10, 0)}


def evaluate_growth(workspace: Workspace) -> Iterator[str]:
    """Name classes of 10/11 of the recordings, and follow them into a run on all."""
    data = workspace.prepare_corpus()
    gold = data.read_gold("wrd")
    assert gold, "the corpus has no gold words"
    gold = remove_silence(gold)
    added_ids = data.utterances.recording_names[_ADDED_PERIOD - 1 :: _ADDED_PERIOD]
    directory = workspace.work_directory / "growth"
    link_corpus(workspace.corpus_directory, directory / "corpus", set(added_ids))
    earlier = Workspace(directory / "corpus", directory)
    for title, user in _USERS.items():
        for line in _follow_classes(earlier, workspace, user, gold, added_ids):
            yield f"{title}, {line}"


def _follow_classes(
    earlier: Workspace, later: Workspace, user: _User, gold: Intervals, added_ids: list[str]
) -> Iterator[str]:
    (path := earlier.work_directory / "growth.sqlite").unlink(missing_ok=True)
    session = ReviewSession(DecisionStore(path), _run_system(earlier, path))
    _simulate_naming(session, gold, user)
    expected = _list_confirmed_tokens(session.get_review())
    yield f"as named: {format_accuracy(session.get_review(), gold)}"
    review = ReviewSession(session.store, _run_system(earlier, path)).get_review()
    yield f"rerun on the same audio: {format_accuracy(review, gold)}"
    clustering = _run_system(later, path)
    review = ReviewSession(session.store, clustering).get_review()
    actual = _list_confirmed_tokens(review)
    kept_count = sum(actual.get(name) == tokens for name, tokens in expected.items())
    yield f"{kept_count} of {len(expected)} classes keep their names and confirmed tokens"
    ungathered = Clustering(clustering.tokens, clustering.lookup, method=clustering.method)
    for title, each in (
        ("without gathering", ReviewSession(session.store, ungathered).get_review()),
        ("with gathering", review),
    ):
        yield f"{title}, all audio: {format_accuracy(each, gold)}"
        yield f"{title}, added audio: {format_accuracy(each, gold, added_ids)}"


def link_corpus(source: Path, target: Path, omitted_ids: set[str]) -> None:
    """Make `target` the corpus `source` without its gold and without the recordings `omitted_ids`."""
    shutil.rmtree(target, ignore_errors=True)
    for path in source.rglob("*"):
        if path.is_dir() or path.stem in omitted_ids or path.stem == "gold":
            continue
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        if path.name in ("utt2spk", "vad.txt"):
            lines = path.read_text("utf-8").splitlines(keepends=True)
            copy.write_text("".join(x for x in lines if x.split()[0] not in omitted_ids), "utf-8")
        else:
            copy.symlink_to(path)


def _simulate_naming(session: ReviewSession, gold: Intervals, user: _User) -> None:
    """Name classes by their commonest gold word, and confirm some tokens of that word."""
    tokens, names, rng = session.clustering.tokens, set[str](), np.random.default_rng(0)
    words = match_words(tokens, gold.select_recordings(tokens.recording_names))
    for number in np.argsort(-session.clustering.sizes, kind="stable").tolist():
        rows = np.flatnonzero((tokens.labels == number) & (words >= 0))
        word = np.bincount(words[rows], minlength=1).argmax()
        rows = rows[words[rows] == word]
        if len(rows) < _MIN_RIGHT_COUNT or session.clustering.sizes[number] > user.max_size:
            continue
        chosen = tokens.select_rows(rng.permutation(rows)[: user.confirmed_count])
        with session.record_step("name") as editor:
            editor.name_class(number, name := gold.label_names[word])
            ranges = list(map(TimeRange, chosen.recordings, chosen.starts, chosen.ends))
            editor.confirm_tokens(ranges, name)
        names.add(name)
        if len(names) == _NAME_COUNT:
            return


def match_words(tokens: Intervals, gold: Intervals) -> IntArray:
    """Return the label of the gold word that shares more than half of its union with each token, or -1."""
    rows = TokenIndex(gold).match_spans(tokens)
    return np.where(rows >= 0, gold.labels[rows], -1)


def format_accuracy(review: Review, gold: Intervals, recording_ids: list[str] | None = None) -> str:
    """Score the named classes against the gold words of their names, by default in all recordings."""
    recording_ids = recording_ids or review.tokens.recording_names
    tokens, gold = (each.select_recordings(recording_ids) for each in (review.kept_tokens, gold))
    class_words = np.full(len(tokens.label_names), -1)
    for number, entry in review.entries.items():
        class_words[number] = gold.label_names.index(entry.name)
    named_words = class_words[class_words >= 0]
    tokens = replace(tokens, labels=class_words[tokens.labels])
    tokens = tokens.select_rows(tokens.labels >= 0)
    is_right = match_words(tokens, gold) == tokens.labels
    right_counts, token_counts, gold_counts = (
        np.bincount(labels, minlength=len(gold.label_names))[named_words]
        for labels in (tokens.labels[is_right], tokens.labels, gold.labels)
    )
    occurs = gold_counts > 0
    fscores = (2 * right_counts)[occurs] / (token_counts + gold_counts)[occurs]
    return (
        f"{len(tokens)} tokens, precision {100 * is_right.sum() / max(len(tokens), 1):.1f}, recall "
        f"{100 * is_right.sum() / gold_counts.sum():.1f}, mean F {100 * fscores.mean():.1f}; of "
        f"{occurs.sum()} words that occur, {(token_counts[occurs] > 0).sum()} have a token and "
        f"{(right_counts > 0).sum()} a right one"
    )


def _run_system(workspace: Workspace, decisions_path: Path) -> Clustering:
    data = workspace.run_systems(SYSTEM, {"decisions": decisions_path}, last_stage=5).data
    return read_clustering(workspace.layout, SYSTEM, data)


def _list_confirmed_tokens(review: Review) -> dict[str, list[tuple[str, float, float]]]:
    """Return the confirmed tokens of each name."""
    rows = review.tokens.select_rows(review.statuses == CONFIRMED).to_rows()
    return {
        entry.name: [row[:3] for row in rows if row[3] == str(number)]
        for number, entry in review.entries.items()
    }
