"""The methods of stage 5 and their options. Times are in seconds.

A landmark is a boundary from stage 4. The joint models treat landmarks as candidate boundaries.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from segment.boundariness.config import ClassifierConfig
from segment.core.config import MethodConfig, define_field, override_default
from segment.core.registry import register_method
from segment.core.stages import USER_TRANSCRIPTS
from segment.features.config import PcaConfig

if TYPE_CHECKING:
    from segment.core.arrays import ArrayDict

_METHODS = "segment.clustering.methods"
_CANDIDATES_NOTE = "--boundaries are candidates here; --set clustering.max_span=1 keeps them all"


@register_method(
    stage="clustering", name="histograms", implementation=f"{_METHODS}.histograms:Histograms"
)
@dataclass(frozen=True)
class HistogramsConfig(MethodConfig):
    """Bisecting k-means on each segment's histogram of VQ codes (Duran et al.'s induced phones)."""

    classes: int = define_field(100, minimum=1, maximum=100_000, help="Number of classes")
    norm: str = define_field(
        "sum", choices=("sum", "length"), help="Scale each histogram to a sum or an L2 length of 1"
    )
    max_segments: int = define_field(
        500_000, minimum=1, help="Maximum number of sampled segments that the classes are fitted on"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("vq", "segmentation")


@dataclass(frozen=True)
class WordModelConfig(PcaConfig):
    """The options that ES-KMeans, BES-GMM and SylSeg share."""

    per_speaker: bool = define_field(True, help="Fit a separate model to each speaker")

    def get_input_names(self) -> tuple[str, ...]:
        return ("feats", "segmentation")


@dataclass(frozen=True)
class JointModelConfig(WordModelConfig):
    """The options of the models that choose among the landmarks while they cluster."""

    user_boundaries_note = _CANDIDATES_NOTE

    points: int = define_field(
        10, minimum=1, maximum=100, help="Frames to which a segment is resampled for its embedding"
    )
    classes: int = define_field(
        0, minimum=0, help="Number of classes; 0 derives it from `classes_per_landmark`"
    )
    classes_per_landmark: float = define_field(
        0.2, minimum=1e-6, maximum=1, help="Classes per landmark in the corpus, if `classes` is 0"
    )
    max_span: int = define_field(
        6, minimum=1, maximum=50, help="Maximum number of intervals between landmarks in one token"
    )
    min_length: float = define_field(0.25, minimum=0, maximum=5, help="Minimum seconds in a token")
    boundary_probability: float = define_field(
        0.25,
        minimum=0.01,
        maximum=1,
        help="Probability that a landmark is a boundary in the random initial segmentation",
    )
    iterations: int = define_field(15, minimum=1, help="Segmentation passes over the corpus")


@register_method(stage="clustering", name="eskmeans", implementation=f"{_METHODS}.joint:EsKMeans")
@dataclass(frozen=True)
class EsKMeansConfig(JointModelConfig):
    """Embedded segmental k-means (Kamper, Livescu and Goldwater 2017), in its 2017 setting."""

    per_speaker: bool = override_default(JointModelConfig, "per_speaker", False)
    classes_per_landmark: float = override_default(JointModelConfig, "classes_per_landmark", 0.1)
    max_span: int = override_default(JointModelConfig, "max_span", 4)
    min_length: float = override_default(JointModelConfig, "min_length", 0.05)
    boundary_probability: float = override_default(JointModelConfig, "boundary_probability", 0.5)
    iterations: int = override_default(JointModelConfig, "iterations", 5)
    batches: int = define_field(
        5, minimum=0, help="Updates of the means per pass; 0 updates them after every utterance"
    )
    exact_classes: int = define_field(
        8000,
        minimum=16,
        added=True,
        help="With more classes than this, the nearest mean is found by an approximate index",
    )


@register_method(stage="clustering", name="besgmm", implementation=f"{_METHODS}.joint:BesGmm")
@dataclass(frozen=True)
class BesGmmConfig(JointModelConfig):
    """The Bayesian embedded segmental GMM (Kamper, Jansen and Goldwater 2017), by Gibbs sampling."""

    supports_inference = False

    label_iterations: int = define_field(
        15, minimum=0, help="Initial Gibbs sweeps that sample only the classes, not the boundaries"
    )
    variance: float = define_field(
        0.001, minimum=1e-7, help="Fixed spherical variance of every component"
    )
    kappa: float = define_field(
        0.05, minimum=1e-9, help="Weight of the prior on a component's mean, in tokens"
    )
    concentration: float = define_field(
        1.0, minimum=1e-9, help="Concentration of the Dirichlet prior on the mixture weights"
    )
    first_inverse_temperature: float = define_field(
        0.01, minimum=1e-6, maximum=1, help="Inverse temperature from which annealing rises to 1"
    )


@register_method(stage="clustering", name="sylseg", implementation=f"{_METHODS}.sylseg:SylSeg")
@dataclass(frozen=True)
class SylSegConfig(WordModelConfig):
    """k-means on syllables, whose recurring n-grams become words (Räsänen, Doyle and Frank 2015)."""

    supports_inference = False

    classes_per_syllable: float = define_field(
        0.3, minimum=1e-6, maximum=1, help="Syllable classes per syllable token"
    )
    max_length: float = define_field(
        1.0, minimum=0.05, maximum=20, help="Syllables of more seconds share one extra class"
    )
    longest_ngram: int = define_field(
        3, minimum=1, maximum=10, help="Maximum number of syllables in a word"
    )
    iterations: int = define_field(100, minimum=1, help="Maximum iterations of k-means")


@register_method(stage="clustering", name="graph", implementation=f"{_METHODS}.graph:Graph")
@dataclass(frozen=True)
class GraphConfig(MethodConfig):
    """The connected components of the graph of matches that `repeats` found."""

    required_methods: ClassVar[Mapping[str, str]] = {"segmentation": "repeats"}

    threshold: float = define_field(
        3.0,
        minimum=-10,
        maximum=10,
        help="Minimum mean frame similarity of a match, in standard deviations of random pairs",
    )
    overlap: float = define_field(
        0.97,
        minimum=0.01,
        maximum=1,
        help="Intersection over union at which the fragments of two matches are linked",
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("segmentation",)


@dataclass(frozen=True)
class SampledTrainingConfig(PcaConfig):
    """The options of the models that train on a sample of utterances, and then decode all."""

    defaults_with_user_boundaries: ClassVar[Mapping[str, str]] = {"keep_cuts": "true"}

    max_training: float = define_field(
        2400.0, minimum=1, help="Maximum seconds of speech in the training sample"
    )
    keep_cuts: bool = define_field(
        False, help="Place boundaries only at stage 4's landmarks; true under `--boundaries`"
    )
    pauses: str = define_field(
        "class",
        choices=("class", "skip", "speech"),
        help="Pauses and noises inside utterances get the class after the last, no token, or are speech",
    )


@register_method(
    stage="clustering", name="phoneloop", implementation=f"{_METHODS}.sampled:PhoneLoop"
)
@dataclass(frozen=True)
class PhoneLoopConfig(SampledTrainingConfig):
    """A loop of HMMs, whose units are merged where they correspond in repeated speech.

    It runs at the frame rate of the `cut_features`.
    """

    version = 2

    max_dims: int = define_field(
        24,
        minimum=1,
        maximum=64,
        help="Features with more dimensions are reduced to this many by PCA",
    )
    units: int = define_field(56, minimum=1, maximum=1000, help="Number of HMMs in the loop")
    classes: int = define_field(
        32, minimum=1, maximum=1000, help="Number of classes into which the units are merged"
    )
    penalty: float = define_field(
        1.0, minimum=-20, maximum=100, help="Insertion penalty; higher gives longer tokens"
    )
    iterations: int = define_field(7, minimum=1, help="Iterations of Viterbi training")
    both_streams: bool = define_field(
        False, help="Append the `cut_features` to the features, if the two differ"
    )
    durations: bool = define_field(
        True, help="Divide tokens that are too long for their class, by a model of its durations"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("feats", "cut_feats", "segmentation")

    @classmethod
    def migrate_model(
        cls, version: int, options: dict[str, Any], arrays: "ArrayDict"
    ) -> "tuple[dict[str, Any], ArrayDict]":
        return options | {"pauses": "speech", "durations": False}, arrays


@register_method(stage="clustering", name="lexicon", implementation=f"{_METHODS}.sampled:Lexicon")
@dataclass(frozen=True)
class LexiconConfig(SampledTrainingConfig):
    """A lexicon of word embeddings, over features and boundary cues learned from repeated speech."""

    version = 2
    user_boundaries_note = _CANDIDATES_NOTE

    max_training: float = override_default(SampledTrainingConfig, "max_training", 10800.0)
    pauses: str = override_default(SampledTrainingConfig, "pauses", "skip")
    max_lexicon: float = define_field(
        86400.0, minimum=1, help="Maximum seconds of speech whose tokens the classes are fitted to"
    )
    rounds: int = define_field(
        2, minimum=1, maximum=10, help="Rounds of mining frame pairs and training the encoder"
    )
    steps: int = define_field(1000, minimum=0, help="Maximum gradient steps in each round")
    classes: int = define_field(
        0,
        minimum=0,
        maximum=20_000,
        help="Number of classes; 0 derives it from `classes_per_landmark`",
    )
    classes_per_landmark: float = define_field(
        0.091,
        minimum=1e-6,
        maximum=1,
        help="Classes per landmark in the training sample at most, if `classes` is 0",
    )
    max_span: int = define_field(
        16,
        minimum=1,
        maximum=50,
        help="Maximum number of intervals between candidate boundaries in one token",
    )
    weight: float = define_field(
        24.0, minimum=0, help="Weight of a token's distance to its class, against the boundary cues"
    )
    penalty: float = define_field(
        0.4, minimum=-20, maximum=100, help="Insertion penalty; higher gives longer tokens"
    )
    iterations: int = define_field(2, minimum=0, help="Segmentation passes over the sample")

    def get_input_names(self) -> tuple[str, ...]:
        return ("feats", "segmentation")

    @classmethod
    def migrate_model(
        cls, version: int, options: dict[str, Any], arrays: "ArrayDict"
    ) -> "tuple[dict[str, Any], ArrayDict]":
        from segment.clustering.migrations import migrate_lexicon_from_version_1

        return options | {"pauses": "speech"}, migrate_lexicon_from_version_1(arrays)


@register_method(stage="clustering", name="kmeans", implementation=f"{_METHODS}.kmeans:KMeans")
@dataclass(frozen=True)
class KMeansConfig(PcaConfig):
    """k-means on the pooled frames of stage 4's segments, whose most similar means are then merged."""

    max_dims: int = override_default(PcaConfig, "max_dims", 128)
    parts: int = define_field(
        3, minimum=1, maximum=20, help="Consecutive parts of a segment that are pooled apart"
    )
    classes: int = define_field(
        0,
        minimum=0,
        maximum=20_000,
        help="Number of classes; 0 derives it from `classes_per_second`",
    )
    classes_per_second: float = define_field(
        0.32,
        minimum=1e-6,
        maximum=2,
        help="Classes per second of speech in the training sample, if `classes` is 0",
    )
    means_per_class: float = define_field(
        1.25,
        minimum=1,
        maximum=20,
        help="Means of k-means for each class into which they are merged",
    )
    max_training: float = define_field(
        10800.0, minimum=1, help="Maximum seconds of speech in the training sample"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return ("feats", "segmentation")


@register_method(stage="clustering", name="speller", implementation=f"{_METHODS}.speller:Speller")
@dataclass(frozen=True)
class SpellerConfig(MethodConfig):
    """Learns letters and word boundaries from `--transcripts`, spells the other speech, and clusters it."""

    spells_tokens = True
    loads_resources = True
    defaults_with_user_boundaries: ClassVar[Mapping[str, str]] = {"keep_cuts": "true"}

    pretrained: bool = define_field(
        True, help="Start from the boundary classifier on the `cut_features`; false without audio"
    )
    max_dims: int = define_field(256, minimum=1, help="Principal components of the features")
    steps: int = define_field(
        400,
        minimum=1,
        help="Gradient steps for five minutes of transcripts; they grow with the square root",
    )
    order: int = define_field(
        10, minimum=2, maximum=20, help="Symbols in an n-gram of the language model"
    )
    language_weight: float = define_field(
        2.0, minimum=0, maximum=20, help="Weight of the language model; higher favours known words"
    )
    classes: int = override_default(KMeansConfig, "classes", 0)
    classes_per_second: float = override_default(KMeansConfig, "classes_per_second", 0.32)
    max_training: float = define_field(
        10800.0,
        minimum=1,
        help="Maximum seconds of speech, and of transcribed speech, that training samples",
    )
    keep_cuts: bool = define_field(
        False, help="Spell each segment of stage 4 as one word; true under `--boundaries`"
    )

    def get_input_names(self) -> tuple[str, ...]:
        optional_names = {"cut_feats": self.pretrained, "segmentation": self.keep_cuts}
        return (
            "feats",
            *(name for name, is_used in optional_names.items() if is_used),
            USER_TRANSCRIPTS,
        )

    @classmethod
    def get_sections_without_audio(cls, options: Mapping[str, str]) -> dict[str, dict[str, str]]:
        return {"clustering": {**options, "pretrained": "false"}}

    def validate_inputs(self, input_configs: Mapping[str, MethodConfig]) -> None:
        if self.pretrained:
            ClassifierConfig().validate_inputs(input_configs)
