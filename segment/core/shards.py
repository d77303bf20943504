"""The inputs of a method, shard by shard, whether they are in archives or in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.intervals import Intervals, encode_time_keys
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.core.transcripts import TranscriptSpan
from segment.core.utterances import UtteranceTable

ResultT = TypeVar("ResultT")


class StageOutput(Protocol):
    """The finished output of an earlier stage."""

    @property
    def model_arrays(self) -> ArrayDict:
        """The arrays of the fitted model."""

    @property
    def timing(self) -> FrameTiming:
        """The timing of the frames that the tables count, for all utterances."""

    @property
    def frame_counts(self) -> IntArray:
        """The number of feature frames in each utterance of the corpus."""

    @property
    def feature_dimension(self) -> int:
        """The number of columns of the features."""

    @property
    def feature_deviations(self) -> FloatArray:
        """The within-speaker standard deviation that CMVN divides each dimension by; else ones."""

    def load_table(self, table_name: str, shard_index: int) -> RaggedArray:
        """Load one shard of the table `table_name`."""

    def load_features(self, shard_index: int) -> RaggedArray:
        """Load one shard of the features, with per-speaker CMVN applied if they have statistics."""

    def sample_frames(self, frame_count: int, rng: np.random.Generator) -> FloatArray:
        """Draw about `frame_count` normalised frames uniformly from the corpus."""


class AudioSource(Protocol):
    """The recordings of a corpus, as int16 samples at 16 kHz."""

    def read_spans(self, recording: str, starts: FloatArray, ends: FloatArray) -> list[IntArray]:
        """Read spans of `recording`, given in seconds. Outside the recording, samples are 0."""


class UserTables(Protocol):
    """The user's own features or boundaries, converted to the tables of their stage."""

    @property
    def timing(self) -> FrameTiming:
        """The timing of the frames that the tables count, for all utterances."""

    def load_tables(self, shard_index: int) -> dict[str, RaggedArray]:
        """Load one shard of every table."""


@dataclass(frozen=True)
class ShardSource:
    """A corpus with the inputs that a method declared. Iterating over it yields each `Shard`.

    Attributes
    ----------
    corpus
        All utterances, with their speakers and durations.
    inputs
        The earlier outputs, by the names that `MethodConfig.get_input_names` returned.
    seed
        The value of --seed, or 0 for a method that does not use it.
    transcripts
        The user's transcripts, if the method declared them and is being trained.
    """

    corpus: UtteranceTable
    inputs: Mapping[str, StageOutput]
    seed: int = 0
    audio: AudioSource | None = None
    user_tables: UserTables | None = None
    transcripts: Sequence[TranscriptSpan] = ()

    def load_shard(self, shard_index: int) -> "Shard":
        """Return the shard `shard_index`. Its tables are read on request."""
        return Shard(self, shard_index)

    def get_input(self, input_name: str) -> StageOutput:
        """Return the earlier output that was declared as `input_name`."""
        if input_name not in self.inputs:
            raise InputError(f"the method reads '{input_name}'; add that to its get_input_names")
        return self.inputs[input_name]

    def make_uniform_timing(self, frame_shift: float, first_centre: float) -> FrameTiming:
        """Return the timing of frames whose first is centred at `first_centre` in every utterance."""
        return FrameTiming(frame_shift, np.full(len(self.corpus.durations), first_centre))

    def map_sample(
        self, function: Callable[["Shard", IntArray], ResultT], utterance_mask: BoolArray
    ) -> list[ResultT]:
        """Call `function`, in threads, on each shard with any of the utterances in `utterance_mask`.

        Its second argument is the indices of those utterances within the shard.
        """

        def process_shard(shard_index: int) -> ResultT:
            shard = self.load_shard(shard_index)
            return function(shard, np.flatnonzero(utterance_mask[shard.utterance_slice]))

        return map_threads(process_shard, self.corpus.find_shards_containing(utterance_mask))

    def __iter__(self) -> Iterator["Shard"]:
        return map(self.load_shard, self.corpus.shard_indices)


@dataclass(frozen=True)
class Shard:
    """About five minutes of consecutive utterances."""

    source: ShardSource
    index: int

    @cached_property
    def utterance_slice(self) -> slice:
        """The shard's rows in ``source.corpus``."""
        return self.source.corpus.get_shard_slice(self.index)

    @cached_property
    def utterances(self) -> Intervals:
        """Each utterance's recording, start, end and speaker."""
        return self.source.corpus.utterances.select_rows(self.utterance_slice)

    @property
    def utterance_count(self) -> int:
        """The number of utterances."""
        return len(self.durations)

    @property
    def durations(self) -> FloatArray:
        """Each utterance's duration in seconds."""
        return self.source.corpus.durations[self.utterance_slice]

    @property
    def speakers(self) -> IntArray:
        """Each utterance's speaker, as an index into the corpus's sorted speaker names."""
        return self.source.corpus.utterances.labels[self.utterance_slice]

    def get_timing(self, input_name: str) -> FrameTiming:
        """Return the frame timing of the input `input_name` for the shard's utterances."""
        timing = self.source.get_input(input_name).timing
        return FrameTiming(timing.frame_shift, timing.first_centres[self.utterance_slice])

    def load_table(self, input_name: str, table_name: str) -> RaggedArray:
        """Load the table `table_name` of the input `input_name`."""
        return self.source.get_input(input_name).load_table(table_name, self.index)

    def load_features(self, input_name: str = "feats") -> RaggedArray:
        """Load normalised features, of shape (n_frames, n_dims) for each utterance."""
        return self.source.get_input(input_name).load_features(self.index)

    def find_pause_mask(self, input_name: str, frames: RaggedArray) -> BoolArray:
        """Mark the `frames`, timed as the input `input_name`, whose centres lie in a pause or noise."""
        if not (pauses := self.source.corpus.pauses):
            return np.zeros(len(frames.values), bool)
        centres, indices = (
            self.get_timing(input_name).compute_frame_centres(frames),
            frames.utterance_indices,
        )
        times = self.utterances.starts[indices] + centres.values
        return (
            pauses.find_covering_rows(encode_time_keys(self.utterances.recordings[indices], times))
            >= 0
        )

    def load_audio(
        self, *, margin: float = 0, utterance_indices: IntArray | slice = slice(None)
    ) -> RaggedArray:
        """Load the 16 kHz float32 samples, in [-1, 1], of all utterances or of `utterance_indices`.

        Each utterance has `margin` seconds of its recording added on both sides.
        """
        if (audio := self.source.audio) is None:
            raise InputError("the method reads 'audio'; add that to its get_input_names")
        utterances, spans = self.utterances.select_rows(utterance_indices), []
        recording_changes = np.flatnonzero(np.diff(utterances.recordings)) + 1
        for rows in np.split(np.arange(len(utterances)), recording_changes):
            recording = utterances.recording_names[utterances.recordings[rows[0]]]
            starts, ends = utterances.starts[rows] - margin, utterances.ends[rows] + margin
            spans += audio.read_spans(recording, starts, ends)
        samples = RaggedArray.from_arrays(spans)
        return samples.with_values(samples.values * np.float32(1 / 32768))

    def create_rng(self) -> np.random.Generator:
        """Create a random generator that depends only on the seed and the shard's index."""
        return np.random.default_rng([self.source.seed, self.index])
