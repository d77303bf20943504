"""Stage 0 on recordings as they come: with music, pauses and unnamed speakers."""

import logging

import numpy as np
import pytest
import soundfile
import soxr

from segment.corpus.sound_classifier import score_non_speech, score_recording
from segment.io.audio import WavAudio, read_audio
from segment.io.datadir import DataDir
from tests.corpus.recordings import assert_turns, label_bursts
from tests.helpers import DEMO, read_utterances, write_audio


def make_chords(sample_count):
    times = np.arange(sample_count) / 16000
    roots = 196 * 1.122 ** (times // 0.35)
    ratios = np.outer([1, 1.26, 1.5], np.arange(1, 6)).ravel()
    return (np.sin(2 * np.pi * np.outer(roots * times, ratios)) / ratios).sum(axis=1)


def add_sound(path, sound, start):
    samples = soundfile.read(path)[0]
    samples[round(16000 * start) :][: len(sound)] += 0.1 * sound / sound.std()
    write_audio(path, samples)


@pytest.fixture(scope="module")
def voices():
    """Sentences in the demo's voice, and others in a voice that is a third lower."""
    recordings = (soundfile.read(path)[0] for path in sorted(DEMO.rglob("conf-*.opus")))
    sentences = [each for each in recordings if 2.2 < len(each) / 16000 < 6][:24]
    lowered = [soxr.resample(each, 11_000, 16_000) for each in sentences[1::2]]
    return {"high": sentences[::2], "low": lowered}


def write_voices(directory, voices):
    for name, sentences in voices.items():
        for index, samples in enumerate(sentences):
            write_audio(directory / f"{index:02}{name}.wav", samples)


def list_speakers_by_voice(data_directory):
    rows = read_utterances(data_directory)
    return [{row[3] for row in rows if row[0].endswith(name)} for name in ("high", "low")]


@pytest.mark.parametrize(("kind", "start"), [("chords", 2), ("chords", 2.3), ("noise", 2.3)])
def test_vad_skips_music_and_noise_beside_speech(prepare_data, burst_corpus, kind, start):
    sound = make_chords(20000) if kind == "chords" else np.random.default_rng(0).normal(size=20000)
    add_sound(burst_corpus / "talk.wav", sound, start)
    assert_turns(prepare_data(burst_corpus), label_bursts("corpus"))


def test_vad_keeps_speech_over_quieter_music(prepare_data, burst_corpus):
    samples = soundfile.read(burst_corpus / "talk.wav")[0]
    write_audio(burst_corpus / "talk.wav", samples + 0.006 * make_chords(len(samples)))
    spans = [row[1:3] for row in read_utterances(prepare_data(burst_corpus))]
    assert all(any(a < time < b for a, b in spans) for time in (1.2, 1.7, 4.2, 4.7, 7.2, 8.3))


def test_score_recording_in_blocks_equals_one_pass(tmp_path, speech_samples):
    path = write_audio(tmp_path / "long.wav", np.resize(speech_samples, 16000 * 130 + 100))
    actual = score_recording(WavAudio({"long": path}), "long", 130 + 100 / 16000)
    np.testing.assert_allclose(actual, score_non_speech(read_audio(path)), atol=1e-3)


def test_pauses_and_music_inside_given_utterance_are_listed(prepare_data, burst_corpus):
    add_sound(burst_corpus / "talk.wav", make_chords(20000), 2.3)
    (burst_corpus / "vad.txt").write_text("talk 0.5 5.5\ntalk 6 6.5\n")
    pauses = DataDir.read(prepare_data(burst_corpus)).pauses
    actual = np.column_stack([pauses.starts, pauses.ends])
    np.testing.assert_allclose(actual, [(0.5, 1), (2, 4), (5, 5.5)], atol=0.08)


def test_tightly_cut_utterances_have_no_pauses(prepare_data, burst_corpus):
    (burst_corpus / "vad.txt").write_text("talk 0.95 2.05\ntalk 3.95 5.05\ntalk 6.95 8.7\n")
    assert DataDir.read(prepare_data(burst_corpus)).pauses is None


@pytest.mark.parametrize("tables", [(), ("wav.scp",), ("wav.scp", "segments")])
def test_speakers_are_inferred_without_labels(
    prepare_data, corpus_directory, voices, tables, caplog
):
    write_voices(corpus_directory, voices)
    for name in tables:
        lines = (
            f"{path.stem} {path}\n" if name == "wav.scp" else f"{path.stem} {path.stem} 0 -1\n"
            for path in corpus_directory.glob("*.wav")
        )
        (corpus_directory / name).write_text("".join(lines))
    with caplog.at_level(logging.INFO):
        actual = list_speakers_by_voice(prepare_data(corpus_directory))
    prefix = "speaker" if tables else "corpus"
    assert actual == [{f"{prefix}-voice1"}, {f"{prefix}-voice2"}]
    assert f"inferred speakers from the audio: 2 voices in {prefix}" in caplog.text


def test_directory_of_one_voice_stays_one_speaker(prepare_data, corpus_directory, voices):
    write_voices(corpus_directory, {"high": voices["high"]})
    assert list_speakers_by_voice(prepare_data(corpus_directory))[0] == {"corpus"}


def test_given_speakers_are_kept_though_they_mix_voices(prepare_data, corpus_directory, voices):
    write_voices(corpus_directory, voices)
    lines = [f"{path.stem} ann\n" for path in corpus_directory.glob("*.wav")]
    (corpus_directory / "utt2spk").write_text("".join(lines))
    assert list_speakers_by_voice(prepare_data(corpus_directory)) == [{"ann"}, {"ann"}]


@pytest.mark.parametrize("gains", [([1], [1]), ([1, 0.1], [0.1, 1])], ids=["mono", "stereo"])
def test_speakers_of_one_recording_are_inferred(prepare_data, corpus_directory, voices, gains):
    turns = [
        np.outer(np.pad(samples, (0, 8000)), gain)
        for pair in zip(*voices.values(), strict=False)
        for samples, gain in zip(pair, gains, strict=True)
    ]
    write_audio(corpus_directory / "talk.wav", np.concatenate(turns))
    turn_ends = np.cumsum(list(map(len, turns))) / 16000
    matches = [
        speaker == f"corpus-voice{1 + np.searchsorted(turn_ends, (start + end) / 2) % 2}"
        for _, start, end, speaker in read_utterances(prepare_data(corpus_directory))
    ]
    assert np.mean(matches) > 0.9
