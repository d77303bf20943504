"""Gold in which speakers overlap, as layers without overlap that are scored like recordings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_row_ids
from segment.core.intervals import SILENCE, Intervals
from segment.core.speaker_intervals import concatenate_intervals, get_speakers
from segment.scoring.frames import compute_label_runs
from segment.scoring.gold import find_overlaps, remove_silence

_SPEAKER_MISMATCH_COST = 1e6  # seconds, so that it outweighs any distance
_CONTAINMENT_TOLERANCE_SECONDS = 1e-3


@dataclass(frozen=True)
class LayeredGold:
    """Gold tiers in which layer ``k`` of recording ``r`` has the index ``r * layer_count + k``.

    A recording without overlap has all its rows in layer 0, so if no recording has any, `tiers` are
    the original tiers.

    Attributes
    ----------
    tiers
        Sorted tables without overlap, under the keys "words" and "phones". Either may be absent.
    overlapped_recordings
        The original indices of the recordings that have overlap.
    """

    tiers: Mapping[str, Intervals]
    layer_count: int
    overlapped_recordings: IntArray

    @classmethod
    def from_tiers(cls, tiers: Mapping[str, Intervals]) -> LayeredGold:
        """Divide the sorted `tiers`, which share one list of recordings, into layers."""
        overlapped = [tier.recordings[find_overlaps(tier)] for tier in tiers.values()]
        recordings = np.unique(np.concatenate([np.zeros(0, np.int64), *overlapped]))
        if not len(recordings):
            return cls(tiers, 1, recordings)
        speech = {
            name: remove_silence(tier.select_rows(np.isin(tier.recordings, recordings)))
            for name, tier in tiers.items()
        }
        layers = _find_row_layers(speech)
        layer_count = 1 + max(int(indices.max(initial=0)) for indices in layers.values())
        layered_tiers = {}
        for name, tier in tiers.items():
            is_overlapped = np.isin(tier.recordings, recordings)
            layered_speech = _move_to_layers(speech[name], layers[name], layer_count).sort_rows()
            parts = [
                _move_to_layers(tier.select_rows(~is_overlapped), 0, layer_count),
                layered_speech,
            ]
            silences = tier.select_rows(is_overlapped & tier.match_labels(SILENCE))
            for layer in range(layer_count):  # a pause belongs to every layer that is silent in it
                pauses = _move_to_layers(silences, layer, layer_count)
                first_rows, stop_rows = layered_speech.find_overlapping_rows(pauses)
                parts.append(pauses.select_rows(first_rows == stop_rows).merge_overlaps())
            layered_tiers[name] = concatenate_intervals(parts).sort_rows()
        return cls(layered_tiers, layer_count, recordings)

    def assign_fragments(self, fragments: Intervals, speech: Intervals) -> Intervals:
        """Move each of `fragments` to one layer of its recording, keeping their order.

        Of the layers that speak during a fragment, those are preferred whose speaker has a row of
        `speech` (labelled by speaker) around it, and then the one whose intervals fit it best.
        """
        if self.layer_count == 1:
            return fragments
        rows = np.flatnonzero(np.isin(fragments.recordings, self.overlapped_recordings))
        tiers = [remove_silence(tier) for tier in self.tiers.values()]
        turns, costs = self._find_turns(speech), []
        for layer in range(self.layer_count):
            queries = _move_to_layers(fragments.select_rows(rows), layer, self.layer_count)
            edge_costs = np.min([_compute_edge_costs(queries, tier) for tier in tiers], axis=0)
            costs.append(edge_costs + _SPEAKER_MISMATCH_COST * ~_is_contained(queries, turns))
        layers = np.zeros(len(fragments), np.int64)
        layers[rows] = np.argmin(costs, axis=0)
        return _move_to_layers(fragments, layers, self.layer_count)

    def compute_label_runs(
        self, tier_name: str, speech: Intervals, fragments: Intervals
    ) -> list[IntArray]:
        """Return the gold labels, classes and lengths of runs of frames; see `compute_label_runs`.

        A frame counts once. Its gold label comes from the layer of its fragment if that layer speaks
        in it, and else from the first layer that does.
        """
        tier = self.tiers[tier_name]
        if self.layer_count == 1:
            return compute_label_runs(speech, tier, fragments)
        recordings, row_layers = np.divmod(tier.recordings, self.layer_count)
        layer_tiers = (
            replace(tier, recordings=recordings).select_rows(row_layers == layer)
            for layer in range(self.layer_count)
        )
        fragment_layers = self.assign_fragments(fragments, speech).recordings % self.layer_count
        *layer_labels, run_layers, classes, lengths = compute_label_runs(
            speech, *layer_tiers, replace(fragments, labels=fragment_layers), fragments
        )
        labels = np.array(layer_labels)
        is_speech = np.array([False, *(name != SILENCE for name in tier.label_names)])[labels]
        is_own = np.arange(1, self.layer_count + 1)[:, None] == run_layers
        best_layers = np.argmax(is_speech * (1 + is_own) + (labels > 0), axis=0)
        return [labels[best_layers, np.arange(len(lengths))], classes, lengths]

    def _find_turns(self, speech: Intervals) -> Intervals:
        """Move the rows of `speech` to their speakers' layers, and merge them.

        A recording is left out unless `speech` names all its gold speakers.
        """
        layers: dict[int, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for tier in self.tiers.values():
            names, speakers = get_speakers(tier := remove_silence(tier))
            for key in np.unique(tier.recordings * len(names) + speakers).tolist():
                index, speaker = divmod(key, len(names))
                if names[speaker]:
                    layers[index // self.layer_count][names[speaker].casefold()].add(index)
        rows: list[int] = []
        indices: list[int] = []
        for recording in self.overlapped_recordings.tolist():
            first_row, stop_row = np.searchsorted(speech.recordings, [recording, recording + 1])
            names = [speech.label_names[i].casefold() for i in speech.labels[first_row:stop_row]]
            if set(layers[recording]) <= set(names):
                for row, name in enumerate(names, first_row):
                    indices += layers[recording][name]
                    rows += [row] * len(layers[recording][name])
        turns = speech.select_rows(np.array(rows, np.int64))
        return replace(turns, recordings=np.array(indices, np.int64)).sort_rows().merge_overlaps()


def _find_row_layers(tiers: Mapping[str, Intervals]) -> dict[str, IntArray]:
    """Return the layer of each row of each of `tiers`, which hold no silence."""
    from segment.scoring.layer_search import find_layers  # numba is needed only for overlap

    row_counts = [len(tier) for tier in tiers.values()]
    rows = concatenate_intervals(list(tiers.values()))
    is_phone = np.repeat([name == "phones" for name in tiers], row_counts)
    names, speakers = get_speakers(rows)
    is_known = np.array([bool(name) for name in names], bool)[speakers]
    # Phones whose speaker has no words, as the tiers name them differently, follow the words.
    turn_ids = compute_row_ids(rows.recordings, speakers)
    has_words = np.isin(rows.recordings, rows.recordings[~is_phone])
    is_known &= np.isin(turn_ids, turn_ids[~is_phone]) | ~has_words
    speaker_ends = np.full(len(rows), -np.inf)
    np.maximum.at(speaker_ends, turn_ids, rows.ends)
    order = np.lexsort((is_phone, rows.starts, rows.recordings))
    layers = np.empty(len(rows), np.int64)
    layers[order] = find_layers(
        rows.recordings[order],
        rows.starts[order],
        rows.ends[order],
        is_phone[order],
        np.where(is_known, speakers, -1)[order],
        speaker_ends[turn_ids[order]],
    )
    return dict(zip(tiers, np.split(layers, np.cumsum(row_counts)[:-1]), strict=True))


def _move_to_layers(table: Intervals, layers: IntArray | int, layer_count: int) -> Intervals:
    # Zero-padded indices keep the names sorted, as `Intervals` requires.
    names = [f"{index:012d}" for index in range(len(table.recording_names) * layer_count)]
    return replace(table, recording_names=names, recordings=table.recordings * layer_count + layers)


def _compute_edge_costs(fragments: Intervals, tier: Intervals) -> FloatArray:
    """Return each fragment's seconds outside `tier`, plus its edges' distances from the tier's.

    The result is infinite for a fragment that overlaps no row.
    """
    first_rows, stop_rows = tier.find_overlapping_rows(fragments)
    edge_costs, has_rows = np.full(len(fragments), np.inf), first_rows < stop_rows
    first, last = first_rows[has_rows], stop_rows[has_rows] - 1
    starts, ends = fragments.starts[has_rows], fragments.ends[has_rows]
    gap_sums = np.cumsum(np.append(0, tier.starts[1:] - tier.ends[:-1]))
    uncovered = gap_sums[last] - gap_sums[first]
    uncovered += np.maximum(tier.starts[first] - starts, 0) + np.maximum(ends - tier.ends[last], 0)
    start_distances = np.abs(tier.starts[np.array([first, np.minimum(first + 1, last)])] - starts)
    end_distances = np.abs(tier.ends[np.array([last, np.maximum(last - 1, first)])] - ends)
    edge_costs[has_rows] = uncovered + start_distances.min(axis=0) + end_distances.min(axis=0)
    return edge_costs


def _is_contained(fragments: Intervals, spans: Intervals) -> BoolArray:
    """Return the mask of the `fragments` that lie inside one of the sorted, disjoint `spans`."""
    rows = spans.find_covering_rows(fragments.start_keys + 1j * _CONTAINMENT_TOLERANCE_SECONDS)
    return fragments.ends <= np.append(spans.ends, -np.inf)[rows] + _CONTAINMENT_TOLERANCE_SECONDS
