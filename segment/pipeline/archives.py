"""An output as a directory of Kaldi archives, and the audio of a data directory."""

from functools import cached_property
from pathlib import Path

import numpy as np

from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.errors import Failure
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.core.utterances import UtteranceTable
from segment.io.archive import read_archive, read_ragged_archive, write_archive
from segment.io.classes import write_classes
from segment.io.files import make_recipe_relative, write_text
from segment.io.npz import read_arrays, write_arrays
from segment.io.tables import read_script, write_table
from segment.pipeline.layout import MODEL_NAME, RESULT_NAMES
from segment.pipeline.outputs import FIRST_CENTRE_FORMAT, FRAME_SHIFT_FORMAT, Output, OutputMetadata
from segment.pipeline.store import STAGING_SUFFIX

_OFFSETS_SUFFIX = ".offsets"


class ArchiveOutput(Output):
    """The table NAME is NAME.scp, which points into one archive NAME.N.ark for each shard."""

    def __init__(self, directory: Path, corpus: UtteranceTable) -> None:
        super().__init__(corpus)
        self.directory = directory

    def get_archive_path(self, table_name: str, shard_index: int) -> Path:
        """Return the file that holds one shard of a table."""
        return _get_archive_path(self.directory, table_name, shard_index)

    def load_table(self, table_name: str, shard_index: int) -> RaggedArray:
        path = self.get_archive_path(table_name, shard_index)
        if (table := read_ragged_archive(path, self._get_utterance_ids(shard_index))) is None:
            raise Failure(
                f"{path} holds other utterances than its shard; redo its stage with --stage"
            )
        return table

    @cached_property
    def model_arrays(self) -> ArrayDict:  # type: ignore[override]
        """The arrays of the fitted model."""
        return read_model_arrays(self.directory)

    @cached_property
    def timing(self) -> FrameTiming:  # type: ignore[override]
        """The timing of the frames that the tables count."""
        centres = np.array(self._read_utterance_table("utt2first_centre"), float)
        return FrameTiming(_read_frame_shift(self.directory), centres)

    @cached_property
    def frame_counts(self) -> IntArray:  # type: ignore[override]
        """Each utterance's number of feature frames."""
        return np.array(self._read_utterance_table("utt2num_frames"), np.int64)

    @cached_property
    def cmvn_statistics(self) -> FloatArray | None:  # type: ignore[override]
        """Each speaker's CMVN statistics, if the features are to be normalised."""
        if not (path := self.directory / "cmvn.ark").exists():
            return None
        return np.stack([statistics for _, _, statistics in read_archive(path)])

    @cached_property
    def feature_dimension(self) -> int:  # type: ignore[override]
        """The number of columns of the features."""
        return int(read_frame_format(self.directory)["dims"])

    def write_shard(self, shard_index: int, tables: dict[str, RaggedArray]) -> ArrayDict:
        utterance_ids = self._get_utterance_ids(shard_index)
        return {
            name + _OFFSETS_SUFFIX: np.array(
                write_archive(self.get_archive_path(name, shard_index), utterance_ids, [table])
            )
            for name, table in tables.items()
        }

    def finish_writing(self, metadata: OutputMetadata, shard_results: list[ArrayDict]) -> None:
        directory, speakers = self.directory, self.corpus.utterances.label_names
        for key in filter(lambda key: key.endswith(_OFFSETS_SUFFIX), shard_results[0]):
            name = key.removesuffix(_OFFSETS_SUFFIX)
            entries = [
                entry
                for index, result in enumerate(shard_results)
                for entry in self._format_entries(
                    self.get_archive_path(name, index), result[key].tolist()
                )
            ]
            self._write_utterance_table(f"{name}.scp", entries)
        if metadata.model_arrays:
            write_arrays(directory / MODEL_NAME, metadata.model_arrays)
        for name, values in metadata.speaker_tables.items():
            write_table(directory / name, dict(zip(speakers, values, strict=True)))
        if timing := metadata.timing:
            write_text(directory / "frame_shift", f"{timing.frame_shift:{FRAME_SHIFT_FORMAT}}\n")
            centres = [format(each, FIRST_CENTRE_FORMAT) for each in timing.first_centres.tolist()]
            self._write_utterance_table("utt2first_centre", centres)
        if metadata.frame_counts is not None:
            self._write_utterance_table("utt2num_frames", metadata.frame_counts.tolist())
        if metadata.cmvn_statistics is not None:
            table = RaggedArray.from_arrays(metadata.cmvn_statistics)
            offsets = write_archive(directory / "cmvn.ark", speakers, [table])
            entries = self._format_entries(directory / "cmvn.ark", offsets)
            write_table(directory / "cmvn.scp", dict(zip(speakers, entries, strict=True)))
        if metadata.tokens is not None:
            write_classes(directory / RESULT_NAMES["clustering"], metadata.tokens)

    def _get_utterance_ids(self, shard_index: int) -> list[str]:
        return self.corpus.utterance_ids[self.corpus.get_shard_slice(shard_index)]

    def _read_utterance_table(self, name: str) -> list[str]:
        values = read_script(self.directory / name)
        return [values[utterance_id] for utterance_id in self.corpus.utterance_ids]

    def _write_utterance_table(self, name: str, values: list[str]) -> None:
        write_table(
            self.directory / name, dict(zip(self.corpus.utterance_ids, values, strict=True))
        )

    def _format_entries(self, archive_path: Path, offsets: list[int]) -> list[str]:
        """Return scp entries that are valid from the recipe's directory once the output is committed."""
        directory = str(self.directory).removesuffix(STAGING_SUFFIX)
        path = make_recipe_relative(f"{directory}/{archive_path.name}")
        return [f"{path}:{offset}" for offset in offsets]


def read_model_arrays(directory: Path) -> ArrayDict:
    """Read the model of the output in `directory`, which is empty if the method fits none."""
    return read_arrays(path) if (path := directory / MODEL_NAME).exists() else {}


def read_frame_format(directory: Path) -> dict[str, float]:
    """Read the `Output.frame_format` of the features in `directory`, without their corpus."""
    _, _, first_matrix = next(read_archive(_get_archive_path(directory, "feats", 0)))
    return {"dims": first_matrix.shape[1], "shift": _read_frame_shift(directory)}


def _get_archive_path(directory: Path, table_name: str, shard_index: int) -> Path:
    return directory / f"{table_name}.{shard_index + 1}.ark"


def _read_frame_shift(directory: Path) -> float:
    return float((directory / "frame_shift").read_text())
