"""Building a large corpus from small ones with gold alignments, by data augmentation.

Each speaker becomes several new ones with their own pitch and speed factors, and each file gets
its own speed perturbation and noise. The same speech is written twice: as short files and as
40-minute recordings.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import numba
import numpy as np
import soundfile
import soxr

from segment import SAMPLE_RATE

TABLE_NAMES = "vad.txt", "gold.phn", "gold.wrd"
_MARGIN_SECONDS = 0.15  # of silence that is kept at each end of a file
_LONG_RECORDING_SECONDS = 2400.0

Rows = list[tuple[float, float, str]]


@dataclass
class SourceClip:
    """The span of a file that contains speech, in seconds, and the file's rows in `TABLE_NAMES`."""

    path: Path
    speaker: str
    start: float
    end: float
    tables: dict[str, Rows]


@dataclass
class AugmentedClip:
    """A version of `source` with other `pitch` and `speed` factors, and noise drawn from `seed`."""

    source: SourceClip
    copy_index: int
    pitch: float
    speed: float
    seed: int

    @property
    def sample_count(self) -> int:
        """The length after augmentation, which is a multiple of 10 ms."""
        return round((self.source.end - self.source.start) / self.speed * 100) * SAMPLE_RATE // 100

    def synthesize_audio(self) -> np.ndarray:
        """Resample for the pitch, time-stretch for the speed, and add noise at 25 to 40 dB SNR."""
        samples, rate = soundfile.read(self.source.path, dtype="float32")
        samples = samples[round(self.source.start * rate) : round(self.source.end * rate)]
        samples = soxr.resample(samples, rate * self.pitch, SAMPLE_RATE)
        samples = _stretch_time(samples, self.sample_count)
        rng = np.random.default_rng(self.seed)
        noise_level = samples.std() * 10 ** (-rng.uniform(25, 40) / 20)
        return np.clip(samples + noise_level * rng.standard_normal(len(samples), np.float32), -1, 1)

    def format_rows(self, table_name: str, recording: str, offset: float) -> Iterator[str]:
        """Yield the lines of `table_name` for a `recording` with this clip at `offset` seconds."""
        first, last = self.source.start, self.source.end
        scale = self.sample_count / SAMPLE_RATE / (last - first)
        for start, end, label in self.source.tables[table_name]:
            start, end = (offset + (min(max(t, first), last) - first) * scale for t in (start, end))
            if end - start > 1e-3:
                yield f"{recording} {start:.4f} {end:.4f} {label}".rstrip() + "\n"


@numba.njit(fastmath=True)
def _stretch_time(samples: np.ndarray, output_length: int) -> np.ndarray:
    """Stretch `samples` to `output_length` at the same pitch, by waveform-similarity overlap-add."""
    hop, max_lag = 160, 64
    padded = np.zeros(len(samples) + 8 * hop, np.float32)
    padded[2 * hop : 2 * hop + len(samples)] = samples
    window = np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    output, input_start = np.zeros(output_length + 3 * hop, np.float32), 0
    for output_start in range(0, output_length + hop, hop):
        nominal_start = hop + output_start * len(samples) // output_length
        max_correlation, continuation = np.float32(-np.inf), padded[input_start + hop :]
        for candidate_start in range(nominal_start - max_lag, nominal_start + max_lag):
            candidate, correlation = padded[candidate_start:], np.float32(0)
            for i in range(hop):
                correlation += candidate[i] * continuation[i]
            if correlation > max_correlation:
                max_correlation, input_start = correlation, candidate_start
        frame = padded[input_start : input_start + 2 * hop]
        output[output_start : output_start + 2 * hop] += window * frame
    return output[hop : hop + output_length]


def _read_source_clips(corpus_directory: Path) -> Iterator[SourceClip]:
    """Yield a clip for each audio file that has VAD segments."""
    tables_by_recording: dict[str, dict[str, Rows]] = defaultdict(
        lambda: {name: [] for name in TABLE_NAMES}
    )
    for name in TABLE_NAMES:
        for line in (corpus_directory / name).read_text().splitlines():
            recording, *fields = line.split()
            row = float(fields[0]), float(fields[1]), " ".join(fields[2:])
            tables_by_recording[recording][name].append(row)
    for path in sorted((corpus_directory / "audio").rglob("*.*")):
        tables = tables_by_recording[path.stem]
        if vad := tables["vad.txt"]:
            start = max(vad[0][0] - _MARGIN_SECONDS, 0)
            end = min(vad[-1][1] + _MARGIN_SECONDS, tables["gold.phn"][-1][1])
            yield SourceClip(path, path.parent.name, start, end, tables)


def _plan_recordings(sources: list[SourceClip], hours: float) -> list[list[AugmentedClip]]:
    """Draw about `hours` of augmented clips, grouped into long recordings."""
    size_ratio = hours * 3600 / sum(source.end - source.start for source in sources)
    copy_count, rng = math.ceil(size_ratio), np.random.default_rng(0)
    clips_by_recording, total_seconds = defaultdict(list), 0.0
    for copy_index in range(copy_count):
        speaker_factors: dict[str, np.ndarray] = defaultdict(lambda: rng.uniform(0.9, 1.1, 2))
        for source in sources:
            if rng.random() < size_ratio / copy_count:
                pitch, speed = speaker_factors[source.speaker]
                speed *= rng.uniform(0.95, 1.05)
                clip = AugmentedClip(source, copy_index, pitch, speed, int(rng.integers(2**62)))
                clips_by_recording[total_seconds // _LONG_RECORDING_SECONDS].append(clip)
                total_seconds += clip.sample_count / SAMPLE_RATE
    return list(clips_by_recording.values())


def _write_recording(
    output_directory: Path, recording: str, clips: list[AugmentedClip]
) -> dict[Path, list[str]]:
    """Write `clips` as one long recording and as short files, and return their lines by table."""
    lines_by_path: dict[Path, list[str]] = defaultdict(list)
    short_corpus, long_corpus, offset = output_directory / "short", output_directory / "long", 0.0
    long_path = long_corpus / f"audio/{recording}/{recording}.flac"
    long_path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(long_path, "w", SAMPLE_RATE, 1) as long_file:
        for clip in clips:
            samples, prefix = clip.synthesize_audio(), f"c{clip.copy_index}"
            clip_name = prefix + clip.source.path.stem
            speaker_directory = short_corpus / "audio" / (prefix + clip.source.speaker)
            speaker_directory.mkdir(parents=True, exist_ok=True)
            soundfile.write(speaker_directory / f"{clip_name}.flac", samples, SAMPLE_RATE)
            long_file.write(samples)
            for name in TABLE_NAMES:
                lines_by_path[short_corpus / name] += clip.format_rows(name, clip_name, 0.0)
                lines_by_path[long_corpus / name] += clip.format_rows(name, recording, offset)
            offset += len(samples) / SAMPLE_RATE
    return lines_by_path


def enlarge_corpora(corpora: list[Path], hours: float, output_directory: Path) -> None:
    """Write about `hours` of speech to each of short/ and long/ in `output_directory`.

    Each of `corpora` must contain audio/SPEAKER/ directories and the files `TABLE_NAMES`.
    """
    sources = [clip for corpus in corpora for clip in _read_source_clips(corpus)]
    clip_lists = _plan_recordings(sources, hours)
    recordings = [f"r{index:03}" for index in range(len(clip_lists))]
    chunks_by_path = defaultdict(list)
    with ProcessPoolExecutor() as pool:
        for result in pool.map(_write_recording, repeat(output_directory), recordings, clip_lists):
            for path, lines in result.items():
                chunks_by_path[path].append("".join(lines))
    for path, chunks in chunks_by_path.items():
        path.write_text("".join(chunks))
