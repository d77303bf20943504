"""The speller's model as plain arrays. Reading it imports neither torch nor numba."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from segment.core.arrays import Array, ArrayDict, FloatArray, IntArray
from segment.core.method import ArrayModel
from segment.core.ragged import RaggedArray
from segment.spelling.orthography import Orthography

EMBEDDING_DIMENSION = 128
_LAYER_GROUPS = ("layers", "classifier")


@dataclass(frozen=True)
class SpellerModel(ArrayModel):
    """All that the speller has learned.

    Attributes
    ----------
    feature_mean, feature_axes
        Project and partly whiten the features.
    projection
        The boundary classifier's projection of the ``cut_features``, or None if it is not used.
    layers
        The weights and biases of all networks, stacked; stored as "layers.NAME".
    classifier, trust
        The boundary classifier from which training started, and how much it counts.
    graphemes, word_graphemes, word_offsets
        The `Orthography`.
    segment_mean, segment_axes, means, classes
        The `TokenClasses`.
    class_graphemes, class_offsets
        The word of each class.
    held_out_counts : shape (2,)
        The letter errors, and the letters, in held-out transcripts.
    aligned_letters, aligned_pieces : shapes (5, n_letters), (3, n_pieces)
        The `LetterTable` and `Pieces` of the current corpus's transcripts.
    rejections
        A line for each transcript that was left out.
    """

    corpus_fields: ClassVar[tuple[str, ...]] = ("aligned_letters", "aligned_pieces")

    feature_mean: FloatArray
    feature_axes: FloatArray
    layers: ArrayDict
    classifier: ArrayDict
    trust: FloatArray
    state_bonuses: FloatArray
    log_probabilities: FloatArray
    next_states: IntArray
    confidence_weights: FloatArray
    graphemes: Array
    word_graphemes: IntArray
    word_offsets: IntArray
    segment_mean: FloatArray
    segment_axes: FloatArray
    means: FloatArray
    classes: IntArray
    class_graphemes: IntArray
    class_offsets: IntArray
    held_out_counts: IntArray
    rejections: Array
    projection: FloatArray | None = None
    aligned_letters: FloatArray | None = None
    aligned_pieces: IntArray | None = None

    def to_arrays(self) -> ArrayDict:
        arrays = super().to_arrays()
        for group in _LAYER_GROUPS:
            del arrays[group]
            arrays |= {f"{group}.{name}": array for name, array in getattr(self, group).items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "SpellerModel":
        values: dict[str, Any] = {group: {} for group in _LAYER_GROUPS}
        for key in sorted(arrays):
            group, _, name = key.rpartition(".")
            (values[group] if group else values)[name] = arrays[key]
        return cls(**values)

    @cached_property
    def orthography(self) -> Orthography:
        """The writing system of the transcripts."""
        return Orthography(
            self.graphemes.tolist(), RaggedArray(self.word_graphemes, self.word_offsets)
        )

    @property
    def class_words(self) -> RaggedArray:
        """The graphemes of each class's word."""
        return RaggedArray(self.class_graphemes, self.class_offsets)

    @property
    def networks(self) -> list[ArrayDict]:
        """The layers of each network."""
        return [
            dict(zip(self.layers, each, strict=True))
            for each in zip(*self.layers.values(), strict=True)
        ]

    @property
    def held_out_error_rate(self) -> float | None:
        """The letter error rate on held-out transcripts, or None if they were too few to hold any out."""
        error_count, letter_count = self.held_out_counts.tolist()
        return error_count / letter_count if letter_count else None

    @property
    def feature_dimension(self) -> int:
        """The dimension of the frames that classes and searches by example are based on."""
        return min(self.feature_axes.shape[1], EMBEDDING_DIMENSION)
