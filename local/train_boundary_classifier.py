"""Rebuild the boundary classifier's weights from Debian's Asterisk prompts.

usage: segment script local/train_boundary_classifier.py OUTPUT_DIRECTORY [options]

Needs the extra [pretrained], and the Debian packages espeak-ng, asterisk-core-sounds-LANGUAGE and
asterisk-core-sounds-LANGUAGE-g722 for the languages en, es, fr, it and ru. The package's own weights
are in segment/boundariness/weights.
"""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from augmentation import LabelledUtterance, simulate_speakers
from prompts import VOICES, align_prompts

from segment import SAMPLE_RATE
from segment.boundariness import network
from segment.boundariness.config import ClassifierConfig
from segment.core.arrays import ArrayDict, FloatArray
from segment.core.parallel import map_threads, use_workers
from segment.core.ragged import RaggedArray
from segment.features import normalize_features
from segment.features.config import PretrainedConfig
from segment.features.encoder import Encoder
from segment.features.pretrained import Checkpoint
from segment.io.npz import write_arrays
from segment.numerics.pca import fit_pca
from segment.numerics.torch_threads import use_one_torch_thread

COPY_COUNT = 2  # of each prompt, under different conditions
PROJECTED_DIMENSION = 256
STEP_COUNT = 800
TARGET_SIGMAS = {"words": 0.012, "phones": 0.01}  # in seconds


class Speaker(NamedTuple):
    """A simulated speaker's normalised float16 `frames`, and the boundary targets by unit."""

    language: str
    frames: RaggedArray
    targets: dict[str, FloatArray]


def encode_speaker(encoder: Encoder, language: str, utterances: list[LabelledUtterance]) -> Speaker:
    """Compute the features that stage 1 would, and the targets for each unit."""
    margin = round(encoder.margin * SAMPLE_RATE)
    spans = [
        np.pad(each.samples, (margin, SAMPLE_RATE))[
            round(each.start * SAMPLE_RATE) : round(each.end * SAMPLE_RATE) + 2 * margin
        ]
        for each in utterances
    ]
    layers = encoder.encode_utterances(spans, ClassifierConfig.feature_layers)
    frames, targets = RaggedArray.from_arrays(map(np.hstack, layers)), {}
    for unit, sigma in TARGET_SIGMAS.items():
        mask = RaggedArray(np.zeros(2 * len(frames.values), bool), 2 * frames.offsets)
        for each, utterance_mask in zip(utterances, mask, strict=True):
            edges = each.word_edges if unit == "words" else each.phone_edges
            steps = np.rint((edges - each.start) / network.STEP_SECONDS).astype(int)
            utterance_mask[steps.clip(0, len(utterance_mask) - 1)] = True
        targets[unit] = network.compute_targets(mask, sigma=sigma)
    values = normalize_features(frames.values).astype(np.float16)
    return Speaker(language, frames.with_values(values), targets)


def fit_projection(speakers: list[Speaker]) -> FloatArray:
    """Return the principal axes, each divided by the fourth root of its variance."""
    sample = np.concatenate([each.frames.values[::16] for each in speakers], dtype=np.float32)
    axes = fit_pca(sample, component_count=PROJECTED_DIMENSION)[1]
    axes /= (sample @ axes).var(axis=0) ** 0.25
    return np.asarray(axes / (sample @ axes).std(), np.float16).astype(np.float32)


def write_classifiers(speakers: list[Speaker], output_directory: Path) -> None:
    """Train on `speakers`, and write words.npz and phones.npz."""
    projection = fit_projection(speakers)
    frames = RaggedArray.concatenate_utterances(
        [each.frames.with_values(each.frames.values @ projection) for each in speakers]
    )

    def train_unit(unit: str) -> ArrayDict:
        rng = np.random.default_rng(0)
        layers = network.initialize_layers(PROJECTED_DIMENSION, rng)
        targets = np.concatenate([each.targets[unit] for each in speakers])
        return network.train_layers(layers, frames, targets, step_count=STEP_COUNT, rng=rng)

    output_directory.mkdir(parents=True, exist_ok=True)
    units = list(TARGET_SIGMAS)
    for unit, layers in zip(units, map_threads(train_unit, units), strict=True):
        arrays = layers | {"projection": projection}
        half_arrays: ArrayDict = {name: array.astype(np.float16) for name, array in arrays.items()}
        write_arrays(output_directory / f"{unit}.npz", half_arrays)


def main() -> None:
    """Align, augment and encode the prompts, and train."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--share", type=Path, default="/usr/share", help="Where the prompts are")
    parser.add_argument(
        "--leave-out",
        action="append",
        default=[],
        choices=VOICES,
        help="Also train without this language, into OUTPUT_DIRECTORY/without-LANGUAGE",
    )
    arguments, speakers = parser.parse_args(), []
    with use_workers(os.cpu_count() or 1), use_one_torch_thread():
        encoder = Checkpoint(PretrainedConfig()).load_encoder(ClassifierConfig.feature_layers)
        for index, language in enumerate(VOICES):
            prompts, rng = align_prompts(arguments.share, language), np.random.default_rng(index)
            print(f"{language}: {sum(len(each.words) for each in prompts)} words", flush=True)
            for _ in range(COPY_COUNT):
                simulated = simulate_speakers(prompts, rng)
                speakers += [encode_speaker(encoder, language, each) for each in simulated]
        write_classifiers(speakers, arguments.output_directory)
        for language in arguments.leave_out:
            others = [each for each in speakers if each.language != language]
            write_classifiers(others, arguments.output_directory / f"without-{language}")


if __name__ == "__main__":
    main()
