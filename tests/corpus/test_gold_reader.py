"""Gold as spreadsheets, Kaldi, aligners and ELAN write it."""

import json
import logging

import pytest

from segment.corpus.evaluation import score_class_file
from tests.corpus.gold_helpers import read_gold_table, write_eaf, write_rows
from tests.helpers import (
    expect_error,
    read_scores,
    run_command,
    write_audio,
    write_textgrid,
)

WORDS = [
    ("a", 1.0, 1.25, "one"),
    ("a", 1.25, 1.75, "two"),
    ("a", 1.75, 2.0, "3"),
    ("b", 2.5, 3.0, "four"),
    ("b", 3.0, 3.5, "five"),
]
SPANS = [row[1:] for row in WORDS[:3]]
CTM_FORMAT = "{0} 1 {1} {4} {3}"


@pytest.fixture
def audio_corpus(corpus_directory, speech_samples):
    for name in "ab":
        write_audio(corpus_directory / f"{name}.wav", speech_samples)
    return corpus_directory


@pytest.fixture
def kaldi_corpus(audio_corpus):
    (audio_corpus / "wav.scp").write_text("a a.wav\nb b.wav\n")
    (audio_corpus / "segments").write_text("ana-1 a 0.75 2.25\nbo-1 b 2.25 4\n")
    (audio_corpus / "utt2spk").write_text("ana-1 ana\nbo-1 bo\n")
    return audio_corpus


@pytest.mark.parametrize(
    ("header", "line_format"),
    [
        ("file,word_id,start,end,word", "{0},{5},{1},{2},{3}"),
        ("id,file,start,end,word", "{5},{0},{1},{2},{3}"),
        (",file,start,end,word", "{5},{0},{1},{2},{3}"),
        ("id,start,end,word", "{0},{1},{2},{3}"),
        ("speaker_id\tfileName\twordStart\twordEnd\tword", "s1\t{0}\t{1}\t{2}\t{3}"),
        ("row;file;start;end;duration_ms;word_confidence;word", "{5};{0};{1};{2};9;0,9;{3}"),
        ("file,start,end,phone,word", "{0},{1},{2},x,{3}"),
        ("id,file,start,end,lexeme", "{5},{0},{1},{2},{3}"),
        ("file start duration word", "{0} {1} {4} {3}"),
        ("utt_id,file,start,end,text", "u{5},{0},{1},{2},{3}"),
        (None, "{5} {0} {1} {2} {3}"),
        (None, "{0} {5} {1} {2} {3}"),
        (None, "{0} {1} {2} {3} 0.9"),
        (None, CTM_FORMAT),
    ],
)
def test_extra_columns_are_ignored(prepare_data, audio_corpus, header, line_format):
    write_rows(audio_corpus / "gold.wrd", WORDS, line_format, header)
    assert read_gold_table(prepare_data(audio_corpus), "wrd") == WORDS


def test_per_recording_table_may_have_ids_and_a_text_suffix(prepare_data, audio_corpus):
    write_rows(audio_corpus / "a.wrd.csv", WORDS[:3], "{5},{1},{2},{3}", "id,start,end,word")
    write_rows(audio_corpus / "b.wrd.txt", WORDS[3:], "{1}\t{2}\t{3}")
    assert read_gold_table(prepare_data(audio_corpus), "wrd") == WORDS


@pytest.mark.parametrize("offsets", [(0.75, 2.25), (0, 0)])
def test_ctm_may_be_keyed_by_utterance(prepare_data, kaldi_corpus, offsets):
    origins = {"a": ("ana-1", offsets[0]), "b": ("bo-1", offsets[1])}
    rows = [
        (key, start - offset, end - offset, word)
        for name, start, end, word in WORDS
        for key, offset in [origins[name]]
    ]
    write_rows(kaldi_corpus / "words.ctm.txt", rows, CTM_FORMAT + " 0.87")
    assert read_gold_table(prepare_data(kaldi_corpus), "wrd") == WORDS


def test_utterance_with_id_of_its_recording_is_shifted_only_if_needed(prepare_data, kaldi_corpus):
    (kaldi_corpus / "segments").write_text("a a 0.75 2.25\nb b 2.25 4\n")
    (kaldi_corpus / "utt2spk").unlink()
    for offset in 0, 2.25:
        rows = [(name, start - offset, end - offset, word) for name, start, end, word in WORDS[3:]]
        write_rows(kaldi_corpus / "words.ctm", rows, CTM_FORMAT)
        assert read_gold_table(prepare_data(kaldi_corpus), "wrd") == WORDS[3:]


@pytest.mark.parametrize("channels", ["AB", "12"])
def test_ctm_may_be_keyed_by_file_and_channel(prepare_data, kaldi_corpus, channels):
    (kaldi_corpus / "reco2file_and_channel").write_text("a call A\nb call B\n")
    rows = [(channels[name == "b"], *rest) for name, *rest in WORDS]
    write_rows(kaldi_corpus / "words.ctm", rows, "call {0} {1} {4} {3}")
    assert read_gold_table(prepare_data(kaldi_corpus), "wrd") == WORDS


def test_selected_audio_channel_keeps_only_its_gold(prepare_data, corpus_directory, speech_samples):
    write_audio(corpus_directory / "call.wav", speech_samples[:, None].repeat(2, axis=1))
    (corpus_directory / "words.ctm").write_text("call A 1 1 yes\ncall B 1.5 1 no\n")
    assert len(read_gold_table(prepare_data(corpus_directory), "wrd")) == 2
    actual = read_gold_table(prepare_data(corpus_directory, channel=1), "wrd")
    assert actual == [("call", 1.5, 2.5, "no")]


@pytest.mark.parametrize("symbol_table", ["phones.txt", "../lang/phones.txt", None])
def test_integer_phone_ids_are_decoded(prepare_data, kaldi_corpus, symbol_table):
    text = "ana-1 1 0.000 0.250 1\nana-1 1 0.250 0.250 7\nana-1 1 0.500 0.250 8\n"
    (kaldi_corpus / "phones.ctm").write_text(text)
    expected = [("a", 0.75, 1, "1"), ("a", 1, 1.25, "7"), ("a", 1.25, 1.5, "8")]
    if symbol_table:
        (kaldi_corpus / symbol_table).parent.mkdir(exist_ok=True)
        (kaldi_corpus / symbol_table).write_text("<eps> 0\nsil 1\nk_B 7\na_E 8\n")
        expected = [("a", 1, 1.25, "k"), ("a", 1.25, 1.5, "a")]
    assert read_gold_table(prepare_data(kaldi_corpus), "phn") == expected


def test_rounding_overlap_in_ctm_is_trimmed(prepare_data, audio_corpus):
    (audio_corpus / "words.ctm").write_text("a 1 1.00 0.26 one\na 1 1.25 0.50 two\n")
    assert read_gold_table(prepare_data(audio_corpus), "wrd") == WORDS[:2]


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("words", ""),
        ("words@Ana", 'PARENT_REF="Ana"'),
        ("Ana_words", 'PARENT_REF="Ana" PARTICIPANT="Ana"'),
    ],
)
def test_gold_is_read_from_elan_tier(prepare_data, audio_corpus, name, attributes):
    tiers = {"Ana": [(1, 2, "one two 3")], name: [(0.5, 1, ""), *SPANS]}
    write_eaf(audio_corpus / "session.eaf", tiers, {name: attributes}, "file:///x/a.wav")
    assert read_gold_table(prepare_data(audio_corpus), "wrd") == WORDS[:3]


def test_few_unaligned_elan_annotations_share_their_span(prepare_data, audio_corpus):
    words = [*SPANS, (2, None, "x"), (None, 3, "y z")]
    write_eaf(audio_corpus / "a.eaf", {"words": words})
    expected = [*WORDS[:3], ("a", 2, 2.5, "x"), ("a", 2.5, 3, "y_z")]
    assert read_gold_table(prepare_data(audio_corpus), "wrd") == expected


def test_elan_subdivision_without_times_is_not_gold(prepare_data, audio_corpus, caplog):
    write_eaf(
        audio_corpus / "a.eaf", {"words": [(1, None, "x"), (None, None, "y"), (None, 2, "z")]}
    )
    assert read_gold_table(prepare_data(audio_corpus), "wrd") is None
    assert "without times of their own" in caplog.text


def test_second_annotation_of_same_speech_is_not_a_speaker(prepare_data, audio_corpus):
    respelled = [(start, end, word.upper()) for start, end, word in SPANS]
    write_textgrid(audio_corpus / "a.TextGrid", 5, {"words": SPANS, "ORT": respelled})
    assert read_gold_table(prepare_data(audio_corpus), "wrd") == WORDS[:3]


def test_tier_without_labels_is_not_gold(prepare_data, audio_corpus):
    write_textgrid(audio_corpus / "a.TextGrid", 5, {"phones": [(0, 5, "")]})
    assert read_gold_table(prepare_data(audio_corpus), "phn") is None


@pytest.mark.parametrize(
    ("text", "message_parts"),
    [
        ("a 1 2 x\na 2.5 1.5 y\n", ["gold.wrd:2", "before the start"]),
        ("a 1 2 x\na 1 2 y\n", ["gold.wrd", "same speech twice"]),
        ("file,start,end,word,speaker\na,1,2,x,Ana\na,1.5,3,y,Ana\n", ["gold.wrd:3", "Ana"]),
    ],
)
def test_overlap_that_is_no_conversation_is_refused(
    prepare_data, audio_corpus, text, message_parts
):
    (audio_corpus / "gold.wrd").write_text(text)
    with expect_error(*message_parts):
        prepare_data(audio_corpus)


def test_stage_0_logs_source_and_coverage_of_gold(prepare_data, audio_corpus, caplog):
    caplog.set_level(logging.INFO)
    prepare_data(audio_corpus)
    assert "found no gold phones or words" in caplog.text
    write_rows(audio_corpus / "words.ctm", WORDS[:3], CTM_FORMAT)
    prepare_data(audio_corpus)
    assert "gold words: 3 from words.ctm, in 1 of 2 recordings" in caplog.text
    assert "found no gold phones," in caplog.text


def test_overlapping_speakers_are_scored_exported_and_reported(small_corpus, tmp_path):
    corpus, recipe = tmp_path / "corpus", tmp_path / "work"
    corpus.mkdir()
    run_command("cp", next(small_corpus.glob("*/agent-incorrect.wav")), corpus / "take.wav")
    tiers = {}
    for speaker, first_start in ("Ana", 0.5), ("Bo", 2.23):
        times = [round(first_start + 0.1 * i, 2) for i in range(21)]
        tiers[f"{speaker} - phones"] = [(*times[i : i + 2], "pat"[i % 3]) for i in range(20)]
        tiers[f"{speaker} - words"] = [(times[i], times[i + 4], speaker) for i in range(0, 20, 4)]
    write_textgrid(corpus / "take.TextGrid", 5, tiers)
    output = run_command("segment", "run", corpus, recipe, "--systems", "eskmeans")
    assert "speakers overlap, first in take at 2.23 s" in output
    assert len(read_gold_table(recipe / "data", "phn")) == 40
    expected = read_scores(recipe, "eskmeans")
    assert expected["coverage"] > 0.5 and expected["word_token_fscore"] is not None
    for gold in corpus / "take.TextGrid", recipe / "data":
        actual = score_class_file(
            recipe / "exp/eskmeans/classes.txt", phn=gold, wrd=gold, vad=recipe / "data"
        )
        assert json.loads(json.dumps(actual)) == pytest.approx(expected)


def test_id_column_does_not_replace_missing_labels(prepare_data, audio_corpus):
    write_rows(audio_corpus / "gold.wrd", WORDS, "{5},{0},{1},{2}", "id,file,start,end")
    with expect_error("gold.wrd:1", "no column 'word'"):
        prepare_data(audio_corpus)
