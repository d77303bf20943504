"""The array functions of stage 5, against a formula or the pipeline's methods."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.signal

from segment.clustering import cluster_histograms, embed_segments, fit_eskmeans
from segment.clustering.config import EsKMeansConfig, HistogramsConfig
from segment.clustering.methods.histograms import Histograms
from segment.clustering.methods.joint import EsKMeans
from segment.core.arrays import normalize_l2
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.core.timing import FrameTiming
from segment.segmentation.boundaries import convert_boundaries_to_segments
from tests.clustering.helpers import make_fit_context
from tests.helpers import make_random_frames

FRAME_SHIFT = 0.02
FRAMES = make_random_frames(np.random.default_rng(0), range(30, 90, 3), 4)
CODES = FRAMES.with_values(np.random.default_rng(0).integers(9, size=len(FRAMES.values)))
LANDMARKS = RaggedArray.from_arrays(np.r_[0:length:7, length] for length in FRAMES.lengths)
SEGMENTS = convert_boundaries_to_segments(LANDMARKS)


def run_method(method, seed):
    """Return the model and the tables of `method`, given the constants above as earlier stages."""
    tables = {
        "codes": CODES,
        "boundaries": LANDMARKS,
        "kept": SEGMENTS.with_values(np.ones(len(SEGMENTS.values), bool)),
    }
    stage_output = SimpleNamespace(
        timing=FrameTiming(FRAME_SHIFT, np.full(len(FRAMES), FRAME_SHIFT / 2)),
        feature_dimension=4,
        model_arrays={"codebook": np.zeros((9, 4))},
        load_table=lambda table_name, _: tables[table_name],
        load_features=lambda _: FRAMES,
    )
    inputs = dict.fromkeys(method.config.get_input_names(), stage_output)
    context = make_fit_context(FRAMES.lengths * FRAME_SHIFT, inputs, seed=seed)
    model = method.fit(context.shards, context)
    return model, method.transform_shard(model, context.shards.load_shard(0))


def test_embed_segments_matches_scipy_resample():
    frames, segments = FRAMES[0], [[0, 30], [4, 5], [2, 9]]
    expected = [scipy.signal.resample(frames[start:end], 6).ravel() for start, end in segments]
    actual = embed_segments(frames, segments, points=6)
    np.testing.assert_allclose(actual, normalize_l2(np.array(expected)), atol=1e-5)


def test_embed_segments_accepts_no_segments():
    assert embed_segments(FRAMES[0], []).shape == (0, 40)


@pytest.mark.parametrize("options", [{"classes": 6}, {"norm": "length", "max_segments": 50}])
def test_cluster_histograms_matches_pipeline(options):
    _, tables = run_method(Histograms(HistogramsConfig(**options)), seed=2)
    actual = cluster_histograms(list(CODES), list(SEGMENTS), seed=2, **options)
    np.testing.assert_equal(actual, list(tables["classes"]))


def test_cluster_histograms_accepts_utterance_without_segments():
    actual = cluster_histograms([CODES[0], CODES[1]], [[], SEGMENTS[1]], classes=3)
    np.testing.assert_equal(actual, [[], cluster_histograms(CODES[1], SEGMENTS[1], classes=3)])


@pytest.mark.parametrize("options", [{}, {"batches": 0, "min_length": 0.2, "points": 4}])
def test_fit_eskmeans_matches_pipeline(options):
    model, tables = run_method(EsKMeans(EsKMeansConfig(**options)), seed=2)
    tokens, means = fit_eskmeans(
        list(FRAMES), list(LANDMARKS), frame_shift=FRAME_SHIFT, seed=2, **options
    )
    np.testing.assert_array_equal(means, model.means)
    for rows, spans, classes in zip(tokens, tables["segments"], tables["classes"], strict=True):
        np.testing.assert_allclose(rows[:, :2] * FRAME_SHIFT, spans)
        np.testing.assert_array_equal(rows[:, 2], classes)


@pytest.mark.parametrize(
    "function", [partial(embed_segments, FRAMES[0]), partial(cluster_histograms, CODES[0])]
)
@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ([0, 5, 30], r"shape \(n_segments, 2\)"),
        ([[0.0, 0.3]], "must contain integers"),
        ([[0, 5], [5, 5]], r"segments\[1\] must satisfy"),
        ([[-1, 5]], "0 <= start"),
        ([[0, 31]], "end <= 30"),
    ],
)
def test_invalid_segments_raise_input_error(function, segments, message):
    with pytest.raises(InputError, match=message):
        function(segments)


def test_embed_segments_rejects_invalid_points():
    with pytest.raises(InputError, match="points"):
        embed_segments(FRAMES[0], SEGMENTS[0], points=0)


@pytest.mark.parametrize(
    ("codes", "segments", "message"),
    [
        (FRAMES[0], SEGMENTS[0], "codes must contain integers"),
        (SEGMENTS[0], SEGMENTS[0], r"shape \(n_frames,\)"),
        (CODES[0], [], "at least one segment"),
        (list(CODES), list(SEGMENTS)[:3], "list of 20 arrays"),
    ],
)
def test_cluster_histograms_rejects_invalid_input(codes, segments, message):
    with pytest.raises(InputError, match=message):
        cluster_histograms(codes, segments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"frames": FRAMES[0]}, "frames must be a list"),
        ({"landmarks": [[0, 30]] * 2}, "list of 1 arrays"),
        ({"landmarks": [SEGMENTS[0]]}, r"shape \(n_landmarks,\)"),
        ({"landmarks": [[0, 10]]}, "frame count, 30"),
        ({"landmarks": [[0, 10, 10, 30]]}, "strictly increasing"),
        ({"frame_shift": 10}, "frame_shift"),
        ({"per_speaker": True}, "once for each speaker"),
        ({"clases": 3}, "classes"),
    ],
)
def test_fit_eskmeans_rejects_invalid_input(arguments, message):
    defaults = {"frames": [FRAMES[0]], "landmarks": [[0, 30]], "frame_shift": FRAME_SHIFT}
    with pytest.raises(InputError, match=message):
        fit_eskmeans(**defaults | arguments)
