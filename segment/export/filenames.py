"""File names of the per-recording exports."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence

from segment.io.names import AUDIO_SUFFIXES

_MAX_COMPONENT_BYTES = 230  # file systems allow 255; the remainder is reserved for suffixes


def make_unique_stems(original_names: Sequence[str]) -> list[str]:
    """Convert `original_names` to distinct relative paths that cannot leave their base directory.

    The audio suffix is removed unless that would cause a collision. Names that still collide are
    numbered: "x (2)", "x (3)".

    >>> make_unique_stems(["Ana/my tale.wav", "x.wav", "x.mp3", "../v1.2"])
    ['Ana/my tale', 'x.wav', 'x.mp3', '_/v1.2']
    """
    paths = ["/".join(map(_sanitize_component, name.split("/"))) for name in original_names]
    stems = [remove_audio_suffix(path) for path in paths]
    stem_counts = Counter(map(normalize_name, stems))
    use_counts = Counter[str]()
    unique_stems = []
    for path, stem in zip(paths, stems, strict=True):
        name = stem if stem_counts[normalize_name(stem)] == 1 else path
        while (use_count := use_counts[normalize_name(name)]) > 0:
            use_counts[normalize_name(name)] += 1
            name += f" ({use_count + 1})"
        use_counts[normalize_name(name)] += 1
        unique_stems.append(name)
    return unique_stems


def remove_audio_suffix(name: str) -> str:
    """Return `name` without its suffix if that is one of `AUDIO_SUFFIXES`, otherwise unchanged."""
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in AUDIO_SUFFIXES else name


def _sanitize_component(component: str) -> str:
    """Truncate a path component, and replace NUL bytes and empty or all-dot names with "_"."""
    truncated = component.replace("\0", "_").encode()[:_MAX_COMPONENT_BYTES].decode(errors="ignore")
    return truncated if truncated.strip(".") else "_"


def normalize_name(name: str) -> str:
    """Return a comparison key that ignores case and Unicode normalisation, as macOS does."""
    return unicodedata.normalize("NFC", name).casefold()
