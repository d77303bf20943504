"""The methods of stage 3 and their options. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from segment.core.config import MethodConfig, define_field
from segment.core.errors import InputError
from segment.core.registry import register_method
from segment.features.config import PretrainedConfig

_METHODS = "segment.boundariness.methods"


@dataclass(frozen=True)
class FrameMeasureConfig(MethodConfig):
    """The base class of the measures that read the features."""

    uses_seed = False

    def get_input_names(self) -> tuple[str, ...]:
        return ("cut_feats",)


@dataclass(frozen=True)
class CodeMeasureConfig(MethodConfig):
    """The base class of the measures that read the VQ codes."""

    uses_seed = False

    def get_input_names(self) -> tuple[str, ...]:
        return ("cut_feats", "cut_vq")


@register_method(stage="boundariness", name="distance", implementation=f"{_METHODS}:Distance")
@dataclass(frozen=True)
class DistanceConfig(FrameMeasureConfig):
    """The Euclidean distance between consecutive frames (Duran et al.'s b_d)."""


@register_method(stage="boundariness", name="mpd", implementation=f"{_METHODS}:MinimumPairDistance")
@dataclass(frozen=True)
class MinimumPairDistanceConfig(FrameMeasureConfig):
    """The minimum distance between any frame to the left and any to the right (Duran et al.'s b_m)."""

    width: float = define_field(
        0.02, minimum=0.001, maximum=0.2, help="Seconds of frames compared on each side"
    )


@register_method(stage="boundariness", name="transition", implementation=f"{_METHODS}:Transition")
@dataclass(frozen=True)
class TransitionConfig(CodeMeasureConfig):
    """The negated probability of a VQ code given the previous code (Duran et al.'s b_t)."""


@register_method(stage="boundariness", name="entropy", implementation=f"{_METHODS}:Entropy")
@dataclass(frozen=True)
class EntropyConfig(CodeMeasureConfig):
    """The entropy of the next VQ code given the previous two (Duran et al.'s b_h)."""


@register_method(stage="boundariness", name="context", implementation=f"{_METHODS}:ExtendedContext")
@dataclass(frozen=True)
class ExtendedContextConfig(MinimumPairDistanceConfig):
    """The minimum pair distance of frames spliced with two context frames (Duran et al.'s b_e).

    A frame's context frames are the nearest on each side that differ from it by more than a radius.
    """

    context: float = define_field(
        0.02,
        minimum=0.001,
        maximum=0.2,
        help="Median seconds from a frame to its context frames, which sets the radius",
    )
    centroids: bool = define_field(
        True, help="Measure distances between the frames' VQ centroids, not the frames themselves"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("cut_feats", "cut_vq") if self.centroids else ("cut_feats",)


@register_method(stage="boundariness", name="sonority", implementation=f"{_METHODS}:Sonority")
@dataclass(frozen=True)
class SonorityConfig(FrameMeasureConfig):
    """Negated sonority from a damped oscillator on each band's envelope; it peaks between syllables."""

    required_methods: ClassVar[Mapping[str, str]] = {"cut_features": "envelopes"}

    frequency: float = define_field(
        5.0, minimum=1, maximum=20, help="Centre frequency of the oscillator, in Hz"
    )
    q: float = define_field(
        0.5,
        minimum=0.2,
        maximum=5,
        help="Quality factor of the oscillator; 0.5 is critical damping",
    )
    bands: int = define_field(
        8, minimum=1, maximum=20, help="Number of strongest bands combined at each frame"
    )

    @classmethod
    def get_sections_without_audio(cls, options: Mapping[str, str]) -> dict[str, dict[str, str]]:
        return _make_change_sections(mean_length=0.2)


@register_method(stage="boundariness", name="change", implementation=f"{_METHODS}:Change")
@dataclass(frozen=True)
class ChangeConfig(FrameMeasureConfig):
    """The distance between the mean frames to the left and right, scaled to [0, 1] per utterance."""

    width: float = define_field(
        0.06, minimum=0.001, maximum=0.5, help="Seconds of frames averaged on each side"
    )


@register_method(
    stage="boundariness", name="dissimilarity", implementation=f"{_METHODS}:Dissimilarity"
)
@dataclass(frozen=True)
class DissimilarityConfig(FrameMeasureConfig):
    """The smoothed cosine distance between consecutive frames, standardised per utterance."""

    width: float = define_field(
        0.12, minimum=0.001, maximum=0.5, help="Seconds in the moving average"
    )


@register_method(
    stage="boundariness",
    name="classifier",
    implementation="segment.boundariness.classifier:Classifier",
)
@dataclass(frozen=True)
class ClassifierConfig(MethodConfig):
    """A pretrained network on layers 4 and 6 of `openai/whisper-base`, self-trained on the corpus.

    It gives a logit every 10 ms, shifted so that the peaks above 0 have the estimated rate.
    """

    loads_resources = True
    scores_per_frame: ClassVar[int] = 2
    feature_layers: ClassVar[list[int]] = [4, 6]

    unit: str = define_field(
        "words", choices=("words", "phones"), help="What the boundaries divide"
    )
    threshold: float = define_field(
        -2.8,
        minimum=-10,
        maximum=10,
        help="The pretrained network's peaks above this logit set the rate; higher gives longer segments",
    )
    rounds: int = define_field(3, minimum=0, maximum=20, help="Rounds of self-training")
    epochs: float = define_field(
        2.0, minimum=0.01, maximum=100, help="Passes over the training sample in each round"
    )
    max_training: float = define_field(
        3600.0, minimum=1, help="Maximum seconds of speech in the training sample"
    )
    lead: float = define_field(
        0.005, minimum=0, maximum=0.02, help="Seconds by which a boundary precedes its peak"
    )
    weights: str = define_field(
        "", help="A directory with words.npz and phones.npz, in place of the package's"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("cut_feats",)

    @classmethod
    def get_sections_without_audio(cls, options: Mapping[str, str]) -> dict[str, dict[str, str]]:
        sections = _make_change_sections(mean_length=0.25)
        if options.get("unit") == "phones":
            sections["boundariness"]["width"] = "0.03"
            sections["segmentation"] |= {"mean_length": "0.09", "edge": "0.02"}
        return sections

    def get_resource_directory(self) -> Path | None:
        return Path(self.weights) if self.weights else None

    def validate_inputs(self, input_configs: Mapping[str, MethodConfig]) -> None:
        features = input_configs["cut_feats"]
        if not (
            isinstance(features, PretrainedConfig)
            and (features.layers, features.cmvn) == (self.feature_layers, True)
            and (features.model == PretrainedConfig.model or features.get_resource_directory())
        ):
            raise InputError(
                f"the classifier reads layers 4 and 6 of {PretrainedConfig.model}, or of a copy in a "
                "directory; give the system the [cut_features] of words-pretrained"
            )


def _make_change_sections(*, mean_length: float) -> dict[str, dict[str, str]]:
    """Return sections that find a peak of change in any features every `mean_length` seconds."""
    return {
        "boundariness": {"method": "change"},
        "segmentation": {"method": "peaks", "mean_length": str(mean_length)},
    }
