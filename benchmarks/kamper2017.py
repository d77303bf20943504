"""Kamper et al.'s systems, compared with the original implementations' results on CMU Arctic."""

import gzip
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.timing import rescale_reference_time, sum_cpu_seconds, time_call
from benchmarks.workspace import Workspace
from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.io.datadir import DataDir
from segment.numerics.pca import fit_pca
from segment.segmentation.neighbours import (
    INDEX_DIMENSION,
    create_window_index,
    embed_windows,
    project_windows,
)

_ORIGINAL_SECONDS = {"eskmeans": 90, "besgmm": 403, "jhu-plp": 1000}
_ORIGINAL_COVERAGE = 0.823


def benchmark_eskmeans(workspace: Workspace) -> Iterator[str]:
    """Time stage 5: reading the features, embedding, training and writing the results."""
    runs = (workspace.run_systems("eskmeans", redo_stage=5) for _ in range(3))
    yield _format_comparison(workspace, "eskmeans", min(sum_cpu_seconds(run, 5) for run in runs))


def benchmark_besgmm(workspace: Workspace, speaker: str, landmarks_path: Path) -> Iterator[str]:
    """Time stage 5 on `speaker`. Each line of `landmarks_path` has a recording and its times."""
    data = workspace.prepare_corpus()
    subset = _create_subset(workspace, speaker, data, data.utterances.match_labels(speaker))
    recordings = set((subset.corpus_directory / "utt2spk").read_text().split())
    with gzip.open(landmarks_path, "rt") as file:
        lines = [
            f"{recording} {start} {end} x\n"
            for recording, *times in map(str.split, file)
            if recording in recordings
            for start, end in pairwise(times)
        ]
    (path := subset.corpus_directory / "landmarks.txt").write_text("".join(lines))
    runs = (subset.run_systems("besgmm", {"boundaries": path}, redo_stage=5) for _ in range(2))
    yield _format_comparison(subset, "besgmm", min(sum_cpu_seconds(run, 5) for run in runs))


def benchmark_term_discovery(workspace: Workspace) -> Iterator[str]:
    """Time stages 4 and 5 of jhu-plp on a tenth, on all the speech, and at the original's coverage."""
    data = workspace.prepare_corpus()
    subset = _create_subset(workspace, "tenth", data, data.utterances.recordings % 10 == 0)
    runs = (subset.run_systems("jhu-plp", redo_stage=4) for _ in range(2))
    subset_seconds = min(sum_cpu_seconds(run, 4, 5) for run in runs)
    seconds = sum_cpu_seconds(workspace.run_systems("jhu-plp", redo_stage=4), 4, 5)
    yield f"default: {_format_comparison(workspace, 'jhu-plp', seconds)}"
    yield f"a tenth of the speech: {subset_seconds:.2f} s, ratio {seconds / subset_seconds:.0f}"
    for threshold in np.arange(2.7, 2, -0.05).round(2):
        experiment = workspace.run_systems("jhu-plp", {"clustering.threshold": threshold})
        if workspace.read_scores("jhu-plp")["coverage"] >= _ORIGINAL_COVERAGE:
            break
    seconds = sum_cpu_seconds(experiment, 4, 5)
    yield f"threshold {threshold}: {_format_comparison(workspace, 'jhu-plp', seconds)}"


def benchmark_neighbour_index(workspace: Workspace) -> Iterator[str]:
    """Compare the recall of each window's ten nearest neighbours: faiss and 64-bit LSH signatures."""
    workspace.run_systems("jhu-plp", last_stage=1)
    rng = np.random.default_rng(0)
    windows = embed_windows(workspace.load_features("jhu-plp"), width=30, stride=4)[1]
    vectors = project_windows(windows, *fit_pca(windows[::8], component_count=INDEX_DIMENSION))
    query_indices = rng.choice(len(vectors), 1000, replace=False)
    exact_neighbours = np.argsort(-(vectors[query_indices] @ vectors.T), axis=1)[:, 1:11]

    def search_with_faiss() -> IntArray:
        index = create_window_index(vectors[::8], expected_count=len(vectors), rng=rng)
        index.add(vectors)
        return np.asarray(index.search(vectors, 11)[1])[query_indices]

    for name, search in (
        ("faiss", search_with_faiss),
        ("signatures", lambda: _search_sorted_signatures(vectors, rng)[query_indices]),
    ):
        seconds, candidates = time_call(search, 1)
        recall = np.mean(list(map(np.isin, exact_neighbours, candidates)))
        yield f"{name}: {seconds:.1f} s for {len(vectors)} windows, recall {100 * recall:.0f}%"


def _search_sorted_signatures(vectors: FloatArray, rng: np.random.Generator) -> IntArray:
    """Return all candidates within a beam of 50 in 8 sort orders. Re-ranking is not included."""
    bits, candidates = vectors @ rng.standard_normal((vectors.shape[1], 64), np.float32) >= 0, []
    for _ in range(8):
        keys = np.ascontiguousarray(np.packbits(bits[:, rng.permutation(64)], axis=1)).view(">u8")
        order = np.argsort(keys[:, 0])
        candidates.append(order.take(np.argsort(order)[:, None] + np.arange(-25, 26), mode="clip"))
    return np.hstack(candidates)


def _format_comparison(workspace: Workspace, system_name: str, seconds: float) -> str:
    """Format `seconds`, the original implementation's rescaled time, and the system's scores."""
    original_seconds = rescale_reference_time(_ORIGINAL_SECONDS[system_name])
    scores = workspace.format_scores(system_name, ("ned", "coverage", "token_fscore"))
    return (
        f"{seconds:.2f} s; the original {original_seconds:.0f} s, "
        f"ratio {original_seconds / seconds:.0f}; {scores}"
    )


def _create_subset(
    workspace: Workspace, name: str, data: DataDir, utterance_mask: BoolArray
) -> Workspace:
    """Create the workspace `name` for the recordings that have an utterance in `utterance_mask`."""
    subset = Workspace(workspace.work_directory / name / "corpus", workspace.work_directory / name)
    subset.corpus_directory.mkdir(parents=True, exist_ok=True)
    speakers = {row[0]: row[3] for row in data.utterances.select_rows(utterance_mask).to_rows()}
    audio_paths = data.read_table("wav.scp")
    tables = {
        "audio.scp": [
            (recording, Path(audio_paths[recording]).absolute()) for recording in speakers
        ],
        "utt2spk": speakers.items(),
        "vad.txt": [row[:3] for row in data.utterances.to_rows()],
        **{
            file_name: map(str.split, (data.path / file_name).read_text().splitlines())
            for file_name in ("gold.phn", "gold.wrd")
        },
    }
    for file_name, rows in tables.items():
        lines = (" ".join(map(str, row)) + "\n" for row in rows if row[0] in speakers)
        (subset.corpus_directory / file_name).write_text("".join(lines))
    return subset
