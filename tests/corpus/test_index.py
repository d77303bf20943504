"""Recording ids and speakers derived from file names."""

import os
import unicodedata

import pytest

from segment.io.classes import read_classes, write_classes
from segment.io.datadir import DataDir
from segment.pipeline import data_preparation
from segment.pipeline.settings import Settings
from tests.helpers import expect_error, read_rows, read_utterances, write_audio


def read_speakers(data):
    return {recording: speaker for recording, _, _, speaker in read_utterances(data)}


def test_ids_come_from_file_names_and_speakers_from_directories(
    prepare_data, corpus_directory, speech_samples
):
    names = ["ann/take 1.wav", "bea/take 1.WAV", "bea/été.v2.flac", "bea/x.wav", "bea/x.flac"]
    for name in names:
        write_audio(corpus_directory / unicodedata.normalize("NFD", name), speech_samples)
    for ignored_name in (
        "._x.wav",
        "bea/._x.wav",
        "__MACOSX/bea/x.wav",
        ".trash/y.wav",
        "notes.docx",
    ):
        (corpus_directory / ignored_name).parent.mkdir(parents=True, exist_ok=True)
        (corpus_directory / ignored_name).write_bytes(b"\0\5\26\7")
    data = prepare_data(corpus_directory)
    assert read_speakers(data) == {
        "ann_take_1": "ann",
        "bea_take_1": "bea",
        "bea_x_flac": "bea",
        "bea_x_wav": "bea",
        "été.v2": "bea",
    }
    assert "ann_take_1 ann/take 1.wav\n" in (data / "reco2name").read_text()


@pytest.mark.parametrize(
    "name",
    [
        "a|b",
        "it's $HOME",
        "a:12",
        "-x",
        "a\tb",
        "a\nb",
        "a[0:1]",
        "#",
        ";;a",
        "Class",
        "a,b;c,d;e,f;g",
    ],
)
def test_special_characters_round_trip_through_tables(
    prepare_data, corpus_directory, speech_samples, name
):
    write_audio(corpus_directory / f"{name}.wav", speech_samples)
    data = DataDir.read(prepare_data(corpus_directory))
    (recording,) = data.utterances.recording_names
    assert os.path.isfile(data.read_table("wav.scp")[recording])
    write_classes(corpus_directory / "classes", data.utterances.map_names(labels=lambda _: "0"))
    assert read_classes(corpus_directory / "classes").recording_names == [recording]


def test_non_utf8_file_name_is_accepted(prepare_data, corpus_directory, speech_samples):
    try:
        write_audio(corpus_directory / "a.wav", speech_samples).rename(
            corpus_directory / os.fsdecode(b"caf\xe9.wav")
        )
    except OSError:
        pytest.skip("this file system accepts only UTF-8 names")
    assert list(read_speakers(prepare_data(corpus_directory))) == ["caf\\xe9"]


@pytest.mark.parametrize(
    "spelling", ["My_Take", "My Take", "my take.WAV", "ann/My Take.wav", r"C:\a\My Take.wav"]
)
def test_tables_resolve_recordings_by_file_name(
    prepare_data, corpus_directory, speech_samples, spelling
):
    write_audio(corpus_directory / "ann/My Take.wav", speech_samples)
    (corpus_directory / "vad.txt").write_text(f"{spelling}\t1\t2.5\n")
    (corpus_directory / "utt2spk").write_text(f"{spelling}\tAnn Lee\n")
    assert read_utterances(prepare_data(corpus_directory)) == [("My_Take", 1, 2.5, "Ann_Lee")]


def test_ambiguous_recording_name_is_rejected(prepare_data, corpus_directory, speech_samples):
    for name in "ann/x.wav", "bea/x.wav":
        write_audio(corpus_directory / name, speech_samples)
    (corpus_directory / "vad.txt").write_text("ann/x 1 2\nx 1 2\n")
    with expect_error("vad.txt:2", "no recording is called x"):
        prepare_data(corpus_directory)


def test_linked_directories_are_indexed_once(
    prepare_data, corpus_directory, tmp_path, speech_samples
):
    write_audio(tmp_path / "external/x.wav", speech_samples)
    (corpus_directory / "ann").symlink_to(tmp_path / "external")
    (tmp_path / "external/loop").symlink_to(corpus_directory)
    assert read_speakers(prepare_data(corpus_directory)) == {"x": "ann"}


@pytest.mark.parametrize("names", [("ann", "ann-b", "ann+"), ("1", "10", "1-2"), ("z", "b", "a")])
def test_utterance_ids_sort_in_speaker_order(prepare_data, corpus_directory, speech_samples, names):
    for index, name in enumerate(names):
        write_audio(corpus_directory / name / f"{'zma'[index]}.wav", speech_samples)
    speaker_order = [
        speaker for _, speaker in read_rows(prepare_data(corpus_directory) / "utt2spk")
    ]
    assert speaker_order == sorted(speaker_order) and set(speaker_order) == set(names)


def test_empty_or_missing_corpus_is_rejected(prepare_data, corpus_directory):
    with expect_error(str(corpus_directory), "no audio"):
        prepare_data(corpus_directory)
    with expect_error("missing", "does not exist"):
        prepare_data(corpus_directory / "missing")


@pytest.mark.parametrize(
    ("vad_name", "speakers_name", "scp_name"),
    [("vad.csv", "utt2spk.txt", "wav.scp.txt"), ("VAD.txt.txt", "Utt2Spk.TSV", "WAV.scp")],
)
def test_tables_are_found_under_any_text_suffix(
    prepare_data, burst_corpus, vad_name, speakers_name, scp_name
):
    for name, text in {vad_name: "r,1,2", speakers_name: "r ana", scp_name: "r talk.wav"}.items():
        (burst_corpus / name).write_text(text)
    assert read_utterances(prepare_data(burst_corpus)) == [("r", 1, 2, "ana")]


def test_two_files_for_one_table_must_be_equal(prepare_data, burst_corpus):
    for name in "segments", "segments.tsv":
        (burst_corpus / name).write_text("u\ttalk\t1\t2\n")
    assert read_utterances(prepare_data(burst_corpus)) == [("talk", 1, 2, "talk")]
    (burst_corpus / "segments").write_text("u\ttalk\t1\t2.5\n")
    with expect_error("segments and", "segments.tsv differ"):
        prepare_data(burst_corpus)


def test_spreadsheet_named_like_a_table_is_rejected(prepare_data, burst_corpus):
    (burst_corpus / "utt2spk.xlsx").touch()
    with expect_error("utt2spk.xlsx", "save it as CSV"):
        prepare_data(burst_corpus)


def test_edited_tables_make_data_stale_under_any_text_suffix(burst_corpus, tmp_path):
    data_directory = tmp_path / "data"
    for end, word in (2, "a"), (2, "bb"), (3, "bb"):
        (burst_corpus / "vad.csv").write_text(f"talk,1,{end}\n")
        (burst_corpus / "gold.wrd.txt").write_text(f"talk 1 2 {word}\n")
        data_preparation.prepare_data(burst_corpus, data_directory, Settings(), tmp_path)
        assert read_utterances(data_directory) == [("talk", 1, end, "corpus")]
        assert read_rows(data_directory / "gold.wrd")[0][3] == word
