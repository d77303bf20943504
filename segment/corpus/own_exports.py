"""Recognising this toolkit's exports among a user's files, so that they are not taken for gold.

Recognition goes by content, because a copy may have any name, and Praat and ELAN rewrite all the
formatting when they save a file. An exported tier is labelled with class numbers alone, and has
the time resolution of a class file. A user's tier may have numbers too (digits, phone ids or
utterance numbers), so the file must show a further sign of being an export. A tier that numbers
would not identify, as when it has names or spellings, is marked by a suffix of its name.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import segment
from segment.core.arrays import BoolArray, FloatArray
from segment.core.intervals import Intervals
from segment.io.table_layouts import read_start
from segment.io.tiers import Tier

GOLD_COPY_PREFIX = "gold "
"""Starts the names of the exported tiers that are copies of the user's gold."""
GOLD_SYSTEM_NAMES = {"phones", "words"}
"""The bundled systems whose names gold tiers have too."""

SPELLING_TIER_SUFFIXES = (" draft (model's guess)", " aligned words", " aligned letters")
"""What follows a system's name in the names of its tiers of text."""
LABEL_TIER_SUFFIX = " (model's labels)"
"""What follows a system's name in the name of its tier of tokens, if that is marked."""

_TIER_SUFFIXES = (LABEL_TIER_SUFFIX, *SPELLING_TIER_SUFFIXES)
_TIER_NAME_PATTERN = re.compile(
    rf"(.*?)(?:({'|'.join(map(re.escape, _TIER_SUFFIXES))})(?: #(\d+))?)?(?: \((\d+)\))?", re.DOTALL
)
_WORD_TIER_PATTERN = re.compile(r"word|wrd|wd@|\bort\b", re.IGNORECASE)
_CLASS_NUMBER_PATTERN = re.compile(r"0|[1-9][0-9]*")
_ANNOTATION_HEADER_PATTERN = re.compile(r'\nxmin = 0\nxmax = \d+\.\d{6}\n|AUTHOR="segment"')
# A first line of the CTM export, or a first fragment of classes.txt. Kaldi writes 2 or 3 decimals.
_TABLE_START_PATTERN = re.compile(r"(\S+\s+1|Class \d+\s+\S+)\s+\d+\.\d{4}\s+\d+\.\d{4}\s")
_TOKEN_HEADER_PATTERN = re.compile(r"\W*system\W+class\W+recording\W+speaker\W+start\W")
_MIN_INNER_BOUNDARIES = 3
_FRAME_PHASES_MS = ((0,), (2, 3), (7, 8))


class TierName(NamedTuple):
    """The parts of an exported tier's name.

    `generation` exceeds 1 if the file has an earlier, edited tier of the same `system` and `suffix`.
    `layer` exceeds 1 for a tier that continues overlapping intervals.

    >>> TierName.from_text("words (model's labels) #2 (3)")
    TierName(system='words', suffix=" (model's labels)", generation=2, layer=3)
    """

    system: str
    suffix: str = ""
    generation: int = 1
    layer: int = 1

    @classmethod
    def from_text(cls, name: str) -> "TierName":
        """Split any tier's `name`."""
        match = _TIER_NAME_PATTERN.fullmatch(name)
        assert match
        return cls(match[1], match[2] or "", int(match[3] or 1), int(match[4] or 1))

    @property
    def table_name(self) -> str:
        """The name that all layers and generations share, whether or not they are marked."""
        return self.system + self.suffix * (self.suffix != LABEL_TIER_SUFFIX)

    def __str__(self) -> str:
        generation, layer = f" #{self.generation}", f" ({self.layer})"
        return (
            self.system
            + self.suffix
            + generation * (self.generation > 1)
            + layer * (self.layer > 1)
        )


def find_exported_tiers(
    path: Path | None, tiers: Sequence[Tier], *, use_timing: bool = True
) -> set[str]:
    """Return the names of those `tiers` of the TextGrid or ELAN file `path` that stage 7 wrote.

    They are the tiers of a system that the user has not relabelled, its text, and the copies of the gold.
    `use_timing` lets boundaries on a frame grid suffice as a sign, although aligners have one too.
    Without `path`, the file's header is no sign.
    """
    named_exports = {
        tier.name
        for tier in tiers
        if is_gold_copy(tier.name) or any(suffix in tier.name for suffix in _TIER_SUFFIXES)
    }
    marked_systems = {
        TierName.from_text(name).system for name in named_exports if LABEL_TIER_SUFFIX in name
    }
    if marked_systems:
        # The file may be a copy of the user's, so the marked tiers are no sign for the others.
        unmarked_systems = _list_bundled_systems() - marked_systems
        named_exports |= {
            tier.name
            for tier in tiers
            if remove_layer_suffix(tier.name) in unmarked_systems and has_class_file_format(tier)
        }
        other_tiers = [tier for tier in tiers if tier.name not in named_exports]
        return named_exports | find_exported_tiers(path, other_tiers, use_timing=use_timing)
    numbered_tiers = [tier for tier in tiers if has_class_file_format(tier)]
    numbered_names = {tier.name for tier in numbered_tiers}
    names = set(map(remove_layer_suffix, numbered_names))
    labelled_tiers = [tier for tier in tiers if tier.name not in numbered_names]
    if numbered_tiers and (
        named_exports
        or names >= GOLD_SYSTEM_NAMES
        or (names - GOLD_SYSTEM_NAMES) & _list_bundled_systems()
        or any(
            use_timing
            and _has_frame_timing(tier)
            and not _is_aligned_with_any(tier, labelled_tiers)
            for tier in numbered_tiers
        )
        or (path and _ANNOTATION_HEADER_PATTERN.search(read_start(path)))
    ):
        return named_exports | numbered_names
    return named_exports


def is_exported_table(path: Path, table: Intervals) -> bool:
    """Return whether `table`, read from the CTM or class file `path`, is a system's output."""
    if not _are_class_numbers(table.label_names):
        return False
    times = np.append(table.starts, table.ends)
    return bool(_TABLE_START_PATTERN.match(read_start(path))) or bool(
        _is_multiple(times, 1e-4).all() and not _is_multiple(times, 1e-3).all()
    )


def is_token_table(path: Path) -> bool:
    """Return whether `path` starts with the header of tokens.csv."""
    return bool(_TOKEN_HEADER_PATTERN.match(read_start(path)))


def is_gold_copy(tier_name: str) -> bool:
    """Return whether `tier_name` is that of an exported copy of the gold, such as "gold words"."""
    return remove_layer_suffix(tier_name) in {GOLD_COPY_PREFIX + n for n in GOLD_SYSTEM_NAMES}


def remove_layer_suffix(tier_name: str) -> str:
    """Remove the suffix " (2)", " (3)" and so on of a tier that continues overlapping intervals."""
    return re.sub(r" \(\d+\)$", "", tier_name)


def has_class_file_format(tier: Tier) -> bool:
    """Return whether all labels are class numbers, and most times are multiples of 0.1 ms.

    A boundary that is placed in Praat is no such multiple.
    """
    if tier.dependent or not _are_class_numbers({text for _, _, text in tier.intervals} - {""}):
        return False
    return bool(_is_multiple(_get_labelled_spans(tier), 1e-4).mean() > 0.5)


def _has_frame_timing(tier: Tier) -> bool:
    """Return whether the boundaries of the numbered `tier` seem to lie between analysis frames.

    They then lie a multiple of 10 ms from the utterance's start, or 2.5 ms from such a multiple. A
    tier with too few boundaries to tell counts if it is named as a system.
    """
    is_system = tier.name in GOLD_SYSTEM_NAMES
    numbers = [int(text) for _, _, text in tier.intervals if text]
    if not is_system and len(numbers) > 1 and (np.diff(numbers) > 0).all():
        return False  # an enumeration of utterances
    starts, ends = _get_labelled_spans(tier).T
    if not _is_multiple(ends, 1e-3).all():
        return True
    # ELAN rounds to milliseconds. A run of adjacent tokens starts with its utterance.
    is_inner = np.append(False, starts[1:] == ends[:-1])
    run_starts = np.maximum.accumulate(np.where(is_inner, -np.inf, starts))
    phases_ms = np.rint(1000 * (starts - run_starts)[is_inner]) % 10
    if len(phases_ms) < _MIN_INNER_BOUNDARIES:
        return is_system
    return any(np.isin(phases_ms, phases).mean() > 0.7 for phases in _FRAME_PHASES_MS)


def _is_aligned_with_any(tier: Tier, other_tiers: Iterable[Tier]) -> bool:
    """Return whether `tier` and one of `other_tiers` nest, as an aligner's words and phones do.

    A coarser tier must be named as words, because a system's tokens nest in the user's utterances too.
    """

    def get_boundaries(tier: Tier) -> set[float]:
        return set(_get_labelled_spans(tier).ravel().tolist())

    for other_tier in other_tiers:
        coarse, fine = map(get_boundaries, (tier, other_tier))
        if len(fine) < len(coarse) and _WORD_TIER_PATTERN.search(other_tier.name):
            coarse, fine = fine, coarse
        if len(coarse) >= _MIN_INNER_BOUNDARIES + 2 and coarse < fine:
            return True
    return False


def _are_class_numbers(labels: Iterable[str]) -> bool:
    labels = list(labels)
    return bool(labels) and all(map(_CLASS_NUMBER_PATTERN.fullmatch, labels))


def _get_labelled_spans(tier: Tier) -> FloatArray:
    """Return the start and end of each interval that has text, with shape (n_intervals, 2)."""
    return np.array([(start, end) for start, end, text in tier.intervals if text])


def _is_multiple(times: FloatArray, step: float) -> BoolArray:
    return np.abs(times - step * np.rint(times / step)) < 1e-8


@cache
def _list_bundled_systems() -> set[str]:
    return {path.stem for path in Path(segment.__file__).with_name("systems").glob("*.conf")}
