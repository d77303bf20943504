"""Term discovery as a method of stage 4: pairs of similar fragments anywhere in the corpus.

A match joins any two utterances, so frames are numbered through the whole corpus here.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from segment.core.arrays import (
    Array,
    ArrayDict,
    FloatArray,
    IntArray,
    compute_offsets,
    normalize_l2,
)
from segment.core.fit_context import FitContext
from segment.core.method import Tables
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.timing import convert_seconds_to_frames
from segment.features.reduction import PcaMethod, PcaModel
from segment.numerics.pca import fit_pca
from segment.segmentation.boundaries import (
    convert_boundaries_to_segments,
    convert_mask_to_boundaries,
)
from segment.segmentation.config import RepeatsConfig
from segment.segmentation.matches import fit_similarity_scale, grow_matches, rescore_matches
from segment.segmentation.neighbours import (
    INDEX_DIMENSION,
    INVERTED_LIST_SIZE,
    create_window_index,
    embed_windows,
    find_diagonal_seeds,
    find_neighbours,
    project_windows,
)

log = logging.getLogger(__name__)

_PCA_SAMPLE_WINDOWS = 20_000
_TRAINING_WINDOWS_PER_LIST = 32
_MIN_RUN_LENGTH = 3
_SHARDS_PER_BATCH = 32  # whose windows are held at once while the index is filled


@dataclass(frozen=True)
class MatchesModel(PcaModel):
    """The matches of a corpus.

    Attributes
    ----------
    matches : shape (n_matches, 4)
        The start and end frames of the earlier fragment, then of the later one.
    similarities : shape (n_matches,)
    offsets : shape (n_utterances + 1,)
        The first frame of each utterance.
    """

    matches: IntArray
    similarities: FloatArray
    offsets: IntArray


@dataclass(frozen=True)
class _WindowSpace(PcaModel):
    """The utterances' frame `offsets`, and the PCA that maps windows to the indexed vectors."""

    offsets: IntArray
    window_mean: FloatArray
    window_axes: FloatArray


class Repeats(PcaMethod[RepeatsConfig, MatchesModel]):
    """Finds seeds by a nearest-neighbour index of windows, and grows them into matches by DTW."""

    model_type = MatchesModel
    distributes_fit = True
    is_lightweight = True

    def fit(self, shards: ShardSource, context: FitContext) -> MatchesModel:
        pca_arrays = self.fit_reduction(shards, context).pca_arrays
        space = context.run_task(self.build_index, **pca_arrays)
        offsets = space["offsets"]
        if (scale := space.pop("scale", None)) is None:  # there are fewer than two windows
            no_matches = np.zeros((0, 4), np.int64), np.zeros(0, np.float32)
            return MatchesModel(*no_matches, offsets, **pca_arrays)
        results = context.map_shards(self.find_seeds, **space)
        self.release_value("index")
        seeds = np.concatenate([result["seeds"] for result in results])
        utterance_pairs = np.searchsorted(offsets, seeds[:, :2], "right") - 1
        order = np.lexsort((-seeds[:, 2], utterance_pairs[:, 1], utterance_pairs[:, 0]))
        splits = np.searchsorted(utterance_pairs[order, 0], shards.corpus.shard_offsets[1:-1])
        arguments = {
            index: {"seeds": shard_seeds, "offsets": offsets, "scale": scale}
            for index, shard_seeds in enumerate(np.split(seeds[order], splits))
        }
        grown = context.map_tasks(self.grow_seeds, arguments).values()
        matches = np.concatenate([result["matches"] for result in grown])
        similarities = np.concatenate([result["similarities"] for result in grown])
        log.info("%d seeds grew into %d matches", len(seeds), len(matches))
        return MatchesModel(matches, similarities, offsets, **pca_arrays)

    def build_index(
        self, shards: ShardSource, context: FitContext, _: int, **pca_arrays: Array
    ) -> ArrayDict:
        """Task: store all frames and an index of all windows in the scratch space.

        Returns the arrays of a `_WindowSpace` and the similarity `scale`; or only the `offsets`, if
        there are too few windows.
        """
        rng, pca = context.create_rng(), PcaModel.from_arrays(pca_arrays)
        window_count = max(shards.corpus.durations.sum() / self.config.stride, 1)
        probability = _PCA_SAMPLE_WINDOWS / window_count
        frame_counts, window_samples, frame_samples = [], [], []

        def iterate_unit_frames() -> Iterator[FloatArray]:
            for shard in shards:
                frames = pca.reduce_frames(shard.load_features())
                unit_frames, windows = (
                    normalize_l2(frames.values),
                    self._embed_windows(shard, frames)[1],
                )
                frame_counts.append(frames.lengths)
                window_samples.append(windows[rng.random(len(windows)) < probability])
                frame_samples.append(unit_frames[rng.random(len(unit_frames)) < probability])
                yield unit_frames

        context.scratch.save_blocks("frames", iterate_unit_frames())
        offsets = compute_offsets(np.concatenate(frame_counts))
        if len(window_sample := np.concatenate(window_samples)) < 2:
            return {"offsets": offsets}
        mean, axes = fit_pca(window_sample, component_count=INDEX_DIMENSION)
        space = _WindowSpace(offsets, mean, axes, **pca_arrays)
        context.scratch.save_blocks("index", [self._index_windows(shards, space, rng)])
        scale = fit_similarity_scale(np.concatenate(frame_samples), rng)
        return space.to_arrays() | {"scale": scale}

    def find_seeds(
        self, shards: ShardSource, context: FitContext, shard_index: int, **space_arrays: Array
    ) -> ArrayDict:
        """Task: look up a shard's windows, and return the runs of neighbours along a diagonal."""
        shard, space = shards.load_shard(shard_index), _WindowSpace.from_arrays(space_arrays)
        width, stride = self._get_window_frames(shard)
        index = self.load_once(
            "index", lambda: faiss.deserialize_index(context.scratch.map_array("index"))
        )
        pairs = find_neighbours(
            index,
            *self._load_queries(shard, space),
            neighbour_count=self.config.neighbours,
            min_distance=width,
            stride=stride,
        )
        return {"seeds": find_diagonal_seeds(*pairs, stride=stride, min_run_length=_MIN_RUN_LENGTH)}

    def grow_seeds(
        self,
        shards: ShardSource,
        context: FitContext,
        _: int,
        seeds: IntArray,
        offsets: IntArray,
        scale: FloatArray,
    ) -> ArrayDict:
        """Task: grow and rescore the `seeds` whose earlier fragment lies in one shard."""
        config, frame_shift = self.config, self.get_timing(shards).frame_shift
        frames = self.load_once("frames", lambda: context.scratch.map_array("frames"))
        matches = grow_matches(
            frames,
            offsets,
            seeds,
            scale,
            config.floor,
            config.patience / frame_shift,
            convert_seconds_to_frames(config.min_length, frame_shift),
            convert_seconds_to_frames(config.max_length, frame_shift),
        )
        return {"matches": matches, "similarities": rescore_matches(frames, matches, scale)}

    def transform_shard(self, model: MatchesModel, shard: Shard) -> Tables:
        """Put a boundary at both ends of every fragment, and keep what some fragment covers."""
        all_spans = self.load_once("spans", lambda: _sort_spans(model.matches))
        offsets = model.offsets[shard.utterance_slice.start : shard.utterance_slice.stop + 1]
        spans = all_spans[slice(*np.searchsorted(all_spans[:, 0], offsets[[0, -1]]))] - offsets[0]
        offsets = offsets - offsets[0]
        start_counts, end_counts = (
            np.bincount(frames, minlength=offsets[-1] + 1)[:-1] for frames in spans.T
        )
        boundaries = convert_mask_to_boundaries(RaggedArray(start_counts + end_counts > 0, offsets))
        segments = convert_boundaries_to_segments(boundaries)
        first_frames = segments.values[:, 0] + offsets[segments.utterance_indices]
        is_covered = np.cumsum(start_counts - end_counts)[first_frames] > 0
        return {"boundaries": boundaries, "kept": segments.with_values(is_covered)}

    def _index_windows(
        self, shards: ShardSource, space: _WindowSpace, rng: np.random.Generator
    ) -> Array:
        """Return the serialised faiss index of all windows."""
        stride, all_shards = INVERTED_LIST_SIZE // _TRAINING_WINDOWS_PER_LIST, list(shards)

        def sample_windows(shard: Shard) -> FloatArray:
            return self._load_queries(shard, space)[1][::stride].copy()

        def assign_windows(shard: Shard) -> tuple[FloatArray, IntArray, IntArray]:
            rows, vectors = self._load_queries(shard, space)
            return vectors, index.quantizer.assign(vectors, 1).ravel(), rows

        sample = np.concatenate(map_threads(sample_windows, all_shards))
        index = create_window_index(sample, expected_count=len(sample) * stride, rng=rng)
        for first in range(0, len(all_shards), _SHARDS_PER_BATCH):
            batch = all_shards[first : first + _SHARDS_PER_BATCH]
            for assignment in map_threads(assign_windows, batch):
                add_preassigned(index, *assignment)
        return np.asarray(faiss.serialize_index(index))

    def _get_window_frames(self, shard: Shard) -> tuple[int, int]:
        """Return the width and the stride of the windows, in frames."""
        frame_shift = shard.get_timing("feats").frame_shift
        return (
            convert_seconds_to_frames(self.config.window, frame_shift),
            convert_seconds_to_frames(self.config.stride, frame_shift),
        )

    def _embed_windows(self, shard: Shard, frames: RaggedArray) -> tuple[IntArray, FloatArray]:
        width, stride = self._get_window_frames(shard)
        return embed_windows(frames, width=width, stride=stride)

    def _load_queries(self, shard: Shard, space: _WindowSpace) -> tuple[IntArray, FloatArray]:
        """Return each window's centre frame in the corpus, and its vector in the index."""
        rows, windows = self._embed_windows(shard, space.reduce_frames(shard.load_features()))
        vectors = project_windows(windows, space.window_mean, space.window_axes)
        return rows + space.offsets[shard.utterance_slice.start], vectors


def _sort_spans(matches: IntArray) -> IntArray:
    spans = matches.reshape(-1, 2)
    return spans[np.argsort(spans[:, 0])]
