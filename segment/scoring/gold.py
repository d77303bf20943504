"""Normalisation of gold tiers, whether they come from files or from arrays."""

from dataclasses import replace

import numpy as np

from segment.core.arrays import BoolArray
from segment.core.errors import InputError
from segment.core.intervals import NOISE, SILENCE, Intervals, encode_time_keys
from segment.core.speaker_intervals import get_speakers

_MAX_ROUNDING_SECONDS = 0.0101  # a CTM's start and duration are each rounded to 10 ms
_MAX_OVERLAPPED_FRACTION = 0.9


def normalize_phone_label(label: str) -> str:
    """Return `SILENCE` or `NOISE` if `label` equals one in any letter case, and else `label`."""
    return label.upper() if label.upper() in (SILENCE, NOISE) else label


def normalize_silence_words(words: Intervals, phones: Intervals | None) -> Intervals:
    """Relabel a word "sil", in any letter case, as `SILENCE`, unless it is a word of the language.

    It is a word if the midpoints of most of its tokens lie in `phones` other than silence.
    """
    names = [name for name in words.label_names if name.upper() == SILENCE != name]
    if not names:
        return words
    if phones is not None:
        tokens = words.select_rows(words.match_labels(*names))
        tokens = tokens.select_recordings(phones.recording_names)
        midpoint_keys = encode_time_keys(tokens.recordings, (tokens.starts + tokens.ends) / 2)
        phone_rows = phones.find_covering_rows(midpoint_keys)
        is_spoken = (phone_rows >= 0) & ~phones.match_labels(SILENCE)[phone_rows]
        if 2 * np.count_nonzero(is_spoken) > len(tokens):
            return words
    return words.map_names(labels=lambda name: SILENCE if name in names else name)


def remove_silence(tier: Intervals) -> Intervals:
    """Return the rows of `tier` that are not labelled `SILENCE`."""
    return tier.select_rows(~tier.match_labels(SILENCE))


def normalize_gold_rows(tier: Intervals) -> Intervals:
    """Sort `tier`, and remove its zero-length rows, its duplicates and its rounding overlaps.

    Equal rows of two speakers are duplicates only if the tier has no other overlap.
    """
    tier = tier.select_rows(tier.ends > tier.starts).sort_rows()
    if not find_overlaps(tier).any():
        return tier
    is_duplicate = (tier.start_keys[1:] == tier.start_keys[:-1]) & (tier.ends[1:] == tier.ends[:-1])
    is_duplicate &= tier.labels[1:] == tier.labels[:-1]
    if find_overlaps(tier.select_rows(np.append(True, ~is_duplicate))).any():
        is_duplicate &= np.diff(get_speakers(tier)[1]) == 0
    return _trim_rounding_overlaps(tier.select_rows(np.append(True, ~is_duplicate))).sort_rows()


def find_overlaps(tier: Intervals) -> BoolArray:
    """Mark each row of the sorted `tier` that starts before the previous row has ended.

    If any two rows overlap, at least one row is marked.
    """
    return np.append(False, tier.start_keys[1:] < tier.end_keys[:-1])[: len(tier)]


def validate_overlap_amount(tier: Intervals, source: str) -> None:
    """Refuse a sorted `tier` without speakers that overlaps throughout, as no conversation does."""
    if not find_overlaps(tier).any() or len(get_speakers(tier)[0]) > 1:
        return
    speech = remove_silence(tier)
    spans = speech.merge_overlaps()
    previous_ends = np.maximum.accumulate(speech.end_keys)[:-1]
    overlaps = replace(
        speech.select_rows(slice(1, None)), ends=np.minimum(previous_ends, speech.end_keys[1:]).imag
    )
    overlaps = overlaps.select_rows(speech.start_keys[1:] < previous_ends).merge_overlaps()
    fraction = np.sum(overlaps.ends - overlaps.starts) / max(
        np.sum(spans.ends - spans.starts), 1e-9
    )
    if fraction > _MAX_OVERLAPPED_FRACTION:
        raise InputError(
            f"{source}: {fraction:.0%} of the gold overlaps, first at {overlaps.starts[0]:g} s, so it "
            "seems to annotate the same speech twice; keep one annotation, or name the speakers"
        )


def _trim_rounding_overlaps(tier: Intervals) -> Intervals:
    """End a row where its speaker's next row starts, if they overlap by a rounding error."""
    speakers = get_speakers(tier)[1]
    order = np.argsort(speakers, kind="stable")
    rows, next_rows = order[:-1], order[1:]
    trim_mask = (speakers[rows] == speakers[next_rows]) & (
        tier.recordings[rows] == tier.recordings[next_rows]
    )
    overlaps = tier.ends[rows] - tier.starts[next_rows]
    trim_mask &= (overlaps > 0) & (overlaps < _MAX_ROUNDING_SECONDS)
    trim_mask &= tier.starts[rows] < tier.starts[next_rows]
    rows, next_rows = rows[trim_mask], next_rows[trim_mask]
    # A row that continues exactly in another one has overlapped a second speaker.
    continues = np.isin(tier.end_keys[rows], tier.start_keys)
    continues |= np.isin(tier.start_keys[next_rows], tier.end_keys)
    ends = tier.ends.copy()
    ends[rows[~continues]] = tier.starts[next_rows[~continues]]
    return replace(tier, ends=ends)
