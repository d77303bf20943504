"""Recording ids: derived from file names, and resolved from the names in users' tables."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping

# fmt: off
_PRIMARY_SUFFIXES = frozenset({
    ".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".aif", ".aiff", ".au", ".caf", ".w64",
})
_SECONDARY_SUFFIXES = frozenset({
    ".m4a", ".aac", ".wma", ".amr", ".m4b", ".awb", ".3ga", ".mka", ".weba", ".mp2", ".mpga", ".ac3",
    ".spx", ".wv", ".ape", ".tta", ".dss", ".aifc", ".rf64", ".bwf", ".wave", ".snd", ".nist",
})
_VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".3gp", ".3gpp", ".3g2", ".avi", ".mpg", ".mpeg",
    ".vob", ".mts", ".m2ts", ".m2t", ".ts", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dv",
})
# fmt: on
AUDIO_SUFFIXES = _PRIMARY_SUFFIXES | _SECONDARY_SUFFIXES | _VIDEO_SUFFIXES
"""The suffixes of the files in a corpus directory that are recordings, including videos."""
# Stored experiments and users' tables depend on the ids of these files, so no other file alters them.
_STABLE_ID_SUFFIXES = _PRIMARY_SUFFIXES | {".m4a", ".aac", ".wma", ".amr"}


def get_format_rank(path: str) -> int:
    """Rank `path` as a source of audio: 0 for WAV and the like, 1 for M4A and the like, 2 for video."""
    suffix = _get_suffix(path)
    return 0 if suffix in _PRIMARY_SUFFIXES else 2 if suffix in _VIDEO_SUFFIXES else 1


def assign_recording_ids(paths: Iterable[str]) -> dict[str, str]:
    """Map each of a corpus's relative `paths` that is a recording to its id.

    A file is left out if one of a lower `get_format_rank` beside it has its name, as does the WAV
    file that was extracted from a video for ELAN.

    >>> assign_recording_ids(["a/x.wav", "a/x.mp4", "b/x.mp4", "a/x.eaf"])
    {'a/x.wav': 'x', 'b/x.mp4': 'b_x'}
    """
    audio_paths = [path for path in paths if _get_suffix(path) in AUDIO_SUFFIXES]
    stable_ids = assign_unique_ids(
        path for path in audio_paths if _get_suffix(path) in _STABLE_ID_SUFFIXES
    )
    ranks = {path: get_format_rank(path) for path in audio_paths}
    if not any(ranks.values()):
        return stable_ids
    best_ranks: dict[str, int] = {}
    for path, rank in ranks.items():
        stem = _normalize_name(path)
        for name in stem, _normalize_name(stem):  # x.mp4.wav is named after x.mp4 too
            best_ranks[name] = min(rank, best_ranks.get(name, rank))
    ids = assign_unique_ids(
        path for path, rank in ranks.items() if rank == best_ranks[_normalize_name(path)]
    )
    used_ids = set(stable_ids.values())
    for path, recording_id in ids.items():
        if path in stable_ids:
            recording_id = stable_ids[path]
        elif recording_id in used_ids:
            recording_id = _make_id_from_path(path, used_ids)
        ids[path] = recording_id
        used_ids.add(recording_id)
    return ids


def convert_name_to_id(name: str) -> str:
    """Replace whitespace in `name` by ``_``, and normalise to NFC so that all platforms agree."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "_".join(unicodedata.normalize("NFC", text).split()) or "_"


def assign_unique_ids(paths: Iterable[str], *, keep_suffix: bool = False) -> dict[str, str]:
    """Map each relative path to an id: its name, prefixed by enough directories to make it unique.

    >>> assign_unique_ids(["a/x.wav", "b/x.wav", "b/my y.wav"])
    {'a/x.wav': 'a_x', 'b/x.wav': 'b_x', 'b/my y.wav': 'my_y'}
    """
    components = {
        path: (path if keep_suffix else os.path.splitext(path)[0]).split("/") for path in paths
    }
    ids = {path: convert_name_to_id(names[-1]) for path, names in components.items()}
    depths = dict.fromkeys(components, 1)
    while True:
        id_counts = Counter(ids.values())
        colliding_paths = [path for path in ids if id_counts[ids[path]] > 1]
        extensible_paths = [
            path for path in colliding_paths if depths[path] < len(components[path])
        ]
        if not extensible_paths:
            break
        for path in extensible_paths:
            depths[path] += 1
            ids[path] = convert_name_to_id("_".join(components[path][-depths[path] :]))
    used_ids = set(id_counts)
    for path in colliding_paths:  # such as x.wav and x.mp3 in one directory
        ids[path] = _make_id_from_path(path, used_ids)
        used_ids.add(ids[path])
    # A table line that starts with "# " or ";;" is a comment, so such ids are escaped.
    return {path: f"_{key}" if key == "#" or key[:2] == ";;" else key for path, key in ids.items()}


class RecordingIdResolver:
    """Resolves a name in a table to a recording id.

    The name may be the id, or the file's name or path, in any letter case.
    """

    def __init__(self, names: Mapping[str, str]) -> None:
        """Index `names`, which maps each id to its original relative path or to itself."""
        self._names = dict(names)
        self._ids_by_normalized_name: dict[str, set[str]] = defaultdict(set)
        for recording_id, name in names.items():
            self._ids_by_normalized_name[_normalize_name(recording_id)].add(recording_id)
            self._ids_by_normalized_name[_normalize_name(name)].add(recording_id)

    def __call__(self, name: str) -> str | None:
        """Return the id that `name` refers to, or None if it is unknown or ambiguous."""
        for candidate in name, convert_name_to_id(name):
            if candidate in self._names:
                return candidate
        components = _normalize_name(name).split("/")
        for start in range(len(components)):
            matching_ids = self._ids_by_normalized_name.get("/".join(components[start:]), ())
            if len(matching_ids) > 1 and (suffix := _get_suffix(name)) in AUDIO_SUFFIXES:
                matching_ids = {
                    key for key in matching_ids if _get_suffix(self._names[key]) == suffix
                }
            if len(matching_ids) == 1:
                return next(iter(matching_ids))
        return None


def _get_suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _make_id_from_path(path: str, used_ids: Container[str]) -> str:
    """Return an id that is not in `used_ids` from all of `path`, including its suffix."""
    unique_id = convert_name_to_id(path.replace("/", "_").replace(".", "_"))
    while unique_id in used_ids:
        unique_id += "_"
    return unique_id


def _normalize_name(name: str) -> str:
    """Fold the case of `name`, use forward slashes, and remove an audio suffix."""
    stem, suffix = os.path.splitext(convert_name_to_id(name).casefold().replace("\\", "/"))
    return stem if suffix in AUDIO_SUFFIXES else stem + suffix
