"""Exports with one unit per frame: Kaldi alignments and DiscoPhon's units file."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arrays import Array, IntArray, compute_offsets
from segment.core.blocks import split_into_blocks
from segment.core.intervals import Intervals, encode_time_keys
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.export.filenames import remove_audio_suffix
from segment.export.results import Results
from segment.export.tokens import split_into_layers
from segment.io.archive import write_archive
from segment.io.datadir import DataDir
from segment.io.files import make_recipe_relative
from segment.pipeline.managed_directory import ManagedDirectory

_DISCOPHON_FRAME_SHIFT = 0.02
_BLOCK_SIZE = 1 << 14  # units formatted at a time, which bounds the text held in memory


@dataclass(frozen=True)
class FrameLayout:
    """The frame timing and the number of frames of each utterance."""

    timing: FrameTiming
    frame_counts: IntArray

    @classmethod
    def from_kaldi_defaults(cls, data: DataDir) -> FrameLayout:
        """Return Kaldi's default frames: whole 25 ms windows every 10 ms, and at least one."""
        start_samples = np.round(data.utterances.starts * SAMPLE_RATE)
        end_samples = np.round(data.utterances.ends * SAMPLE_RATE)
        sample_counts = (end_samples - start_samples).astype(np.int64)
        frame_counts = 1 + np.maximum(sample_counts - 400, 0) // 160
        return cls(FrameTiming(0.01, np.full(len(frame_counts), 0.0125)), frame_counts)


class UnitLookup:
    """A mapping from time to the integer unit of a system's token at that time.

    Class n is unit n + 1, because unit 0 means no token. If any class name is not an integer, the
    classes are numbered from 1 in the order of their names. `unit_ids` maps class names to units.
    """

    def __init__(self, tokens: Intervals) -> None:
        class_names = tokens.label_names
        all_integers = all(
            name.isdecimal() and len(name) < 10 and str(int(name)) == name for name in class_names
        )
        self.unit_ids = {
            name: 1 + (int(name) if all_integers else i) for i, name in enumerate(class_names)
        }
        units_by_label = np.array(list(self.unit_ids.values()), np.int32)
        # The appended 0 is the unit of row -1, which `find_covering_rows` returns for no token.
        self._layers = [
            (layer, np.append(units_by_label[layer.labels], 0))
            for layer in split_into_layers(tokens)
        ]

    def find_units(self, time_keys: Array) -> IntArray:
        """Return the unit at each of `time_keys`. Where tokens overlap, the first layer is used."""
        time_keys = time_keys + 1e-9j  # a frame centred on a boundary belongs to the later token
        units = np.zeros(len(time_keys), np.int32)
        for layer, units_by_row in self._layers:
            units = np.where(units, units, units_by_row[layer.find_covering_rows(time_keys)])
        return units


def write_alignments(
    data: DataDir,
    unit_lookup: UnitLookup,
    layout: FrameLayout,
    directory: ManagedDirectory,
    subdirectory: str,
) -> None:
    """Write ali.ark and ali.scp, keyed by utterance, units.txt and frame_shift to `subdirectory`."""
    archive_name = f"{subdirectory}/ali.ark"
    byte_offsets = write_archive(
        directory.get_staging_path(archive_name),
        data.utterance_ids,
        _compute_alignments(data, unit_lookup, layout),
    )
    path = make_recipe_relative(directory.path / directory.get_destination_name(archive_name))
    scp_entries = sorted(zip(data.utterance_ids, byte_offsets, strict=True))
    directory.write(
        f"{subdirectory}/ali.scp",
        (f"{utterance_id} {path}:{offset}\n" for utterance_id, offset in scp_entries),
    )
    symbols = [("<eps>", 0), *sorted(unit_lookup.unit_ids.items(), key=lambda item: item[1])]
    directory.write(f"{subdirectory}/units.txt", (f"{name} {unit}\n" for name, unit in symbols))
    directory.write(f"{subdirectory}/frame_shift", [f"{layout.timing.frame_shift:.10g}\n"])


def format_discophon_units(results: Results, unit_lookup: UnitLookup) -> Iterator[str]:
    """Yield chunks of JSON Lines: one line per recording, with a unit for every 20 ms.

    The "file" field is the recording's stem, or its id if several recordings share that stem. A
    recording without speech has only the unit 0.
    """
    recordings = results.all_recordings
    indices = {key: i for i, key in enumerate(results.data.utterances.recording_names)}
    stems = [remove_audio_suffix(os.path.basename(each.original_name)) for each in recordings]
    stem_counts = Counter(stems)
    for (recording_id, _, duration, _), stem in zip(recordings, stems, strict=True):
        recording_index = indices.get(recording_id, len(indices))  # the default has no tokens
        name = json.dumps(stem if stem_counts[stem] == 1 else recording_id, ensure_ascii=False)
        yield f'{{"file": {name}, "units": ['
        frame_count = max(1, round(duration / _DISCOPHON_FRAME_SHIFT))
        for block in split_into_blocks(frame_count, _BLOCK_SIZE):
            times = (np.arange(block.start, block.stop) + 0.5) * _DISCOPHON_FRAME_SHIFT
            units = unit_lookup.find_units(encode_time_keys(np.array(recording_index), times))
            yield ", " * (block.start > 0) + str(units.tolist())[1:-1]
        yield "]}\n"


def _compute_alignments(
    data: DataDir, unit_lookup: UnitLookup, layout: FrameLayout
) -> Iterator[RaggedArray]:
    """Yield the unit at each frame centre of each utterance, one shard at a time."""
    for rows in map(data.get_shard_slice, data.shard_indices):
        offsets = compute_offsets(layout.frame_counts[rows])
        frames = RaggedArray(np.empty(offsets[-1]), offsets)
        utterance_indices = rows.start + frames.utterance_indices
        timing = FrameTiming(layout.timing.frame_shift, layout.timing.first_centres[rows])
        centre_keys = encode_time_keys(
            data.utterances.recordings[utterance_indices],
            data.utterances.starts[utterance_indices] + timing.compute_frame_centres(frames).values,
        )
        yield frames.with_values(unit_lookup.find_units(centre_keys))
