"""The default systems and the VAD under the conditions of `benchmarks.degrade`."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.degrade import Clip, Rows, list_conditions, read_clips, write_clips
from benchmarks.workspace import Workspace
from segment import SAMPLE_RATE
from segment.core.arrays import BoolArray, FloatArray
from segment.core.intervals import SILENCE
from segment.corpus.sound_classifier import score_non_speech
from segment.corpus.spans import Span
from segment.corpus.vad import compute_levels, detect_speech, mute_non_speech
from segment.io.audio import convert_int16_to_float, read_audio

MUSIC_DIRECTORY = Path("/usr/share/asterisk/moh")
"""Where Debian's asterisk-moh-opsound-wav installs its pieces, none of which trained the VAD."""
_METRICS = (("phones", "ari"), ("words", "token_fscore"), ("words", "ned"))
_SEEDS = (0, 1, 2)
_MAX_VAD_CLIPS = 400


def evaluate_conditions(workspace: Workspace) -> Iterator[str]:
    """Report each condition's mean scores over three seeds, and their ratios to the clean corpus's."""
    clips, clean_scores = read_clips(workspace.prepare_corpus()), None
    for name, degrade_clips in list_conditions(_read_music()).items():
        directory = workspace.work_directory / "conditions" / name.replace(" ", "_")
        if not (directory / "corpus").exists():
            write_clips(degrade_clips(clips), directory / "corpus")
        degraded, runs = Workspace(directory / "corpus", directory / "work"), []
        for seed in _SEEDS:
            data = degraded.run_systems("phones words", {"seed": seed}).data
            runs.append([100 * degraded.read_scores(system)[key] for system, key in _METRICS])
        scores = np.mean(runs, axis=0)
        clean_scores = scores if clean_scores is None else clean_scores
        cells = (
            f"{key} {score:.1f} ({score / clean:.0%})"
            for (_, key), score, clean in zip(_METRICS, scores, clean_scores, strict=True)
        )
        yield f"{name}: {', '.join(cells)}, {len(data.utterances.label_names)} speakers"


def evaluate_vad(workspace: Workspace) -> Iterator[str]:
    """Report the frame precision and recall, and the speed, of our VAD and of Silero VAD."""
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    silero_model = load_silero_vad()

    def run_own_vad(samples: FloatArray) -> list[Span]:
        samples = samples * np.float32(32767)
        return detect_speech(mute_non_speech(compute_levels(samples), score_non_speech(samples)))

    def run_silero(samples: FloatArray) -> list[Span]:
        spans = get_speech_timestamps(torch.from_numpy(samples), silero_model)
        return [(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE) for span in spans]

    clips = read_clips(workspace.prepare_corpus())
    clips, conditions = clips[:: 1 + len(clips) // _MAX_VAD_CLIPS], list_conditions(_read_music())
    for name in "clean", "music", "noise":
        degraded_clips = conditions[name](clips)
        for title, detect_spans in ("ours", run_own_vad), ("Silero", run_silero):
            yield f"{name}, {title}: {_score_detector(detect_spans, degraded_clips)}"


def _read_music() -> list[FloatArray]:
    if not (paths := sorted(MUSIC_DIRECTORY.glob("*.wav"))):
        raise SystemExit(f"{MUSIC_DIRECTORY} has no music; install asterisk-moh-opsound-wav")
    return [convert_int16_to_float(read_audio(path)) for path in paths]


def _score_detector(detect_spans: Callable[[FloatArray], list[Span]], clips: Sequence[Clip]) -> str:
    def mark_frames(clip: Clip, spans: Rows | list[Span]) -> BoolArray:
        mask = np.zeros(len(clip.samples) * 100 // SAMPLE_RATE, bool)
        for span in spans:
            mask[round(span[0] * 100) : round(span[1] * 100)] = True
        return mask

    start_time = time.process_time()
    results = [detect_spans(clip.samples.astype(np.float32)) for clip in clips]
    cpu_seconds = time.process_time() - start_time
    actual = np.concatenate(list(map(mark_frames, clips, results)))
    speech = ([row for row in clip.tables["gold.phn"] if row[2] != SILENCE] for clip in clips)
    expected = np.concatenate(list(map(mark_frames, clips, speech)))
    hit_count = np.count_nonzero(actual & expected)
    return (
        f"precision {hit_count / actual.sum():.1%}, recall {hit_count / expected.sum():.1%}, "
        f"{len(actual) / 100 / cpu_seconds:.0f} times real time"
    )
