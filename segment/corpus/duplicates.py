"""Finding the videos and M4A files whose sound is already in a file of the same name elsewhere."""

import heapq
import os
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from segment.core.arrays import FloatArray
from segment.io.names import convert_name_to_id, get_format_rank

_MAX_CANDIDATE_COUNT = 8
# Levels are 10 ms apart. Their changes tell utterances apart better than the levels themselves.
_DIFFERENCE_FRAMES = 3
_LEVEL_RANGE_DB = 50
_MIN_OVERHANG_FRAMES = 30
_MAX_OVERHANG_FRACTION = 0.02
_LONG_RECORDING_FRAMES = 1000
_MIN_LONG_CORRELATION = 0.6  # another microphone reaches this, and other speech does not
_MIN_SHORT_CORRELATION = 0.9


def find_duplicates(paths: Mapping[str, str], levels: Mapping[str, FloatArray]) -> dict[str, str]:
    """Map the id of each redundant recording to that of a recording that contains its sound.

    Only files whose names differ in the suffix alone are compared, and one of format rank 0 is never
    redundant. `paths` and `levels`, in dB per 10 ms, are keyed by recording id.
    """
    if not any(map(get_format_rank, paths.values())):
        return {}
    ids_by_stem = defaultdict(list)
    for key in sorted(paths, key=lambda key: (get_format_rank(paths[key]), -len(levels[key]), key)):
        stem, suffix = os.path.splitext(os.path.basename(paths[key]))
        ids_by_stem[convert_name_to_id(stem).casefold()].append((key, suffix.lower()))
    originals = {}
    for group in ids_by_stem.values():
        kept_ids_by_suffix: dict[str, list[str]] = defaultdict(list)
        for key, suffix in group:
            candidates = [
                candidate
                for other_suffix, kept_ids in kept_ids_by_suffix.items()
                if other_suffix != suffix and get_format_rank(paths[key])
                for candidate in kept_ids
            ]
            length_differences = (
                (abs(len(levels[candidate]) - len(levels[key])), candidate)
                for candidate in candidates
            )
            for _, candidate in heapq.nsmallest(_MAX_CANDIDATE_COUNT, length_differences):
                if _contains_sound(levels[candidate], levels[key]):
                    originals[key] = candidate
                    break
            else:
                kept_ids_by_suffix[suffix].append(key)
    return originals


def _contains_sound(reference_levels: FloatArray, levels: FloatArray) -> bool:
    """Return whether all but the very ends of `levels` follow a part of `reference_levels`."""
    reference = _compute_level_changes(reference_levels)
    query = np.trim_zeros(_compute_level_changes(levels))  # silence at the ends need not match
    overhang = max(_MIN_OVERHANG_FRAMES, int(_MAX_OVERHANG_FRACTION * len(query)))
    if not query.any() or len(query) > len(reference) + overhang:
        return False
    reference = np.pad(reference, overhang)
    fft_size = 1 << len(reference).bit_length()
    spectrum = np.fft.rfft(reference, fft_size) * np.fft.rfft(query, fft_size).conj()
    products = np.fft.irfft(spectrum)[: len(reference) - len(query) + 1]
    aligned = reference[products.argmax() :][: len(query)]
    is_long = len(query) >= _LONG_RECORDING_FRAMES
    min_correlation = _MIN_LONG_CORRELATION if is_long else _MIN_SHORT_CORRELATION
    return bool(aligned @ query > min_correlation * np.linalg.norm(aligned) * np.linalg.norm(query))


def _compute_level_changes(levels: FloatArray) -> FloatArray:
    """Return the differences of `levels`, ignoring the faint noise that each codec changes."""
    clipped = np.maximum(levels, levels.max(initial=-np.inf) - _LEVEL_RANGE_DB, dtype=np.float64)
    return clipped[_DIFFERENCE_FRAMES:] - clipped[:-_DIFFERENCE_FRAMES]
