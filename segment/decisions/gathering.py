"""Finding the tokens that sound like the user's entries, whichever classes a method put them in.

An entry's prototype is the mean vector of its examples. A token is gathered if that is nearer to it
than the mean of every class. As the means were fitted to these very tokens, the prototype may also
be a little farther, provided that the token is as near to it as a typical example is.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, normalize_l2
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.decisions.matching import TokenIndex, locate_spans
from segment.decisions.records import Span
from segment.decisions.review import Clustering
from segment.decisions.state import DecisionState, Entry
from segment.numerics.kmeans import compute_cluster_sums

EmbedSpans = Callable[[Intervals], Iterator[tuple[IntArray, FloatArray]]]
"""Yields rows of the given spans with their unit vectors, a bounded number at a time."""

_MARGIN = 0.1  # of cosine similarity, by which a class may be nearer than the prototype
_CONFIRMED_WEIGHT = 8.0  # of a confirmed token in a prototype, against an unconfirmed member
_MIN_ADDED_FRACTION = 0.02  # of a class, from which tokens that were moved into it make it gather


class Prototypes(NamedTuple):
    """What the entries and the classes of a clustering sound like. All vectors have unit length.

    Attributes
    ----------
    entry_ids, entry_means : shapes (n_entries,), (n_entries, n_dims)
    typical_similarities : shape (n_entries,)
        The median similarity of an example to the mean of the others; infinite if it is not to be used.
    is_gathering : shape (n_entries,)
        False for an entry that only keeps the others from taking its tokens.
    rejected_ids, rejected_vectors : shapes (n_rejected,), (n_rejected, n_dims)
        The tokens that were rejected as tokens of an entry, with its id.
    class_means : shape (n_classes, n_dims)
    """

    entry_ids: IntArray
    entry_means: FloatArray
    typical_similarities: FloatArray
    is_gathering: BoolArray
    rejected_ids: IntArray
    rejected_vectors: FloatArray
    class_means: FloatArray


def fit_prototypes(
    clustering: Clustering, state: DecisionState, embed_spans: EmbedSpans
) -> Prototypes | None:
    """Average each entry's examples and each class's tokens, or return None if no entry gathers.

    An entry does not gather while it equals classes of `clustering`, as one that was only named does.
    """
    entries, verdicts = clustering.list_entries(state), state.verdicts[clustering.unit]
    confirmed, rejected = (
        _locate_labelled_spans(
            {k: v.entry_id for k, v in verdicts.items() if v.is_confirmed == flag}, clustering
        )
        for flag in (True, False)
    )
    members = _locate_labelled_spans(
        {
            span: each.entry_id
            for each in entries
            for span, _ in each.members
            if span not in verdicts
        },
        clustering,
    )
    gathering_ids = _find_gathering_entries(clustering, entries, members, confirmed)
    if not gathering_ids:
        return None
    parts = members, confirmed, _select_counterexamples(rejected, confirmed)
    part_indices = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    spans = _concatenate_spans(parts)
    if not (blocks := list(embed_spans(spans))):
        return None
    rows, vectors = map(np.concatenate, zip(*blocks, strict=True))
    labels, weights = spans.labels[rows], np.array([1, _CONFIRMED_WEIGHT, 0])[part_indices[rows]]
    if not (is_example := weights > 0).any():
        return None
    entry_ids, indices = np.unique(labels[is_example], return_inverse=True)
    means, similarities = _average_examples(vectors[is_example], indices, weights[is_example])
    # The tokens of a rejected class disappear from the results, so it gets no margin.
    similarities[[state.entries[each].is_discarded for each in entry_ids.tolist()]] = np.inf
    return Prototypes(
        entry_ids,
        means,
        similarities,
        np.isin(entry_ids, list(gathering_ids)),
        labels[~is_example],
        vectors[~is_example],
        _average_classes(clustering, embed_spans, vectors.shape[1]),
    )


def gather_tokens(prototypes: Prototypes, tokens: Intervals, embed_spans: EmbedSpans) -> IntArray:
    """Return for each of `tokens` the id of the entry that gathers it, or 0."""
    entry_ids = np.zeros(len(tokens), np.int64)
    for rows, vectors in embed_spans(tokens):
        all_similarities = vectors @ prototypes.entry_means.T
        indices, similarities = all_similarities.argmax(axis=1), all_similarities.max(axis=1)
        nearest_ids = prototypes.entry_ids[indices]
        margins = _MARGIN * (similarities > prototypes.typical_similarities[indices])
        is_nearest = similarities + margins > (vectors @ prototypes.class_means.T).max(axis=1)
        is_refuted = (vectors @ prototypes.rejected_vectors.T > similarities[:, None]) & (
            prototypes.rejected_ids == nearest_ids[:, None]
        )
        mask = prototypes.is_gathering[indices] & is_nearest & ~is_refuted.any(axis=1)
        entry_ids[rows[mask]] = nearest_ids[mask]
    return entry_ids


def find_member_entries(clustering: Clustering, state: DecisionState) -> IntArray:
    """Return for each token the id of the entry whose small class it was in, or 0.

    All tokens of such a class are members, so the class outlasts any reshuffling. Another method's
    tokens are not bound by them, as its classes may be the purer.
    """
    members = {
        span: entry.entry_id
        for entry in state.list_entries(clustering.unit)
        for span, weight in entry.members
        if entry.method == clustering.method
        and weight <= 1
        and span not in state.verdicts[clustering.unit]
    }
    spans = _locate_labelled_spans(members, clustering)
    entry_ids, rows = (
        np.zeros(len(clustering.tokens), np.int64),
        clustering.index.match_spans(spans),
    )
    entry_ids[rows[rows >= 0]] = spans.labels[rows >= 0]
    return entry_ids


def _locate_labelled_spans(entry_ids: dict[Span, int], clustering: Clustering) -> Intervals:
    return locate_spans(entry_ids, entry_ids.values(), clustering.lookup, clustering.tokens)[0]


def _find_gathering_entries(
    clustering: Clustering, entries: list[Entry], members: Intervals, confirmed: Intervals
) -> set[int]:
    """Return the ids of the entries whose classes were reshuffled, or have had tokens moved into them."""
    class_entry_ids = np.zeros(len(clustering.sizes), np.int64)
    for number, entry_id in clustering.match_classes(entries):
        class_entry_ids[number] = entry_id
    # Row -1 stands for a span that matches no token.
    token_entry_ids = np.append(class_entry_ids[clustering.tokens.labels], 0)
    lost_counts, added_counts = (
        Counter(each.labels[token_entry_ids[clustering.index.match_spans(each)] != each.labels])
        for each in (members, confirmed)
    )
    sizes = Counter(token_entry_ids[token_entry_ids > 0].tolist())
    return {
        each.entry_id
        for each in entries
        if lost_counts[each.entry_id]
        or round(sum(weight for _, weight in each.members)) != sizes[each.entry_id]
        or added_counts[each.entry_id] > _MIN_ADDED_FRACTION * sizes[each.entry_id]
    }


def _select_counterexamples(rejected: Intervals, confirmed: Intervals) -> Intervals:
    """Return the tokens that an entry rejects, except those whose boundaries were only corrected."""
    confirmed = confirmed.sort_rows()
    queries, rows, _ = TokenIndex(confirmed).find_overlaps(rejected)
    mask = rejected.labels > 0
    mask[queries[rejected.labels[queries] == confirmed.labels[rows]]] = False
    return rejected.select_rows(mask)


def _concatenate_spans(parts: tuple[Intervals, ...]) -> Intervals:
    recordings, starts, ends, labels = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("recordings", "starts", "ends", "labels")
    )
    return replace(parts[0], recordings=recordings, starts=starts, ends=ends, labels=labels)


def _average_examples(
    vectors: FloatArray, indices: IntArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `Prototypes.entry_means` and `typical_similarities` of the entries numbered by `indices`."""
    weighted = (vectors * weights[:, None]).astype(np.float32)
    sums = compute_cluster_sums(weighted, indices, indices.max() + 1).astype(np.float32)
    similarities = (vectors * normalize_l2(sums[indices] - weighted)).sum(axis=1)
    groups = RaggedArray.from_groups(similarities, indices, len(sums))
    medians = [np.median(group) if len(group) > 1 else np.inf for group in groups]
    return normalize_l2(sums), np.array(medians)


def _average_classes(clustering: Clustering, embed_spans: EmbedSpans, dimension: int) -> FloatArray:
    sums = np.zeros((len(clustering.sizes), dimension), np.float32)
    for rows, vectors in embed_spans(clustering.tokens):
        classes, indices = np.unique(clustering.tokens.labels[rows], return_inverse=True)
        sums[classes] += compute_cluster_sums(vectors, indices, len(classes))
    return normalize_l2(sums)
