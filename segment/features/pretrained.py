"""Loading and validating a pretrained encoder. It needs the extra "pretrained"."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from segment import SAMPLE_RATE
from segment.core.errors import InputError, format_truncated_list
from segment.features.config import PretrainedConfig
from segment.features.model_hub import find_revision, make_load_error, require_pretrained_extra

if TYPE_CHECKING:
    from segment.features.encoder import Encoder

_SUPPORTED_MODEL_TYPES = ("whisper", "wav2vec2", "hubert", "wavlm")
_UNUSED_WEIGHTS = ("decoder.", "masked_spec_embed")


class EncoderTiming(NamedTuple):
    """The frame shift (`stride`), and twice the first frame's centre (`width`), in samples."""

    stride: int
    width: int


class Checkpoint:
    """The model of `config` at `revision`, by default the cache's latest. Its weights load on request."""

    def __init__(self, config: PretrainedConfig, revision: str | None = None) -> None:
        require_pretrained_extra()
        from transformers import AutoConfig
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._config = config
        self.revision = revision or find_revision(config.model, download=True)
        self._model_config = self._load_part(AutoConfig.from_pretrained)
        if (model_type := self._model_config.model_type) not in _SUPPORTED_MODEL_TYPES:
            raise InputError(
                f"{config.model} is a {model_type} model; "
                f"the supported model types are {', '.join(_SUPPORTED_MODEL_TYPES)}"
            )
        if max(config.layers) > (layer_count := self._model_config.num_hidden_layers):
            raise InputError(
                f"{config.model} has no layer {max(config.layers)}; "
                f"set --layer to a value from 0 to {layer_count}"
            )

    @property
    def timing(self) -> EncoderTiming:
        """The timing of the frames."""
        if (model_config := self._model_config).model_type == "whisper":
            return EncoderTiming(320, 320)
        stride = width = 1
        for size, step in zip(model_config.conv_kernel, model_config.conv_stride, strict=True):
            width, stride = width + (size - 1) * stride, stride * step
        return EncoderTiming(stride, width)

    def load_encoder(self, layers: Sequence[int]) -> "Encoder":
        """Load the weights that `layers` need, refusing a checkpoint that lacks any."""
        import torch
        from transformers import AutoFeatureExtractor, AutoModel

        config = self._config
        try:
            extractor = self._load_part(AutoFeatureExtractor.from_pretrained)
        except InputError:  # a directory with weights but no preprocessor configuration
            extractor = None
        if (rate := getattr(extractor, "sampling_rate", SAMPLE_RATE)) != SAMPLE_RATE:
            raise InputError(f"{config.model} takes audio at {rate} Hz; use a model for 16000 Hz")
        model, report = self._load_part(
            AutoModel.from_pretrained, dtype=torch.float32, output_loading_info=True
        )
        if names := [key for key in report["missing_keys"] if not key.startswith(_UNUSED_WEIGHTS)]:
            raise InputError(
                f"{config.model} lacks the weights {format_truncated_list(sorted(names), 3)}; "
                "use a checkpoint that matches its config.json"
            )
        # One more layer is kept, since a model may normalise the output of its last layer.
        model.encoder.layers = model.encoder.layers[: max(layers) + 1]
        if model.config.model_type == "whisper":
            from segment.features.whisper import WhisperEncoder

            return WhisperEncoder(config, model.eval())
        from segment.features.wav2vec import Wav2VecEncoder

        normalize = getattr(extractor, "do_normalize", model.config.feat_extract_norm == "layer")
        return Wav2VecEncoder(config, model.eval(), *self.timing, normalize=normalize)

    def _load_part(self, load: Callable[..., Any], **options: Any) -> Any:
        """Call a ``from_pretrained``. With a revision, it needs no network for files in the cache."""
        try:
            return load(
                self._config.model, revision=self.revision, trust_remote_code=False, **options
            )
        except MemoryError:
            raise
        except Exception as error:  # each format of weights has its own types of error
            raise make_load_error(self._config.model, error) from None
