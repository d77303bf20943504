"""Stage 6: the ZRSC's metrics, and metrics over boundaries and frames."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.scoring.functions import score_segments as score_segments

__getattr__, __dir__, __all__ = export_lazily(__name__, {"functions": ["score_segments"]})
