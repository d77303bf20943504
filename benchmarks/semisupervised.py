"""What words-semisupervised gains from some minutes of transcripts, which are drawn from the gold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.quality import HIT_COUNT, count_correct_hits
from benchmarks.workspace import Workspace
from segment.alignment.letters import split_letters
from segment.core.intervals import Intervals
from segment.core.stages import CLUSTERING_STAGE
from segment.corpus.stored_gold import read_stored_gold
from segment.io.tables import write_table
from segment.scoring.gold import remove_silence
from segment.scoring.summary import compute_scores
from segment.search import SearchIndex
from segment.spelling.tables import Spellings

SYSTEM, BASELINE = "words-semisupervised", "words-pretrained"
_METRIC_KEYS = "token_fscore", "ned", "letter_error_rate", "held_out_letter_error_rate"
_MIN_QUERY_LETTERS = 4


def evaluate_transcripts(
    workspace: Workspace,
    minutes: Sequence[float] = (5,),
    draw_count: int = 3,
    wrong_fraction: float = 0,
) -> Iterator[str]:
    """Report the mean and the range of each figure, in per cent, over `draw_count` draws.

    `wrong_fraction` of the transcripts are replaced by those of other recordings.
    """
    words = read_stored_gold(workspace.prepare_corpus(), "wrd")
    assert words
    for amount in minutes:
        draws = [
            _evaluate_draw(workspace, remove_silence(words), amount, seed, wrong_fraction)
            for seed in range(draw_count)
        ]
        percentages = [{name: 100 * value for name, value in each.items()} for each in draws]
        yield f"{amount:g} minutes: {format_draws(percentages)}"


def format_draws(draws: Sequence[Mapping[str, float]]) -> str:
    """Format the mean of each figure, and its range if there are several `draws`."""
    figures = defaultdict(list)
    for draw in draws:
        for name, value in draw.items():
            figures[name].append(value)
    return ", ".join(
        f"{name} {np.mean(values):.1f}"
        + (f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else "")
        for name, values in figures.items()
    )


def draw_transcripts(
    words: Intervals, minutes: float, seed: int, wrong_fraction: float = 0
) -> dict[str, str]:
    """Return the text of random recordings with `minutes` of speech, by id. The wrong ones come first."""
    texts = defaultdict(list)
    for recording_id, _, _, word in words.to_rows():
        texts[recording_id].append(word)
    order = np.random.default_rng(seed).permutation(np.unique(words.recordings))
    seconds = np.cumsum(np.bincount(words.recordings, words.ends - words.starts)[order])
    ids = [words.recording_names[index] for index in order]
    count = 1 + int(np.searchsorted(seconds, 60 * minutes))
    wrong_count = int(wrong_fraction * count)
    sources = ids[::-1][:wrong_count] + ids[wrong_count:count]
    return {key: " ".join(texts[source]) for key, source in zip(ids, sources, strict=False)}


def _evaluate_draw(
    workspace: Workspace, words: Intervals, minutes: float, seed: int, wrong_fraction: float
) -> dict[str, float]:
    texts, path = (
        draw_transcripts(words, minutes, seed, wrong_fraction),
        workspace.work_directory / "text",
    )
    write_table(path, list(texts.items()))
    experiment = workspace.run_systems(f"{SYSTEM} {BASELINE}", {"transcripts": path})
    scores, baseline_scores = workspace.read_scores(SYSTEM), workspace.read_scores(BASELINE)
    figures = {key: scores[key] for key in _METRIC_KEYS}
    figures |= {f"{BASELINE} {key}": baseline_scores[key] for key in _METRIC_KEYS[:2]}
    spellings = experiment.read_spellings(experiment.systems[0].nodes[CLUSTERING_STAGE.name])
    assert spellings
    rejected_ids = _list_rejected_ids(spellings, path)
    wrong_ids = set(list(texts)[: int(wrong_fraction * len(texts))])
    figures["right transcripts rejected"] = len(rejected_ids - wrong_ids) / len(
        texts.keys() - wrong_ids
    )
    if wrong_ids:
        figures["wrong transcripts rejected"] = len(rejected_ids & wrong_ids) / len(wrong_ids)
    ids, phones = sorted(texts.keys() - wrong_ids), read_stored_gold(experiment.data, "phn")
    assert phones
    aligned_scores = compute_scores(
        spellings.tokens.select_recordings(ids),
        phones=phones.select_recordings(ids),
        words=words.select_recordings(ids),
    )
    figures |= {
        f"aligned {key}": aligned_scores[key] or 0
        for key in ("token_fscore", "word_boundary_fscore")
    }
    other_ids = sorted(set(words.recording_names) - texts.keys())
    return figures | _evaluate_search(workspace, spellings, words.select_recordings(other_ids))


def _list_rejected_ids(spellings: Spellings, path: Path) -> set[str]:
    lines = path.read_text("utf-8").splitlines()
    line_numbers = (
        int(each.removeprefix(f"{path}:").partition(":")[0]) for each in spellings.model.rejections
    )
    return {lines[number - 1].split()[0] for number in line_numbers}


def _evaluate_search(
    workspace: Workspace, spellings: Spellings, words: Intervals
) -> dict[str, float]:
    """Return the precision at 10 for the longer gold `words` that are said over ten times."""
    index, precisions = SearchIndex(workspace.work_directory, SYSTEM), defaultdict(list)
    unmarked_words = words.map_names(labels=_remove_marks)
    for label in np.flatnonzero(np.bincount(words.labels) > HIT_COUNT):
        if len(_remove_marks(word := words.label_names[label])) >= _MIN_QUERY_LETTERS:
            hits = index.search_text(word, hit_count=HIT_COUNT)
            precisions["search"].append(
                precision := count_correct_hits(hits, words, word) / HIT_COUNT
            )
            precisions["search, with any marks"].append(
                count_correct_hits(hits, unmarked_words, _remove_marks(word)) / HIT_COUNT
            )
            if word.lower() not in spellings.transcript_words:
                precisions["search for new words"].append(precision)
    return {name: float(np.mean(values)) for name, values in precisions.items()}


def _remove_marks(word: str) -> str:
    return "".join(map("".join, split_letters(word)))
