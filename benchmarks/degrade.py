"""Copies of a corpus with gold alignments under the conditions in which users record."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray
from segment.io.audio import convert_int16_to_float, read_audio
from segment.io.datadir import DataDir

_SNR_DB = 10
_REVERBERATION_SECONDS = 0.4  # until the impulse response has decayed by 60 dB
_DIRECT_TO_REVERBERANT_DB = 3
_CROSSTALK_GAIN = 0.1

Rows = list[tuple[float, float, str]]


@dataclass(frozen=True)
class Clip:
    """A recording, and its rows of vad.txt, gold.phn and gold.wrd by file name."""

    name: str
    speaker: str
    samples: FloatArray
    tables: dict[str, Rows]


def read_clips(data: DataDir) -> list[Clip]:
    """Read each recording of `data`, which must have one speaker."""
    tables: dict[str, dict[str, Rows]] = defaultdict(lambda: defaultdict(list))
    speakers = {}
    for name, start, end, speaker in data.utterances.to_rows():
        tables[name]["vad.txt"].append((start, end, ""))
        speakers[name] = speaker
    for kind in "phn", "wrd":
        for name, start, end, label in gold.to_rows() if (gold := data.read_gold(kind)) else ():
            tables[name][f"gold.{kind}"].append((start, end, label))
    return [
        Clip(name, speakers[name], convert_int16_to_float(read_audio(Path(path))), tables[name])
        for name, path in data.read_table("wav.scp").items()
    ]


def write_clips(clips: Sequence[Clip], directory: Path) -> None:
    """Write a corpus in which each speaker is a directory."""
    lines: dict[str, list[str]] = defaultdict(list)
    for clip in clips:
        (speaker_directory := directory / "audio" / clip.speaker).mkdir(parents=True, exist_ok=True)
        samples = clip.samples / max(1, np.abs(clip.samples).max())
        soundfile.write(speaker_directory / f"{clip.name}.wav", samples, SAMPLE_RATE, "PCM_16")
        for table_name, rows in clip.tables.items():
            lines[table_name] += [f"{clip.name} {a:.4f} {b:.4f} {label}\n" for a, b, label in rows]
    for table_name, table_lines in lines.items():
        (directory / table_name).write_text("".join(table_lines))


def remove_speakers(clips: Sequence[Clip]) -> list[Clip]:
    """Put all `clips` into one directory."""
    return [replace(clip, speaker="all") for clip in clips]


def remove_vad(clips: Sequence[Clip]) -> list[Clip]:
    """Leave the speech to be detected."""
    return [
        replace(clip, tables={key: rows for key, rows in clip.tables.items() if key != "vad.txt"})
        for clip in clips
    ]


def include_pauses(clips: Sequence[Clip]) -> list[Clip]:
    """Make each recording one utterance."""
    return [
        replace(clip, tables=clip.tables | {"vad.txt": [(0, len(clip.samples) / SAMPLE_RATE, "")]})
        for clip in clips
    ]


def limit_bandwidth(clips: Sequence[Clip]) -> list[Clip]:
    """Pass every second speaker through a sample rate of 8 kHz."""
    speakers = sorted({clip.speaker for clip in clips})[::2]

    def resample_clip(clip: Clip) -> Clip:
        narrowband = soxr.resample(clip.samples, SAMPLE_RATE, 8000)
        return replace(clip, samples=soxr.resample(narrowband, 8000, SAMPLE_RATE))

    return [resample_clip(clip) if clip.speaker in speakers else clip for clip in clips]


def add_music(clips: Sequence[Clip], pieces: Sequence[FloatArray]) -> list[Clip]:
    """Put one second of `pieces`, at the level of the speech, before or after each clip."""
    rng, mixed_clips = np.random.default_rng(0), []
    for clip in clips:
        piece = pieces[int(rng.integers(len(pieces)))]
        excerpt = piece[rng.integers(len(piece) // 10, len(piece) * 8 // 10) :][:SAMPLE_RATE]
        excerpt = excerpt * _compute_speech_level(clip) / (excerpt.std() + 1e-6)
        music = replace(clip, samples=excerpt, tables={"gold.phn": [(0, 1, "SIL")]})
        mixed_clips.append(_concatenate_clips([music, clip][:: rng.choice([1, -1])]))
    return remove_vad(mixed_clips)


def add_noise_and_reverberation(clips: Sequence[Clip]) -> list[Clip]:
    """Convolve each clip with decaying noise after a direct path, and add low-passed noise."""
    rng, noisy_clips = np.random.default_rng(0), []
    decay = np.logspace(0, -3, round(_REVERBERATION_SECONDS * SAMPLE_RATE))
    for clip in clips:
        response = rng.standard_normal(len(decay)) * decay
        response *= 10 ** (-_DIRECT_TO_REVERBERANT_DB / 20) / np.linalg.norm(response)
        response[0] = 1
        samples = scipy.signal.fftconvolve(clip.samples, response)[: len(clip.samples)]
        noise = scipy.signal.lfilter([1], [1, -0.9], rng.standard_normal(len(samples)))
        level = _compute_speech_level(replace(clip, samples=samples)) * 10 ** (-_SNR_DB / 20)
        noisy_clips.append(replace(clip, samples=samples + noise * level / noise.std()))
    return noisy_clips


def pair_speakers(clips: Sequence[Clip], *, stereo: bool = False) -> list[Clip]:
    """Let pairs of speakers take turns in one recording; if `stereo`, each on a channel."""
    speakers = sorted({clip.speaker for clip in clips})
    speakers = np.random.default_rng(0).permutation(speakers).tolist()

    def list_turns(speaker: str, gains: list[float]) -> Iterator[Clip]:
        for clip in (each for each in clips if each.speaker == speaker):
            yield replace(clip, samples=np.outer(clip.samples, gains)) if stereo else clip

    conversations = []
    for index in range(0, len(speakers), 2):
        sides = map(list_turns, speakers[index:], ([1, _CROSSTALK_GAIN], [_CROSSTALK_GAIN, 1]))
        turns = [clip for pair in zip_longest(*sides) for clip in pair if clip]
        name = f"conversation{index // 2}"
        conversations.append(replace(_concatenate_clips(turns), name=name, speaker=name))
    return conversations


def list_conditions(
    pieces: Sequence[FloatArray],
) -> dict[str, Callable[[Sequence[Clip]], list[Clip]]]:
    """Return the function that makes each condition, given `pieces` of music."""
    return {
        "clean": list,
        "no speakers": remove_speakers,
        "8 kHz": limit_bandwidth,
        "our VAD": remove_vad,
        "music": lambda clips: add_music(clips, pieces),
        "pauses": include_pauses,
        "conversation": pair_speakers,
        "channels": lambda clips: pair_speakers(clips, stereo=True),
        "noise": add_noise_and_reverberation,
    }


def _compute_speech_level(clip: Clip) -> float:
    spans = np.array([row[:2] for row in clip.tables["vad.txt"]]) * SAMPLE_RATE
    return float(np.concatenate([clip.samples[a:b] for a, b in spans.astype(int)]).std())


def _concatenate_clips(clips: Sequence[Clip]) -> Clip:
    """Join `clips`, each padded to a multiple of 10 ms so that the gold stays on its grid."""
    tables: dict[str, Rows] = defaultdict(list)
    parts, offset = [], 0.0
    for clip in clips:
        padding = clip.samples[::-1][: -len(clip.samples) % (SAMPLE_RATE // 100)]
        parts += [clip.samples, padding]
        for table_name, rows in clip.tables.items():
            tables[table_name] += [(offset + a, offset + b, label) for a, b, label in rows]
        offset += (len(clip.samples) + len(padding)) / SAMPLE_RATE
    return replace(clips[0], samples=np.concatenate(parts), tables=dict(tables))
