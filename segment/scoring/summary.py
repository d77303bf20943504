"""All metrics that the available gold allows, as one dictionary."""

import numpy as np

from segment.core.intervals import SILENCE, Intervals
from segment.scoring.boundaries import (
    compute_lenient_scores,
    compute_strict_scores,
    find_inner_boundaries,
)
from segment.scoring.frames import compute_agreement, compute_entropy
from segment.scoring.gold import remove_silence
from segment.scoring.layers import LayeredGold
from segment.scoring.ratios import Scores, compute_ratio
from segment.scoring.word_tokens import compute_word_token_scores
from segment.scoring.zrsc import compute_zrsc_scores

_SUFFIXES = ("precision", "recall", "fscore")
SCORE_KEYS = (
    *("ned", "coverage"),
    *(
        f"{prefix}_{suffix}"
        for prefix in ("boundary", "token", "type", "grouping")
        for suffix in _SUFFIXES
    ),
    *("purity", "ari", "nmi", "pnmi"),
    *(
        f"{prefix}_{suffix}"
        for prefix in ("phone_boundary", "phone_boundary_lenient", "word_boundary")
        for suffix in (*_SUFFIXES, "rvalue")
    ),
    *(f"word_token_{suffix}" for suffix in _SUFFIXES),
    *("word_purity", "bitrate", "classes", "fragments", "mean_length"),
)


def compute_scores(
    fragments: Intervals,
    *,
    phones: Intervals | None = None,
    words: Intervals | None = None,
    speech: Intervals | None = None,
) -> Scores:
    """Score `fragments` against each gold tier, in the recordings that the tier covers.

    Parameters
    ----------
    fragments
        The discovered tokens, labelled by class.
    phones, words
        Gold tiers, sorted. See `LayeredGold` for those in which speakers overlap.
    speech
        The intervals in which frames, boundaries and the bitrate are evaluated, labelled by speaker
        if that is known. The default is everything but silence in the first available of
        `phones`, `words` and `fragments`.

    Returns
    -------
    scores
        Every one of `SCORE_KEYS`. A metric that is undefined or lacks its gold tier is None.
    """
    fragments = fragments.sort_rows()
    if speech is None:
        tier = next((tier for tier in (phones, words) if tier is not None), fragments)
        speech = remove_silence(tier).merge_overlaps().map_names(labels=lambda _: "")
    speech = speech.sort_rows()
    scores: Scores = dict.fromkeys(SCORE_KEYS) | _compute_statistics(fragments, speech)
    if phones is not None:
        scores |= _score_against_phones(fragments, speech, phones, words)
    if words is not None:
        scores |= _score_against_words(fragments, speech, words)
    return scores


def _compute_statistics(fragments: Intervals, speech: Intervals) -> Scores:
    """Return the metrics that need no gold."""
    class_sizes = np.bincount(fragments.labels)
    speech = speech.merge_overlaps()
    speech_seconds = (speech.ends - speech.starts).sum()
    return {
        "bitrate": compute_ratio(len(fragments) * compute_entropy(class_sizes), speech_seconds),
        "classes": int(np.count_nonzero(class_sizes)),
        "fragments": len(fragments),
        "mean_length": compute_ratio((fragments.ends - fragments.starts).sum(), len(fragments)),
    }


def _score_against_phones(
    fragments: Intervals, speech: Intervals, phones: Intervals, words: Intervals | None
) -> Scores:
    fragments = fragments.select_recordings(phones.recording_names)
    speech = speech.select_recordings(phones.recording_names)
    tiers = {"phones": phones}
    if words is not None:
        tiers["words"] = words.select_recordings(phones.recording_names)
    gold = LayeredGold.from_tiers(tiers)
    scores = compute_zrsc_scores(
        gold.assign_fragments(fragments, speech), gold.tiers["phones"], gold.tiers.get("words")
    )
    scores |= compute_agreement(*gold.compute_label_runs("phones", speech, fragments))
    if len(gold.overlapped_recordings):  # the edge of one speaker's silence is no boundary
        is_overlapped = np.isin(phones.recordings, gold.overlapped_recordings)
        phones = phones.select_rows(~(is_overlapped & phones.match_labels(SILENCE)))
    boundaries = find_inner_boundaries(fragments, speech), find_inner_boundaries(phones, speech)
    scores |= compute_strict_scores("phone_boundary", *boundaries)
    return scores | compute_lenient_scores("phone_boundary_lenient", *boundaries)


def _score_against_words(fragments: Intervals, speech: Intervals, words: Intervals) -> Scores:
    fragments = fragments.select_recordings(words.recording_names)
    speech = speech.select_recordings(words.recording_names)
    words = remove_silence(words)
    boundaries = find_inner_boundaries(fragments, speech), find_inner_boundaries(words, speech)
    runs = LayeredGold.from_tiers({"words": words}).compute_label_runs("words", speech, fragments)
    scores = compute_strict_scores("word_boundary", *boundaries)
    scores |= compute_word_token_scores(fragments, words)
    return scores | {"word_purity": compute_agreement(*runs)["purity"]}
