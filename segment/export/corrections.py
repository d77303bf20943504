"""The differences between a tier as it was exported and as the user saved it."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from segment.corpus.gold_tiers import list_annotations
from segment.decisions.editor import normalize_text
from segment.io.tiers import Tier

_TOLERANCE_SECONDS = 9.5e-4  # exported times have steps of 0.1 ms, and ELAN's have steps of 1 ms


class Annotation(NamedTuple):
    """An interval with text, in seconds of the recording. An exported one has a baseline's `label`."""

    start: float
    end: float
    text: str
    label: int = -1


class Correction(NamedTuple):
    """An annotation that was added (no `old`), deleted (no `new`), or given another text or other times."""

    old: Annotation | None
    new: Annotation | None


@lru_cache(maxsize=1 << 16)
def normalize_label(text: str) -> str:
    """Return `text` as a name would be stored, so that an editor's spacing or Unicode form is no edit."""
    return normalize_text(text, sys.maxsize)


def list_labelled_annotations(tiers: Iterable[Tier]) -> list[Annotation]:
    """Return the sorted annotations of `tiers` that have text."""
    return sorted(
        Annotation(start, end, normalize_label(text))
        for tier in tiers
        for start, end, text in list_annotations(tier)
        if normalize_label(text)
    )


def have_equal_times(left: Annotation, right: Annotation) -> bool:
    """Return whether the times of two annotations differ at most by ELAN's rounding."""
    return max(abs(left.start - right.start), abs(left.end - right.end)) < _TOLERANCE_SECONDS


def find_corrections(
    exported: Sequence[Annotation], saved: Sequence[Annotation]
) -> list[Correction]:
    """Return what turns the sorted `exported` annotations into the sorted `saved` ones.

    An annotation whose text and times have both changed counts as one deleted and one added.

    >>> old = [Annotation(0, 1, "7"), Annotation(1, 2.0004, "8")]
    >>> [each.new for each in find_corrections(old, [Annotation(0, 1, "cat"), Annotation(1, 2, "8")])]
    [Annotation(start=0, end=1, text='cat', label=-1)]
    """
    _, exported, saved = _pair_annotations(
        exported, saved, lambda old, new: old.text == new.text and have_equal_times(old, new)
    )
    relabelled, exported, saved = _pair_annotations(exported, saved, have_equal_times)
    moved, exported, saved = _pair_annotations(
        exported, saved, lambda old, new: old.text == new.text and _measure_match(old, new) > 0
    )
    # What is shorter than a millisecond is missing from ELAN files, and cannot be a token.
    deleted, added = (
        [each for each in annotations if each.end - each.start > 1.1e-3]
        for annotations in (exported, saved)
    )
    find_deleted = _make_overlap_finder(deleted)
    return [
        *(Correction(old, _restore_times(old, new)) for old, new in relabelled + moved),
        *(Correction(old, None) for old in deleted),
        *(
            Correction(None, _clear_joined_numbers(new, [deleted[i] for i in find_deleted(new)]))
            for new in added
        ),
    ]


def _pair_annotations(
    exported: Sequence[Annotation],
    saved: Sequence[Annotation],
    is_pair: Callable[[Annotation, Annotation], bool],
) -> tuple[list[tuple[Annotation, Annotation]], list[Annotation], list[Annotation]]:
    """Pair annotations one to one, the most similar first. Return the pairs, and the rest of each list."""
    find_exported = _make_overlap_finder(exported)
    candidates = sorted(
        (-_measure_match(exported[old_index], new), old_index, new_index)
        for new_index, new in enumerate(saved)
        for old_index in find_exported(new)
        if is_pair(exported[old_index], new)
    )
    unpaired_old, unpaired_new, pairs = dict(enumerate(exported)), dict(enumerate(saved)), []
    for _, old_index, new_index in candidates:
        if old_index in unpaired_old and new_index in unpaired_new:
            pairs.append((unpaired_old.pop(old_index), unpaired_new.pop(new_index)))
    return sorted(pairs), list(unpaired_old.values()), list(unpaired_new.values())


def _make_overlap_finder(annotations: Sequence[Annotation]) -> Callable[[Annotation], range]:
    """Return a function for a range of indices that holds the sorted `annotations` near its argument."""
    starts = [each.start for each in annotations]
    max_ends = list(accumulate((each.end for each in annotations), max))
    return lambda query: range(bisect_left(max_ends, query.start), bisect_right(starts, query.end))


def _measure_match(left: Annotation, right: Annotation) -> float:
    """Return the intersection over union, which is not positive without overlap."""
    union = max(left.end, right.end) - min(left.start, right.start)
    return (min(left.end, right.end) - max(left.start, right.start)) / max(union, 1e-9)


def _restore_times(old: Annotation, new: Annotation) -> Annotation:
    """Give `new` the exact time of each boundary of `old` that was only rounded."""
    start, end = (
        old_time if abs(old_time - new_time) < _TOLERANCE_SECONDS else new_time
        for old_time, new_time in zip(old[:2], new[:2], strict=True)
    )
    return new._replace(start=start, end=end)


def _clear_joined_numbers(new: Annotation, deleted: Sequence[Annotation]) -> Annotation:
    """Remove the text of `new` if it only joins those of `deleted` tokens, of which one is a number.

    Removing the boundary between classes 1 and 27 gives "127" in Praat, and "1 27" in ELAN.
    """
    texts = [old.text for old in deleted if new.start < (old.start + old.end) / 2 < new.end]
    is_joined = len(texts) > 1 and "".join(texts).replace(" ", "") == new.text.replace(" ", "")
    return new._replace(text="") if is_joined and any(map(str.isdecimal, texts)) else new
