"""The method of stage 3 that applies a pretrained boundary classifier, after self-training."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segment.boundariness.config import ClassifierConfig
from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.timing import FrameTiming
from segment.features.model_hub import require_pretrained_extra
from segment.io.npz import read_arrays

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassifierModel(ArrayModel):
    """A classifier.

    Attributes
    ----------
    projection : shape (n_dims, n_projected_dims)
        Maps the features to the network's input.
    layers
        The network's weights and biases; stored under their own keys.
    threshold
        What is subtracted from the logits.
    """

    projection: FloatArray
    layers: ArrayDict
    threshold: float

    def to_arrays(self) -> ArrayDict:
        return self.layers | {"projection": self.projection, "threshold": np.array(self.threshold)}

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "ClassifierModel":
        layers = {
            name: array.astype(np.float32)
            for name, array in sorted(arrays.items())
            if name.startswith(("weight", "bias"))
        }
        return cls(arrays["projection"].astype(np.float32), layers, float(arrays["threshold"]))

    def load_frames(self, shard: Shard) -> RaggedArray:
        """Load the network's input for `shard`."""
        frames = shard.load_features("cut_feats")
        if (dimension := frames.values.shape[1]) != len(self.projection):
            raise InputError(
                f"the classifier reads {len(self.projection)} dimensions, not {dimension}; "
                "set cut_features.model to openai/whisper-base or a copy of it"
            )
        return frames.with_values(frames.values @ self.projection)


class Classifier(Method[ClassifierConfig, ClassifierModel]):
    """Self-trains on a bounded sample of utterances. torch is imported only once there is work."""

    model_type = ClassifierModel

    def validate_resources(self) -> None:
        require_pretrained_extra()
        read_pretrained_model(self.config)

    def fit(self, shards: ShardSource, context: FitContext) -> ClassifierModel:
        from segment.boundariness.self_training import train_on_corpus
        from segment.numerics.torch_threads import use_one_torch_thread

        model = read_pretrained_model(self.config)
        if not self.config.rounds:
            return model
        mask = shards.corpus.sample_utterances(self.config.max_training, context.create_rng())

        def load_members(shard: Shard, members: IntArray) -> RaggedArray:
            return model.load_frames(shard).select_utterances(members)

        frames = RaggedArray.concatenate_utterances(shards.map_sample(load_members, mask))
        state = context.load_checkpoint("self-training") or {}
        states = train_on_corpus(model.layers, frames, self.config, context.seed, state)
        with use_one_torch_thread():
            for state in context.save_checkpoints("self-training", states):
                log.info("round %d of self-training", state["round_count"])
        return ClassifierModel.from_arrays(model.to_arrays() | state)

    def transform_shard(self, model: ClassifierModel, shard: Shard) -> Tables:
        from segment.boundariness.network import compute_logits
        from segment.numerics.torch_threads import use_one_torch_thread

        with use_one_torch_thread():
            logits = compute_logits(model.layers, model.load_frames(shard))
        return {"boundariness": logits.with_values(logits.values - np.float32(model.threshold))}

    def get_timing(self, shards: ShardSource) -> FrameTiming:
        step = shards.get_input("cut_feats").timing.frame_shift / self.config.scores_per_frame
        return shards.make_uniform_timing(step, step / 2 - self.config.lead)


def read_pretrained_model(config: ClassifierConfig) -> ClassifierModel:
    """Read the classifier that `config` selects, as it is before self-training."""
    directory = config.get_resource_directory() or Path(__file__).with_name("weights")
    if not (path := directory / f"{config.unit}.npz").is_file():
        raise InputError(f"{path} does not exist; check boundariness.weights")
    arrays = read_arrays(path, hint="restore it")
    return ClassifierModel.from_arrays(arrays | {"threshold": np.array(config.threshold)})
