"""Praat TextGrids: read in the long, short, chronological or binary format, and written in the long one.

The reader validates the counts in a file. praatio does not, so it accepts a truncated file.
"""

import codecs
import io
import re
import struct
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segment.core.arrays import FloatArray, IntArray, iterate_row_blocks
from segment.core.errors import InputError
from segment.io.tiers import OutputTier, Tier

# The text formats consist of quoted strings and free-standing numbers. All other text is comment.
_VALUE_PATTERN = re.compile(r'"((?:[^"]|"")*)"|(?<![^\s=])([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?!\S)|!.*')
_BINARY_HEADER = b"ooBinaryFile\x08TextGrid"
_CHRONOLOGICAL_HEADER = "Praat chronological TextGrid text file"
_INTERVAL_TIER_CLASS = "IntervalTier"
_MAX_CLIPPED_SECONDS = 5e-4  # by which a rounded time may lie outside a file's time domain

_Domain = tuple[float, float]


class _RawTier(NamedTuple):
    tier_class: str
    name: str
    domain: _Domain
    rows: list[list[Any]]  # the times and the text of each interval or point


def read_textgrid(path: Path) -> list[Tier]:
    """Read the interval tiers of a TextGrid, including their empty intervals.

    A repeated tier name gets the suffix ``_2``, ``_3`` and so on. Each tier's name is its speaker.
    """
    return TextGridDocument(path).tiers


class TextGridDocument:
    """All of the TextGrid `path`, to be written again with other tiers.

    `tiers` are those of `read_textgrid`. Point tiers, repeated names, spaces around labels and the
    precision of times are preserved, some of which praatio and pympi would alter.
    """

    def __init__(self, path: Path) -> None:
        try:
            content = path.read_bytes()
            parse = _parse_binary if content.startswith(_BINARY_HEADER) else _parse_text
            self._domain, self._raw_tiers = parse(content)
            self._tiers_by_index = _build_tiers(self._raw_tiers)
        except (StopIteration, ValueError, LookupError, struct.error, OSError) as error:
            raise InputError(
                f"{path}: not a valid TextGrid ({str(error) or 'unexpected end of file'}); "
                "save it from Praat as a text file in UTF-8"
            ) from None

    @property
    def tiers(self) -> list[Tier]:
        """The interval tiers."""
        return list(self._tiers_by_index.values())

    @property
    def tier_names(self) -> list[str]:
        """The names of the interval tiers and the point tiers."""
        return [tier.name.strip() for tier in self._raw_tiers]

    def remove_tiers(self, names: Collection[str]) -> None:
        """Remove those of `tiers` that have one of `names`."""
        indices = {i for i, tier in self._tiers_by_index.items() if tier.name in names}
        if indices:
            self._raw_tiers = [tier for i, tier in enumerate(self._raw_tiers) if i not in indices]
            self._tiers_by_index = _build_tiers(self._raw_tiers)

    def format_with_tiers(self, tiers: Sequence[OutputTier]) -> Iterator[str]:
        """Yield, in chunks, the long format with `tiers` added. The time domain grows to hold them."""
        start, end = self._domain
        for tier in (tier for tier in tiers if len(tier.labels)):
            if tier.starts[0] < start - _MAX_CLIPPED_SECONDS:
                start = float(tier.starts[0])
            if tier.ends[-1] > end + _MAX_CLIPPED_SECONDS:
                end = float(tier.ends[-1])
        raw_tiers = self._raw_tiers + [_convert_tier(tier, (start, end)) for tier in tiers]
        yield _format_header(_format_time(start), _format_time(end), len(raw_tiers), " \n")
        for tier_number, (tier_class, name, domain, rows) in enumerate(raw_tiers, 1):
            item_name, time_names, text_name = (
                ("intervals", ("xmin", "xmax"), "text")
                if tier_class == _INTERVAL_TIER_CLASS
                else ("points", ("number",), "mark")
            )
            yield _format_tier_header(tier_number, tier_class, name, *map(_format_time, domain))
            yield f"        {item_name}: size = {len(rows)}\n"
            for row_number, (*times, text) in enumerate(rows, 1):
                yield f"        {item_name} [{row_number}]:\n"
                for time_name, time in zip(time_names, times, strict=True):
                    yield f"            {time_name} = {_format_time(time)}\n"
                yield f"            {text_name} = {_quote_text(text)}\n"


def _decode_text(content: bytes) -> str:
    """Decode the encodings that Praat writes: UTF-16 with a byte-order mark, UTF-8 and Latin-1."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")


def _parse_text(content: bytes) -> tuple[_Domain, list[_RawTier]]:
    """Parse a text file's strings and numbers. Raise `StopIteration` if they end early."""
    matches = _VALUE_PATTERN.finditer(_decode_text(content))
    values = (match[match.lastindex].replace('""', '"') for match in matches if match.lastindex)

    def read_domain() -> _Domain:
        return float(next(values)), float(next(values))

    def read_row(tier_class: str) -> list[Any]:
        times = read_domain() if tier_class == _INTERVAL_TIER_CLASS else [float(next(values))]
        return [*times, next(values)]

    is_chronological = next(values) == _CHRONOLOGICAL_HEADER
    if not is_chronological and next(values) != "TextGrid":
        raise ValueError("the header is missing")
    domain, tiers = read_domain(), []
    for _ in range(int(next(values))):
        tier_class, name, tier_domain = next(values), next(values), read_domain()
        row_count = 0 if is_chronological else int(next(values))
        rows = [read_row(tier_class) for _ in range(row_count)]
        tiers.append(_RawTier(tier_class, name, tier_domain, rows))
    for tier_number in values:
        if not is_chronological:
            raise ValueError("it has more values than its counts declare")
        tier = tiers[int(tier_number) - 1]
        tier.rows.append(read_row(tier.tier_class))
    return domain, tiers


def _parse_binary(content: bytes) -> tuple[_Domain, list[_RawTier]]:
    """Parse a binary file, whose numbers are big-endian."""
    stream = io.BytesIO(content[len(_BINARY_HEADER) :])

    def read_value(layout: str) -> Any:
        return struct.unpack(f">{layout}", stream.read(struct.calcsize(f">{layout}")))[0]

    def read_string() -> str:
        if (length := read_value("H")) != 0xFFFF:
            return str(read_value(f"{length}s"), "latin-1")
        encoded = b""
        for _ in range(read_value("H")):  # characters, of which a surrogate pair is one
            encoded += read_value("2s")
            if 0xD8 <= encoded[-2] <= 0xDB:
                encoded += read_value("2s")
        return encoded.decode("utf-16-be")

    domain, tiers = (read_value("d"), read_value("d")), []
    for _ in range(read_value("xi")):  # after a flag
        tier_class, name = str(read_value(f"{read_value('B')}s"), "latin-1"), read_string()
        tier_domain = read_value("d"), read_value("d")
        time_count = 2 if tier_class == _INTERVAL_TIER_CLASS else 1
        rows = [
            [*(read_value("d") for _ in range(time_count)), read_string()]
            for _ in range(read_value("i"))
        ]
        tiers.append(_RawTier(tier_class, name, tier_domain, rows))
    return domain, tiers


def _build_tiers(raw_tiers: list[_RawTier]) -> dict[int, Tier]:
    """Return the validated interval tiers, with unique names, by their index in `raw_tiers`."""
    tiers, name_counts = {}, Counter[str]()
    for index, (tier_class, raw_name, _, rows) in enumerate(raw_tiers):
        if tier_class != _INTERVAL_TIER_CLASS:
            continue
        name = raw_name.strip()
        intervals = [(start, end, text.strip()) for start, end, text in rows]
        for start, end, _ in intervals:
            if end < start:
                raise ValueError(f"the interval of '{name}' at {start:g} s ends before it starts")
        name_counts[name] += 1
        unique_name = f"{name}_{name_counts[name]}" if name_counts[name] > 1 else name
        tiers[index] = Tier(unique_name, unique_name, intervals)
    return tiers


def format_textgrid(tiers: Sequence[OutputTier], duration: float) -> Iterator[str]:
    """Yield, in chunks, the text of a TextGrid that runs from 0 to `duration` seconds."""
    yield _format_header("0", f"{duration:.6f}", len(tiers), "\n")
    for tier_number, tier in enumerate(tiers, 1):
        _, ends, labels = _fill_gaps(tier, (0, round(duration, 6)))
        yield _format_tier_header(
            tier_number, _INTERVAL_TIER_CLASS, tier.name, "0", f"{duration:.6f}"
        )
        yield f"        intervals: size = {len(labels)}\n"
        end = f"{0:.6f}"  # each boundary is formatted once, as it also starts the next interval
        for rows in iterate_row_blocks(np.arange(1, len(labels) + 1), ends, labels):
            lines = []
            for interval_number, end_seconds, label in rows:
                start, end = end, f"{end_seconds:.6f}"
                lines.append(
                    f"        intervals [{interval_number}]:\n            xmin = {start}\n"
                    f"            xmax = {end}\n"
                    f"            text = {_quote_text('' if label < 0 else tier.texts[label])}\n"
                )
            yield "".join(lines)


def _format_header(start: str, end: str, tier_count: int, line_end: str) -> str:
    """Format a file's header. Praat's `line_end` has a space, which tells it from that of an export."""
    return (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
        f"xmin = {start}{line_end}xmax = {end}{line_end}"
        f"tiers? <exists>\nsize = {tier_count}\nitem []:\n"
    )


def _format_tier_header(number: int, tier_class: str, name: str, start: str, end: str) -> str:
    return (
        f"    item [{number}]:\n        class = {_quote_text(tier_class)}\n"
        f"        name = {_quote_text(name)}\n        xmin = {start}\n        xmax = {end}\n"
    )


def _format_time(seconds: float) -> str:
    """Return the shortest text that is read as exactly `seconds`, without an exponent."""
    return np.format_float_positional(seconds, trim="-")


def _convert_tier(tier: OutputTier, domain: _Domain) -> _RawTier:
    starts, ends, labels = (column.tolist() for column in _fill_gaps(tier, domain))
    texts = ("" if label < 0 else tier.texts[label] for label in labels)
    rows = list(map(list, zip(starts, ends, texts, strict=True)))
    return _RawTier(_INTERVAL_TIER_CLASS, tier.name, domain, rows)


def _fill_gaps(tier: OutputTier, domain: _Domain) -> tuple[FloatArray, FloatArray, IntArray]:
    """Return the starts, ends and labels of intervals that tile `domain`.

    Praat requires an empty interval (label -1) in every gap, and rejects an interval whose length
    is zero after rounding to the six decimals that are written.
    """
    boundaries = np.zeros(2 * len(tier.labels) + 2)
    boundaries[1:-1:2], boundaries[2:-1:2] = tier.starts, tier.ends
    boundaries = np.minimum(np.maximum(boundaries.round(6), domain[0]), domain[1])
    boundaries[0], boundaries[-1] = domain
    labels = np.full(2 * len(tier.labels) + 1, -1)
    labels[1::2] = tier.labels
    keep_mask = boundaries[:-1] != boundaries[1:]
    return boundaries[:-1][keep_mask], boundaries[1:][keep_mask], labels[keep_mask]


@lru_cache(maxsize=1 << 16)
def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
