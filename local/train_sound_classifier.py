"""Train the VAD's classifier of music and noise, on random scenes of prompts and other sounds.

usage: segment script local/train_sound_classifier.py SHARE_DIRECTORY OUTPUT.npz

SHARE_DIRECTORY, such as /usr/share, holds Debian's asterisk-core-sounds-{en,es,fr,it,ru} with their
-g722 packages, singularity-music and hyperrogue-music. Needs torch and espeak-ng.
"""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from augmentation import distort_samples, draw_condition
from prompts import VOICES, decode_g722, read_texts
from scipy.signal import fftconvolve, lfilter

from segment import SAMPLE_RATE
from segment.core.arrays import ArrayDict, FloatArray
from segment.corpus.sound_classifier import DILATIONS, FRAME_SAMPLES, compute_sound_features
from segment.io.audio import convert_int16_to_float, read_audio
from segment.io.npz import write_arrays

_MUSIC_PATTERNS = ("games/singularity/music/**/*.ogg", "hyperrogue/music/*.ogg")
_SYNTHETIC_VOICES = ("m1", "m3", "m7", "f2", "f4", "klatt", "whisper", "croak")
_SCENE_COUNT = 6000
_SCENE_FRAMES = 150
_CHANNEL_COUNT = 40
_STEP_COUNT = 4000
_SPEECH, _OTHER, _UNLABELLED = 0, 1, -1


def read_speech(share_directory: Path) -> list[FloatArray]:
    """Return the spoken prompts, and every eighth one also in a voice of eSpeak NG."""
    recordings = []
    for language, (directory_name, voice) in VOICES.items():
        for index, (name, text) in enumerate(read_texts(share_directory, language).items()):
            path = share_directory / f"asterisk/sounds/{directory_name}/{name}.g722"
            if not (path.exists() and any(map(str.isalpha, text))):
                continue
            recordings.append(decode_g722(path))
            if index % 8 == 0:
                variant = _SYNTHETIC_VOICES[index // 8 % len(_SYNTHETIC_VOICES)]
                argv = ["espeak-ng", "--stdout", f"-v{voice}+{variant}", f"-s{90 + index % 100}"]
                wav = subprocess.check_output(argv, input=text.encode())
                recordings.append(soxr.resample(*soundfile.read(io.BytesIO(wav)), SAMPLE_RATE))
    return [each for each in recordings if len(each) > SAMPLE_RATE // 4]


def synthesize_notes(sample_count: int, rng: np.random.Generator) -> FloatArray:
    """Return a few voices of harmonic notes, which may decay and have vibrato."""
    samples = np.zeros(sample_count)
    slope, decay_rate = rng.uniform(0.5, 3), rng.uniform(0, 6) * rng.integers(2)
    note_samples, vibrato = int(rng.uniform(0.12, 1.5) * SAMPLE_RATE), 0.01 * (rng.random() < 0.2)
    partials = np.arange(1, rng.integers(2, 12))
    for start in np.tile(np.arange(0, sample_count, note_samples), rng.integers(1, 5)):
        times = np.arange(min(note_samples, sample_count - start)) / SAMPLE_RATE
        frequency = 110 * 2 ** (rng.integers(36) / 12)
        phases = frequency * (2 * np.pi * times + vibrato / 5.5 * np.sin(11 * np.pi * times))
        gains = partials**-slope * (partials * frequency < SAMPLE_RATE / 2)
        note = np.sin(np.outer(phases, partials).astype(np.float32)) @ gains
        samples[start : start + len(times)] += note * np.exp(-decay_rate * times)
    return samples


def synthesize_noise(sample_count: int, rng: np.random.Generator) -> FloatArray:
    """Return resonant noise that is steady, swells, or is struck like a knock or a step."""
    radius, angle = rng.uniform(0, 0.98), np.pi * rng.random() ** 3
    denominator = [1, -2 * radius * np.cos(angle), radius**2]
    samples = lfilter([1], denominator, rng.normal(size=sample_count))
    times = np.arange(sample_count) / SAMPLE_RATE
    envelopes = (
        np.ones(sample_count),
        np.hanning(sample_count),
        np.exp(-rng.uniform(8, 60) * (times % rng.uniform(0.15, 1))),
    )
    return np.asarray(samples * envelopes[rng.integers(len(envelopes))])


def draw_excerpt(recordings: list[FloatArray], length: int, rng: np.random.Generator) -> FloatArray:
    """Return at most `length` samples of one of `recordings`."""
    samples = recordings[rng.integers(len(recordings))]
    return samples[rng.integers(max(len(samples) - length, 1)) :][:length]


def add_ambience(samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Sometimes add what a field recording has: a distant microphone, loud noise or a hum."""
    if rng.random() < 0.3:
        decay = np.logspace(0, -3, round(rng.uniform(0.3, 1.2) * SAMPLE_RATE))
        response = rng.normal(size=len(decay)) * decay
        response[0] = np.linalg.norm(response) * rng.uniform(0.3, 1.5)
        samples = fftconvolve(samples, response / np.linalg.norm(response))[: len(samples)]
    hum_phases = np.arange(len(samples)) * 2 * np.pi * rng.uniform(48, 300) / SAMPLE_RATE
    hum = sum(np.sin(hum_phases * partial) * rng.random() ** 3 for partial in range(1, 9))
    noise = lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=len(samples)))
    for background, probability in (hum, 0.15), (noise, 0.25):
        if rng.random() < probability:
            gain = 10 ** (-rng.uniform(3, 20) / 20) * samples.std() / np.std(background)
            samples = samples + gain * background
    return samples


def make_scene(
    speech: list[FloatArray], music: list[FloatArray], rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the features and the frame labels of a random sequence of sounds in a random channel."""
    condition = draw_condition(rng)._replace(speed=round(np.exp(rng.uniform(-0.45, 0.45)), 2))
    sample_count = int((_SCENE_FRAMES + 1) * FRAME_SAMPLES * condition.speed)
    parts, labels = [np.zeros(0)], [np.zeros(0)]
    while sum(map(len, parts)) < sample_count:
        length = int(np.exp(rng.uniform(-0.7, 1.1)) * SAMPLE_RATE)
        label, gain_db, kind = _OTHER, rng.uniform(-12, 6), rng.random()
        if kind < 0.55:
            label, part = _SPEECH, draw_excerpt(speech, 2 * length, rng)
            if rng.random() < 0.12:  # speech over music is speech
                backing = np.resize(draw_excerpt(music, len(part), rng), len(part))
                part = part + backing / (backing.std() + 1e-6) * part.std() * rng.uniform(0, 0.4)
        elif kind < 0.83:
            part = draw_excerpt(music, length, rng)
        elif kind < 0.9:
            part = synthesize_notes(length, rng)
        else:
            part, gain_db = synthesize_noise(length // 2, rng), rng.uniform(-25, 3)
        gap = np.zeros(int(rng.uniform(0, 0.6) * SAMPLE_RATE) * (rng.random() < 0.7))
        parts += [part / (part.std() + 1e-6) * 10 ** (gain_db / 20), gap]
        labels += [np.full(len(part), label), np.full(len(gap), _UNLABELLED)]
    samples = distort_samples(
        add_ambience(np.concatenate(parts)[:sample_count], rng), condition, rng
    )
    samples = lfilter(np.append(1, rng.uniform(-0.6, 0.6, 3)), [1], samples)  # a microphone
    centres = (np.arange(_SCENE_FRAMES) + 0.5) * FRAME_SAMPLES * condition.speed
    features = compute_sound_features(samples * 10 ** rng.uniform(2, 3.5))
    return features[:_SCENE_FRAMES], np.concatenate(labels)[centres.astype(int)]


def train_network(features: FloatArray, labels: FloatArray) -> ArrayDict:
    """Fit the weights of `score_non_speech` to scenes of shape (n_scenes, n_frames, n_features)."""
    torch.manual_seed(0)
    inputs, targets = torch.tensor(features).transpose(1, 2), torch.tensor(labels).float()
    first = torch.nn.Conv1d(inputs.shape[1], _CHANNEL_COUNT, 1)
    last = torch.nn.Conv1d(_CHANNEL_COUNT, 1, 1)
    layers = [torch.nn.Conv1d(_CHANNEL_COUNT, _CHANNEL_COUNT, 3, 1, d, d) for d in DILATIONS]
    parameters = torch.nn.ModuleList([first, *layers, last]).parameters()
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=_STEP_COUNT)
    for _ in range(_STEP_COUNT):
        scenes = torch.randint(len(inputs), (32,))
        frames = slice(int(torch.randint(10, _SCENE_FRAMES + 40, ())))  # files may be short
        hidden, target = first(inputs[scenes, :, frames]), targets[scenes, frames]
        for layer in layers:
            hidden = hidden + layer(torch.dropout(hidden.relu(), 0.05, train=True))
        logits, mask = last(hidden.relu())[:, 0], target != _UNLABELLED
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits[mask], target[mask]).backward()
        optimizer.step()
        schedule.step()
    tensors = {"input_weight": first.weight[:, :, 0].T, "input_bias": first.bias}
    tensors |= {"output_weight": last.weight[0, :, 0], "output_bias": last.bias}
    for index, layer in enumerate(layers):
        tensors |= {f"weight_{index}": layer.weight.permute(2, 1, 0), f"bias_{index}": layer.bias}
    return {name: tensor.detach().half().contiguous().numpy() for name, tensor in tensors.items()}


def main(share_directory: Path, output_path: Path) -> None:
    """Train the classifier, and write its weights to `output_path`."""
    paths = sorted(path for each in _MUSIC_PATTERNS for path in share_directory.glob(each))
    music = [convert_int16_to_float(read_audio(path)) for path in paths]
    speech, rng = read_speech(share_directory), np.random.default_rng(0)
    scenes = [make_scene(speech, music, rng) for _ in range(_SCENE_COUNT)]
    write_arrays(output_path, train_network(*map(np.stack, zip(*scenes, strict=True))))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
