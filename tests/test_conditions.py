"""The default systems on pauses, narrowband speakers and more speech than they train on."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve

import segment
from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_log_mel
from segment.features.channel import estimate_reverberation
from segment.features.config import MfccConfig
from segment.features.mel import compute_mel_centres
from segment.io.classes import read_classes
from tests.helpers import DEMO, read_rows, run_command, write_audio

SMALL_WORDS = {"clustering.steps": 10, "clustering.rounds": 1}


@pytest.fixture(scope="module")
def sentences():
    return [soundfile.read(path)[0] for path in sorted(DEMO.rglob("conf-*.opus"))[:24]]


def test_pauses_get_their_own_phone_class_and_no_word(tmp_path, sentences):
    pause = np.random.default_rng(0).normal(0, 1e-4, 16000)
    lines, pause_times = [], {}
    for index in range(0, 12, 2):
        first, second = (each[: 16000 * 4] for each in sentences[index : index + 2])
        write_audio(tmp_path / f"corpus/take{index}.wav", samples := np.r_[first, pause, second])
        lines.append(f"take{index} 0 {len(samples) / 16000}\n")
        pause_times[f"take{index}"] = len(first) / 16000 + 0.5
    (tmp_path / "corpus/vad.txt").write_text("".join(lines))
    run_command("segment", "run", tmp_path / "corpus", tmp_path / "work", "--stop-stage", 5)

    def list_pause_labels(system):
        rows = read_classes(tmp_path / "work/exp" / system / "classes.txt").to_rows()
        return [label for name, start, end, label in rows if start < pause_times[name] < end]

    assert list_pause_labels("phones") == ["32"] * 6
    assert list_pause_labels("words") == []
    assert len(read_rows(tmp_path / "work/data/pauses")) >= 6


@pytest.mark.parametrize(("narrowband_count", "expected_dimension"), [(0, 16), (1, 16), (6, 13)])
def test_high_bands_are_dropped_if_much_speech_lacks_them(
    sentences, narrowband_count, expected_dimension
):
    recordings = [each[:32000] for each in sentences[:12]]
    for index in range(narrowband_count):
        recordings[index] = soxr.resample(
            soxr.resample(recordings[index], 16000, 8000), 8000, 16000
        )
    speakers = [index < narrowband_count for index in range(12)]
    model = segment.Model("phones").fit(recordings, speakers=speakers)
    assert {each["dims"] for each in model.trained_.frame_formats.values()} == {expected_dimension}
    assert len(model.predict(sentences[-1:])[0])


def test_lexicon_grows_with_speech_beyond_training_sample(sentences):
    def count_classes(**options):
        options = {f"clustering.{key}": value for key, value in options.items()}
        tokens = segment.Model(options=SMALL_WORDS | options).fit_predict(sentences)
        return len(np.unique(np.concatenate(tokens)["label"]))

    sample_count = count_classes(max_training=25, max_lexicon=25)
    assert count_classes(max_training=25) > 1.4 * sample_count


def test_reverberation_is_rated_from_dry_to_reverberant(speech_samples):
    response = np.random.default_rng(0).normal(size=8000) * np.logspace(0, -3, 8000)
    config = MfccConfig(frame_shift=0.03)

    def rate_samples(samples):
        log_mel = compute_log_mel(RaggedArray.from_arrays([samples]), config)[0].values
        return estimate_reverberation(log_mel, compute_mel_centres(config), 0.03)

    assert rate_samples(speech_samples) == 0
    assert rate_samples(fftconvolve(speech_samples, response / 30, "same")) == 1
