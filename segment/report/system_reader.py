"""Reading a finished system through its links: scores, options, times, features and boundariness."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from segment.core.arrays import FloatArray, IntArray, compute_offsets
from segment.core.ragged import RaggedArray
from segment.core.registry import REGISTERED_METHODS
from segment.core.stages import FEATURES_STAGE, REPORT_STAGE, ROLE_STAGES, STAGES, STAGES_BY_NAME
from segment.core.timing import FrameTiming
from segment.features.transforms import apply_cmvn
from segment.io.archive import read_archive
from segment.io.datadir import DataDir
from segment.io.files import read_json, read_text
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.data_state import DataState
from segment.pipeline.layout import RESULT_NAMES, ExperimentLayout
from segment.pipeline.manifest import CacheKey, read_manifest
from segment.report.run import OutputSummary, RunSummary, SystemSummary

_STAGE_LABELS = {
    stage: f"{stage.number} {stage.title}"
    for stage in STAGES[FEATURES_STAGE.number : REPORT_STAGE.number]
}
_GENERIC_DIRECTORY_NAMES = ("audio", "corpus", "data", "wav")  # the parent names the corpus better


class FeatureArchives(ArchiveOutput):
    """A `FeatureReader` on the output of stage 1."""

    def read_frames(self, utterance_indices: IntArray, times: FloatArray) -> FloatArray:
        """Read the normalised frames nearest to `times`, without reading those between."""
        corpus, timing = self.corpus, self.timing
        frames = np.empty((*times.shape, self.feature_dimension), np.float32)
        positions = (times - timing.first_centres[utterance_indices, None]) / timing.frame_shift
        frame_indices = np.rint(positions).astype(np.int64)
        requests = RaggedArray.from_groups(
            np.arange(len(utterance_indices)), utterance_indices, len(corpus.utterance_ids)
        )
        for shard_index in corpus.find_shards_containing(requests.lengths > 0):
            records = read_archive(self.get_archive_path("feats", shard_index))
            for index, (_, _, matrix) in enumerate(
                records, corpus.get_shard_slice(shard_index).start
            ):
                if len(rows := requests[index]):
                    frames[rows] = matrix.take(frame_indices[rows], axis=0, mode="clip")
        if self.cmvn_statistics is not None:
            speakers = corpus.utterances.labels[utterance_indices]
            order = np.argsort(speakers, kind="stable")
            by_speaker = RaggedArray(frames[order], compute_offsets(np.bincount(speakers)))
            frames[order] = apply_cmvn(
                by_speaker, self.cmvn_statistics, np.arange(len(by_speaker))
            ).values
        return frames


class _BoundarinessArchives(ArchiveOutput):
    def read_curve(self, utterance_index: int) -> tuple[FloatArray, FloatArray]:
        """Return times in seconds from the utterance's start, and the boundariness at each."""
        shard_index = int(np.searchsorted(self.corpus.shard_offsets, utterance_index, "right")) - 1
        first_index = self.corpus.get_shard_slice(shard_index).start
        values = self.load_table("boundariness", shard_index)[utterance_index - first_index]
        timing = FrameTiming(self.timing.frame_shift, self.timing.first_centres[[utterance_index]])
        boundaries = RaggedArray.from_arrays([np.arange(len(values))])
        return timing.convert_boundaries_to_seconds(boundaries).values, values


def read_run_summary(
    layout: ExperimentLayout,
    data_state: DataState,
    data: DataDir,
    system_names: Sequence[str],
    command: str,
) -> RunSummary:
    """Read all that the report shows of the systems besides their tokens. Stage 6 is optional."""
    corpus = (note_path := data_state.gold_note_path).parent.absolute()
    title = corpus.parent.name if corpus.name.lower() in _GENERIC_DIRECTORY_NAMES else corpus.name
    cache_keys = {name: dict(_iterate_outputs(layout, name)) for name in system_names}
    use_counts = Counter(output_name for keys in cache_keys.values() for output_name in keys)
    times = layout.read_times()

    def summarize_system(name: str) -> SystemSummary:
        outputs = [
            OutputSummary(
                _STAGE_LABELS[STAGES_BY_NAME[output_name.split("/")[0]]],
                key["method"],
                _list_options(output_name.split("/")[0], key),
                times.get(output_name, {}).get("wall"),
                use_counts[output_name] > 1,
            )
            for output_name, key in cache_keys[name].items()
        ]
        link = layout.get_role_link(name, "boundariness")
        return SystemSummary(
            read_json(layout.get_role_link(name, "scoring") / RESULT_NAMES["scoring"]) or {},
            sorted(outputs, key=lambda output: output.stage),
            open_features(layout, data, name),
            _BoundarinessArchives(link.resolve(), data) if link.exists() else None,
        )

    systems = {name: summarize_system(name) for name in system_names}
    note = read_text(note_path).strip() if note_path.is_file() else ""
    return RunSummary(title or corpus.name, command, list(_STAGE_LABELS.values()), systems, note)


def open_features(layout: ExperimentLayout, data: DataDir, system_name: str) -> FeatureArchives:
    """Open the features that a system clustered, or if its method reads none, the first that it uses."""
    names = (name for name, _ in _iterate_outputs(layout, system_name))
    name = next(name for name in names if name.startswith(f"{FEATURES_STAGE.name}/"))
    return FeatureArchives(layout.get_output_directory(name), data)


def _iterate_outputs(layout: ExperimentLayout, system_name: str) -> Iterator[tuple[str, CacheKey]]:
    """Yield the name and cache key of each output of a system, and of all that these were made from."""
    roles = (role for role in ROLE_STAGES if layout.get_role_link(system_name, role).exists())
    names = [layout.resolve_output_name(system_name, role) for role in roles]
    for name in names:
        if manifest := read_manifest(layout.get_output_directory(name)):
            yield name, manifest.cache_key
            names += [
                each for each, _ in manifest.cache_key["inputs"].values() if each not in names
            ]


def _list_options(stage_name: str, cache_key: CacheKey) -> dict[str, Any]:
    """Return an output's recorded options, those that are recorded only if changed, and its seed."""
    config_type = REGISTERED_METHODS.get(stage_name, {}).get(cache_key["method"])
    is_current = config_type and config_type.version == cache_key["version"]
    defaults = (
        {each.name: each.default for each in fields(config_type)}
        if config_type and is_current
        else {}
    )
    seed = {} if cache_key["--seed"] is None else {"seed": cache_key["--seed"]}
    return defaults | cache_key["options"] | seed
