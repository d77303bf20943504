"""The log lines about the audio and the files that stage 0 uses."""

import logging

import pytest

from tests.corpus.recordings import DURATION, write_eaf
from tests.helpers import write_textgrid


@pytest.fixture
def read_log(prepare_data, caplog):
    """Run stage 0, and return its log lines that start with `prefix`."""

    def read_lines(corpus, prefix):
        with caplog.at_level(logging.INFO, "segment"):
            prepare_data(corpus)
        return [line for line in caplog.messages if line.startswith(prefix)]

    return read_lines


@pytest.mark.parametrize(
    ("name", "text"),
    [("vad.txt", "talk 1 3\ntalk 2 4\n"), ("segments", "a talk 1 3\nb talk 2 4\n")],
)
def test_overlapping_speech_counts_once(read_log, burst_corpus, name, text):
    (burst_corpus / name).write_text(text)
    assert read_log(burst_corpus, "using") == [f"using 3.0 s (30%) of 10.0 s of audio, from {name}"]


def test_audio_usage_is_split_by_source(read_log, burst_corpus):
    write_eaf(burst_corpus / "talk.eaf", {"Ana": [(0, 6, "sí")]})
    (line,) = read_log(burst_corpus, "using")
    assert line.endswith("of 10.0 s of audio: 1.5 s from VAD, 6.0 s from annotations")


def test_unused_files_are_counted_by_suffix(read_log, burst_corpus):
    write_eaf(burst_corpus / "talk.eaf", {"Ana": [(1, 2, "sí")]})
    write_textgrid(burst_corpus / "lost.TextGrid", DURATION, {"Ana": [(1, 2, "sí")]})
    (burst_corpus / "gold.wrd").write_text("talk 1 2 si\n")
    (burst_corpus / "asr.ctm").write_text("talk 1 1 1 si\n")
    for name in "a.pdf", "b.PDF", "README", ".DS_Store":
        (burst_corpus / name).touch()
    assert read_log(burst_corpus, "not using") == [
        "not using 5 files of the corpus: 2 .pdf (such as 'a.pdf'), 1 without a suffix ('README'), "
        "1 .ctm ('asr.ctm'), 1 .textgrid ('lost.TextGrid')"
    ]


def test_files_that_tables_override_or_omit_are_unused(read_log, burst_corpus):
    write_eaf(burst_corpus / "talk.eaf", {"Ana": [(1, 2, "sí")]})
    (burst_corpus / "other.wav").touch()
    for name, text in {"wav.scp": "r talk.wav", "segments": "u r 1 2", "utt2spk": "u s"}.items():
        (burst_corpus / name).write_text(text)
    assert read_log(burst_corpus, "not using") == [
        "not using 2 files of the corpus: 1 .wav ('other.wav'), 1 .eaf ('talk.eaf')"
    ]


def test_no_line_is_logged_if_all_files_are_used(read_log, burst_corpus):
    (burst_corpus / "utt2spk.txt").write_text("talk ana\n")
    assert read_log(burst_corpus, "not using") == []


def test_video_beside_its_extracted_audio_is_unused(read_log, burst_corpus):
    (burst_corpus / "talk.mp4").touch()
    write_eaf(burst_corpus / "checked.eaf", {"Ana": [(1, 2, "sí")]}, [("talk.mp4", 0)])
    assert read_log(burst_corpus, "not using") == [
        "not using 1 file of the corpus: 1 .mp4 ('talk.mp4')"
    ]
