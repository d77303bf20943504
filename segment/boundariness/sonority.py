"""Sonority from the theta oscillator (Räsänen, Doyle and Frank 2018)."""

import numpy as np

from segment.boundariness.config import SonorityConfig
from segment.core.arrays import FloatArray
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_kernel

_OSCILLATOR_RATE_HZ = 1000  # simulation steps per second


def compute_negative_sonority(
    envelopes: RaggedArray, config: SonorityConfig, *, frame_shift: float
) -> RaggedArray:
    """Compute negative sonority, whose peaks lie between syllables.

    The oscillator delays low frequencies by ``1 / (2 pi f Q)``, which is 64 ms by default. The
    whole delay is compensated, whereas the authors compensate 30 ms.

    Parameters
    ----------
    envelopes : shape (n_frames, n_bands)
        Gammatone band envelopes.
    frame_shift
        Seconds between frames.

    Returns
    -------
    scores : shape (n_frames,)
        The score of the boundary before each frame, scaled to [-1, 0] per utterance.
    """
    angular_frequency = 2 * np.pi * config.frequency / _OSCILLATOR_RATE_HZ  # radians per step
    delay_steps = round(1 / (angular_frequency * config.q))
    scores = []
    for utterance_envelopes in envelopes:
        amplitudes = _simulate_oscillators(
            np.require(utterance_envelopes, np.float32, ["C", "W"]),
            frame_shift * _OSCILLATOR_RATE_HZ,
            angular_frequency,
            config.q,
            delay_steps,
        )
        top_amplitudes = np.sort(amplitudes, axis=1)[:, -config.bands :]
        # The oscillator starts at rest, so its minimum amplitude is at most 0.
        sonority = np.log10(top_amplitudes - min(amplitudes.min(), 0) + 1e-5).sum(axis=1)
        scores.append((sonority.min() - sonority) / max(np.ptp(sonority), 1e-3))
    return RaggedArray.from_arrays(scores)


@jit_kernel
def _simulate_oscillators(
    envelopes: FloatArray,
    steps_per_frame: float,
    angular_frequency: float,
    q: float,
    delay_steps: int,
) -> FloatArray:
    """Drive one damped oscillator per band, and sample it `delay_steps` after each frame starts."""
    amplitudes = np.empty(envelopes.shape, np.float32)
    current, previous = np.zeros(envelopes.shape[1]), np.zeros(envelopes.shape[1])
    silence = np.zeros(envelopes.shape[1], np.float32)
    stiffness, damping = angular_frequency * angular_frequency, 1 - angular_frequency / q
    step = 0
    for frame in range(len(envelopes)):
        while step <= frame * steps_per_frame + delay_steps:
            input_frame = int((step + 0.5) / steps_per_frame)
            force = envelopes[input_frame] if input_frame < len(envelopes) else silence
            for band in range(len(current)):
                amplitude = (
                    (1 + damping - stiffness) * current[band]
                    - damping * previous[band]
                    + stiffness * force[band]
                )
                previous[band], current[band] = current[band], amplitude
            step += 1
        for band in range(len(current)):
            amplitudes[frame, band] = current[band]
    return amplitudes
