"""The lexicon's frame features, learned in rounds of pair mining and contrastive training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segment.clustering.config import LexiconConfig
from segment.clustering.pair_mining import mine_frame_pairs
from segment.clustering.speech import FeatureScales, Speech, scale_frames
from segment.core.arrays import ArrayDict, FloatArray
from segment.core.ragged import RaggedArray
from segment.features.learned_encoder import encode_frames, initialize_encoder, train_encoder

_PAIRS_PER_STEP = 512  # limits the gradient steps on a small corpus
_MEAN_SAMPLE_FRAMES = 50_000


@dataclass(frozen=True)
class WordEncoder:
    """A network from frames to learned features.

    Attributes
    ----------
    scales
        Of the input frames; stored as "standard" and "emphasis".
    layers
        The weight matrices; stored as "layer_0", "layer_1" and so on.
    output_mean : shape (n_output_dims,)
        The mean of the network's output, which is subtracted from it; stored as "centre".
    """

    scales: FeatureScales
    layers: list[FloatArray]
    output_mean: FloatArray

    def encode_frames(self, frames: RaggedArray, frame_shift: float) -> RaggedArray:
        """Compute the learned features of `frames`, which are `frame_shift` seconds apart."""
        inputs = scale_frames(frames, self.scales.unit_variance)
        features = encode_frames(self.layers, inputs, frame_shift=frame_shift)
        np.subtract(features.values, self.output_mean, out=features.values)
        return features

    def to_arrays(self) -> ArrayDict:
        """Return the parameters under their keys in model.npz."""
        return {
            "standard": self.scales.unit_variance,
            "emphasis": self.scales.distance,
            "centre": self.output_mean,
            **{f"layer_{index}": layer for index, layer in enumerate(self.layers)},
        }

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "WordEncoder":
        """Invert `to_arrays`, ignoring other keys."""
        layers = [arrays[key] for key in sorted(arrays) if key.startswith("layer_")]
        return cls(FeatureScales(arrays["standard"], arrays["emphasis"]), layers, arrays["centre"])


def train_word_encoder(
    speech: Speech,
    scales: FeatureScales,
    config: LexiconConfig,
    *,
    seed: int,
    checkpoint: ArrayDict | None = None,
) -> Iterator[ArrayDict]:
    """Train the encoder, and yield its arrays and the `round_count` so far after each round.

    A round mines frame pairs with the current features, then trains the network to map both frames
    of a pair to similar outputs. `checkpoint` is a yielded state from which to resume.
    """
    encoder = WordEncoder.from_arrays(checkpoint) if checkpoint else None
    for round_index in range(int(checkpoint["round_count"]) if checkpoint else 0, config.rounds):
        rng = np.random.default_rng([seed, round_index])
        encoder = _train_round(encoder, speech, scales, config.steps, rng)
        yield encoder.to_arrays() | {"round_count": np.array(round_index + 1)}


def _train_round(
    encoder: WordEncoder | None,
    speech: Speech,
    scales: FeatureScales,
    max_step_count: int,
    rng: np.random.Generator,
) -> WordEncoder:
    """Return `encoder`, which is None before the first round, after one more round."""
    frames, frame_shift = scale_frames(speech.frames, scales.unit_variance), speech.frame_shift
    if encoder:
        mining_features = encoder.encode_frames(speech.frames, frame_shift)
    else:
        mining_features = scale_frames(speech.frames, scales.distance)
    pairs = mine_frame_pairs(mining_features, speech.speakers, frame_shift=frame_shift, rng=rng)
    layers = encoder.layers if encoder else initialize_encoder(frames.values.shape[1], rng)
    step_count = min(max_step_count, len(pairs) // _PAIRS_PER_STEP)
    layers = train_encoder(
        layers, frames, pairs, frame_shift=frame_shift, step_count=step_count, rng=rng
    )
    stride = 1 + len(frames.values) // _MEAN_SAMPLE_FRAMES
    sample = frames.select_utterances(np.arange(0, len(frames), stride))
    output_mean = encode_frames(layers, sample, frame_shift=frame_shift).values.mean(axis=0)
    return WordEncoder(scales, layers, output_mean)
