"""Matching the recording names of two tables when no corpus gives the ids."""

from collections import defaultdict
from collections.abc import Sequence

from segment.io.names import RecordingIdResolver


def match_recording_names(names: Sequence[str], reference_names: Sequence[str]) -> dict[str, str]:
    """Map those of `names` that refer to exactly one of `reference_names` to it.

    Either list may hold ids, file names or paths. As in a corpus, the id of "ana/take.wav" may be
    "take" or "ana_take".

    >>> match_recording_names(["ana/x.wav", "bo/x.wav", "Y.flac", "z"], ["ana_x", "audio/y"])
    {'ana/x.wav': 'ana_x', 'Y.flac': 'audio/y'}
    """
    references = set(reference_names)
    matches = {name: name for name in names if name in references}
    if len(matches) == len(names):
        return matches
    owners: dict[str, set[str]] = defaultdict(set)
    for reference in reference_names:
        for alias in _list_aliases(reference):
            owners[alias].add(reference)
    owners |= {_list_aliases(reference)[0]: {reference} for reference in reference_names}
    resolve_alias = RecordingIdResolver({alias: alias for alias in owners})
    claims: dict[str, list[tuple[int, str]]] = defaultdict(list)  # with the directories left out
    for name in names:
        for depth, alias in enumerate(_list_aliases(name)):
            if len(candidates := owners.get(resolve_alias(alias) or "", ())) == 1:
                claims[next(iter(candidates))].append((depth, name))
                break
    for reference, claimants in claims.items():
        # "ana/x" and "bo/x" cannot both be "x", whereas "x" and "x.wav" can.
        directories = {name.rpartition("/")[0] for depth, name in claimants if depth}
        matches |= {
            name: reference for depth, name in claimants if not depth or len(directories) == 1
        }
    return {
        name: name if name in references else matches[name] for name in names if name in matches
    }


def _list_aliases(name: str) -> list[str]:
    """List the ids that the path `name` could have, from the one with the most directories."""
    components = name.replace("\\", "/").split("/")
    return ["_".join(components[start:]) for start in range(len(components))]
