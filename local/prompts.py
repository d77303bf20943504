"""Debian's Asterisk prompts in five languages, with model-labelled word and phone times.

eSpeak NG spells each word in IPA, and the letter aligner finds those symbols in the audio. No gold
and no acoustic model is involved.
"""

import gzip
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from segment import SAMPLE_RATE
from segment.alignment.hmm import Alignment, align_transcripts
from segment.alignment.letters import Transcript, remove_comments
from segment.boundariness import compute_change
from segment.core.arrays import FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.features import compute_mfcc, normalize_features

VOICES = {
    "en": ("en_US_f_Allison", "en-us"),
    "es": ("es_MX_f_Allison", "es-419"),
    "fr": ("fr_CA_f_June", "fr"),
    "it": ("it_IT_m_Carlo", "it"),
    "ru": ("ru_RU_f_IvrvoiceRU", "ru"),
}
"""Each language's directory of prompts and eSpeak NG voice."""
_FRAME_SHIFT = 0.01
_MAX_MISFIT_RATIO = 2.0  # to the language's median; such a prompt does not say its transcript


class Prompt(NamedTuple):
    """Float32 `samples` at 16 kHz, and the (start, end) seconds of their `words` and `phones`."""

    name: str
    samples: FloatArray
    words: FloatArray
    phones: FloatArray


def align_prompts(share_directory: Path, language: str) -> list[Prompt]:
    """Return the prompts of `language` under `share_directory`, such as /usr/share, that align well."""
    directory_name, voice = VOICES[language]
    texts = read_texts(share_directory, language)
    paths = {
        name: path
        for name in texts
        if (path := share_directory / f"asterisk/sounds/{directory_name}/{name}.g722").exists()
    }
    recordings = [decode_g722(path) for path in paths.values()]
    transcripts = spell_in_ipa([texts[name] for name in paths], voice)
    # A margin of 7.5 ms puts the boundaries between frames on multiples of 10 ms.
    frames = RaggedArray.from_arrays(
        compute_mfcc(np.pad(samples, 120), use_energy=False, deltas=1) for samples in recordings
    )
    levels = frames.values[:, 0]
    pause_mask = levels < np.percentile(levels, [2, 90]) @ [0.6, 0.4]
    frames = frames.with_values(normalize_features(frames.values))
    alignments = align_transcripts(frames, transcripts, pause_mask)
    max_misfit = _MAX_MISFIT_RATIO * np.median([each.misfit for each in alignments if each])
    lag = _estimate_lag(frames, alignments)

    def convert_spans(spans: IntArray) -> FloatArray:
        return np.asarray(np.maximum(spans - lag, 0) * _FRAME_SHIFT)

    return [
        Prompt(name, samples, convert_spans(each.word_spans), convert_spans(each.letter_spans))
        for name, samples, each in zip(paths, recordings, alignments, strict=True)
        if each and each.misfit < max_misfit
    ]


def _estimate_lag(frames: RaggedArray, alignments: list[Alignment | None]) -> float:
    """Return the frames by which the aligned boundaries follow the peaks of spectral change.

    Nothing ties a flat start's states to the edges of their phones, so all drift by about a frame.
    """
    lags = np.arange(-3, 4)
    totals = np.zeros(len(lags))
    for utterance_frames, alignment in zip(frames, alignments, strict=True):
        if alignment:
            change = compute_change(utterance_frames[:, :13], frame_shift=_FRAME_SHIFT, width=0.03)
            positions = alignment.letter_spans[1:, :1] - lags
            totals += np.interp(positions, np.arange(len(change)), change).sum(axis=0)
    return float(lags[totals.argmax()])


def read_texts(share_directory: Path, language: str) -> dict[str, str]:
    """Return the text of each prompt by name, without comments."""
    path = share_directory / f"doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    entries = re.findall(r"^([\w/-]+): *(.+)", gzip.decompress(path.read_bytes()).decode(), re.M)
    return {name: remove_comments(text) for name, text in sorted(entries)}


def decode_g722(path: Path) -> FloatArray:
    """Return the float32 samples of a raw G.722 file."""
    with av.open(str(path), format="g722") as container:
        blocks = [frame.to_ndarray()[0] for frame in container.decode(audio=0)]
        assert container.streams.audio[0].rate == SAMPLE_RATE
    return np.concatenate([np.zeros(0), *blocks]).astype(np.float32) / 32768


def spell_in_ipa(texts: list[str], voice: str) -> list[Transcript]:
    """Return the phones of each word of `texts`. A number becomes the words that say it.

    Words are converted one at a time, since eSpeak NG joins some of them in a sentence.
    """
    tokenized = [re.findall(r"\w+(?:['’]\w+)*", text.lower()) for text in texts]  # noqa: RUF001
    vocabulary = sorted({word for words in tokenized for word in words})
    argv = ["espeak-ng", "-q", "--ipa", "--sep=_", "-v", voice]
    lines = subprocess.check_output(argv, input="\n".join(vocabulary), text=True).splitlines()
    spellings = {
        word: [re.findall(r"[^_ˈˌː\-\"]+", part) for part in remove_comments(line).split()]
        for word, line in zip(vocabulary, lines, strict=True)
    }
    return [[part for word in words for part in spellings[word] if part] for words in tokenized]
