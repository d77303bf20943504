"""Stage 2: vector quantisation."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.vq.functions import (
        fit_codebook as fit_codebook,
        quantize_frames as quantize_frames,
    )

__getattr__, __dir__, __all__ = export_lazily(
    __name__, {"functions": ["fit_codebook", "quantize_frames"]}
)
