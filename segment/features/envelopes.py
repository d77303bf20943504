"""Gammatone band envelopes, the input of the theta oscillator (Räsänen, Doyle and Frank 2018)."""

from typing import Any

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray
from segment.core.ragged import RaggedArray
from segment.features.config import EnvelopesConfig
from segment.numerics.jit import jit_inline, jit_kernel
from segment.numerics.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    compute_sqrt,
    load_vector,
    multiply_add,
    store_vector,
)

BAND_COUNT = 20
_DC_OFFSET = 1e-12  # prevents slow subnormal filter states in digital silence


def compute_envelope_frames(audio: RaggedArray, config: EnvelopesConfig) -> RaggedArray:
    """Compute the envelopes of 20 gammatone bands with centres from 50 to 7,500 Hz.

    Parameters
    ----------
    audio : shape (n_samples,)
        16 kHz samples in [-1, 1].

    Returns
    -------
    envelopes : shape (n_frames, 20)
        Frame ``i`` is the mean under a triangular window two frame shifts long, centred
        ``i + 1/2`` frame shifts into the utterance.
    """
    coefficients = _build_gammatone_coefficients()
    shift_samples = round(config.frame_shift * SAMPLE_RATE)
    envelopes = []
    for samples in audio:
        frame_count = max(1, round(len(samples) / shift_samples))
        padded = np.zeros((frame_count + 1) * shift_samples, np.float32)
        interior = padded[shift_samples // 2 : shift_samples // 2 + len(samples)]
        interior[:] = samples[: len(interior)]
        envelopes.append(_apply_filterbank(padded, coefficients, shift_samples)[1:-1, :BAND_COUNT])
    return RaggedArray.from_arrays(envelopes)


def _build_gammatone_coefficients() -> FloatArray:
    """Build one column per band, padded with zeros to a multiple of `SIMD_WIDTH` columns.

    The rows are the pole (real, imaginary), the gain, and two numerator taps (real, imaginary).
    """
    centres_hz = 50 * 150 ** (np.arange(BAND_COUNT) / (BAND_COUNT - 1))
    bandwidths = 1.019 * 24.7 * (0.00437 * centres_hz + 1) * 2 * np.pi / SAMPLE_RATE
    # Rotating the pole to the centre frequency gives the same magnitude as demodulating the signal.
    poles, gains = np.exp(-bandwidths + 2j * np.pi * centres_hz / SAMPLE_RATE), bandwidths**4 / 3
    taps = 4 * gains * poles, 4 * gains * poles**2
    rows = [poles.real, poles.imag, gains, taps[0].real, taps[0].imag, taps[1].real, taps[1].imag]
    return np.pad(np.array(rows, np.float32), ((0, 0), (0, -BAND_COUNT % SIMD_WIDTH)))


@jit_inline
def _apply_pole(state: Any, pole: Any, drive: Any) -> Any:
    """Return the complex ``pole * state + drive``; `pole` is (real, imaginary, -imaginary)."""
    real = multiply_add(pole[0], state[0], multiply_add(pole[2], state[1], drive[0]))
    return real, multiply_add(pole[0], state[1], multiply_add(pole[1], state[0], drive[1]))


@jit_kernel
def _apply_filterbank(
    samples: FloatArray, coefficients: FloatArray, shift_samples: int
) -> FloatArray:
    """Return the envelopes of all bands; row ``i`` is centred on sample ``i * shift_samples``."""
    column_count = coefficients.shape[1]
    envelopes = np.zeros((len(samples) // shift_samples + 1, column_count), np.float32)
    zero, minus_one = broadcast_scalar(0.0), broadcast_scalar(-1.0)
    for band in range(0, column_count, SIMD_WIDTH):
        pole_imaginary = load_vector(coefficients[1], band)
        pole = load_vector(coefficients[0], band), pole_imaginary, pole_imaginary * minus_one
        gain = load_vector(coefficients[2], band)
        tap1 = load_vector(coefficients[3], band), load_vector(coefficients[4], band)
        tap2 = load_vector(coefficients[5], band), load_vector(coefficients[6], band)
        state1 = state2 = state3 = state4 = zero, zero  # four cascaded one-pole sections
        delayed1 = delayed2 = zero  # the input one and two samples earlier
        rising_half = zero  # of the triangular window, summed over the previous frame shift
        for row in range(len(envelopes) - 1):
            magnitude_sum = falling_half = zero
            for sample in samples[row * shift_samples : (row + 1) * shift_samples]:
                current = broadcast_scalar(sample + np.float32(_DC_OFFSET))
                real = multiply_add(
                    gain, current, multiply_add(tap1[0], delayed1, tap2[0] * delayed2)
                )
                imaginary = multiply_add(tap1[1], delayed1, tap2[1] * delayed2)
                state1 = _apply_pole(state1, pole, (real, imaginary))
                state2 = _apply_pole(state2, pole, state1)
                state3 = _apply_pole(state3, pole, state2)
                state4 = _apply_pole(state4, pole, state3)
                power = multiply_add(state4[0], state4[0], state4[1] * state4[1])
                magnitude_sum = magnitude_sum + compute_sqrt(power)
                falling_half = falling_half + magnitude_sum
                delayed1, delayed2 = current, delayed1
            falling_half = falling_half * broadcast_scalar(1 / shift_samples**2)
            store_vector(envelopes, row * column_count + band, rising_half + falling_half)
            rising_half = (
                magnitude_sum * broadcast_scalar(1 / shift_samples) + falling_half * minus_one
            )
    return envelopes
