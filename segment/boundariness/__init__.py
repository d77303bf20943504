"""Stage 3: a score for the boundary before each frame."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.boundariness.functions import (
        compute_change as compute_change,
        compute_dissimilarity as compute_dissimilarity,
        compute_distance as compute_distance,
        compute_mpd as compute_mpd,
        compute_sonority as compute_sonority,
    )

__getattr__, __dir__, __all__ = export_lazily(
    __name__,
    {
        "functions": [
            "compute_change",
            "compute_dissimilarity",
            "compute_distance",
            "compute_mpd",
            "compute_sonority",
        ]
    },
)
