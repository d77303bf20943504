"""``segment search``: where a clip, a span of the corpus or a typed word is spoken."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import cache, cached_property, partial
from heapq import nsmallest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segment import SAMPLE_RATE
from segment.clustering.config import KMeansConfig, LexiconConfig, SpellerConfig
from segment.core.arrays import (
    ArrayDict,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    normalize_l2,
)
from segment.core.errors import InputError, make_unknown_name_error
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.core.registry import create_method
from segment.core.shards import Shard, ShardSource
from segment.core.spool import ArraySpool
from segment.core.stages import AUDIO
from segment.core.timing import FrameTiming
from segment.core.utterances import UtteranceTable
from segment.features.config import FeaturesConfig
from segment.features.transforms import apply_cmvn
from segment.io.datadir import DataDir
from segment.io.names import RecordingIdResolver
from segment.io.npy_cache import map_checked_matrix, write_checked_matrix
from segment.pipeline.archives import ArchiveOutput
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.manifest import MANIFEST_NAME, read_manifest
from segment.pipeline.plugins import find_method
from segment.pipeline.staleness import validate_trained_system
from segment.pipeline.trained import list_trained_systems, migrate_output
from segment.report.system_reader import open_features
from segment.spelling.tables import Spellings
from segment.spelling.text_search import TextIndex

log = logging.getLogger(__name__)

MIN_QUERY_SECONDS, MAX_QUERY_SECONDS = 0.1, 10.0
_CLIP_WARP_INDICES = (6, 3, 9)  # a clip is too short to estimate its warp, so these are tried
_CLIP_SPEAKER_COUNT = 2  # the corpus's speakers whose normalisation is also tried
_RANKED_HIT_COUNT = 10  # the hits by which one normalisation of a clip is compared with another
_DEFAULT_SYSTEMS = ("words", "words-pretrained", "words-semisupervised")
_LEARNING_METHODS = {each.method_name for each in (LexiconConfig, KMeansConfig, SpellerConfig)}
_NO_SPELLER_MESSAGE = (
    "--text needs a system that spells; run --systems words-semisupervised with --transcripts first"
)
_MIN_TRIM_SAMPLES = round(0.15 * SAMPLE_RATE)


class Hit(NamedTuple):
    """A span of a recording, in seconds, and its similarity to the query, which is at most 1."""

    recording: str
    start: float
    end: float
    score: float


class SearchIndex:
    """The features that a system has learned in stage 5, or else those of its stage 1.

    They are computed on first use, and stored.
    """

    def __init__(
        self,
        work_directory: Path,
        system_name: str | None = None,
        experiment_name: str | None = None,
        *,
        by_text: bool = False,
        data: DataDir | None = None,
    ) -> None:
        """Open a system of a recipe, or of the output directory of ``segment apply``.

        With `by_text`, the default system is the first that spells. A caller that gives the
        system's `data` has checked that it fits, and accepts a system that a run would find stale.
        """
        layout = ExperimentLayout.find_in(work_directory, experiment_name)
        system_name = system_name or _find_default_system(layout, by_text)
        manifest = read_manifest(directory := layout.get_role_link(system_name, "clustering"))
        if (directory / MANIFEST_NAME).exists() and not manifest:
            raise InputError(f"{directory / MANIFEST_NAME} is corrupt; run the recipe again first")
        if not manifest:
            kind = f"system that has finished stage 5 in {layout.path}"
            raise make_unknown_name_error(kind, system_name, list_trained_systems(layout))
        if data is None:
            validate_trained_system(
                work_directory, experiment_name, system_name, allow_new_files=False
            )
        self.data = data or DataDir.read(layout.find_data_directory())
        self._clustering = ArchiveOutput(directory, self.data)
        self._config, self._model_arrays = migrate_output(
            "clustering", manifest.cache_key, self._clustering.model_arrays
        )
        self._inputs = {
            role: ArchiveOutput(layout.get_output_directory(name), self.data)
            for role, (name, _) in manifest.cache_key["inputs"].items()
        }
        self._features = open_features(layout, self.data, system_name)
        self._has_encoder = manifest.cache_key["method"] in _LEARNING_METHODS
        self._path = layout.search_directory / f"{system_name}.{manifest.digest}.npy"

    def search_span(self, recording: str, start: float, end: float, *, hit_count: int) -> list[Hit]:
        """Search for the speech from `start` to `end` of `recording`, leaving out that span itself."""
        names = self.data.read_recording_names()
        if (recording_id := RecordingIdResolver(names)(recording)) is None:
            raise make_unknown_name_error("recording", recording, names)
        hits = self.search_frames(self.read_span(recording_id, start, end), hit_count=hit_count + 3)
        return [
            hit
            for hit in hits
            if hit.recording != recording_id or hit.end <= start or end <= hit.start
        ][:hit_count]

    def read_span(self, recording_id: str, start: float, end: float) -> FloatArray:
        """Return the indexed frames of a span, as a query for `search_frames`."""
        if not MIN_QUERY_SECONDS - 1e-9 <= end - start <= MAX_QUERY_SECONDS:
            raise InputError(
                f"a span must last {MIN_QUERY_SECONDS} to {MAX_QUERY_SECONDS:g} s, not {end - start:g}"
            )
        if len(rows := self._find_span_rows(recording_id, start, end)) < 2:
            raise InputError(
                f"{recording_id} has no speech from {start:g} to {end:g} s; see data/segments"
            )
        return np.array(self._unit_frames.values[rows])

    def has_same_features(self, other: "SearchIndex") -> bool:
        """Return whether the frames of `other` can be searched for here."""
        own_arrays, other_arrays = self._model_arrays, other._model_arrays
        return (
            self._features.directory.name == other._features.directory.name
            and own_arrays.keys() == other_arrays.keys()
            and all(np.array_equal(own_arrays[key], other_arrays[key]) for key in own_arrays)
        )

    def search_clip(self, path: Path, *, hit_count: int) -> list[Hit]:
        """Search for the speech in the audio file `path`."""
        results = [
            self.search_frames(query, hit_count=max(hit_count, _RANKED_HIT_COUNT))
            for query in self._encode_clip(_read_clip(path))
        ]
        best_hits = max(
            results, key=lambda hits: sum(hit.score for hit in hits[:_RANKED_HIT_COUNT])
        )
        return best_hits[:hit_count]

    def search_text(self, text: str, *, hit_count: int) -> list[Hit]:
        """Search the untranscribed speech for the word or phrase `text`."""
        if not self._config.spells_tokens:
            raise InputError(_NO_SPELLER_MESSAGE)
        hits, scores = self._text_index.find_text(text, hit_count)
        return [
            Hit(*row[:3], score) for row, score in zip(hits.to_rows(), scores.tolist(), strict=True)
        ]

    @cached_property
    def _text_index(self) -> TextIndex:
        spellings = Spellings.read(self._clustering, self.data)
        shards = [
            self._clustering.load_table("letter_features", i) for i in self.data.shard_indices
        ]
        return TextIndex(
            spellings, RaggedArray.concatenate_utterances(shards).values[spellings.letter_rows]
        )

    def _find_span_rows(self, recording_id: str, start: float, end: float) -> IntArray:
        """Return the rows of the index whose frames are centred in the span."""
        utterances, timing, offsets = (
            self.data.utterances,
            self._features.timing,
            self._unit_frames.offsets,
        )
        indices = np.flatnonzero(
            np.array(utterances.recording_names)[utterances.recordings] == recording_id
        )
        first_rows, end_rows = offsets[indices], offsets[indices + 1]
        rows = RaggedArray(
            concatenate_ranges(first_rows, end_rows), compute_offsets(end_rows - first_rows)
        )
        first_centres = (utterances.starts + timing.first_centres)[indices]
        times = FrameTiming(timing.frame_shift, first_centres).compute_frame_centres(rows).values
        return rows.values[(start <= times) & (times < end)]

    def search_frames(self, query: FloatArray, *, hit_count: int) -> list[Hit]:
        """Search for `query`, of shape (n_frames, n_dims) in the features of the index."""
        from segment.numerics.subsequence_dtw import find_subsequence_matches

        frames, utterances, timing = self._unit_frames, self.data.utterances, self._features.timing
        first_rows, end_rows, scores = find_subsequence_matches(
            query, frames, match_count=hit_count
        )
        if not len(scores):
            return []
        indices = np.searchsorted(frames.offsets, first_rows, "right") - 1
        spans = np.stack([first_rows, end_rows], axis=1) - frames.offsets[indices, None]
        hit_timing = FrameTiming(timing.frame_shift, timing.first_centres[indices])
        times = hit_timing.convert_boundaries_to_seconds(RaggedArray.from_arrays(spans)).values
        times = times.reshape(-1, 2).T.clip(0, self.data.durations[indices])
        starts, ends = (utterances.starts[indices] + times).round(3).tolist()
        names = [utterances.recording_names[index] for index in utterances.recordings[indices]]
        return list(map(Hit, names, starts, ends, scores.tolist()))

    def _encode_clip(self, samples: IntArray) -> Iterator[FloatArray]:
        """Yield the learned features of `samples` under each hypothesis about their speaker."""
        method, model = self._load_method()
        for frames in self._normalize_clip(samples):
            shift = self._features.timing.frame_shift
            yield method.encode_clip(model, frames, shift) if self._has_encoder else frames

    def _normalize_clip(self, samples: IntArray) -> Iterator[FloatArray]:
        """Yield the frames as an average speaker's at the clip's level, then as the likeliest speakers'."""
        features, config = self._features, self._read_features_config()
        model_arrays = features.model_arrays
        speaker_warps = model_arrays.get("warps")

        @cache
        def compute_frames(warp_index: int | None) -> FloatArray:
            warp = {} if warp_index is None else {"warps": np.array([warp_index])}
            return _compute_clip_features(samples, config, model_arrays | warp)

        for warp_index in [None] if speaker_warps is None else _CLIP_WARP_INDICES:
            frames = compute_frames(warp_index) - features.feature_means
            frames /= np.maximum(features.feature_deviations, 1e-6)
            if config.has_energy_dimension:
                frames[:, 0] -= frames[:, 0].mean()
            yield frames
        if (statistics := features.cmvn_statistics) is not None:
            warp_indices = (
                [None] * len(statistics) if speaker_warps is None else speaker_warps.tolist()
            )
            hypotheses = (
                apply_cmvn(
                    RaggedArray.from_arrays([compute_frames(warp)]),
                    each[None],
                    np.zeros(1, np.int64),
                ).values
                for warp, each in zip(warp_indices, statistics, strict=True)
            )
            yield from nsmallest(
                _CLIP_SPEAKER_COUNT,
                hypotheses,
                key=lambda frames: np.square(frames.mean(axis=0)).sum(),
            )

    def _read_features_config(self) -> FeaturesConfig:
        manifest = read_manifest(self._features.directory)
        assert manifest
        config = find_method("features", manifest.cache_key["method"])(
            **manifest.cache_key["options"]
        )
        assert isinstance(config, FeaturesConfig)
        if AUDIO not in config.get_input_names():
            raise InputError(
                "this system's features came from --feats, so it cannot take a clip; "
                "give a recording, a start and an end"
            )
        return config

    @cached_property
    def _unit_frames(self) -> RaggedArray:
        offsets = compute_offsets(self._features.frame_counts)
        if (frames := map_checked_matrix(self._path, offsets[-1])) is None:
            self._write_index()
            frames = np.load(self._path, mmap_mode="r")
        return RaggedArray(frames, offsets)

    def _load_method(self) -> tuple[Any, Any]:
        """Return stage 5's method and model. One that learns features has `encode_shard` and `encode_clip`."""
        method = create_method(self._config)
        return method, method.model_type.from_arrays(self._model_arrays)

    def _write_index(self) -> None:
        reason = f"{self._path} is incomplete" if self._path.exists() else "that is needed once"
        log.info("indexing the speech, since %s", reason)
        method, model = self._load_method()
        shards = ShardSource(self.data, self._inputs | {"feats": self._features})
        load_frames = (
            partial(method.encode_shard, model) if self._has_encoder else Shard.load_features
        )
        blocks = (normalize_l2(load_frames(shard).values) for shard in shards)
        dimension = (model if self._has_encoder else self._features).feature_dimension
        self._path.parent.mkdir(exist_ok=True)
        write_checked_matrix(
            self._path, (int(self._features.frame_counts.sum()), dimension), blocks
        )
        for path in self._path.parent.glob(
            f"{self._path.name.split('.')[0]}.{16 * '[0-9a-f]'}.npy"
        ):
            if path != self._path:
                path.unlink()


def choose_search_system(layout: ExperimentLayout, *preferred_names: str) -> str:
    """Return the first trained system that learns features, or else the first of any kind."""
    trained_names = list_trained_systems(layout)
    names = [name for name in (*preferred_names, *_DEFAULT_SYSTEMS) if name in trained_names]
    names += trained_names
    return min(names, key=lambda name: _read_method_name(layout, name) not in _LEARNING_METHODS)


def _find_default_system(layout: ExperimentLayout, by_text: bool) -> str:
    if not by_text:
        return choose_search_system(layout)
    for name in layout.list_trained_systems():
        if _read_method_name(layout, name) == SpellerConfig.method_name:
            return name
    raise InputError(_NO_SPELLER_MESSAGE)


def _read_method_name(layout: ExperimentLayout, system_name: str) -> str | None:
    manifest = read_manifest(layout.get_role_link(system_name, "clustering"))
    return manifest.cache_key["method"] if manifest else None


def _compute_clip_features(
    samples: IntArray, config: FeaturesConfig, model_arrays: ArrayDict
) -> FloatArray:
    """Apply the features method of `config` to int16 `samples`, as a corpus of one utterance."""
    from segment.corpus.in_memory import SpooledAudio

    method = create_method(config)
    corpus = UtteranceTable(
        ["clip"], Intervals.from_rows([("clip", 0, len(samples) / SAMPLE_RATE, "")])
    )
    with closing(ArraySpool()) as spool:
        shards = ShardSource(
            corpus, {}, audio=SpooledAudio(spool, {"clip": spool.append_array(samples)})
        )
        tables = method.transform_shard(
            method.model_type.from_arrays(model_arrays), shards.load_shard(0)
        )
    return np.asarray(tables["feats"][0], np.float32)


def _read_clip(path: Path) -> IntArray:
    """Read the int16 samples of a clip, without the silence before and after its speech."""
    from segment.corpus.vad import compute_levels, detect_speech
    from segment.io.audio import read_audio, read_header_duration

    if read_header_duration(path) > 3 * MAX_QUERY_SECONDS:
        raise InputError(f"{path} is too long; cut out a clip of at most {MAX_QUERY_SECONDS:g} s")
    samples = read_audio(path)
    spans = detect_speech(compute_levels(samples)) or [(0, len(samples) / SAMPLE_RATE)]
    # A tightly cut clip has no noise for the VAD to compare with, so short quiet ends count as speech.
    first, last = round(spans[0][0] * SAMPLE_RATE), round(spans[-1][1] * SAMPLE_RATE)
    samples = samples[
        first if first > _MIN_TRIM_SAMPLES else 0 : last
        if len(samples) - last > _MIN_TRIM_SAMPLES
        else None
    ]
    if (
        not samples.any()
        or not MIN_QUERY_SECONDS <= len(samples) / SAMPLE_RATE <= MAX_QUERY_SECONDS
    ):
        raise InputError(
            f"{path} must hold {MIN_QUERY_SECONDS} to {MAX_QUERY_SECONDS:g} s of speech; cut another clip"
        )
    return samples
