"""The methods of stage 1 that use signal processing: MFCC, PLP and envelopes."""

import logging
import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from segment.core.errors import format_truncated_list
from segment.core.fit_context import FitContext
from segment.core.method import ArrayModel, Method, ModelT, Tables
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard, ShardSource
from segment.core.timing import FrameTiming
from segment.features.cepstra import compute_log_mel, compute_mfcc_frames, compute_plp_frames
from segment.features.channel import count_shared_bands, estimate_reverberation
from segment.features.config import CepstraConfig, EnvelopesConfig, MfccConfig, PlpConfig
from segment.features.envelopes import compute_envelope_frames
from segment.features.mel import compute_mel_centres
from segment.features.vtln import (
    WARP_FACTORS,
    compute_warp_matrices,
    find_best_warps,
    fit_vtln_codebook,
)

log = logging.getLogger(__name__)
CepstraConfigT = TypeVar("CepstraConfigT", bound=CepstraConfig)

# A warp is estimated on this much of a speaker, or on more if all speakers total less than the second.
_VTLN_SECONDS_PER_SPEAKER = 45
_VTLN_MIN_TOTAL_SECONDS = 600
_VTLN_FRAME_SHIFT = 0.03
_VTLN_MAX_CODEBOOK_SPEAKERS = 100


def _round_to_samples(seconds: float) -> float:
    return round(seconds * SAMPLE_RATE) / SAMPLE_RATE


class _CepstraMethod(Method[CepstraConfigT, ModelT]):
    def fit(self, shards: ShardSource, context: FitContext) -> ModelT:
        return self.adapt_model(super().fit(shards, context), shards, context)

    def adapt_model(self, model: ModelT, shards: ShardSource, context: FitContext) -> ModelT:
        config, corpus = self.config, shards.corpus
        is_short = corpus.durations + 2 * config.margin < config.frame_length - 1e-9
        if is_short.any():
            log.warning(
                "%d utterances are shorter than frame_length, and are padded to one frame: %s",
                is_short.sum(),
                format_truncated_list(corpus.utterance_ids[i] for i in np.flatnonzero(is_short)),
            )
        return model

    def get_timing(self, shards: ShardSource) -> FrameTiming:
        config = self.config
        first_centre = _round_to_samples(config.frame_length) / 2 - config.margin
        return shards.make_uniform_timing(_round_to_samples(config.frame_shift), first_centre)


@dataclass(frozen=True)
class MfccModel(ArrayModel):
    """A field is None if its option is off.

    Attributes
    ----------
    codebook, warps
        For VTLN: warped cepstra, and each speaker's index into `WARP_FACTORS`.
    band_count, reverberation
        For ``adapt_channel``: how many of the lowest mel bands are used, and the factor on ``masking``.
    """

    codebook: FloatArray | None = None
    warps: IntArray | None = None
    band_count: IntArray | None = None
    reverberation: FloatArray | None = None


class Mfcc(_CepstraMethod[MfccConfig, MfccModel]):
    """MFCCs, optionally adapted to the recordings and with a frequency warp for each speaker."""

    model_type = MfccModel
    distributes_fit = True

    def adapt_model(self, model: MfccModel, shards: ShardSource, context: FitContext) -> MfccModel:
        """Estimate the speakers' warps, against the channel and the codebook of `model` if it has them."""
        super().adapt_model(model, shards, context)
        needs_channel = self.config.adapt_channel and model.band_count is None
        if not (self.config.vtln or needs_channel):
            return model
        speaker_frames = self._sample_speakers(shards, context)
        if needs_channel:
            model = self._fit_channel(shards, speaker_frames)
        if not self.config.vtln:
            return model
        config, codebook = self._adapt_config(model), model.codebook
        speaker_frames = [frames[:, : config.num_mel_bins] for frames in speaker_frames]
        if codebook is None:
            stride = 1 + len(speaker_frames) // _VTLN_MAX_CODEBOOK_SPEAKERS
            codebook = fit_vtln_codebook(speaker_frames[::stride], config, context.create_rng())
        warps = find_best_warps(speaker_frames, codebook, config)
        return replace(model, codebook=codebook, warps=warps)

    def transform_shard(self, model: MfccModel, shard: Shard) -> Tables:
        config, warp_matrices = self._adapt_config(model), None
        if model.warps is not None:
            warp_matrices = compute_warp_matrices(config)[model.warps[shard.speakers]]
        audio = shard.load_audio(margin=config.margin)
        return {"feats": compute_mfcc_frames(audio, config, warp_matrices)}

    def get_speaker_tables(self, model: MfccModel) -> dict[str, list[str]]:
        if model.warps is None:
            return {}
        return {"spk2warp": [f"{factor:.3f}" for factor in WARP_FACTORS[model.warps]]}

    def sample_log_mel(
        self, shards: ShardSource, context: FitContext, shard_index: int, utterance_mask: BoolArray
    ) -> ArrayDict:
        """Task: compute the log mel energies of the shard's utterances in `utterance_mask`."""
        shard, indices = shards.load_shard(shard_index), np.flatnonzero(utterance_mask)
        config = replace(self.config, frame_shift=_VTLN_FRAME_SHIFT, masking=0)
        frames = compute_log_mel(shard.load_audio(utterance_indices=indices), config)[0]
        speakers = shard.speakers[indices][frames.utterance_indices]
        return {"frames": frames.values, "speakers": speakers}

    def _fit_channel(self, shards: ShardSource, speaker_frames: list[FloatArray]) -> MfccModel:
        centres_hz = compute_mel_centres(self.config)
        seconds = np.bincount(shards.corpus.utterances.labels, shards.corpus.durations).astype(
            float
        )
        count = count_shared_bands(speaker_frames, seconds, centres_hz)
        if count < len(centres_hz):
            log.info(
                "much of the speech ends near %.0f Hz, so no higher band is used", centres_hz[count]
            )
        ratings = [
            estimate_reverberation(each, centres_hz, _VTLN_FRAME_SHIFT) for each in speaker_frames
        ]
        reverberation = np.average(ratings, weights=seconds)
        return MfccModel(band_count=np.array(count), reverberation=np.array(reverberation))

    def _adapt_config(self, model: MfccModel) -> MfccConfig:
        """Return the configuration with the masking and the mel bands that `model` has chosen."""
        if model.band_count is None or model.reverberation is None:
            return self.config
        config = replace(
            self.config, masking=self.config.masking * min(float(model.reverberation), 1)
        )
        if (count := int(model.band_count)) == config.num_mel_bins:
            return config
        # As many cepstra over fewer bands would resolve the pitch.
        cepstrum_count = 1 + math.ceil(config.num_ceps * count / config.num_mel_bins)
        return replace(
            config,
            num_mel_bins=count,
            num_ceps=min(cepstrum_count, config.num_ceps, count),
            high_freq=float(compute_mel_centres(config)[count]),
        )

    def _sample_speakers(self, shards: ShardSource, context: FitContext) -> list[FloatArray]:
        """Return each speaker's sample of log mel frames."""
        corpus, speakers = shards.corpus, shards.corpus.utterances.labels
        speaker_count = len(corpus.utterances.label_names)
        seconds = max(_VTLN_SECONDS_PER_SPEAKER, _VTLN_MIN_TOTAL_SECONDS / speaker_count)
        mask = corpus.sample_utterances(seconds, context.create_rng(), groups=speakers)
        arguments: dict[int, ArrayDict] = {
            index: {"utterance_mask": mask[corpus.get_shard_slice(index)]}
            for index in corpus.find_shards_containing(mask)
        }
        results = context.map_tasks(self.sample_log_mel, arguments).values()
        frames = np.concatenate([result["frames"] for result in results])
        frame_speakers = np.concatenate([result["speakers"] for result in results])
        return list(RaggedArray.from_groups(frames, frame_speakers, speaker_count))


class Plp(_CepstraMethod[PlpConfig, ArrayModel]):
    """PLP cepstra."""

    def transform_shard(self, model: ArrayModel, shard: Shard) -> Tables:
        audio = shard.load_audio(margin=self.config.margin)
        return {"feats": compute_plp_frames(audio, self.config)}


class Envelopes(Method[EnvelopesConfig, ArrayModel]):
    """Gammatone envelopes."""

    def transform_shard(self, model: ArrayModel, shard: Shard) -> Tables:
        return {"feats": compute_envelope_frames(shard.load_audio(), self.config)}

    def get_timing(self, shards: ShardSource) -> FrameTiming:
        frame_shift = _round_to_samples(self.config.frame_shift)
        return shards.make_uniform_timing(frame_shift, frame_shift / 2)
