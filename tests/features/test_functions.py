"""The array functions of stage 1."""

import numpy as np
import pytest
import soundfile

from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_mfcc_frames, compute_plp_frames
from segment.features.config import EnvelopesConfig, MfccConfig, PlpConfig
from segment.features.envelopes import compute_envelope_frames
from segment.features.functions import (
    compute_envelopes,
    compute_mfcc,
    compute_plp,
    convert_samples,
    normalize_features,
)
from segment.io.audio import read_audio

SILENCE = np.zeros(800)


@pytest.mark.parametrize(
    ("function", "reference", "config_type", "options"),
    [
        (compute_mfcc, compute_mfcc_frames, MfccConfig, {}),
        (compute_mfcc, compute_mfcc_frames, MfccConfig, {"deltas": np.int64(2), "low_freq": 100}),
        (compute_mfcc, compute_mfcc_frames, MfccConfig, {"cmvn": False, "vtln": False}),
        (compute_plp, compute_plp_frames, PlpConfig, {}),
        (compute_plp, compute_plp_frames, PlpConfig, {"window": "hamming", "drop_first": True}),
        (compute_envelopes, compute_envelope_frames, EnvelopesConfig, {}),
        (compute_envelopes, compute_envelope_frames, EnvelopesConfig, {"frame_shift": 0.005}),
    ],
)
def test_features_equal_ragged_functions(speech_samples, function, reference, config_type, options):
    expected = reference(RaggedArray.from_arrays([speech_samples]), config_type(**options)).values
    np.testing.assert_array_equal(function(speech_samples, **options), expected, strict=True)


def test_margin_pads_with_silence(speech_samples):
    expected = compute_mfcc(np.pad(speech_samples, 160))
    np.testing.assert_array_equal(compute_mfcc(speech_samples, margin=0.01), expected)


@pytest.mark.parametrize("function", [compute_mfcc, compute_plp, compute_envelopes])
def test_single_sample_gives_one_finite_frame(function):
    frames = function([0.5], sample_rate=48000)
    assert len(frames) == 1
    assert np.isfinite(frames).all()


@pytest.mark.parametrize(
    ("dtype", "full_scale"),
    [(np.int8, 2**7), (np.int16, 2**15), (np.int32, 2**31), (np.int64, 2**31), (np.float64, 1)],
)
def test_convert_samples_scales_by_type(dtype, full_scale):
    expected = np.array([-1, 0, 0.5], np.float32)
    actual = convert_samples((expected.astype(float) * full_scale).astype(dtype))
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("sample_rate", [8000, 16000, 44100])
def test_convert_samples_matches_file_decoding(tmp_path, speech_samples, sample_rate):
    stereo = np.stack([speech_samples, speech_samples[::-1]], axis=1)
    soundfile.write(tmp_path / "stereo.wav", stereo, sample_rate, "FLOAT")
    expected = read_audio(tmp_path / "stereo.wav") / 32768
    actual = convert_samples(stereo, sample_rate=sample_rate)
    np.testing.assert_allclose(actual, expected, atol=1 / 32768)


def test_normalize_features_shares_statistics_within_list():
    frames = np.random.default_rng(0).normal(3, 2, (50, 4)).astype(np.float32)
    original = frames.copy()
    expected = (frames - frames.mean(axis=0)) / frames.std(axis=0)
    np.testing.assert_allclose(normalize_features(frames), expected, atol=1e-5)
    first, second = normalize_features([frames[:20], frames[20:]])
    np.testing.assert_allclose(first, expected[:20], atol=1e-5)
    np.testing.assert_allclose(second, expected[20:], atol=1e-5)
    np.testing.assert_array_equal(frames, original)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (SILENCE, {"cmvn": True}, "cmvn needs a corpus.*normalize_features"),
        (SILENCE, {"vtln": True}, "vtln needs a corpus.*segment.Model"),
        (SILENCE, {"num_cep": 12}, "unknown option 'num_cep'; did you mean 'num_ceps'"),
        (SILENCE, {"num_ceps": 12.5}, "num_ceps must be of type int, not 12.5"),
        (SILENCE, {"deltas": True}, "deltas must be of type int, not True"),
        (SILENCE, {"use_energy": "false"}, "use_energy must be of type bool"),
        (SILENCE, {"frame_shift": 10}, "frame_shift must be .*seconds"),
        (SILENCE, {"sample_rate": 0}, "sample_rate must be a positive number"),
        (SILENCE, {"sample_rate": None}, "sample_rate must be a positive number"),
        (np.zeros((2, 800)), {}, r"samples must have shape .* not \(2, 800\)"),
        (np.zeros(800, np.uint8), {}, "samples must be floats or signed integers, not uint8"),
        ("speech.wav", {}, "samples must be floats or signed integers"),
        ([SILENCE, SILENCE[:5]], {}, "samples must be one array"),
        (np.zeros(0), {}, "samples must not be empty"),
        (SILENCE + np.nan, {}, "samples must not contain NaN"),
        (SILENCE + 3000, {}, r"samples must be in \[-1, 1\], but their peak is 3000"),
    ],
)
def test_compute_mfcc_rejects_invalid_arguments(samples, options, message):
    with pytest.raises(InputError, match=message):
        compute_mfcc(samples, **options)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([], "frames must not be empty"),
        (np.zeros(5), r"frames must have shape \(n_frames, n_dims\), not \(5,\)"),
        (np.zeros((5, 2), complex), "frames must contain real numbers"),
        ([np.zeros((5, 2)), np.zeros((5, 3))], r"frames\[1\] has dimension 3"),
    ],
)
def test_normalize_features_rejects_invalid_frames(frames, message):
    with pytest.raises(InputError, match=message):
        normalize_features(frames)
