"""Gold phones and words in every supported format."""

import pytest

from tests.helpers import (
    expect_error,
    read_rows,
    read_scores,
    run_command,
    write_audio,
    write_textgrid,
)

PHONES = [(0, 0.5, "SIL"), (0.5, 0.75, "k"), (0.75, 1, "a"), (1, 1.5, "t")]
WORDS = [(0.5, 1.5, "cat")]


@pytest.fixture
def one_word_corpus(corpus_directory, speech_samples):
    write_audio(corpus_directory / "ann/a.wav", speech_samples)
    (corpus_directory / "vad.txt").write_text("a 0.5 1.5\n")
    return corpus_directory


def format_lines(tier, line_format):
    return "".join(
        line_format.format(start, end, label, end - start) + "\n" for start, end, label in tier
    )


def read_gold_rows(data_directory, kind):
    rows = [
        (float(start), float(end), label)
        for _, start, end, label in read_rows(data_directory / f"gold.{kind}")
    ]
    return [row for row in rows if kind == "phn" or row[2] != "SIL"]


@pytest.mark.parametrize(
    ("phone_file", "word_file", "line_format"),
    [
        ("gold.phn", "gold.wrd", "a {0} {1} {2}"),
        ("gold.phn", "gold.wrd", "a.wav,{0},{1},{2}\r"),
        ("phones.ctm", "words.ctm", "a 1 {0} {3} {2} 0.9"),
        ("gold.phn.ctm", "gold.wrd.ctm", "a A {0} {3} {2}"),
        ("ann/a.PHN", "ann/a.WRD", "{0}\t{1}\t{2}"),
        ("labels/a.phn", "labels/a.wrd", "a {0} {1} {2}"),
    ],
)
def test_gold_is_read_from_all_table_formats(
    prepare_data, one_word_corpus, phone_file, word_file, line_format
):
    (one_word_corpus / phone_file).parent.mkdir(exist_ok=True)
    (one_word_corpus / phone_file).write_text(format_lines(PHONES[::-1], line_format))
    (one_word_corpus / word_file).write_text(format_lines(WORDS, line_format))
    data_directory = prepare_data(one_word_corpus)
    assert (read_gold_rows(data_directory, "phn"), read_gold_rows(data_directory, "wrd")) == (
        PHONES,
        WORDS,
    )


@pytest.mark.parametrize(
    "tier_names", [("phones", "words"), ("Ann - phones", "Ann - words"), ("MAU", "ORT-MAU")]
)
def test_gold_is_read_from_aligner_textgrid(prepare_data, one_word_corpus, tier_names):
    tiers = [(0, 0.5, ""), *PHONES[1:]], [(0, 0.5, ""), *WORDS]
    write_textgrid(
        one_word_corpus / "ann/a.TextGrid", 1.5, dict(zip(tier_names, tiers, strict=True))
    )
    data_directory = prepare_data(one_word_corpus)
    assert (read_gold_rows(data_directory, "phn"), read_gold_rows(data_directory, "wrd")) == (
        PHONES,
        WORDS,
    )


def test_gold_does_not_affect_vad(prepare_data, one_word_corpus):
    (one_word_corpus / "vad.txt").unlink()
    expected = read_rows(prepare_data(one_word_corpus) / "segments")
    write_textgrid(one_word_corpus / "ann/a.TextGrid", 1.5, {"phones": PHONES, "words": WORDS})
    assert read_rows(prepare_data(one_word_corpus) / "segments") == expected


def test_word_position_suffixes_are_removed_from_phones(prepare_data, one_word_corpus):
    suffixed_phones = [
        (*row[:2], label) for row, label in zip(PHONES, ["sil", "k_B", "a_I", "t_E"], strict=True)
    ]
    (one_word_corpus / "phones.ctm").write_text(format_lines(suffixed_phones, "a 1 {0} {3} {2}"))
    assert read_gold_rows(prepare_data(one_word_corpus), "phn") == PHONES


@pytest.mark.parametrize(
    ("text", "message_parts"),
    [
        ("a 0 1 k\na 1.5 0.5 t\n", ["gold.phn:2", "before the start"]),
        ("a 0 50 k\na 50 150 t\n", ["gold.phn:1", "frames"]),
        ("b 0 1 k\n", ["gold.phn:1", "no recording is called b"]),
        ("a 0 1 k\na 1 2\n", ["gold.phn:2", "3 fields"]),
        ("", ["gold.phn", "no rows"]),
    ],
)
def test_invalid_gold_is_reported_with_line_number(
    prepare_data, one_word_corpus, text, message_parts
):
    (one_word_corpus / "gold.phn").write_text(text)
    with expect_error(*message_parts):
        prepare_data(one_word_corpus)


def test_partial_gold_scores_covered_recordings_and_logs_coverage(corpus, tmp_path):
    recipe_directory, gold_rows = tmp_path / "work", read_rows(corpus / "gold.phn")
    covered_ids = sorted({row[0] for row in gold_rows})[:10]
    (corpus / "gold.phn").write_text(
        "".join(" ".join(row) + "\n" for row in gold_rows if row[0] in covered_ids)
    )
    (corpus / "gold.wrd").unlink()
    output = run_command("segment", "run", corpus, recipe_directory, "--systems", "eskmeans")
    assert "cover 10 of 24 recordings" in output and "no gold words" in output
    partial_gold_scores = read_scores(recipe_directory, "eskmeans")
    assert partial_gold_scores["coverage"] > 0.9 and partial_gold_scores["token_fscore"] is None

    (corpus / "gold.phn").unlink()
    output = run_command(recipe_directory / "run.sh")
    assert "no gold phones" in output and "clustering is up to date" in output
    no_gold_scores = read_scores(recipe_directory, "eskmeans")
    assert (
        no_gold_scores["ned"] is None
        and no_gold_scores["fragments"] == partial_gold_scores["fragments"]
    )
