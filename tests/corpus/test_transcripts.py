"""Reading --transcripts in the forms in which users keep them."""

import math
from pathlib import Path

import pytest

from segment.corpus.transcript_options import TranscriptOptions
from segment.corpus.transcripts import read_transcripts
from segment.io.datadir import DataDir
from tests.corpus.recordings import write_eaf
from tests.helpers import expect_error, write_textgrid

WHOLE = [("my_talk", 0, math.inf, ["ngá", "wa"]), ("b", 0, math.inf, ["3", "mó"])]
TIMED = [("my_talk", 0.5, 2, ["ngá", "wa"]), ("b", 1, 2.5, ["3", "mó"])]


@pytest.fixture
def read_spans(tmp_path):
    """A function from a path under `tmp_path` to the spans' recordings, times and words, and notes."""
    tables = {
        "segments": "u1 b 1 2.5\nu2 my_talk 0.5 2\n",
        "utt2spk": "u1 ana\nu2 ana\n",
        "reco2name": "b ana/b.wav\nmy_talk ana/my talk.flac\n",
        "reco2dur": "b 9\nmy_talk 9\n",
    }
    for directory in "data", "corpus", "texts":
        (tmp_path / directory).mkdir()
    for name, text in tables.items():
        (tmp_path / "data" / name).write_text(text)

    def read_spans(name, tiers=None):
        options, notes = TranscriptOptions(tmp_path / name, tiers), []
        spans = read_transcripts(
            options, DataDir.read(tmp_path / "data"), tmp_path / "corpus", notes
        )
        read_spans.spans, read_spans.notes = spans, "\n".join(notes)
        return [(*each[:3], each.text.replace(",", " ").split()) for each in reversed(spans)]

    return read_spans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my_talk ngá, wa\nb 3 mó\n", WHOLE),
        ("\ufeffMY TALK.flac\tngá wa\r\n\r\nana/b.wav\t3 mó\r\n", WHOLE),
        ('File,Transcription\nmy talk,"ngá, wa"\nb,3 mó\n', WHOLE),
        ("my talk,ngá, wa\nb,3 mó\n", WHOLE),
        ("utterance text\nu2 ngá wa\nu1 3 mó\nu1 3 mó\n", TIMED),
        ("my_talk 0.5 2 ngá, wa\nb 1 2.5 3 mó\nb 4 5\n", TIMED),
        ("my talk;0,5;2;ngá wa\nb;1;2,5;3 mó\n", TIMED),
        ("Text\tStart\tEnd\tFile\tNote\nngá wa\t0.5\t2\tmy talk\tok\n3 mó\t1\t2.5\tb\n", TIMED),
    ],
)
def test_tables_give_the_same_spans(read_spans, tmp_path, text, expected):
    (tmp_path / "text.csv").write_bytes(text.encode())
    assert read_spans("text.csv") == expected
    assert not read_spans.notes


@pytest.mark.parametrize(
    ("text", "message_parts"),
    [
        ("x ngá\ny wa\n", ["text:1", "no recording or utterance is called x"]),
        ("b ngá\nb wa\n", ["text:2", "another transcript in", "text:1"]),
        ("b 0 1 a\nb 1 2 b\nb 3 2 c\n", ["text:3", "before the start"]),
        ("b 500 2000 ngá\n", ["text:1", "milliseconds"]),
        ("b [noise]\n", ["has no words"]),
    ],
)
def test_bad_table_names_its_line(read_spans, tmp_path, text, message_parts):
    (tmp_path / "text").write_text(text)
    with expect_error(*message_parts):
        read_spans("text")


def test_unknown_key_among_known_ones_is_named(read_spans, tmp_path):
    (tmp_path / "texts/text").write_text("my_talk ngá wa\nbb lo\nb 3 mó\n")
    assert read_spans("texts") == WHOLE
    assert "text:2: no recording or utterance is called bb" in read_spans.notes


def test_directory_has_a_file_for_each_recording(read_spans, tmp_path):
    files = {
        "My Talk.TXT": "ngá\nwa\n",
        "b.lab": "1\t2.5\t3 mó\n",
        "README.txt": "hello",
        "c.txt": "lo",
    }
    for name, text in (files | {"b.wrd.txt": "0 1 gold\n"}).items():
        (tmp_path / "corpus" / name).write_text(text)
    assert read_spans("corpus") == [WHOLE[0], TIMED[1]]
    assert read_spans.notes == "ignoring transcripts that match no recording: c.txt"
    assert read_spans("corpus/My Talk.TXT") == WHOLE[:1]


def test_tiers_of_translations_references_and_guesses_are_no_transcripts(read_spans, tmp_path):
    tiers = {
        "ref@A": [(0.5, 2, "story.001")],
        "tx@A": [(0.5, 2, "ngá wa")],
        "ft@A": [(0.5, 2, "me too")],
    }
    parents = dict.fromkeys(["tx@A", "ft@A"], 'PARENT_REF="ref@A"')
    write_eaf(tmp_path / "texts/session.eaf", tiers, [("my talk.flac", 0)], parents)
    tiers = {
        "Bo": [(0, 1, "(laughs)"), (1, 2.5, "3 mó")],
        "notes": [(3, 4, "check this")],
        "words-semisupervised draft (model's guess)": [(5, 6, "guess")],
    }
    write_textgrid(tmp_path / "texts/b.TextGrid", 9, tiers)
    assert read_spans("texts") == TIMED
    assert "from the tiers: Bo, tx@A;" in read_spans.notes
    assert [span[3] for span in read_spans("texts", "ft@*,*draft*")] == [["me", "too"], ["guess"]]
    with expect_error("tier", "tx@B"):
        read_spans("texts", "tx@B")


def test_word_tier_gives_times_unless_it_is_the_gold(read_spans, tmp_path):
    tiers = {
        "text": [(1, 2.5, "lo mó"), (4, 5, "wa wa")],
        "words": [(1, 1.5, "lo"), (1.7, 2.5, "mó")],
    }
    for directory in "texts", "corpus":
        write_textgrid(tmp_path / directory / "b.TextGrid", 9, tiers)
    assert [span[1] for span in read_spans("texts")] == [4, 1.7, 1]
    assert [each.is_timed_word for each in read_spans.spans] == [True, True, False]
    assert [span[1] for span in read_spans("corpus")] == [4, 1]
    assert [span[1] for span in read_spans("corpus", "words")] == [1.7, 1]


def test_gold_file_and_missing_path_are_refused(read_spans, tmp_path):
    (tmp_path / "corpus/gold.wrd").write_text("b 1 2 lo\n")
    with expect_error("named as gold"):
        read_spans("corpus/gold.wrd")
    with expect_error("does not exist"):
        TranscriptOptions(Path(tmp_path, "missing")).get_state()
