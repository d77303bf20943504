"""PCA of wide features, which bounds the time and memory of the later stages."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from segment.core.arrays import ArrayDict, FloatArray
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, ModelT
from segment.core.ragged import RaggedArray
from segment.core.shards import ShardSource
from segment.features.config import PcaConfig
from segment.numerics.pca import fit_pca, project_pca

PcaConfigT = TypeVar("PcaConfigT", bound=PcaConfig)
_MAX_SAMPLE_VALUES = 1 << 24


@dataclass(frozen=True, kw_only=True)
class PcaModel(ArrayModel):
    """The base class of a model with an optional PCA; both fields are None if it has none."""

    pca_mean: FloatArray | None = None
    pca_axes: FloatArray | None = None

    @property
    def pca_arrays(self) -> ArrayDict:
        """The PCA alone, as keyword arguments for a task or for another model."""
        return PcaModel(pca_mean=self.pca_mean, pca_axes=self.pca_axes).to_arrays()

    def reduce_frames(self, frames: RaggedArray) -> RaggedArray:
        """Project `frames` on the principal axes, or return them unchanged if there are none."""
        if self.pca_mean is None or self.pca_axes is None:
            return frames
        return frames.with_values(project_pca(frames.values, self.pca_mean, self.pca_axes))


class PcaMethod(Method[PcaConfigT, ModelT]):
    """The base class of a method that reduces its "feats" to at most ``max_dims`` dimensions."""

    def fit_reduction(self, shards: ShardSource, context: FitContext) -> PcaModel:
        """Fit a PCA if the features are too wide."""
        if shards.get_input("feats").feature_dimension <= self.config.max_dims:
            return PcaModel()
        return PcaModel.from_arrays(context.run_task(self.fit_principal_axes))

    def fit_principal_axes(self, shards: ShardSource, context: FitContext, _: int) -> ArrayDict:
        """Task: fit the PCA to a sample of the frames."""
        sample = sample_pca_frames(shards, context.create_rng())
        mean, axes = fit_pca(sample, component_count=self.config.max_dims)
        return PcaModel(pca_mean=mean, pca_axes=axes).to_arrays()


def sample_pca_frames(shards: ShardSource, rng: np.random.Generator) -> FloatArray:
    """Draw frames of the input "feats" for a PCA, within a memory bound for any dimension."""
    features = shards.get_input("feats")
    return features.sample_frames(_MAX_SAMPLE_VALUES // features.feature_dimension, rng)
