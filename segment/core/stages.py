"""The stages of the pipeline, and the names by which a method asks for its inputs."""

from typing import NamedTuple


class Stage(NamedTuple):
    """A stage's `number` for --stage, its `name` in system files and paths, and its log `title`."""

    number: int
    name: str
    title: str


STAGES = (
    DATA_STAGE := Stage(0, "data", "data preparation"),
    FEATURES_STAGE := Stage(1, "features", "feature extraction"),
    VQ_STAGE := Stage(2, "vq", "VQ"),
    BOUNDARINESS_STAGE := Stage(3, "boundariness", "boundariness scoring"),
    SEGMENTATION_STAGE := Stage(4, "segmentation", "segmentation"),
    CLUSTERING_STAGE := Stage(5, "clustering", "clustering"),
    SCORING_STAGE := Stage(6, "scoring", "scoring"),
    REPORT_STAGE := Stage(7, "report", "report"),
)
STAGES_BY_NAME = {stage.name: stage for stage in STAGES}
METHOD_STAGES = STAGES[FEATURES_STAGE.number : SCORING_STAGE.number]
"""The stages for which a system chooses a method."""

ROLE_STAGES = {
    "feats": FEATURES_STAGE,
    "cut_feats": FEATURES_STAGE,
    "vq": VQ_STAGE,
    "cut_vq": VQ_STAGE,
    "boundariness": BOUNDARINESS_STAGE,
    "segmentation": SEGMENTATION_STAGE,
    "clustering": CLUSTERING_STAGE,
    "review": CLUSTERING_STAGE,
    "scoring": SCORING_STAGE,
}
"""The roles of a system's outputs, in dependency order, with the stage that writes each.

``cut_feats`` and ``cut_vq`` are the stream on which boundaries are found. They equal ``feats`` and
``vq`` unless the system has a ``cut_features`` section. ``review`` exists only in a run with decisions.
"""

# The inputs that come from the user, not from an earlier stage.
AUDIO = "audio"
USER_FEATURES = "user_features"
USER_BOUNDARIES = "user_boundaries"
USER_TRANSCRIPTS = "user_transcripts"  # only training reads them
USER_INPUT_OPTIONS = {
    USER_FEATURES: "--feats",
    USER_BOUNDARIES: "--boundaries",
    USER_TRANSCRIPTS: "--transcripts",
}
