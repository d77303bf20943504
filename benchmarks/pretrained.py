"""The speed of the Whisper encoder, and the scores of the systems that use it."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from benchmarks.quality import summarize_seeds
from benchmarks.timing import time_call
from benchmarks.workspace import Workspace
from segment import SAMPLE_RATE
from segment.core.shards import ShardSource
from segment.features.config import PretrainedConfig
from segment.features.pretrained import Checkpoint
from segment.io.audio import WavAudio

_WINDOW_SAMPLES = 30 * SAMPLE_RATE
_METRIC_KEYS = {
    "words-pretrained": ("token_fscore", "ned", "coverage"),
    "phones-pretrained": ("ari", "phone_boundary_fscore"),
}


def benchmark_encoder(workspace: Workspace) -> Iterator[str]:
    """Time all six layers on the corpus's first shard, beside transformers on full 30 s windows."""
    import torch
    from transformers import AutoFeatureExtractor, AutoModel

    torch.set_num_threads(1)
    Checkpoint(PretrainedConfig())  # which validates the model, and silences transformers
    data = workspace.prepare_corpus()
    shard = ShardSource(data, {}, audio=WavAudio(data.read_table("wav.scp"))).load_shard(0)
    samples = shard.load_audio().values[: 4 * _WINDOW_SAMPLES]
    extractor = AutoFeatureExtractor.from_pretrained(PretrainedConfig.model)
    baseline = AutoModel.from_pretrained(PretrainedConfig.model).encoder.eval()

    def encode_full_windows() -> None:
        for window in np.resize(samples, (4, _WINDOW_SAMPLES)):
            inputs = extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            with torch.inference_mode():
                baseline(inputs.input_features)

    baseline_speed = 4 * 30 / time_call(encode_full_windows, 2)[0]
    yield f"transformers: {baseline_speed:.1f} times real time"
    for quantize in True, False:
        encoder = Checkpoint(PretrainedConfig(quantize=quantize)).load_encoder([6])
        utterances = list(shard.load_audio(margin=encoder.margin))
        seconds, _ = time_call(partial(encoder.encode_utterances, utterances, [4, 5, 6]), 2)
        speed = shard.durations.sum() / seconds
        yield f"segment, quantize={quantize}: {speed:.1f} times real time, ratio {speed / baseline_speed:.2f}"


def evaluate_systems(
    workspace: Workspace, options: Mapping[str, object] | None = None
) -> Iterator[str]:
    """Report the mean and the range of each score over three seeds."""
    return summarize_seeds(workspace, _METRIC_KEYS, options or {})
