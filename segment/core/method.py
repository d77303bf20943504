"""The base classes of every method's implementation and model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from threading import RLock
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from segment.core.arrays import Array, ArrayDict
from segment.core.config import MethodConfig
from segment.core.errors import InputError
from segment.core.fit_context import FitContext
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.timing import FrameTiming

ConfigT = TypeVar("ConfigT", bound=MethodConfig)
ModelT = TypeVar("ModelT", bound="ArrayModel")
ValueT = TypeVar("ValueT")

Tables = Mapping[str, RaggedArray | Sequence[Array]]
"""One shard of each table of a stage, by name. A table has one array for each utterance."""


@dataclass(frozen=True)
class ArrayModel:
    """A dataclass of arrays, saved as model.npz under the names of its fields.

    A field that is None is not saved. This base class is the model of a method that fits nothing.
    """

    corpus_fields: ClassVar[tuple[str, ...]] = ()
    """Fields that describe the current corpus. They reach `transform_shard`, but are not saved."""

    def to_arrays(self) -> ArrayDict:
        """Return the fields that are not None."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls: type[ModelT], arrays: ArrayDict) -> ModelT:
        """Invert `to_arrays`."""
        return cls(**arrays)


class Method(ABC, Generic[ConfigT, ModelT]):
    """An algorithm that fits a model to a corpus, and then transforms it shard by shard.

    It sees only arrays, so the same code serves a recipe, a job on a cluster and Python. Several
    threads may call `transform_shard` at once.
    """

    model_type: ClassVar[type[ArrayModel]] = ArrayModel
    """The class of the model that `fit` returns."""
    distributes_fit: ClassVar[bool] = False
    """Whether `fit` submits its own tasks from the starting node. If not, it runs as one job."""
    is_lightweight: ClassVar[bool] = False
    """Whether `transform_shard` is too cheap to be worth a job on a cluster."""

    def __init__(self, config: ConfigT) -> None:
        self.config = config
        self._cache: dict[str, Any] = {}
        self._cache_lock = RLock()

    def validate_resources(self) -> None:
        """Raise `InputError` if a file or library that the method needs is unusable."""

    def fit(self, shards: ShardSource, context: FitContext) -> ModelT:
        """Fit the model to the corpus."""
        return cast(ModelT, self.model_type())

    def adapt_model(self, model: ModelT, shards: ShardSource, context: FitContext) -> ModelT:
        """Prepare a `model` that was fitted to another corpus for this one."""
        return model

    @abstractmethod
    def transform_shard(self, model: ModelT, shard: Shard) -> Tables:
        """Compute the stage's tables for `shard`."""

    def transform_jointly(
        self, model: ModelT, shard: Shard, configs: Sequence[ConfigT]
    ) -> list[Tables]:
        """Compute the tables of each of `configs`, which have this method's shared work key."""
        raise NotImplementedError

    def get_timing(self, shards: ShardSource) -> FrameTiming:
        """Return the timing of the frames that the tables count; by default the first input's."""
        if not shards.inputs:
            raise InputError(f"{type(self).__name__} must define get_timing, as it makes frames")
        return next(iter(shards.inputs.values())).timing

    def get_speaker_tables(self, model: ModelT) -> dict[str, list[str]]:
        """Return text tables to write beside the model: a value for each speaker, by file name."""
        return {}

    def load_once(self, key: str, load_value: Callable[[], ValueT]) -> ValueT:
        """Return ``load_value()``, which is called once for each `key` and shared by all threads."""
        with self._cache_lock:
            if key not in self._cache:
                self._cache[key] = load_value()
            return cast(ValueT, self._cache[key])

    def release_value(self, key: str) -> None:
        """Free the value that `load_once` holds for `key`, if there is one."""
        self._cache.pop(key, None)


class UserTablesMethod(Method[MethodConfig, ArrayModel]):
    """Copies the tables that the user supplied in place of a stage."""

    def transform_shard(self, model: ArrayModel, shard: Shard) -> Tables:
        assert shard.source.user_tables
        return shard.source.user_tables.load_tables(shard.index)

    def get_timing(self, shards: ShardSource) -> FrameTiming:
        assert shards.user_tables
        return shards.user_tables.timing
