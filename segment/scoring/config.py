"""The configuration of stage 6, which is the same for every system."""

from dataclasses import dataclass

from segment.core.config import MethodConfig
from segment.core.stages import SCORING_STAGE


@dataclass(frozen=True)
class ScoringConfig(MethodConfig):
    """Every metric that the gold allows. It is no registered method, as those never see gold."""

    stage = SCORING_STAGE
    method_name = "scores"
    version = 2
    uses_seed = False

    def get_input_names(self) -> tuple[str, ...]:
        return ("clustering",)
