"""The tables that each of stages 1 to 5 must produce, and the metadata that is derived from them."""

import logging
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from segment.core.arrays import Array, ArrayDict, IntArray
from segment.core.config import MethodConfig
from segment.core.errors import Failure, format_truncated_list
from segment.core.method import Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard
from segment.core.tokens import Tokens
from segment.core.utterances import UtteranceTable
from segment.features.config import FeaturesConfig
from segment.features.transforms import compute_cmvn_statistics
from segment.pipeline.outputs import OutputMetadata

log = logging.getLogger(__name__)


class StageContract:
    """Validates and summarises the tables of a stage's method, which `config` configures."""

    table_types: ClassVar[Mapping[str, tuple[type, int]]]
    """The stored type of each table, and the number of axes of an utterance's array."""
    has_timing: ClassVar[bool] = True

    def __init__(self, config: MethodConfig) -> None:
        self.config = config

    def convert_tables(self, tables: Tables, shard: Shard) -> dict[str, RaggedArray]:
        """Return a method's `tables` in their stored types, refusing any that break the contract."""
        if not isinstance(tables, Mapping) or set(tables) != set(self.table_types):
            raise self._make_error(f"a dictionary with the keys {', '.join(self.table_types)}")
        converted = {}
        for name, (dtype, axis_count) in self.table_types.items():
            table = tables[name]
            if len(table) != shard.utterance_count:
                raise self._make_error(
                    f"'{name}' with one array for each of {shard.utterance_count} utterances, not {len(table)}"
                )
            if not isinstance(table, RaggedArray):
                table = RaggedArray.from_arrays(map(np.atleast_1d, table))
            if (shape := table.values.shape) and len(shape) != axis_count:
                raise self._make_error(
                    f"'{name}' as arrays with ndim {axis_count}, not {len(shape)}"
                )
            values: Array = table.values.astype(dtype, copy=False)
            if dtype is np.int32 and not np.array_equal(values, table.values):
                raise self._make_error(f"'{name}' as integers")
            if dtype is np.float32 and not np.isfinite(values).all():
                raise self._make_error(f"'{name}' without NaN or infinite values")
            converted[name] = table.with_values(values)
        self.validate_tables(converted, shard)
        return converted

    def validate_tables(self, tables: dict[str, RaggedArray], shard: Shard) -> None:
        """Refuse `tables` whose values later stages could not use."""

    def summarize_shard(self, tables: dict[str, RaggedArray], shard: Shard) -> ArrayDict:
        """Return what `complete_metadata` needs to know about one shard."""
        return {}

    def complete_metadata(
        self, metadata: OutputMetadata, summaries: list[ArrayDict], corpus: UtteranceTable
    ) -> None:
        """Add to `metadata` what follows from the `summaries` of all shards, and log it."""

    def _make_error(self, expectation: str) -> Failure:
        method = f"the {self.config.stage.name} method '{self.config.method_name}'"
        return Failure(f"{method} must return {expectation} from transform_shard")


class _FeaturesContract(StageContract):
    table_types: ClassVar = {"feats": (np.float32, 2)}
    config: FeaturesConfig

    def validate_tables(self, tables: dict[str, RaggedArray], shard: Shard) -> None:
        if not tables["feats"].lengths.all():
            raise self._make_error("at least one frame for every utterance")

    def summarize_shard(self, tables: dict[str, RaggedArray], shard: Shard) -> ArrayDict:
        frames = tables["feats"]
        if not self.config.cmvn:
            return {"frame_counts": frames.lengths}
        speakers, speaker_indices = np.unique(shard.speakers, return_inverse=True)
        statistics = np.zeros((len(speakers), 2, frames.values.shape[1] + 1))
        for index, utterance_frames in zip(speaker_indices, frames, strict=True):
            statistics[index] += compute_cmvn_statistics(utterance_frames)
        return {"frame_counts": frames.lengths, "speakers": speakers, "statistics": statistics}

    def complete_metadata(
        self, metadata: OutputMetadata, summaries: list[ArrayDict], corpus: UtteranceTable
    ) -> None:
        metadata.frame_counts = _concatenate_field(summaries, "frame_counts")
        if self.config.cmvn:
            speaker_count = len(corpus.utterances.label_names)
            statistics = np.zeros((speaker_count, *summaries[0]["statistics"].shape[1:]))
            for summary in summaries:
                statistics[summary["speakers"]] += summary["statistics"]
            metadata.cmvn_statistics = statistics


class _VqContract(StageContract):
    table_types: ClassVar = {"codes": (np.int32, 1)}


class _BoundarinessContract(StageContract):
    table_types: ClassVar = {"boundariness": (np.float32, 1)}

    def validate_tables(self, tables: dict[str, RaggedArray], shard: Shard) -> None:
        scores, first_input = tables["boundariness"], self.config.get_input_names()[0]
        expected = scores.lengths
        if first_input.endswith("feats"):  # whose timing the table takes
            frame_counts = shard.source.get_input(first_input).frame_counts[shard.utterance_slice]
            expected = frame_counts * getattr(self.config, "scores_per_frame", 1)
        if not np.array_equal(scores.lengths, expected):
            raise self._make_error("a value before every frame, the first included,")


class _SegmentationContract(StageContract):
    table_types: ClassVar = {"boundaries": (np.int32, 1), "kept": (np.int32, 1)}

    def validate_tables(self, tables: dict[str, RaggedArray], shard: Shard) -> None:
        boundaries = tables["boundaries"]
        if (
            boundaries.lengths.min() < 2
            or boundaries.values[boundaries.offsets[:-1]].any()
            or _compute_segment_lengths(boundaries).min() <= 0
        ):
            raise self._make_error("'boundaries' that rise from 0 to the number of frames")
        if not np.array_equal(tables["kept"].lengths, boundaries.lengths - 1):
            raise self._make_error("'kept' with one value for each segment between the boundaries")

    def summarize_shard(self, tables: dict[str, RaggedArray], shard: Shard) -> ArrayDict:
        lengths, kept = _compute_segment_lengths(tables["boundaries"]), tables["kept"].values
        return {"totals": np.array([kept.sum(), lengths @ kept, lengths.sum()])}

    def complete_metadata(
        self, metadata: OutputMetadata, summaries: list[ArrayDict], corpus: UtteranceTable
    ) -> None:
        assert metadata.timing
        segment_count, kept_frames, all_frames = sum(summary["totals"] for summary in summaries)  # type: ignore[misc]
        log.info(
            "%d segments of %.0f ms on average cover %.0f%% of the speech",
            segment_count,
            1000 * metadata.timing.frame_shift * kept_frames / max(segment_count, 1),
            100 * kept_frames / all_frames,
        )


class _ClusteringContract(StageContract):
    table_types: ClassVar = {"segments": (np.float32, 2), "classes": (np.int32, 1)}
    has_timing = False

    def validate_tables(self, tables: dict[str, RaggedArray], shard: Shard) -> None:
        segments, classes = tables["segments"], tables["classes"]
        if (
            not np.array_equal(segments.lengths, classes.lengths)
            or classes.values.min(initial=0) < 0
        ):
            raise self._make_error("'classes' with a non-negative integer for each of 'segments'")
        spans, durations = segments.values, shard.durations[segments.utterance_indices]
        if spans.shape[1] != 2 or not np.all(
            (spans[:, 0] >= 0) & (spans[:, 0] < spans[:, 1]) & (spans[:, 1] < durations + 1e-3)
        ):
            raise self._make_error(
                "'segments' as rows of start and end, in seconds within the utterance,"
            )

    def summarize_shard(self, tables: dict[str, RaggedArray], shard: Shard) -> ArrayDict:
        segments = tables["segments"]
        utterance_indices = shard.utterance_slice.start + segments.utterance_indices
        return Tokens(utterance_indices, segments.values, tables["classes"].values)._asdict()

    def complete_metadata(
        self, metadata: OutputMetadata, summaries: list[ArrayDict], corpus: UtteranceTable
    ) -> None:
        tokens = Tokens(*(_concatenate_field(summaries, name) for name in Tokens._fields))
        metadata.tokens = tokens.to_intervals(corpus.utterances)
        log.info("%d tokens in %d classes", len(tokens.classes), len(np.unique(tokens.classes)))
        utterance_count = len(corpus.utterance_ids)
        if len(indices := np.setdiff1d(np.arange(utterance_count), tokens.utterance_indices)):
            names = format_truncated_list((corpus.utterance_ids[index] for index in indices), 3)
            log.info("%d of %d utterances have no token: %s", len(indices), utterance_count, names)


class _SpellingContract(_ClusteringContract):
    """The contract of a method that learns from transcripts; see `segment.spelling.tables`."""

    table_types: ClassVar = _ClusteringContract.table_types | {
        "spellings": (np.float32, 2),
        "letters": (np.float32, 2),
        "letter_features": (np.float32, 2),
    }


def create_contract(config: MethodConfig) -> StageContract:
    """Return the contract of the method that `config` configures."""
    if config.spells_tokens:
        return _SpellingContract(config)
    return _STAGE_CONTRACTS[config.stage.name](config)


_STAGE_CONTRACTS: dict[str, type[StageContract]] = {
    "features": _FeaturesContract,
    "vq": _VqContract,
    "boundariness": _BoundarinessContract,
    "segmentation": _SegmentationContract,
    "clustering": _ClusteringContract,
}


def _concatenate_field(summaries: list[ArrayDict], name: str) -> Array:
    return np.concatenate([summary[name] for summary in summaries])


def _compute_segment_lengths(boundaries: RaggedArray) -> IntArray:
    return np.asarray(np.diff(boundaries.values), np.int64)[boundaries.positions[1:] > 0]
