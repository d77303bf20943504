"""An experiment whose corpus and outputs are in memory, for the Python interface."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from segment.core.arrays import ArrayDict, IntArray
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.core.shards import ShardSource
from segment.core.spool import ArraySpool, SpooledArray
from segment.core.stages import AUDIO, FEATURES_STAGE, USER_FEATURES, USER_TRANSCRIPTS, Stage
from segment.core.timing import FrameTiming
from segment.core.utterances import UtteranceTable
from segment.corpus.in_memory import MemoryCorpus
from segment.pipeline.executors import ThreadExecutor
from segment.pipeline.graph import Node, System
from segment.pipeline.method_run import MethodRun
from segment.pipeline.outputs import FIRST_CENTRE_FORMAT, FRAME_SHIFT_FORMAT, Output, OutputMetadata
from segment.pipeline.runner import BaseExperiment
from segment.pipeline.scratch import MemoryScratch
from segment.pipeline.settings import Settings
from segment.pipeline.trained import TrainedSystem
from segment.spelling.tables import Spellings


class MemoryOutput(Output):
    """An output whose tables are in `spool`. That of stage 5 also has its `tokens`."""

    tokens: Intervals | None

    def __init__(self, corpus: UtteranceTable, spool: ArraySpool) -> None:
        super().__init__(corpus)
        self._spool = spool
        self._tables: dict[tuple[str, int], tuple[SpooledArray, IntArray]] = {}

    def load_table(self, table_name: str, shard_index: int) -> RaggedArray:
        values, offsets = self._tables[table_name, shard_index]
        return RaggedArray(self._spool.read_array(values), offsets)

    def write_shard(self, shard_index: int, tables: dict[str, RaggedArray]) -> ArrayDict:
        for name, table in tables.items():
            self._tables[name, shard_index] = self._spool.append_array(table.values), table.offsets
        return {}

    def finish_writing(self, metadata: OutputMetadata, shard_results: list[ArrayDict]) -> None:
        self.model_arrays, self.tokens = metadata.model_arrays, metadata.tokens
        self.cmvn_statistics = metadata.cmvn_statistics
        if timing := metadata.timing:
            centres = [format(each, FIRST_CENTRE_FORMAT) for each in timing.first_centres.tolist()]
            frame_shift = float(format(timing.frame_shift, FRAME_SHIFT_FORMAT))
            self.timing = FrameTiming(frame_shift, np.array(centres, float))
        if metadata.frame_counts is not None:
            self.frame_counts = metadata.frame_counts
            self.feature_dimension = self._tables["feats", 0][0].shape[1]


class MemoryExperiment(BaseExperiment):
    """Runs one `system` on `corpus`, with the models of `trained` if it is given."""

    def __init__(
        self,
        corpus: MemoryCorpus,
        system: System,
        settings: Settings,
        trained: TrainedSystem | None = None,
    ) -> None:
        super().__init__([system], settings)
        self._corpus, self._trained = corpus, trained
        self._outputs: dict[str, MemoryOutput] = {}
        self._committed_names: set[str] = set()
        self._runs: dict[str, MethodRun] = {}  # those that may become followers

    def is_current(self, node: Node) -> bool:
        return node.name in self._committed_names

    def open_output(self, node: Node, followers: Sequence[Node] = ()) -> Callable[[], None]:
        corpus, input_names = self._corpus, node.config.get_input_names()
        shards = ShardSource(
            corpus.utterance_table,
            {role: self._outputs[each.name] for role, each in node.inputs.items()},
            node.seed or 0,
            corpus.audio if AUDIO in input_names else None,
            corpus.features if USER_FEATURES in input_names else None,
            corpus.transcripts if USER_TRANSCRIPTS in input_names else (),
        )
        output = self._outputs[node.name] = MemoryOutput(corpus.utterance_table, corpus.spool)
        run = MethodRun(node.config, shards, output, ThreadExecutor(), MemoryScratch())
        run.followers = [self._runs.pop(each.name) for each in followers]
        if node.config.get_shared_work_key():
            self._runs[node.name] = run
        run.method.validate_resources()
        trained_arrays = self._trained.model_arrays[node.name] if self._trained else None
        return partial(run.compute_output, trained_arrays)

    def commit_output(self, node: Node, seconds: dict[str, float]) -> None:
        self._committed_names.add(node.name)
        self._runs.pop(node.name, None)

    def finish_stage(self, stage: Stage) -> None:
        if self._trained and stage == FEATURES_STAGE:
            for node in self.list_nodes(stage):
                self._trained.validate_frame_format(node, self._outputs[node.name].frame_format)

    def get_tokens(self) -> Intervals:
        """Return the result of stage 5."""
        tokens = self._outputs[self.systems[0].nodes["clustering"].name].tokens
        assert tokens is not None
        return tokens

    def read_spellings(self) -> Spellings | None:
        """Return the spellings of stage 5, if its method makes any."""
        node = self.systems[0].nodes["clustering"]
        if not node.config.spells_tokens:
            return None
        return Spellings.read(self._outputs[node.name], self._corpus.utterance_table)

    def make_trained_system(self) -> TrainedSystem:
        """Return the models of stages 1 to 5."""
        nodes = {role: node for role, node in self.systems[0].nodes.items() if role != "scoring"}
        return TrainedSystem(
            nodes,
            {name: output.model_arrays for name, output in self._outputs.items()},
            {
                node.name: self._outputs[node.name].frame_format
                for node in self.list_nodes(FEATURES_STAGE)
            },
        )
