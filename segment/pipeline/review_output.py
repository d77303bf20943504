"""The last output of stage 5: a clustering with the user's decisions applied."""

import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from segment.core.errors import format_count
from segment.core.intervals import Intervals
from segment.decisions.gathering import (
    Prototypes,
    find_member_entries,
    fit_prototypes,
    gather_tokens,
)
from segment.decisions.review import PROPOSED, REJECTED, Review
from segment.decisions.state import DecisionState
from segment.io.classes import write_classes
from segment.io.datadir import DataDir
from segment.io.files import write_text
from segment.io.npz import write_arrays
from segment.io.spreadsheet import BYTE_ORDER_MARK, format_text_cell
from segment.pipeline.layout import CLASS_NAMES_NAME, RESULT_NAMES, ExperimentLayout
from segment.pipeline.reviews import GATHERED_NAME, open_clustering
from segment.pipeline.token_embedder import TokenEmbedder

log = logging.getLogger(__name__)


class ReviewInput:
    """The finished output `clustering_name` of a method, and the decisions in `state`."""

    def __init__(
        self, layout: ExperimentLayout, clustering_name: str, data: DataDir, state: DecisionState
    ) -> None:
        self.data, self.state = data, state
        self.embedder = TokenEmbedder(layout, clustering_name, data)
        self.directory = layout.get_output_directory(clustering_name)
        self.clustering = open_clustering(data, self.directory)

    @cached_property
    def prototypes(self) -> Prototypes | None:
        """What the entries sound like in this corpus."""
        return fit_prototypes(self.clustering, self.state, self.embedder.iterate_embeddings)

    def list_entry_classes(self) -> list[tuple[int, int]]:
        """Return each class that is part of an entry, with that entry's id."""
        return self.clustering.match_classes(self.clustering.list_entries(self.state))


def write_review(directory: Path, target: ReviewInput, trained: ReviewInput | None = None) -> None:
    """Gather tokens of `target` for the entries, and write its classes and their names to `directory`.

    If the model of `target` was fitted to another corpus, `trained` is its result there, whose
    entries' classes and prototypes are used.
    """
    tokens, state, source = target.clustering.tokens, target.state, trained or target
    entry_ids = find_member_entries(target.clustering, state)
    if source.prototypes:
        nearest_ids = gather_tokens(source.prototypes, tokens, target.embedder.iterate_embeddings)
        entry_ids = np.where(nearest_ids > 0, nearest_ids, entry_ids)
    arrays = {
        "rows": np.flatnonzero(entry_ids),
        "entry_ids": entry_ids[entry_ids > 0],
        "inherited": np.array(trained.list_entry_classes() if trained else [], np.int64),
        "class_count": np.array(max(len(each.clustering.sizes) for each in (source, target))),
    }
    write_arrays(directory / GATHERED_NAME, arrays)
    review = open_clustering(target.data, target.directory, directory).apply_decisions(state)
    write_classes(directory / RESULT_NAMES["review"], review.kept_tokens)
    if review.entries or state.verdicts[review.unit]:
        write_text(directory / CLASS_NAMES_NAME, "".join(_format_class_names(review)))
        _log_counts(review, tokens)


def _log_counts(review: Review, clustered: Intervals) -> None:
    """Log what the decisions have done to the tokens `clustered`."""
    is_proposed = review.statuses == PROPOSED
    old_labels = review.class_map[clustered.labels[review.source_rows[is_proposed]]]
    log.info(
        "%s given; %s confirmed, %d rejected, and %d gathered from other classes",
        format_count(sum(bool(entry.name) for entry in review.entries.values()), "name"),
        format_count(len(review.confirmed_rows), "token"),
        (review.statuses == REJECTED).sum(),
        (review.tokens.labels[is_proposed] != old_labels).sum(),
    )


def _format_class_names(review: Review) -> Iterator[str]:
    """Yield CSV lines for the classes that the user has worked on and not rejected."""
    yield f"{BYTE_ORDER_MARK}class,name,gloss,tokens,confirmed\n"
    confirmed_counts = np.bincount(
        review.tokens.labels[review.confirmed_rows], minlength=len(review.sizes)
    )
    for number, entry in sorted(review.entries.items()):
        if not entry.is_discarded:
            texts = ",".join(map(format_text_cell, (entry.name, entry.gloss)))
            yield f"{number},{texts},{review.sizes[number]},{confirmed_counts[number]}\n"
