"""words-semisupervised through every interface."""

import csv

import numpy as np
import pytest

import segment
from segment.features import compute_mfcc
from segment.io.audio import read_audio
from segment.io.textgrid import read_textgrid
from tests.helpers import (
    copy_directory,
    expect_error,
    parse_search_hits,
    read_rows,
    read_scores,
    run_command,
)
from tests.report.conftest import browser, driver  # noqa: F401 (fixtures)
from tests.spelling.conftest import OPTIONS, SYSTEM, read_texts


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_transcribed_ids(work_directory):
    return [row[0] for row in read_rows(work_directory.parent / "text")]


def assert_hits_are_word(output, corpus, word, expected_count):
    hits, gold = parse_search_hits(output), read_rows(corpus / "gold.wrd")
    assert len(hits) == expected_count
    for key, start, *_ in hits:
        assert any(
            (row[0], row[3]) == (key, word) and abs(float(row[1]) - float(start)) < 0.1
            for row in gold
        )
    return hits


def test_scores_count_only_untranscribed_speech(spelled_run):
    corpus, work_directory, output = spelled_run
    scores, ids = read_scores(work_directory, SYSTEM), read_transcribed_ids(work_directory)
    seconds = sum(
        float(end) - float(start)
        for key, start, end in read_rows(corpus / "vad.txt")
        if key not in ids
    )
    assert scores["untranscribed_seconds"] == pytest.approx(seconds)
    assert f"Scores count only the {seconds / 60:.1f} minutes" in output
    assert scores["token_fscore"] > 0.7
    assert 0 < scores["letter_error_rate"] < 0.3 and 0 < scores["held_out_letter_error_rate"] < 0.5


def test_translation_is_named_and_left_out(spelled_run):
    _, work_directory, output = spelled_run
    (line,) = (
        (work_directory / "exp" / SYSTEM / "scoring/rejected_transcripts.txt")
        .read_text()
        .splitlines()
    )
    assert "text:3: its letters do not match" in line and line in output
    assert "êtes" not in (work_directory / f"exp/export/spellings/{SYSTEM}/words.csv").read_text()


def test_exports_have_aligned_words_and_marked_guesses(spelled_run):
    corpus, work_directory, _ = spelled_run
    texts, exports = read_texts(corpus), work_directory / "exp/export"

    def read_labels(recording_id):
        tiers = read_textgrid(next(exports.glob(f"textgrid/*/{recording_id}.TextGrid")))
        return {
            t.name.removeprefix(SYSTEM): [row[2] for row in t.intervals if row[2]] for t in tiers
        }

    labels = read_labels("agent-alreadyon")
    assert " ".join(labels[" aligned words"]) == texts["agent-alreadyon"]
    assert "".join(labels[" aligned letters"]) == texts["agent-alreadyon"].replace(" ", "")
    assert " draft (model's guess)" not in labels
    labels = read_labels("agent-pass")
    assert "please" in labels[" draft (model's guess)"] and " aligned words" not in labels

    tokens, words = (
        read_csv(exports / "tokens.csv"),
        read_csv(exports / f"spellings/{SYSTEM}/words.csv"),
    )
    assert sum(int(row["count"]) for row in words) == len(tokens)
    (row,) = (row for row in words if row["spelling"] == "cónference")
    assert row["in_transcripts"] == "yes" and float(row["confidence"]) > 0.8
    assert "cónference" in texts[row["example_recording"].split("/")[1].removesuffix(".wav")]
    classes = read_csv(exports / f"spellings/{SYSTEM}/classes.csv")
    assert {each["class"]: each["spelling"] for each in classes}[row["class"]] == "cónference"
    confidences = {True: [], False: []}
    for token in (each for each in tokens if each["transcribed"] == "no"):
        confidences[token["spelling"].replace("ó", "o") == token["gold_words"]].append(
            float(token["confidence"])
        )
    assert np.mean(confidences[True]) > np.mean(confidences[False]) + 0.2


def test_report_shows_and_filters_spellings(spelled_run, driver):  # noqa: F811
    page = driver.open_report(spelled_run[1] / "exp/report")
    assert "Scores count only" in page.locator("main").text_content()
    text = "".join(page.locator("main").text_content() for _ in driver.visit_all_pages())
    assert "aligned words" in text or "draft (model's guess)" in text
    driver.navigate_to("classes/0", f"Lexicon: {SYSTEM}")
    page.locator("input[name=search]").fill("cónfer")
    assert "cónference" in page.locator("td .spelling").all_inner_texts()


def test_search_finds_typed_word_in_untranscribed_speech(spelled_run):
    corpus, work_directory, _ = spelled_run
    output = run_command(
        "segment", "search", work_directory, "--text", "Co\u0301nference", "--top", 5
    )
    hits = assert_hits_are_word(output, corpus, "conference", 5)
    assert not {hit[0] for hit in hits} & set(read_transcribed_ids(work_directory))
    output = run_command("segment", "search", work_directory, "--text", "konferense", "--top", 3)
    assert_hits_are_word(output, corpus, "conference", 3)
    output = run_command("segment", "search", work_directory, *hits[0][:3], "--top", 3)
    assert_hits_are_word(output, corpus, "conference", 3)
    output = run_command("segment", "search", work_directory, "--text", "да", status=None)
    assert "none of the transcripts' letters" in output


def test_apply_and_saved_model_spell_without_transcripts(spelled_run, tmp_path):
    corpus, work_directory, _ = spelled_run
    run_command("segment", "apply", work_directory, corpus, tmp_path / "out", "--systems", SYSTEM)
    output = run_command("segment", "search", tmp_path / "out", "--text", "please", "--top", 5)
    assert_hits_are_word(output, corpus, "please", 5)
    assert {row["transcribed"] for row in read_csv(tmp_path / "out/export/tokens.csv")} == {"no"}
    segment.load(work_directory, SYSTEM).save(tmp_path / "model.npz")
    model = segment.load(tmp_path / "model.npz")
    tokens = np.concatenate(model.predict(sorted(corpus.glob("bea/agent-*.wav"))))
    assert "please" in tokens["spelling"]
    assert model.class_spellings_[tokens["label"][tokens["spelling"] == "please"][0]] == "please"
    assert (
        model.letter_error_rate_
        == read_scores(work_directory, SYSTEM)["held_out_letter_error_rate"]
    )


def test_edited_transcripts_make_stage_5_stale_and_jobs_match_local_run(spelled_run, tmp_path):
    directory = copy_directory(spelled_run[1].parent, tmp_path / "copy")
    expected = (directory / "work/exp" / SYSTEM / "classes.txt").read_text()
    (directory / "text").write_text((directory / "text").read_text().replace("\n", ".\r\n"))
    launcher = tmp_path / "run.pl"
    launcher.write_text('#!/usr/bin/env bash\nlog=${2//JOB/1}; shift 2; "${@//JOB/1}" &>"$log"\n')
    launcher.chmod(0o755)
    output = run_command(
        directory / "work/run.sh",
        "--transcripts",
        directory / "text",
        "--cmd",
        launcher,
        "--nj",
        1,
        "--stop-stage",
        5,
    )
    assert "stage 5 is stale" in output and "Stage 1: feature extraction is up to date" in output
    assert (directory / "work/exp" / SYSTEM / "classes.txt").read_text() == expected
    (directory / "text").write_text("added added\n")
    output = run_command("segment", "search", directory / "work", "--text", "a", status=None)
    assert "is stale" in output and "text has changed" in output


def test_given_boundaries_are_spelled_and_fully_transcribed_corpus_is_aligned(
    spelled_run, tmp_path
):
    directory = copy_directory(spelled_run[1].parent, tmp_path / "copy")
    script, corpus = directory / "work/run.sh", directory / "corpus"
    run_command(
        script, "--boundaries", corpus / "gold.wrd", "--set=clustering.steps=30", "--stop-stage", 6
    )
    assert read_scores(directory / "work", SYSTEM)["word_token_fscore"] > 0.98
    (directory / "text").write_text("".join(f"{k} {v}\n" for k, v in read_texts(corpus).items()))
    assert "only the 0.0 minutes" in run_command(
        script, "--unset", "boundaries", "--transcripts", directory / "text"
    )
    tokens = read_csv(directory / "work/exp/export/tokens.csv")
    assert (
        np.mean([row["spelling"].replace("ó", "o") == row["gold_words"] for row in tokens]) > 0.95
    )


def test_python_learns_from_features_without_audio(spelled_run):
    corpus, texts = spelled_run[0], read_texts(spelled_run[0])
    paths = sorted(corpus.glob("*/*.wav"))
    features = [compute_mfcc(read_audio(path) / 32768, deltas=1) for path in paths]
    transcripts = [texts[path.stem] if index % 5 else None for index, path in enumerate(paths)]
    model = segment.Model(SYSTEM, frame_shift=0.01, options={"clustering.steps": 150})
    tokens = model.fit_predict(features, transcripts)
    assert " ".join(tokens[1]["spelling"]) == transcripts[1]
    assert "cónference" in np.concatenate(tokens[::5])["spelling"]
    with expect_error("an item for each of the 70 recordings"):
        model.fit(features, transcripts[1:])
    with expect_error("needs --transcripts"):
        model.fit(features)


def test_one_short_transcript_trains_without_an_estimate(spelled_run):
    paths = sorted(spelled_run[0].glob("ann/a*.wav"))
    model = segment.Model(SYSTEM).fit(paths, ["activated"] + [None] * (len(paths) - 1))
    assert model.segments_[0]["spelling"].tolist() == ["activated"]
    assert model.letter_error_rate_ is None


def test_bad_transcripts_are_refused_before_any_features(corpus, tmp_path, transformers):
    (tmp_path / "text").write_text("nobody hello\n")
    argv = "segment", "run", corpus, tmp_path / "work", *OPTIONS
    assert "needs --transcripts" in run_command(*argv, status=None)
    output = run_command(*argv, "--transcripts", tmp_path / "text", status=None)
    assert "text:1: no recording" in output and "Stage 1" not in output
