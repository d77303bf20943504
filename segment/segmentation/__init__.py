"""Stage 4: boundaries, from boundariness or from repeated fragments."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.segmentation.functions import (
        find_peak_boundaries as find_peak_boundaries,
        find_threshold_boundaries as find_threshold_boundaries,
        find_threshold_segments as find_threshold_segments,
    )

__getattr__, __dir__, __all__ = export_lazily(
    __name__,
    {"functions": ["find_peak_boundaries", "find_threshold_boundaries", "find_threshold_segments"]},
)
