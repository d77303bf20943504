"""The methods of stage 1 and their options. Times are in seconds and frequencies in Hz."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from segment.core.config import MethodConfig, define_field, override_default
from segment.core.errors import InputError
from segment.core.registry import register_method
from segment.core.stages import AUDIO, USER_FEATURES

_METHODS = "segment.features.methods"


@dataclass(frozen=True)
class FeaturesConfig(MethodConfig):
    """The base class of all methods of stage 1. They read audio, unless they declare otherwise."""

    has_energy_dimension: ClassVar[bool] = False
    """Whether dimension 0 follows the recording level."""

    cmvn: bool = define_field(
        True, help="Normalise mean and variance per speaker when later stages read the features"
    )

    def get_input_names(self) -> tuple[str, ...]:
        return (AUDIO,)


@dataclass(frozen=True)
class CepstraConfig(FeaturesConfig):
    """The options that MFCC and PLP share."""

    uses_seed = False
    has_energy_dimension = True

    frame_shift: float = define_field(
        0.01, minimum=0.001, maximum=0.1, help="Seconds between frames"
    )
    frame_length: float = define_field(
        0.025, minimum=0.004, maximum=0.1, help="Seconds in the analysis window"
    )
    margin: float = define_field(
        0.0, minimum=0, maximum=0.5, help="Seconds of audio added on each side of an utterance"
    )
    window: str = define_field(
        "povey", choices=("povey", "hamming", "hanning", "rectangular"), help="Window function"
    )
    preemphasis: float = define_field(0.97, minimum=0, maximum=1, help="Pre-emphasis coefficient")
    num_ceps: int = define_field(
        13, minimum=2, maximum=128, help="Number of cepstral coefficients, including c0"
    )
    drop_first: bool = define_field(False, help="Drop c0, or the energy in its place")
    deltas: int = define_field(
        0, minimum=0, maximum=2, help="Append deltas (1), or deltas and double deltas (2)"
    )
    unit_length: bool = define_field(False, help="Scale each frame to an L2 norm of 1")


@register_method(stage="features", name="mfcc", implementation=f"{_METHODS}:Mfcc")
@dataclass(frozen=True)
class MfccConfig(CepstraConfig):
    """Kaldi's MFCCs, with its option names and defaults and without dither."""

    num_mel_bins: int = define_field(23, minimum=3, maximum=128, help="Number of mel bands")
    low_freq: float = define_field(
        20.0, minimum=0, maximum=4000, help="Lower edge of the mel bands, in Hz"
    )
    high_freq: float = define_field(
        0.0,
        minimum=-4000,
        maximum=8000,
        help="Upper edge of the mel bands, in Hz; if not positive, an offset from 8,000",
    )
    use_energy: bool = define_field(True, help="Replace c0 by the frame's log energy")
    cepstral_lifter: float = define_field(
        22.0, minimum=0, help="Liftering coefficient; 0 turns liftering off"
    )
    vtln: bool = define_field(
        False, help="Warp each speaker's frequency axis to match the other speakers (VTLN)"
    )
    masking: float = define_field(
        0.0,
        minimum=0,
        maximum=1,
        added=True,
        help="Share of each mel band's recent energy that is subtracted, against reverberation",
    )
    adapt_channel: bool = define_field(
        False,
        added=True,
        help="Drop the high bands that much of the speech lacks, and scale `masking` by its reverberation",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_ceps > self.num_mel_bins:
            raise InputError(f"num_ceps must not exceed num_mel_bins ({self.num_mel_bins})")
        if 0 < self.high_freq <= self.low_freq:
            raise InputError(f"high_freq must exceed low_freq ({self.low_freq:g})")


@register_method(stage="features", name="plp", implementation=f"{_METHODS}:Plp")
@dataclass(frozen=True)
class PlpConfig(CepstraConfig):
    """Perceptual linear prediction cepstra (Hermansky 1990), without RASTA."""

    num_ceps: int = define_field(
        13, minimum=2, maximum=16, help="Number of cepstral coefficients: the LPC order plus 1"
    )
    preemphasis: float = override_default(CepstraConfig, "preemphasis", 0.0)
    high_freq: float = define_field(
        4000.0, minimum=4000, maximum=8000, help="Upper edge of the critical bands, in Hz"
    )


@register_method(stage="features", name="envelopes", implementation=f"{_METHODS}:Envelopes")
@dataclass(frozen=True)
class EnvelopesConfig(FeaturesConfig):
    """Amplitude envelopes of 20 gammatone bands, from which sonority is computed."""

    uses_seed = False

    cmvn: bool = override_default(FeaturesConfig, "cmvn", False)
    frame_shift: float = define_field(
        0.01, minimum=0.001, maximum=0.02, help="Seconds over which each envelope is averaged"
    )


@register_method(
    stage="features",
    name="pretrained",
    implementation="segment.features.pretrained_method:Pretrained",
)
@dataclass(frozen=True)
class PretrainedConfig(FeaturesConfig):
    """The output of layers of a Whisper, wav2vec 2.0, HuBERT or WavLM encoder."""

    uses_seed = False
    loads_resources = True

    model: str = define_field(
        "openai/whisper-base", help="The model's Hugging Face name or directory"
    )
    layer: int = define_field(
        6, minimum=0, help="The transformer layer whose output is taken; 0 is the first's input"
    )
    chunk: float = define_field(
        16.0, minimum=4, maximum=20, help="Maximum seconds of an utterance encoded in one pass"
    )
    overlap: float = define_field(
        2.0, minimum=0, maximum=3, help="Seconds of context on each side of a chunk"
    )
    extra_layers: str = define_field(
        "", added=True, help="Further layers, separated by spaces, whose outputs are appended"
    )
    window: float = define_field(
        6.0,
        minimum=0,
        maximum=30,
        added=True,
        help="Whisper only: maximum seconds of the windows into which short utterances are packed",
    )
    quantize: bool = define_field(
        True, added=True, help="Whisper only: multiply in 8-bit integers on a CPU with AVX2"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(map(str.isdecimal, self.extra_layers.split())):
            raise InputError(
                f"extra_layers must be layer numbers separated by spaces, not '{self.extra_layers}'"
            )

    @property
    def layers(self) -> list[int]:
        """All layers, in the order of their columns."""
        return [self.layer, *map(int, self.extra_layers.split())]

    def get_resource_directory(self) -> Path | None:
        return Path(self.model) if self.model and Path(self.model).is_dir() else None

    def find_resource_revision(self, *, download: bool) -> str | None:
        from segment.features.model_hub import find_revision

        return find_revision(self.model, download=download)

    def get_shared_work_key(self) -> Hashable:
        return replace(self, layer=0, extra_layers="", cmvn=True)


@register_method(
    stage="features", name="external", implementation="segment.core.method:UserTablesMethod"
)
@dataclass(frozen=True)
class ExternalConfig(FeaturesConfig):
    """Features that the user computed, named by `--feats`."""

    uses_seed = False

    def get_input_names(self) -> tuple[str, ...]:
        return (USER_FEATURES,)


@dataclass(frozen=True)
class PcaConfig(MethodConfig):
    """The base class of the later stages' methods that reduce wide features by PCA."""

    max_dims: int = define_field(
        40, minimum=1, help="Features with more dimensions are reduced to this many by PCA"
    )
