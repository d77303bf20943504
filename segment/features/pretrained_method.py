"""The method of stage 1 that runs a pretrained encoder."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arrays import Array
from segment.core.errors import InputError
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables
from segment.core.shards import Shard, ShardSource
from segment.core.timing import FrameTiming
from segment.features.config import PretrainedConfig
from segment.features.pretrained import Checkpoint

if TYPE_CHECKING:
    from segment.features.encoder import Encoder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PretrainedModel(ArrayModel):
    """The hub's commit, with which new speech is encoded too; None for a model in a directory."""

    revision: Array | None = None


class Pretrained(Method[PretrainedConfig, PretrainedModel]):
    """Layers of a pretrained encoder, which a process loads once for all its threads."""

    model_type = PretrainedModel
    distributes_fit = True

    def validate_resources(self) -> None:
        _ = self._checkpoint

    def fit(self, shards: ShardSource, context: FitContext) -> PretrainedModel:
        revision = self._checkpoint.revision
        return PretrainedModel(np.array(revision) if revision else None)

    def transform_shard(self, model: PretrainedModel, shard: Shard) -> Tables:
        return self.transform_jointly(model, shard, [self.config])[0]

    def transform_jointly(
        self, model: PretrainedModel, shard: Shard, configs: Sequence[PretrainedConfig]
    ) -> list[Tables]:
        from segment.numerics.torch_threads import use_one_torch_thread

        layers = sorted({layer for config in configs for layer in config.layers})
        with use_one_torch_thread():
            encoder = self.load_once(f"encoder {layers}", lambda: self._load_encoder(model, layers))
            audio = shard.load_audio(margin=encoder.margin)
            utterances = encoder.encode_utterances(list(audio), layers)
        if not all(np.isfinite(frames).all() for each in utterances for frames in each):
            raise InputError(
                f"{self.config.model} gives NaN or infinite features; its weights are corrupt"
            )
        return [
            {
                "feats": [
                    np.hstack([each[layers.index(n)] for n in config.layers]) for each in utterances
                ]
            }
            for config in configs
        ]

    def get_timing(self, shards: ShardSource) -> FrameTiming:
        stride, width = self._checkpoint.timing
        return shards.make_uniform_timing(stride / SAMPLE_RATE, width / 2 / SAMPLE_RATE)

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.config)

    def _load_encoder(self, model: PretrainedModel, layers: list[int]) -> "Encoder":
        directory = self.config.get_resource_directory()
        version = (
            tuple((path.resolve(), path.stat().st_ctime_ns) for path in sorted(directory.iterdir()))
            if directory
            else None
        )
        revision = None if model.revision is None else str(model.revision)
        encoder = _load_cached_encoder(self.config, revision, max(layers), version)
        log.info("%s runs on the %s", self.config.model, encoder.device)
        return encoder


@lru_cache(maxsize=1)
def _load_cached_encoder(
    config: PretrainedConfig, revision: str | None, last_layer: int, _directory_version: Hashable
) -> "Encoder":
    """Keep the latest encoder, so that repeated calls from Python do not load it again."""
    return Checkpoint(config, revision).load_encoder([last_layer])
