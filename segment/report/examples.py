"""Selecting the example tokens of each class, whose audio is included in the report."""

from typing import Any

import numpy as np

from segment.core.arrays import IntArray
from segment.export.results import Results
from segment.report import budget
from segment.report.audio_sprites import MAX_CLIP_JSON_BYTES, AudioSpriteBuilder
from segment.report.budget import Budget, count_json_bytes, truncate_text
from segment.report.class_statistics import rank_within_groups
from segment.report.classes import ClassTable

# Audio included on each side of a token. A phone gets more because it is hard to identify alone.
_WORD_CONTEXT_SECONDS = 0.06
_PHONE_CONTEXT_SECONDS = 0.15


class ExampleSelector:
    """Selector of examples for one system at a time, within budgets that all systems share."""

    def __init__(self, results: Results, sprite_builder: AudioSpriteBuilder) -> None:
        self._results, self._sprite_builder = results, sprite_builder
        self._duration_budget = Budget(budget.MAX_TOTAL_EXAMPLE_SECONDS, len(results.systems))
        self._byte_budget = Budget(budget.MAX_EXAMPLE_BYTES, len(results.systems))

    def select_examples(self, classes: ClassTable, class_count: int) -> dict[str, list[Any]]:
        """Return examples of the `class_count` largest classes, and add their audio clips.

        The examples are listed by class name, with the most typical token first.
        """
        context = _PHONE_CONTEXT_SECONDS if classes.unit == "phones" else _WORD_CONTEXT_SECONDS
        clip_durations = classes.tokens.ends - classes.tokens.starts + 2 * context
        rows = self._duration_budget.select_prefix(
            _prioritize_tokens(classes, class_count).tolist(), clip_durations.item
        )
        candidates = self._describe_tokens(classes, np.array(rows, np.int64))
        selected = self._byte_budget.select_prefix(
            zip(rows, candidates, strict=True),
            lambda pair: count_json_bytes(pair[1]) + MAX_CLIP_JSON_BYTES,
        )
        examples: dict[str, list[Any]] = {}
        ranks, class_names = classes.tokens.labels, classes.tokens.label_names
        for row, example in sorted(selected, key=lambda pair: ranks[pair[0]]):
            span = example["start"] - context, example["end"] + context
            clip = self._sprite_builder.add_clip(classes.tokens.recordings[row], *span)
            examples.setdefault(class_names[ranks[row]], []).append(example | {"clip": clip})
        return examples

    def _describe_tokens(self, classes: ClassTable, rows: IntArray) -> list[dict[str, Any]]:
        """Return a JSON object for each of `rows` of `classes.tokens`."""
        results, tokens = self._results, classes.tokens.select_rows(rows)
        speaker_names = results.data.utterances.label_names
        transcriptions = {tier: results.transcribe_tokens(tokens, tier) for tier in results.gold}
        return [
            {
                "recording": truncate_text(results.display_names[tokens.recordings[i]]),
                "speaker": truncate_text(speaker_names[classes.speaker_indices[row]]),
                "start": float(tokens.starts[i]),
                "end": float(tokens.ends[i]),
                **{
                    tier: truncate_text(table.label_names[table.labels[i]])
                    for tier, table in transcriptions.items()
                },
            }
            for i, row in enumerate(rows.tolist())
        ]


def _prioritize_tokens(classes: ClassTable, class_count: int) -> IntArray:
    """Return the candidate rows of the `class_count` largest classes, by decreasing priority.

    In any prefix, a class's number of candidates grows with the square root of its size. Its most
    typical token comes first. The others are in random order, so that they are an unbiased sample.
    """
    ranks = classes.tokens.labels[classes.sample_indices]
    sort_keys = np.random.default_rng(0).random(len(ranks))
    sort_keys[rank_within_groups(ranks, -classes.typicality) == 0] = -1
    positions = rank_within_groups(ranks, sort_keys)
    order = np.lexsort((ranks, (positions + 0.5) / np.sqrt(classes.sizes[ranks])))
    keep_mask = (positions < budget.MAX_EXAMPLES_PER_CLASS) & (ranks < class_count)
    return classes.sample_indices[order[keep_mask[order]]]
