"""Utterances and speakers from vad.txt, utt2spk and Kaldi data directories."""

import numpy as np
import pytest

from segment.corpus.feature_options import FeatureOptions
from segment.corpus.user_boundaries import UserBoundaries, prepare_user_boundaries
from segment.corpus.user_features import open_user_features, prepare_user_features
from segment.io.datadir import DataDir
from tests.corpus.recordings import BURSTS, DURATION, assert_turns, label_bursts
from tests.helpers import expect_error, read_rows, read_utterances, write_audio

EXPECTED_SPANS = [("a", 0.5, 1.25), ("a", 2, 3), ("b", 0.25, 4)]


@pytest.fixture
def two_recording_corpus(corpus_directory, speech_samples):
    for name in "ab":
        write_audio(corpus_directory / f"{name}.wav", speech_samples)
    return corpus_directory


@pytest.mark.parametrize(
    "text",
    [
        "a 0.5 1.25\na 2 3\nb 0.25 4\n",
        "\ufeffa 0.5 1.25\r\na 2 3\r\nb 0.25 4",
        "a 0.5 1.25\ra 2 3\rb 0.25 4\r",
        "\n  b\t0.25\t4\t\n\na\t2\t3\na  .5  1.25e0 \n\n",
        "f_id,start,end\na,0.5,1.25\na,2,3\nb,0.25,4\n",
        '"File","Start (s)","End (s)"\n"a","0.5","1.25"\n"a","2","3"\n"b","0.25","4"\n,,\n',
        "a, 0.5, 1.25\na, 2, 3\nb, 0.25, 4\n",
        "Datei;Anfang;Ende\na;0,5;1,25\na;2;3\nb;0,25;4\n",
        "a 0,5 1,25\na 2,0 3,0\nb 0,25 4,0\n",
        "onset offset note file\n0.5 1.25 x a\n2 3 y a\n0.25 4 z b\n",
        "# checked twice\na 0.5 1.25\na 2 3\na 2 3\nb 0.25 4\n",
        "sep=;\nfile;start;end\na;0.5;1.25\na;2;3\nb;0.25;4\n",
        "VAD segments,,\n\nfile,start,end\na,0.5,1.25\na,2,3\nb,0.25,4\n",
    ],
)
def test_vad_table_accepts_all_delimiters_and_headers(prepare_data, two_recording_corpus, text):
    (two_recording_corpus / "vad.txt").write_bytes(text.encode())
    assert [
        row[:3] for row in read_utterances(prepare_data(two_recording_corpus))
    ] == EXPECTED_SPANS


@pytest.mark.parametrize(
    ("text", "message_parts"),
    [
        ("a 50 125\nb 25 400\n", ["vad.txt:1", "10 ms frames, not seconds"]),
        ("a 500 1250\nb 250 4000\n", ["vad.txt:1", "milliseconds"]),
        ("a 8000 20000\n", ["vad.txt:1", "samples"]),
        ("file start_ms end_ms\na 1 2\n", ["vad.txt:1", "not in seconds"]),
        ("file start duration\na 1 2\n", ["vad.txt:1", "duration"]),
        ("a 1 2\nb 3 1.5\n", ["vad.txt:2", "before the start"]),
        ("a 1 2\n\nb 1.5 99.5\n", ["vad.txt:3", "outside 'b'"]),
        ("a 1 2\nb one 2\n", ["vad.txt:2", "'one' is not a number"]),
        ("a 0.5 1.5\nb 1 1,204\n", ["vad.txt:2", "'1,204'"]),
        ("a 1 nan\n", ["vad.txt:1", "not a number"]),
        ("a 1\nb 1 2\n", ["vad.txt:1", "2 fields"]),
        ("a 1 2\nc 1 2\n", ["vad.txt:2", "no recording is called c"]),
        ("\n", ["vad.txt", "no rows"]),
        ("a 1 2\n\udce9 1 2\n", ["vad.txt:2", "UTF-8"]),
    ],
)
def test_invalid_vad_table_is_reported_with_line_number(
    prepare_data, two_recording_corpus, text, message_parts
):
    (two_recording_corpus / "vad.txt").write_bytes(text.encode(errors="surrogateescape"))
    with expect_error(*message_parts):
        prepare_data(two_recording_corpus)


def test_empty_spans_and_unused_recordings_are_listed_as_skipped(
    prepare_data, two_recording_corpus
):
    (two_recording_corpus / "vad.txt").write_text("a 1 2\na 3 3\n")
    assert [row[0] for row in read_rows(prepare_data(two_recording_corpus) / "skipped")] == [
        "a-00003000-00003000",
        "b",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a x\nb y\n",
        "Who is who,,\nfile,speaker,notes\na,x,old\nb,y,\n",
        "speaker,file\r\ny,b.wav\r\nx,a.wav\r\nz,c.wav\r\n",
    ],
)
def test_utt2spk_accepts_all_delimiters_and_headers(prepare_data, two_recording_corpus, text):
    (two_recording_corpus / "utt2spk").write_text(text)
    assert {(row[0], row[3]) for row in read_utterances(prepare_data(two_recording_corpus))} == {
        ("a", "x"),
        ("b", "y"),
    }


@pytest.mark.parametrize(
    ("text", "message_parts"),
    [("a x\n", ["utt2spk", "no speaker for b"]), ("a x\nb y\na z\n", ["utt2spk:3", "'a'"])],
)
def test_missing_or_conflicting_speakers_are_rejected(
    prepare_data, two_recording_corpus, text, message_parts
):
    (two_recording_corpus / "utt2spk").write_text(text)
    with expect_error(*message_parts):
        prepare_data(two_recording_corpus)


@pytest.fixture
def kaldi_directory(two_recording_corpus):
    """A data directory whose paths are relative to its recipe, two levels up."""
    data_directory = two_recording_corpus / "data/train"
    data_directory.mkdir(parents=True)
    (data_directory / "wav.scp").write_text("rb cat b.wav |\nra a.wav\n")
    (data_directory / "segments").write_text("y-2 rb 1 -1\nx-1 ra 0.5 1.25\n")
    (data_directory / "utt2spk").write_text("y-2 y\nx-1 x\n")
    return data_directory


def test_kaldi_directory_keeps_utterance_ids(prepare_data, kaldi_directory, speech_samples):
    data_directory = prepare_data(kaldi_directory)
    assert read_rows(data_directory / "utt2spk") == [["x-1", "x"], ["y-2", "y"]]
    assert read_utterances(data_directory) == [
        ("ra", 0.5, 1.25, "x"),
        ("rb", 1, len(speech_samples) / 16000, "y"),
    ]


@pytest.mark.parametrize(("utt2spk", "speaker"), [(None, "r1"), ("r1 ana\n", "ana")])
def test_kaldi_directory_without_segments_uses_vad(prepare_data, burst_corpus, utt2spk, speaker):
    (burst_corpus / "wav.scp").write_text("r1 talk.wav\n")
    if utt2spk:
        (burst_corpus / "utt2spk").write_text(utt2spk)
    assert_turns(prepare_data(burst_corpus), label_bursts(speaker), "r1")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wav.scp", 'r1 "talk.wav"\n'),
        ("wav.scp.csv", "sep=,\npath,recording,remarks\ntalk.wav,r1,checked\n"),
        ("wav.scp", "r1;talk.wav\n"),
        ("wav.scp.tsv", "id\tFile path\nr1\ttalk.wav\n"),
        ("wav.scp.csv", 'recording,path\nr1,"cat talk.wav |"\n'),
    ],
)
def test_wav_scp_accepts_delimiters_headers_and_quotes(prepare_data, burst_corpus, name, text):
    (burst_corpus / name).write_text(text)
    assert_turns(prepare_data(burst_corpus), label_bursts("r1"), "r1")


def test_inputs_keyed_by_wav_scp_ids_follow_vad(prepare_data, burst_corpus, tmp_path):
    (burst_corpus / "wav.scp").write_text("r1 talk.wav\n")
    (burst_corpus / "gold.wrd").write_text("r1 4.25 4.5 word\n")
    np.savez(tmp_path / "feats.npz", r1=np.arange(100.0 * DURATION).repeat(2).reshape(-1, 2))
    options = FeatureOptions("feats.npz", tmp_path, frame_shift=0.01)
    data = DataDir.read(prepare_data(burst_corpus, feats=options))
    assert data.read_gold("wrd").to_rows() == [("r1", 4.25, 4.5, "word")]

    prepare_user_features(data, options, tmp_path)
    frames = open_user_features(data, tmp_path).load_tables(0)["feats"]
    first_frames = [frames[index][0, 0] for index in range(len(BURSTS))]
    assert first_frames == pytest.approx(100 * data.utterances.starts, abs=1.5)

    prepare_user_boundaries(data, burst_corpus / "gold.wrd", "", tmp_path)
    boundaries = UserBoundaries(data, tmp_path).load_tables(0)["boundaries"]
    assert data.utterances.starts[1] + boundaries[1][1:3] * 1e-4 == pytest.approx([4.25, 4.5])


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t"])
def test_utt2spk_allows_spaces_in_delimited_names(prepare_data, two_recording_corpus, delimiter):
    (two_recording_corpus / "utt2spk").write_text(f"a{delimiter}Ana Li\nb{delimiter}Speaker 2\n")
    speakers = {row[3] for row in read_utterances(prepare_data(two_recording_corpus))}
    assert speakers == {"Ana_Li", "Speaker_2"}


@pytest.mark.parametrize(
    ("name", "text", "message_parts"),
    [
        ("segments", "x-1 ra 0 1\nx-1 ra 1 2\n", ["segments:2", "'x-1'"]),
        ("segments", "x-1 rc 0 1\n", ["segments:1", "rc"]),
        ("segments", "x-1 ra 0 1 0\ny-2 ra 0 1 1\n", ["segments:1", "5 fields"]),
        ("segments", "x-3 ra 0 1\n", ["utt2spk", "x-3"]),
        ("wav.scp", "ra a.wav\nrb\n", ["wav.scp:2", "has no value"]),
        ("wav.scp", "ra a.wav\nrb c.wav\n", ["c.wav", "No such file"]),
        ("wav.scp", "", ["wav.scp", "empty"]),
    ],
)
def test_invalid_kaldi_directory_is_rejected(
    prepare_data, kaldi_directory, name, text, message_parts
):
    (kaldi_directory / name).write_text(text)
    with expect_error(*message_parts):
        prepare_data(kaldi_directory)


def test_open_ended_segments_of_skipped_recording_are_dropped(prepare_data, kaldi_directory):
    (kaldi_directory / "wav.scp").write_text("ra a.wav\nrb false |\n")
    assert read_utterances(prepare_data(kaldi_directory, skip_bad=True)) == [("ra", 0.5, 1.25, "x")]
