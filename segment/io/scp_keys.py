"""Checking that the offsets of an scp file still point at the records of its keys."""

from collections.abc import Collection, Iterator, Mapping


def find_stale_entries(
    offsets: Mapping[str, int], stored_keys: Mapping[int, str], excerpt_keys: Collection[str] = ()
) -> dict[str, str]:
    """Return an error message for each key whose offset points at another key's record.

    A key may differ from its record's by a prefix or a suffix, as Kaldi's scripts add them.

    Parameters
    ----------
    offsets
        The byte offset of each scp key in one archive.
    stored_keys
        The key of each of that archive's records, by offset. Other offsets are not checked.
    excerpt_keys
        The scp keys that select a range of a record, and so may have any name.

    Examples
    --------
    >>> list(find_stale_entries({"sp-utt1": 5, "utt10": 5}, {5: "utt1", 90: "utt10"}))
    ['utt10']
    """
    pairs = {key: stored_keys[offset] for key, offset in offsets.items() if offset in stored_keys}
    archive_keys = set(stored_keys.values())
    affixes = {tuple(key.split(stored_key, 1)) for key, stored_key in pairs.items()}
    has_common_affix = len(pairs) > 1 and len(affixes) == 1

    def is_renamed(key: str, stored_key: str) -> bool:
        if key in archive_keys:
            return False
        if key in excerpt_keys or has_common_affix:
            return True
        if len(key) < len(stored_key):  # the scp key lacks an affix of the stored one
            return any(_iterate_name_spans(stored_key, key))
        return any(
            archive_keys.isdisjoint(_iterate_longer_names(key, start, end))
            for start, end in _iterate_name_spans(key, stored_key)
        )

    return {
        key: f"the scp offset of '{key}' points at the record of '{stored_key}', so the archive was "
        "rewritten; write the archive and its scp again, with the same keys"
        for key, stored_key in pairs.items()
        if key != stored_key and not is_renamed(key, stored_key)
    }


def _iterate_name_spans(text: str, name: str) -> Iterator[tuple[int, int]]:
    """Yield each span of `text` that is `name` and splits no number: "utt1" is not in "utt10"."""
    start = -1
    while (start := text.find(name, start + 1)) >= 0:
        span = start, start + len(name)
        if not any(0 < edge < len(text) and text[edge - 1 : edge + 1].isdigit() for edge in span):
            yield span


def _iterate_longer_names(text: str, start: int, end: int) -> Iterator[str]:
    """Yield each substring of `text` that contains ``text[start:end]`` and is longer."""
    for left in range(start + 1):
        for right in range(end + (left == start), len(text) + 1):
            yield text[left:right]
