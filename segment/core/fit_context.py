"""The services that a method may use while it fits: random numbers, tasks and checkpoints."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from segment.core.arrays import Array, ArrayDict
from segment.core.shards import ShardSource

log = logging.getLogger(__name__)

Task = Callable[..., ArrayDict]
"""A method of a `Method`, with the signature ``(shards, context, index, **arrays) -> arrays``.

It may run in another process, on a new instance, so it must keep no result in attributes.
"""


class Executor(Protocol):
    """Runs tasks in threads or as job arrays, with the same results either way."""

    def map_tasks(
        self,
        task_name: str,
        function: Callable[..., ArrayDict],
        arguments: Mapping[int, ArrayDict],
        *,
        cache_results: bool,
        run_locally: bool,
    ) -> dict[int, ArrayDict]:
        """Return ``function(index, **arrays)`` for each item of `arguments`.

        A job on a cluster finds `function` again by `task_name`.
        """

    def discard_uncached_results(self) -> None:
        """Delete the files that carried results for which `cache_results` was false."""


class Scratch(Protocol):
    """Named arrays that all tasks of one output share, until that output is finished."""

    def save_arrays(self, name: str, arrays: ArrayDict) -> None:
        """Store small `arrays` under `name`."""

    def load_arrays(self, name: str) -> ArrayDict | None:
        """Return what `save_arrays` stored under `name`, or None."""

    def save_blocks(self, name: str, blocks: Iterable[Array]) -> None:
        """Store the concatenation of `blocks` under `name`, consuming one block at a time."""

    def map_array(self, name: str) -> Array:
        """Return what `save_blocks` stored under `name`, memory-mapped if it is in a file."""

    def delete_array(self, name: str) -> None:
        """Delete what `save_blocks` stored. Arrays that are already mapped stay valid."""


@dataclass(frozen=True)
class FitContext:
    """The second argument of `Method.fit`."""

    shards: ShardSource
    executor: Executor
    scratch: Scratch

    @property
    def seed(self) -> int:
        """The value of --seed."""
        return self.shards.seed

    def create_rng(self, *stream: int) -> np.random.Generator:
        """Create a random generator that depends only on the seed and on `stream`."""
        return np.random.default_rng([self.seed, *stream])

    def map_tasks(
        self,
        task: Task,
        arguments: Mapping[int, ArrayDict],
        *,
        cache_results: bool = True,
        run_locally: bool = False,
    ) -> dict[int, ArrayDict]:
        """Call `task` with each index of `arguments` and its arrays, as --nj and --cmd say.

        With `cache_results`, finished calls are not repeated after an interruption. With
        `run_locally`, no job is submitted to a cluster.
        """
        return self.executor.map_tasks(
            task.__name__,
            partial(task, self.shards, self),
            arguments,
            cache_results=cache_results,
            run_locally=run_locally,
        )

    def map_shards(self, task: Task, **arrays: Array) -> list[ArrayDict]:
        """Call `task` with each shard's index and `arrays`. The results are in shard order."""
        arguments = dict.fromkeys(self.shards.corpus.shard_indices, arrays)
        return list(self.map_tasks(task, arguments).values())

    def run_task(self, task: Task, **arrays: Array) -> ArrayDict:
        """Call `task` once, with the index 0 and `arrays`."""
        return self.map_tasks(task, {0: arrays})[0]

    def load_checkpoint(self, name: str) -> ArrayDict | None:
        """Return the last state that an interrupted `save_checkpoints` stored under `name`."""
        if (state := self.scratch.load_arrays(f"{name}.checkpoint")) is not None:
            log.info("%s: resuming from the last finished iteration", name)
        return state

    def save_checkpoints(self, name: str, states: Iterable[ArrayDict]) -> Iterator[ArrayDict]:
        """Yield each of the training `states` after storing it under `name`."""
        for state in states:
            self.scratch.save_arrays(f"{name}.checkpoint", state)
            self.executor.discard_uncached_results()
            yield state
