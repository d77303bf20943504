"""Limits on the report's size and computation that hold for any corpus.

Base64-encoded audio takes at most 16 MB, classes 7 MB, their gold labels 2.5 MB, utterances 2 MB
and examples 2 MB.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")

MAX_CLASS_BYTES = 7_000_000
MAX_LABEL_BYTES = 2_500_000
MAX_UTTERANCE_BYTES = 2_000_000
MAX_EXAMPLE_BYTES = 2_000_000
MAX_UTTERANCE_COUNT = 100
MAX_TOTAL_UTTERANCE_SECONDS = 200
MAX_EXAMPLES_PER_CLASS = 8
MAX_TOTAL_EXAMPLE_SECONDS = 1000
MAX_AUDIO_BYTES_PER_SECOND = 10_000
MAX_SAMPLED_TOKENS = 400_000
"""Sample size for tightness and for gold statistics, split evenly. No system gets over half."""
MAX_VALUES_PER_TOKEN = 200
"""Feature values per sampled token. Larger embeddings shrink the tightness sample in proportion."""
MAX_PHONE_MAP_SIZE = 80
"""Rows, and columns, of the unit-by-phone map."""
_MAX_TEXT_BYTES = 80


class Budget:
    """A `total` cost divided among `consumer_count` consumers, which are served in sequence.

    The unused part of a consumer's quota is divided among the remaining consumers.
    """

    def __init__(self, total: float, consumer_count: int = 1) -> None:
        self._remaining, self._consumer_count = total, consumer_count

    def select_prefix(self, items: Iterable[Item], get_cost: Callable[[Item], float]) -> list[Item]:
        """Return the longest prefix of `items` whose total cost fits the next consumer's quota."""
        quota = self._remaining / self._consumer_count
        total_cost, prefix = 0.0, []
        for item in items:
            if total_cost + (cost := get_cost(item)) > quota:
                break
            total_cost += cost
            prefix.append(item)
        self._remaining -= total_cost
        self._consumer_count -= 1
        return prefix


encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def count_json_bytes(value: Any) -> int:
    """Return the size of `value` as an element of a JSON array, including its comma."""
    return len(encode_json(value).encode()) + 1


def truncate_text(text: str) -> str:
    """Replace the middle of `text` with an ellipsis if it is longer than `_MAX_TEXT_BYTES`."""
    encoded, half = text.encode(), _MAX_TEXT_BYTES // 2
    if len(encoded) <= _MAX_TEXT_BYTES:
        return text
    return f"{encoded[:half].decode(errors='ignore')}…{encoded[-half:].decode(errors='ignore')}"
