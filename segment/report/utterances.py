"""Sampling the utterances that the report shows in full, with all their tiers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.intervals import Intervals
from segment.export.results import Results
from segment.export.tokens import assign_layers
from segment.report import budget
from segment.report.audio_sprites import MAX_CLIP_JSON_BYTES, AudioSpriteBuilder
from segment.report.budget import Budget, count_json_bytes, truncate_text
from segment.report.class_statistics import rank_within_groups
from segment.report.run import BoundarinessReader

_PREFERRED_DURATION_RANGE = (1.0, 8.0)  # seconds: informative, yet short enough to view at once
_CURVE_RESOLUTION_SECONDS = 0.005
_MAX_CURVE_VALUE = 99


def sample_utterances(
    results: Results,
    boundariness_readers: Mapping[str, BoundarinessReader | None],
    sprite_builder: AudioSpriteBuilder,
) -> list[dict[str, Any]]:
    """Return a JSON object for each sampled utterance, in corpus order, and add its audio clip.

    Systems are listed in the order of
    `boundariness_readers`, which has None for a system without boundariness.
    """
    data, utterances = results.data, results.data.utterances
    indices = Budget(budget.MAX_TOTAL_UTTERANCE_SECONDS).select_prefix(
        _prioritize_utterances(results)[: budget.MAX_UTTERANCE_COUNT].tolist(), data.durations.item
    )
    spans = utterances.select_rows(np.array(sorted(indices), np.int64)).merge_overlaps()
    tokens = {name: _select_overlapping(table, spans) for name, table in results.systems.items()}
    gold = {tier: _select_overlapping(table, spans) for tier, table in results.gold.items()}
    texts = {name: _select_overlapping(table, spans) for name, table in results.text_tiers.items()}

    def describe_utterance(index: int) -> dict[str, Any]:
        start, end = float(utterances.starts[index]), float(utterances.ends[index])
        span = int(utterances.recordings[index]), start, end
        return {
            "recording": truncate_text(results.display_names[utterances.recordings[index]]),
            "speaker": truncate_text(utterances.label_names[utterances.labels[index]]),
            "start": start,
            "end": end,
            "systems": [
                {
                    "segments": _list_tokens(select_span(tokens[name], *span), results, name),
                    "curve": reader and quantize_curve(*reader.read_curve(index), start),
                }
                for name, reader in boundariness_readers.items()
            ],
            "texts": [
                [name, segments]
                for name, table in texts.items()
                if (segments := list_segments(select_span(table, *span)))
            ],
            "gold": [
                [tier, list_segments(select_span(table, *span))] for tier, table in gold.items()
            ],
        }

    selected = Budget(budget.MAX_UTTERANCE_BYTES).select_prefix(
        ((index, describe_utterance(index)) for index in indices),
        lambda pair: count_json_bytes(pair[1]) + MAX_CLIP_JSON_BYTES,
    )
    entries = []
    for index, entry in sorted(selected, key=lambda pair: pair[0]):
        clip = sprite_builder.add_clip(utterances.recordings[index], entry["start"], entry["end"])
        entries.append(entry | {"clip": clip})
    return entries


def _prioritize_utterances(results: Results) -> IntArray:
    """Return all utterance indices by decreasing priority, in round-robin order of speakers.

    A speaker's utterances with gold come first, then those of a preferred duration. Ties are broken
    at random.
    """
    utterances, durations = results.data.utterances, results.data.durations
    has_gold = np.zeros(len(utterances.recording_names), bool)
    for gold in results.gold.values():
        has_gold[gold.recordings] = True
    min_duration, max_duration = _PREFERRED_DURATION_RANGE
    is_out_of_range = (durations < min_duration) | (durations > max_duration)
    tie_breakers = np.random.default_rng(0).random(len(utterances))
    sort_keys = 2 * ~has_gold[utterances.recordings] + is_out_of_range + tie_breakers
    return np.lexsort((sort_keys, rank_within_groups(utterances.labels, sort_keys)))


def _select_overlapping(table: Intervals, spans: Intervals) -> Intervals:
    """Return the rows of `table` that overlap any of `spans`, which are sorted and disjoint."""
    first_rows, stop_rows = spans.find_overlapping_rows(table)
    return table.select_rows(first_rows < stop_rows)


def select_span(table: Intervals, recording_index: int, start: float, end: float) -> Intervals:
    """Return the rows of the sorted `table` that overlap a span."""
    return table.select_rows(table.find_span_rows(recording_index, start, end))


def list_segments(segments: Intervals, *columns: Iterable[Any]) -> list[list[Any]]:
    """Return [start, end, layer, text, ...] for each of `segments`, as the timeline shows them.

    `columns` are the text, and for tokens the class and the status. The default is the label alone.
    """
    columns = columns or ([truncate_text(segments.label_names[i]) for i in segments.labels],)
    times = segments.starts.round(4), segments.ends.round(4), assign_layers(segments)
    return list(map(list, zip(*(each.tolist() for each in times), *columns, strict=True)))


def _list_tokens(tokens: Intervals, results: Results, system: str) -> list[list[Any]]:
    """Return the segments of a system's `tokens`, whose text is the user's name or else the class."""
    names = {str(number): each.name for number, each in results.entries.get(system, {}).items()}
    classes = [tokens.label_names[label] for label in tokens.labels.tolist()]
    return list_segments(
        tokens, [truncate_text(names.get(each) or each) for each in classes], classes
    )


def quantize_curve(
    times: FloatArray, values: FloatArray, utterance_start: float
) -> dict[str, Any] | None:
    """Scale `values` to integers from 0 to 99, max-pooled to `_CURVE_RESOLUTION_SECONDS`.

    `times` are evenly spaced seconds from `utterance_start`. The result is None if fewer than two
    values are finite.
    """
    finite_values = values[np.isfinite(values)]
    if len(finite_values) < 2:
        return None
    frame_shift = float(times[1] - times[0])
    minimum, maximum = float(finite_values.min()), float(finite_values.max())
    pool_size = max(1, int(_CURVE_RESOLUTION_SECONDS / frame_shift + 1e-6))
    clipped = np.nan_to_num(values, nan=minimum, posinf=maximum, neginf=minimum)
    scaled = (clipped - minimum) / (maximum - minimum or 1)
    pooled = np.maximum.reduceat(scaled, np.arange(0, len(scaled), pool_size))
    return {
        "start": round(utterance_start + float(times[:pool_size].mean()), 5),
        "step": round(pool_size * frame_shift, 7),
        "values": (_MAX_CURVE_VALUE * pooled).round().astype(int).tolist(),
    }
