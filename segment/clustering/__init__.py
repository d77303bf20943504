"""Stage 5: from segments to classes."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.clustering.functions import (
        cluster_histograms as cluster_histograms,
        embed_segments as embed_segments,
        fit_eskmeans as fit_eskmeans,
    )
    from segment.clustering.landmarks import load_landmarks as load_landmarks

__getattr__, __dir__, __all__ = export_lazily(
    __name__,
    {
        "functions": ["cluster_histograms", "embed_segments", "fit_eskmeans"],
        "landmarks": ["load_landmarks"],
    },
)
