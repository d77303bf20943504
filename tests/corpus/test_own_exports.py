"""Exports that are copied into a corpus are not gold until they are relabelled."""

import re
import shutil
from itertools import pairwise

import pytest

from segment.core.intervals import Intervals
from segment.corpus.evaluation import score_class_file
from segment.export.writer import write_exports
from segment.io.datadir import DataDir
from segment.io.elan import read_eaf
from segment.io.textgrid import read_textgrid
from tests.corpus.gold_helpers import read_gold_table, write_eaf, write_rows
from tests.helpers import expect_error, write_audio, write_textgrid

BOUNDARIES = [0.5, 0.76, 1.01, 1.34, 1.61, 2.0]
TOKENS = [("a", *span, label) for span, label in zip(pairwise(BOUNDARIES), "30312", strict=True)]
WORDS = [("a", 0.5, 1.0, "4"), ("a", 1.0, 1.52, "2"), ("a", 1.52, 2.0, "7")]


@pytest.fixture
def export_tokens(prepare_data, corpus_directory, speech_samples, tmp_path):
    """Return a function that exports `TOKENS` as the named systems, and returns the directory."""
    write_audio(corpus_directory / "a.wav", speech_samples)
    (corpus_directory / "vad.txt").write_text("a 0.5 2\n")

    def export_systems(*names):
        data = DataDir.read(prepare_data(corpus_directory))
        write_exports(data, dict.fromkeys(names, Intervals.from_rows(TOKENS)), tmp_path / "export")
        return tmp_path / "export"

    return export_systems


@pytest.mark.parametrize("systems", [("phones", "words"), ("words",), ("phones",)])
@pytest.mark.parametrize("form", ["textgrid", "eaf", "resaved textgrid", "resaved eaf", "tree"])
def test_unedited_annotation_export_is_not_gold(
    prepare_data, corpus_directory, export_tokens, systems, form
):
    exports = export_tokens(*systems)
    if form == "resaved textgrid":
        tiers = {
            tier.name: tier.intervals for tier in read_textgrid(exports / "textgrid/a.TextGrid")
        }
        write_textgrid(corpus_directory / "a.TextGrid", 5, tiers, "utf-16")
    elif form == "resaved eaf":
        tiers = {tier.name: tier.intervals for tier in read_eaf(exports / "eaf/a.eaf")[0]}
        write_eaf(corpus_directory / "a.eaf", tiers)
    elif form == "tree":
        shutil.copytree(exports, corpus_directory / "x", ignore=shutil.ignore_patterns("wav"))
    else:
        shutil.copytree(exports / form, corpus_directory, dirs_exist_ok=True)
    assert list(prepare_data(corpus_directory).glob("gold.[pw]*")) == []


@pytest.mark.parametrize(
    ("source", "name"),
    [("ctm/words.ctm", "words.ctm"), ("ctm/words.ctm", "gold.phn"), ("tokens.csv", "gold.wrd.csv")],
)
def test_exported_table_is_not_gold(prepare_data, corpus_directory, export_tokens, source, name):
    exports = export_tokens("words")
    shutil.copy(exports / source, corpus_directory / name)
    write_textgrid(corpus_directory / "a.TextGrid", 5, {"words": [(0.5, 2, "cat")]})
    data_directory = prepare_data(corpus_directory)
    assert read_gold_table(data_directory, "wrd") == [("a", 0.5, 2, "cat")]
    assert read_gold_table(data_directory, "phn") is None
    with expect_error("holds no gold", "exports of segment"):
        score_class_file(exports / "ctm/words.ctm", wrd=exports / source)


def test_relabelled_tier_is_gold(prepare_data, corpus_directory, export_tokens):
    head, tail = (
        (export_tokens("phones", "words") / "textgrid/a.TextGrid").read_text().split("words")
    )
    text = head + "words" + re.sub(r'text = "(\d)"', r'text = "w\1"', tail)
    (corpus_directory / "a.TextGrid").write_text(text)
    data_directory = prepare_data(corpus_directory)
    assert read_gold_table(data_directory, "wrd") == [(*row[:3], f"w{row[3]}") for row in TOKENS]
    assert read_gold_table(data_directory, "phn") is None


def test_exported_copy_of_gold_serves_last(prepare_data, corpus_directory, export_tokens):
    write_rows(corpus_directory / "gold.wrd", WORDS)
    shutil.copy(export_tokens("words") / "textgrid/a.TextGrid", corpus_directory)
    (corpus_directory / "gold.wrd").unlink()
    assert read_gold_table(prepare_data(corpus_directory), "wrd") == WORDS
    write_eaf(corpus_directory / "a.eaf", {"words": [(0.5, 2, "cat")]})
    assert read_gold_table(prepare_data(corpus_directory), "wrd") == [("a", 0.5, 2, "cat")]


def test_unedited_tier_beside_relabelled_one_is_not_gold(
    prepare_data, corpus_directory, export_tokens
):
    phones, words = read_textgrid(export_tokens("phones", "words") / "textgrid/a.TextGrid")
    relabelled = [(start, end, text and f"w{text}") for start, end, text in words.intervals]
    tiers = {"phones": phones.intervals, "words": relabelled}
    write_textgrid(corpus_directory / "a.TextGrid", 5, tiers)
    data_directory = prepare_data(corpus_directory)
    assert read_gold_table(data_directory, "phn") is None
    assert len(read_gold_table(data_directory, "wrd")) == len(TOKENS)


@pytest.mark.usefixtures("export_tokens")
@pytest.mark.parametrize(
    ("file_name", "tier_name", "boundaries"),
    [
        ("a.TextGrid", "words", [0.5012345, 0.7612345, 1.0112345]),
        ("a.eaf", "words", [0.5, 0.764, 1.011, 1.345, 1.616]),
        ("a.TextGrid", "wrd", BOUNDARIES[:3]),
        ("a.TextGrid", "wrd", BOUNDARIES),
        ("a.TextGrid", "Ana - words", BOUNDARIES),
        ("words.ctm", "", BOUNDARIES),
    ],
)
def test_numerals_in_users_own_file_are_gold(
    prepare_data, corpus_directory, file_name, tier_name, boundaries
):
    expected = [("a", *span, n) for span, n in zip(pairwise(boundaries), "42742", strict=False)]
    path, tiers = corpus_directory / file_name, {tier_name: [row[1:] for row in expected]}
    if file_name == "words.ctm":
        write_rows(path, expected, "{0} 1 {1:.2f} {4:.2f} {3}")
    elif file_name == "a.eaf":
        write_eaf(path, tiers)
    else:
        write_textgrid(path, 5, tiers)
    assert read_gold_table(prepare_data(corpus_directory), "wrd") == expected


@pytest.mark.usefixtures("export_tokens")
def test_numerals_that_are_aligned_with_phones_are_gold(prepare_data, corpus_directory):
    phones = [(*span, "x") for span in pairwise(sorted([*BOUNDARIES, 0.6]))]
    tiers = {"words": [row[1:] for row in TOKENS], "phones": phones}
    write_textgrid(corpus_directory / "a.TextGrid", 5, tiers)
    assert read_gold_table(prepare_data(corpus_directory), "wrd") == TOKENS


def test_renamed_tier_with_class_numbers_is_not_gold(prepare_data, corpus_directory, export_tokens):
    text = (export_tokens("words") / "textgrid/a.TextGrid").read_text()
    (corpus_directory / "a.TextGrid").write_text(text.replace('"words"', '"Ana - words"'))
    assert read_gold_table(prepare_data(corpus_directory), "wrd") is None
