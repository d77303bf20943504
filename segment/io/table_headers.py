"""Recognising the title rows and the header of a text table."""

import math
import re

from segment.core.errors import InputError
from segment.io.fields import TIME_COLUMNS, parse_number

_LABEL_SYNONYMS = {"label", "text", "symbol", "token", "transcription", "annotation"}
_LABEL_KINDS = {"phone": {"phone", "phones", "phoneme", "phonemes"}, "word": {"word", "words"}}
# The words by which a header may name each column.
_COLUMN_SYNONYMS = {
    "start": {"start", "onset", "begin", "beg", "from", "tmin", "xmin"},
    "end": {"end", "offset", "stop", "to", "tmax", "xmax"},
    "duration": {"duration", "dur", "length"},
    "class": {"class", "cluster", "unit"},
    **dict.fromkeys(("label", *_LABEL_KINDS), _LABEL_SYNONYMS.union(*_LABEL_KINDS.values())),
    "speaker": {"speaker", "spk", "spkr", "talker", "participant"},
    "tier": {"tier", "system"},
    "utterance": {"utterance", "utt", "segment", "id"},
    "recording": {"recording", "reco", "rec", "file", "filename", "f", "id", "name", "wav", "audio"}
    | {"utterance", "utt", "path", "session"},
}
# Words that identify a recording or an utterance only if no heading is more specific.
_KEY_WORD_RANKS = {"utterance": 1, "utt": 1, "name": 2, "id": 3}
_KEY_COLUMNS = ("utterance", "recording")
_GENERIC_WORDS = {"id", "name"}
# Words that mark a column as metadata, as in "word_id" or "word_confidence".
_METADATA_WORDS = {"id", "index", "idx", "no", "nr", "num", "number", "count", "row"}
_METADATA_WORDS |= {"conf", "confidence", "score", "prob", "probability"}
_UNSUPPORTED_TIME_UNITS = {"ms", "msec", "milliseconds", "frame", "frames", "sample", "samples"}
_HEADER_SEARCH_ROWS = 10


def is_header(fields: list[str], column_names: list[str]) -> bool:
    """Return whether `fields` is the header of a table with `column_names`.

    In a table of times, a header has no numeric field. In any other, it consists of known synonyms.
    """
    if any(name in TIME_COLUMNS for name in column_names):
        return all(math.isnan(parse_number(field)) and not field[:1].isdigit() for field in fields)
    synonyms = {"id", "name"}.union(*(_COLUMN_SYNONYMS.get(name, ()) for name in column_names))
    return sum(set() < _extract_words(field) <= synonyms for field in fields) >= len(column_names)


def count_title_rows(rows: list[list[str]], column_names: list[str]) -> int:
    """Count the rows above a header that names every column. A data row ends the search."""
    for row_index, fields in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        words = set().union(*map(_extract_words, fields))
        if is_header(fields, column_names) and all(
            _has_column_synonym(words, name) for name in column_names
        ):
            return row_index
        if sum(parse_number(field) >= 0 for field in fields) > 1:
            break
    return 0


def find_named_columns(header: list[str], column_names: list[str]) -> dict[str, int]:
    """Return the index of the heading in `header` that best fits each of `column_names`, if any."""
    heading_words = [_extract_words(heading) for heading in header]
    indices: dict[str, int] = {}
    # Times are matched first, as in "word_start", and keys last, as their synonyms are the vaguest.
    for name in sorted(column_names, key=lambda n: (n not in TIME_COLUMNS, n in _KEY_COLUMNS)):
        candidates = [
            (_rank_heading(words, name, column_names), index)
            for index, words in enumerate(heading_words)
            if index not in indices.values() and _can_name_column(words, name)
        ]
        if candidates:
            indices[name] = min(candidates)[1]
    return indices


def find_column_indices(header: list[str], column_names: list[str], location: str) -> list[int]:
    """Return the index in `header` of each of `column_names`.

    Columns that `header` does not name take the unused indices in order, except that headings of
    ids and of other known columns come last. `location` is the file and line for error messages.
    """
    heading_words = [_extract_words(heading) for heading in header]
    indices = find_named_columns(header, column_names)
    named_columns = set(indices)
    if "end" in set(column_names) - named_columns and find_named_columns(header, ["duration"]):
        raise InputError(f"{location}: the header names a duration; give each row's end instead")
    known_words = _METADATA_WORDS.union(*map(_COLUMN_SYNONYMS.__getitem__, ("speaker", "duration")))
    unused_indices = sorted(
        set(range(len(header))) - set(indices.values()),
        key=lambda i: (not heading_words[i] or not heading_words[i].isdisjoint(known_words), i),
    )
    indices |= zip((n for n in column_names if n not in indices), unused_indices, strict=False)
    for name in set(column_names) & {"label", *_LABEL_KINDS} - named_columns:
        if not heading_words[indices[name]].isdisjoint(known_words):
            raise InputError(f"{location}: the header has no column '{name}'; add one")
    if any(_names_other_unit(heading_words[indices[n]]) for n in indices if n in TIME_COLUMNS):
        raise InputError(f"{location}: the header says that times are not in seconds; convert them")
    return [indices[name] for name in column_names]


def _can_name_column(words: set[str], column_name: str) -> bool:
    """Return whether a heading may be `column_name`'s. "speaker_id" is no key of a recording."""
    synonyms = _COLUMN_SYNONYMS.get(column_name, {column_name})
    is_exact = words <= synonyms | _GENERIC_WORDS
    if column_name in ("speaker", "tier", "class") or words & synonyms <= _GENERIC_WORDS:
        return is_exact and _has_column_synonym(words, column_name)
    return True


def _rank_heading(words: set[str], column_name: str, column_names: list[str]) -> tuple[int, ...]:
    """Return a sort key that is lowest for the heading that fits `column_name` best."""
    synonyms = _COLUMN_SYNONYMS.get(column_name, {column_name})
    if column_name in _KEY_COLUMNS:
        specificity = min(_KEY_WORD_RANKS.get(word, 0) for word in words & synonyms)
        return len(words - synonyms - _GENERIC_WORDS) > 0, specificity
    # A table may have columns for both words and phones, of which `column_names` asks for one.
    kinds = {kind for kind, kind_words in _LABEL_KINDS.items() if words & kind_words}
    return (
        not words.isdisjoint(_METADATA_WORDS) or _names_other_unit(words),
        bool(kinds) and kinds.isdisjoint(column_names) and "label" not in column_names,
        kinds.isdisjoint(column_names),
        len(words - synonyms),
    )


def _names_other_unit(words: set[str]) -> bool:
    """Return whether a heading has a unit of time other than seconds, which ELAN calls ss.msec."""
    return "hh" in words or ("ss" not in words and not words.isdisjoint(_UNSUPPORTED_TIME_UNITS))


def _extract_words(heading: str) -> set[str]:
    """Split `heading`, which may be in snake case or camel case, into lowercase words."""
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).casefold()))


def _has_column_synonym(words: set[str], column_name: str) -> bool:
    return not words.isdisjoint(_COLUMN_SYNONYMS.get(column_name, {column_name}))
