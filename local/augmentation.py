"""Turning a few studio voices into many speakers, channels and ways of cutting utterances."""

from typing import NamedTuple

import numpy as np
import soxr
from prompts import Prompt
from scipy.signal import butter, fftconvolve, lfilter, sosfiltfilt
from scipy.signal.windows import tukey

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray

_LIST_LENGTH = 5  # words
_SPEAKER_SECONDS = 60  # of prompts that share one condition
_SINGLE_WORD_FRACTION = 0.25  # that is kept of the prompts of one word, which have no word boundary


class Condition(NamedTuple):
    """A simulated speaker and channel.

    Attributes
    ----------
    speed
        The factor on tempo, pitch and formants.
    passband
        The lowest and highest frequency in Hz.
    reverberation_time
        Seconds in which the room's echoes decay by 60 dB; 0 for none.
    snr
        The level of speech over noise in dB.
    noise_pole
        0 for white noise, and near 1 for rumble.
    max_pause, max_margin
        The seconds of a pause within an utterance, and of silence at its edges.
    """

    speed: float
    passband: tuple[float, float]
    reverberation_time: float
    snr: float
    noise_pole: float
    max_pause: float
    max_margin: float


class LabelledUtterance(NamedTuple):
    """The span from `start` to `end` of `samples`, and the edges of its words and phones, in seconds."""

    samples: FloatArray
    start: float
    end: float
    word_edges: FloatArray
    phone_edges: FloatArray


def simulate_speakers(
    prompts: list[Prompt], rng: np.random.Generator
) -> list[list[LabelledUtterance]]:
    """Divide `prompts` among random conditions, and return the utterances of each."""
    kept = [each for each in prompts if len(each.words) > 1 or rng.random() < _SINGLE_WORD_FRACTION]
    kept += _splice_words([each for each in prompts if len(each.words) == 1], rng)
    speaker_count = 1 + sum(len(each.samples) for each in kept) // (_SPEAKER_SECONDS * SAMPLE_RATE)
    speakers = []
    for indices in np.array_split(rng.permutation(len(kept)), speaker_count):
        condition = draw_condition(rng)
        speakers.append(
            [each for index in indices for each in _make_utterances(kept[index], condition, rng)]
        )
    return speakers


def _splice_words(prompts: list[Prompt], rng: np.random.Generator) -> list[Prompt]:
    """Join `prompts` of one word into random lists, whose boundaries no grammar predicts."""
    lists = []
    for indices in np.array_split(rng.permutation(len(prompts)), len(prompts) // _LIST_LENGTH):
        pieces, words, phones, offset = [], [], [], 0.0
        for prompt in (prompts[index] for index in indices):
            start, end = prompt.words[0]
            end -= rng.uniform(0, 0.5) * (end - prompt.phones[-1, 0])  # undoes final lengthening
            piece = prompt.samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
            pieces.append(piece * tukey(len(piece), 0.01 / (end - start)))
            words.append([offset, next_offset := offset + len(piece) / SAMPLE_RATE])
            phones.append(np.minimum(prompt.phones - start + offset, next_offset))
            offset = next_offset
        lists.append(Prompt("", np.concatenate(pieces), np.array(words), np.concatenate(phones)))
    return lists


def draw_condition(rng: np.random.Generator) -> Condition:
    """Return a random speaker and channel."""
    is_telephone = rng.random() < 0.3
    return Condition(
        speed=round(rng.uniform(0.8, 1.25), 2),
        passband=(rng.uniform(100, 300), rng.uniform(3400, 3900)) if is_telephone else (40, 7800),
        reverberation_time=rng.uniform(0.1, 0.5) * (rng.random() < 0.3),
        snr=rng.uniform(12, 50),
        noise_pole=rng.uniform(0, 0.98),
        max_pause=rng.choice([0.0, 0.06, 0.15]),
        max_margin=rng.choice([0.0, 0.0, 0.06]),
    )


def _make_utterances(
    prompt: Prompt, condition: Condition, rng: np.random.Generator
) -> list[LabelledUtterance]:
    samples = distort_samples(prompt.samples, condition, rng)
    words, phones = prompt.words / condition.speed, prompt.phones / condition.speed
    pause_indices = np.flatnonzero(words[1:, 0] - words[:-1, 1] > condition.max_pause) + 1
    utterances = []
    for phrase in np.split(words, pause_indices):
        margins = rng.uniform(0, condition.max_margin, 2)
        start, end = max(phrase[0, 0] - margins[0], 0), phrase[-1, 1] + margins[1]
        phone_edges = np.unique(phones[(phones >= phrase[0, 0]) & (phones <= phrase[-1, 1])])
        utterances.append(LabelledUtterance(samples, start, end, np.unique(phrase), phone_edges))
    return utterances


def distort_samples(
    samples: FloatArray, condition: Condition, rng: np.random.Generator
) -> FloatArray:
    """Apply the speed, room, noise and passband of `condition` to `samples`."""
    samples = soxr.resample(samples, SAMPLE_RATE * condition.speed, SAMPLE_RATE)
    if condition.reverberation_time:
        decay = np.logspace(0, -3, round(condition.reverberation_time * SAMPLE_RATE))
        response = rng.normal(size=len(decay)) * decay
        response *= rng.uniform(0.2, 0.7) / np.linalg.norm(response)
        response[0] = 1
        samples = fftconvolve(samples, response)[: len(samples)]
    noise = lfilter([1], [1, -condition.noise_pole], rng.normal(size=len(samples)))
    samples = samples + noise * samples.std() / noise.std() * 10 ** (-condition.snr / 20)
    sections = butter(4, condition.passband, "bandpass", fs=SAMPLE_RATE, output="sos")
    return np.asarray(sosfiltfilt(sections, samples), np.float32)
