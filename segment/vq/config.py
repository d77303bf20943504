"""The methods of stage 2 and their options."""

from dataclasses import dataclass

from segment.core.config import MethodConfig, define_field, override_default
from segment.core.registry import register_method


@dataclass(frozen=True)
class CodebookConfig(MethodConfig):
    """The options that all codebooks share."""

    size: int = define_field(1000, minimum=2, maximum=100_000, help="Number of codes")
    frames_per_code: int = define_field(
        256, minimum=1, help="The codebook is fitted on at most this many sampled frames per code"
    )
    iterations: int = define_field(10, minimum=1, help="Maximum iterations of each k-means run")

    def get_input_names(self) -> tuple[str, ...]:
        return ("feats",)


@register_method(stage="vq", name="bisecting", implementation="segment.vq.methods:Bisecting")
@dataclass(frozen=True)
class BisectingConfig(CodebookConfig):
    """Bisecting k-means, which splits the largest cluster until there are `size` clusters."""


@register_method(stage="vq", name="kmeans", implementation="segment.vq.methods:KMeans")
@dataclass(frozen=True)
class KMeansConfig(CodebookConfig):
    """Lloyd's k-means, initialised with random frames."""

    iterations: int = override_default(CodebookConfig, "iterations", 25)
