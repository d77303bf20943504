"""Find and cluster the phone-like and word-like units of untranscribed speech."""

from typing import TYPE_CHECKING

from segment.core.lazy import export_lazily

if TYPE_CHECKING:
    from segment.core.config import MethodConfig as MethodConfig, define_field as define_field
    from segment.core.errors import Failure as Failure, InputError as InputError
    from segment.core.method import ArrayModel as ArrayModel, Method as Method
    from segment.core.registry import register_method as register_method
    from segment.estimator import Model as Model, load as load
    from segment.features.config import FeaturesConfig as FeaturesConfig
    from segment.pipeline.plugins import load_plugin as load_plugin
    from segment.plotting import plot as plot

__version__ = "0.1.0"

SAMPLE_RATE = 16_000
"""Every recording is resampled to this rate, in Hz, before it is analysed."""

__getattr__, __dir__, __all__ = export_lazily(
    __name__,
    {
        "core.config": ["MethodConfig", "define_field"],
        "core.errors": ["Failure", "InputError"],
        "core.method": ["ArrayModel", "Method"],
        "core.registry": ["register_method"],
        "estimator": ["Model", "load"],
        "features.config": ["FeaturesConfig"],
        "pipeline.plugins": ["load_plugin"],
        "plotting": ["plot"],
    },
)
