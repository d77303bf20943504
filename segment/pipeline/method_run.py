"""Running one method on one corpus: fit or adapt its model, then transform every shard."""

from functools import cached_property, partial
from threading import Lock

from segment.core.arrays import ArrayDict
from segment.core.config import MethodConfig
from segment.core.errors import Failure
from segment.core.fit_context import Executor, FitContext, Scratch
from segment.core.method import ArrayModel, Tables
from segment.core.registry import create_method
from segment.core.shards import Shard, ShardSource
from segment.pipeline.contracts import create_contract
from segment.pipeline.executors import TaskFunction
from segment.pipeline.outputs import Output, OutputMetadata

_MODEL_KEY = "fitted_model"


class MethodRun:
    """Computes `output` from `shards` by the method that `config` configures."""

    def __init__(
        self,
        config: MethodConfig,
        shards: ShardSource,
        output: Output,
        executor: Executor,
        scratch: Scratch,
    ) -> None:
        self.method, self._output = create_method(config), output
        self._context = FitContext(shards, executor, scratch)
        self._contract = create_contract(config)
        self._model_lock = Lock()
        self.followers: list[MethodRun] = []
        """Later runs with the same shared work key, whose shards this run writes too."""

    def compute_output(self, trained_arrays: ArrayDict | None = None) -> None:
        """Do all that an interrupted run has not done. With `trained_arrays`, fit no new model."""
        method, context, shards = self.method, self._context, self._context.shards
        if context.scratch.load_arrays(_MODEL_KEY) is None:
            context.scratch.save_arrays(_MODEL_KEY, self._prepare_model(trained_arrays))
        indices = shards.corpus.shard_indices
        is_written = all(self._load_shard_result(index) is not None for index in indices)
        results = context.map_tasks(
            self.write_shard,
            {index: {} for index in indices},
            run_locally=method.is_lightweight or is_written,
        )
        arrays = self._model.to_arrays()
        metadata = OutputMetadata(
            {name: arrays[name] for name in arrays.keys() - self._model.corpus_fields},
            method.get_speaker_tables(self._model),
            method.get_timing(shards) if self._contract.has_timing else None,
        )
        self._contract.complete_metadata(metadata, list(results.values()), shards.corpus)
        self._output.finish_writing(metadata, list(results.values()))

    def get_task(self, task_name: str) -> TaskFunction:
        """Return the task of this run or of its method that an executor knows as `task_name`."""
        is_own_task = task_name in (self.fit_model.__name__, self.write_shard.__name__)
        task = getattr(self if is_own_task else self.method, task_name)
        return partial(task, self._context.shards, self._context)

    def fit_model(self, shards: ShardSource, context: FitContext, _: int) -> ArrayDict:
        """Task: fit the model."""
        return self._convert_model(self.method.fit(shards, context))

    def write_shard(self, shards: ShardSource, _: FitContext, shard_index: int) -> ArrayDict:
        """Task: transform one shard and store its tables."""
        if (result := self._load_shard_result(shard_index)) is not None:
            return result
        with self._model_lock:
            model = self._model
        shard = shards.load_shard(shard_index)
        if not self.followers:
            return self._write_tables(self.method.transform_shard(model, shard), shard)
        configs = [run.method.config for run in (self, *self.followers)]
        tables, *follower_tables = self.method.transform_jointly(model, shard, configs)
        for run, each in zip(self.followers, follower_tables, strict=True):
            run._context.scratch.save_arrays(f"shard.{shard_index}", run._write_tables(each, shard))
        return self._write_tables(tables, shard)

    def _load_shard_result(self, shard_index: int) -> ArrayDict | None:
        """Return the result of `write_shard` for a shard that an earlier run wrote for this follower."""
        return self._context.scratch.load_arrays(f"shard.{shard_index}")

    def _write_tables(self, tables: Tables, shard: Shard) -> ArrayDict:
        converted = self._contract.convert_tables(tables, shard)
        summary = self._contract.summarize_shard(converted, shard)
        return self._output.write_shard(shard.index, converted) | summary

    @cached_property
    def _model(self) -> ArrayModel:
        return self.method.model_type.from_arrays(
            self._context.scratch.load_arrays(_MODEL_KEY) or {}
        )

    def _prepare_model(self, trained_arrays: ArrayDict | None) -> ArrayDict:
        method, context = self.method, self._context
        if trained_arrays is not None:
            model = method.model_type.from_arrays(trained_arrays)
            return self._convert_model(method.adapt_model(model, context.shards, context))
        run_locally = method.distributes_fit or method.model_type is ArrayModel
        return context.map_tasks(
            self.fit_model, {0: {}}, cache_results=False, run_locally=run_locally
        )[0]

    def _convert_model(self, model: object) -> ArrayDict:
        method = self.method
        if type(model) is not method.model_type:
            raise Failure(
                f"{type(method).__name__} returned a {type(model).__name__} as its model, but its "
                f"model_type is {method.model_type.__name__}; set model_type to the model's ArrayModel class"
            )
        return model.to_arrays()
