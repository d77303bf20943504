"""The methods of stage 4 and their options. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from segment.core.config import MethodConfig, define_field
from segment.core.errors import InputError
from segment.core.registry import register_method
from segment.core.stages import USER_BOUNDARIES
from segment.features.config import PcaConfig

_METHODS = "segment.segmentation.methods"


@register_method(stage="segmentation", name="threshold", implementation=f"{_METHODS}:Threshold")
@dataclass(frozen=True)
class ThresholdConfig(MethodConfig):
    """The frames with the highest boundariness in the corpus become boundaries."""

    mean_length: float = define_field(
        0.06, minimum=0.002, maximum=5, help="Mean seconds per segment, which sets the threshold"
    )
    min_length: float = define_field(
        0.03, minimum=0, maximum=5, help="Segments shorter than this many seconds are dropped"
    )
    max_length: float = define_field(
        0.4, minimum=0.002, maximum=20, help="Segments longer than this many seconds are dropped"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_length > self.max_length:
            raise InputError(f"min_length must not exceed max_length ({self.max_length:g})")

    def get_input_names(self) -> tuple[str, ...]:
        return ("boundariness",)


@register_method(stage="segmentation", name="peaks", implementation=f"{_METHODS}:Peaks")
@dataclass(frozen=True)
class PeaksConfig(MethodConfig):
    """The local maxima of boundariness become boundaries."""

    prominence: float = define_field(
        0.01, minimum=0, help="Minimum prominence of a peak, in units of boundariness"
    )
    edge: float = define_field(
        0.05,
        minimum=0,
        maximum=1,
        help="Minimum seconds from a peak to the utterance's start or end",
    )
    spacing: float = define_field(0.0, minimum=0, maximum=1, help="Minimum seconds between peaks")
    mean_length: float = define_field(
        0.0,
        minimum=0,
        maximum=5,
        help="Keep only the highest peaks, for this many seconds per segment; 0 keeps all",
    )
    positive: bool = define_field(
        False, added=True, help="Keep only peaks above 0, which is the threshold of `classifier`"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("boundariness",)


@register_method(
    stage="segmentation", name="repeats", implementation="segment.segmentation.repeats:Repeats"
)
@dataclass(frozen=True)
class RepeatsConfig(PcaConfig):
    """Term discovery: pairs of similar fragments, by nearest-neighbour search and DTW."""

    supports_inference = False
    required_methods: ClassVar[Mapping[str, str]] = {"clustering": "graph"}

    window: float = define_field(
        0.3, minimum=0.05, maximum=1, help="Seconds in each window of the neighbour search"
    )
    stride: float = define_field(0.04, minimum=0.001, maximum=0.2, help="Seconds between windows")
    neighbours: int = define_field(
        10, minimum=1, maximum=100, help="Number of nearest neighbours of each window"
    )
    floor: float = define_field(
        2.0,
        minimum=0,
        maximum=10,
        help="Frame similarity above which a match gains by growing, in standard deviations",
    )
    patience: float = define_field(
        0.25,
        minimum=0.001,
        maximum=10,
        help="Drop of the DTW score, in standard deviations times seconds, at which growth stops",
    )
    min_length: float = define_field(
        0.4, minimum=0.05, maximum=2, help="Minimum seconds in a match"
    )
    max_length: float = define_field(5.0, minimum=2, maximum=20, help="Maximum seconds in a match")

    def get_input_names(self) -> tuple[str, ...]:
        return ("feats",)


@register_method(stage="segmentation", name="given", implementation=f"{_METHODS}:Given")
@dataclass(frozen=True)
class GivenConfig(MethodConfig):
    """Boundaries that the user supplied, named by `--boundaries`."""

    uses_seed = False

    tier: str = define_field("", help="The tier to read, if the TextGrids have several")

    def get_input_names(self) -> tuple[str, ...]:
        return (USER_BOUNDARIES,)
