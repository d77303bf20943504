"""Stage 1: acoustic features."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.features.functions import (
        compute_envelopes as compute_envelopes,
        compute_mfcc as compute_mfcc,
        compute_plp as compute_plp,
        convert_samples as convert_samples,
        normalize_features as normalize_features,
    )

__getattr__, __dir__, __all__ = export_lazily(
    __name__,
    {
        "functions": [
            "compute_envelopes",
            "compute_mfcc",
            "compute_plp",
            "convert_samples",
            "normalize_features",
        ]
    },
)
