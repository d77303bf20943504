"""Relating tokens to their utterances, to the gold tiers and to overlapping tokens.

All tables must be sorted and must share one list of recordings.
"""

from dataclasses import replace

import numpy as np

from segment.core.arrays import Array, IntArray, compute_offsets
from segment.core.intervals import SILENCE, Intervals, encode_time_keys
from segment.scoring.strings import compute_string_ids, find_phone_ranges

_ROUNDING_TOLERANCE_SECONDS = 2.5e-4  # bounds the rounding error of the times in a class file


def trim_rounding_overlaps(tokens: Intervals) -> Intervals:
    """End each token at the next token's start if the two overlap only by a rounding error."""
    ends, next_starts = tokens.ends.copy(), tokens.starts[1:]
    trim_mask = tokens.start_keys[1:] < tokens.end_keys[:-1]
    trim_mask &= ends[:-1] - next_starts < _ROUNDING_TOLERANCE_SECONDS
    trim_mask &= next_starts > tokens.starts[:-1]
    ends[:-1][trim_mask] = next_starts[trim_mask]
    return replace(tokens, ends=ends)


def assign_layers(tokens: Intervals) -> IntArray:
    """Return a layer index for each token, such that no two tokens of a layer overlap.

    This is first-fit interval partitioning, which uses the minimum number of layers.

    >>> assign_layers(Intervals.from_rows([("a", 0, 2, "x"), ("a", 1, 3, "y"), ("a", 2, 4, "z")]))
    array([0, 1, 0])
    """
    layers = np.zeros(len(tokens), np.int64)
    # Element i tells whether token i + 1 overlaps an earlier token.
    overlap_mask = tokens.start_keys[1:] < np.maximum.accumulate(tokens.end_keys)[:-1]
    layer_ends: list[float] = []
    for row in (np.flatnonzero(overlap_mask) + 1).tolist():
        if row == 1 or not overlap_mask[row - 2]:  # only the previous token is active
            layer_ends = [tokens.ends[row - 1]]
        start = tokens.starts[row]
        layer = next((i for i, end in enumerate(layer_ends) if end <= start), len(layer_ends))
        layer_ends[layer : layer + 1] = [tokens.ends[row]]
        layers[row] = layer
    return layers


def split_into_layers(tokens: Intervals) -> list[Intervals]:
    """Split `tokens` into one or more tables without overlaps, according to `assign_layers`."""
    layers = assign_layers(tokens)
    if not layers.any():
        return [tokens]
    return [tokens.select_rows(layers == layer) for layer in range(layers.max() + 1)]


def find_utterance_indices(tokens: Intervals, utterances: Intervals) -> IntArray:
    """Return the index of the utterance that contains each token, with shape (n_tokens,).

    Of overlapping utterances, the last to start is preferred. If the token extends beyond that one,
    the result is the utterance that ends latest among those already started.
    """
    token_keys = tokens.start_keys + 1j * _ROUNDING_TOLERANCE_SECONDS
    last_started = np.searchsorted(utterances.start_keys, token_keys, "right") - 1
    first_in_recording = np.searchsorted(utterances.recordings, tokens.recordings)
    last_started = np.maximum(last_started, first_in_recording)
    ends_latest = utterances.end_keys == np.maximum.accumulate(utterances.end_keys)
    latest_ending = np.maximum.accumulate(np.where(ends_latest, np.arange(len(utterances)), 0))
    is_contained = tokens.ends <= utterances.ends[last_started] + _ROUNDING_TOLERANCE_SECONDS
    return np.where(is_contained, last_started, latest_ending[last_started])


def transcribe_tokens(tokens: Intervals, gold: Intervals, tier: str) -> Intervals:
    """Relabel `tokens` with their space-separated gold labels, omitting silence.

    Parameters
    ----------
    tokens
        The tokens to transcribe.
    gold
        The intervals of the gold tier.
    tier
        "phones" or "words". Phones are selected as in scoring. A word is selected if the token
        contains the word's midpoint or the word contains the token's midpoint.
    """
    if tier == "phones":
        first_rows, stop_rows = find_phone_ranges(tokens, gold)
    else:
        first_rows, stop_rows = np.searchsorted(
            _compute_midpoint_keys(gold), [tokens.start_keys, tokens.end_keys]
        )
        covering_rows = gold.find_covering_rows(_compute_midpoint_keys(tokens))
        first_rows = np.where(covering_rows < 0, first_rows, np.minimum(first_rows, covering_rows))
        stop_rows = np.maximum(stop_rows, covering_rows + 1)
    # Convert the ranges of gold rows to ranges of the label sequence without silence.
    speech_mask = ~gold.match_labels(SILENCE)
    labels, label_offsets = np.append(gold.labels[speech_mask], 0), compute_offsets(speech_mask)
    starts = label_offsets[np.minimum(first_rows, len(gold))]
    stops = np.maximum(starts, label_offsets[np.clip(stop_rows, 0, len(gold))])
    string_ids = compute_string_ids(labels, starts, stops)
    unique_rows = np.unique(string_ids, return_index=True)[1]
    transcriptions = [
        " ".join(gold.label_names[label] for label in labels[start:stop].tolist())
        for start, stop in zip(
            starts[unique_rows].tolist(), stops[unique_rows].tolist(), strict=True
        )
    ]
    return replace(tokens, label_names=transcriptions, labels=string_ids)


def _compute_midpoint_keys(intervals: Intervals) -> Array:
    return encode_time_keys(intervals.recordings, (intervals.starts + intervals.ends) / 2)
