"""Dividing overlapping gold words and phones among layers, each of which follows one speaker."""

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.numerics.jit import jit_kernel

_TOLERANCE_SECONDS = 1e-3
_WORDS, _PHONES = 0, 1


@jit_kernel
def find_layers(
    recordings: IntArray,
    starts: FloatArray,
    ends: FloatArray,
    is_phone: BoolArray,
    speakers: IntArray,
    speaker_ends: FloatArray,
) -> IntArray:
    """Give each row a layer in which it overlaps no other row of its tier.

    Of the free layers, a row takes its speaker's. If that is unknown, a phone takes the layer whose
    current word it helps to fill, and otherwise a row takes the layer that it continues.

    Parameters
    ----------
    recordings, starts, ends, is_phone : shape (n_rows,)
        Words and phones, sorted by recording and start, with a word before its first phone.
    speakers : shape (n_rows,)
        Speaker indices, or -1 where the speaker is unknown.
    speaker_ends : shape (n_rows,)
        The end of the speaker's last row in the recording, after which the layer can be reused.

    Returns
    -------
    layers : shape (n_rows,)
        Indices from 0 in each recording.
    """
    row_count = len(starts)
    layers = np.empty(row_count, np.int64)
    last_ends = np.empty((row_count, 2))  # by layer and tier
    owners, owner_ends = np.empty(row_count, np.int64), np.empty(row_count)
    layer_count = 0
    for row in range(row_count):
        if row and recordings[row] != recordings[row - 1]:
            layer_count = 0
        start, speaker, tier = starts[row], speakers[row], int(is_phone[row])
        best_layer, best_key = layer_count, (-1, 0.0, 0)
        for layer in range(layer_count):
            is_own = speaker >= 0 and owners[layer] == speaker
            is_taken = speaker >= 0 and owner_ends[layer] > start
            is_taken |= last_ends[layer, _PHONES] > start + _TOLERANCE_SECONDS
            if last_ends[layer, tier] > start or (is_taken and not is_own):
                continue
            score, word_end = 4 * int(is_own), last_ends[layer, _WORDS]
            if tier == _PHONES and word_end > (start + ends[row]) / 2:
                score += 1 + int(_can_reach(recordings, starts, ends, is_phone, row, word_end))
            else:
                word_end = 0.0
            key = score, -word_end, int(start - last_ends[layer, tier] < _TOLERANCE_SECONDS)
            if key > best_key:
                best_layer, best_key = layer, key
        if best_layer == layer_count:
            last_ends[best_layer], owners[best_layer], owner_ends[best_layer] = -np.inf, -1, -np.inf
            layer_count += 1
        layers[row], last_ends[best_layer, tier] = best_layer, ends[row]
        if speaker >= 0:
            owners[best_layer], owner_ends[best_layer] = speaker, speaker_ends[row]
    return layers


@jit_kernel
def _can_reach(
    recordings: IntArray,
    starts: FloatArray,
    ends: FloatArray,
    is_phone: BoolArray,
    first_row: int,
    time: float,
) -> bool:
    """Return whether a sequence of adjacent phones leads from `first_row` to an end at `time`."""
    reached_times = [ends[first_row]]
    for row in range(first_row + 1, len(starts)):
        if recordings[row] != recordings[first_row] or starts[row] >= time:
            break
        if is_phone[row] and _contains_time(reached_times, starts[row]):
            reached_times.append(ends[row])
    return _contains_time(reached_times, time)


@jit_kernel
def _contains_time(times: list[float], time: float) -> bool:
    index = len(times) - 1
    while index >= 0 and abs(times[index] - time) >= _TOLERANCE_SECONDS:
        index -= 1
    return index >= 0
