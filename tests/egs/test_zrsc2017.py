import zipfile

import pytest

from segment.io.classes import read_classes
from tests.egs.helpers import (
    SOURCE_RECORDINGS,
    append_gold,
    append_lines,
    assert_official_scores_match,
    copy_recipe,
    read_intervals,
    read_samples,
)
from tests.helpers import compute_checksums, read_rows, read_utterances, run_command, write_audio

RECORDINGS = {
    "english": "s0019",
    "french": "F01_R",
    "mandarin": "A08",
    "german": "LANG1_01",
    "wolof": "LANG2_01",
}
SOURCE = SOURCE_RECORDINGS[0]


def append_vad(vad_format, directory, language, recording, spans):
    """Write `spans` in `vad_format`. The formats in frames also get an empty span."""
    frame_spans = [(round(100 * start), round(100 * end)) for start, end in spans] + [(7, 7)]
    if vad_format == "spaces":
        lines = (f"{recording} {start} {end}" for start, end in spans)
        append_lines(directory / f"{language.lower()}.vad", lines)
    elif vad_format == "per-recording":
        append_lines(
            directory / "vad" / recording, (f"{start} {end}" for start, end in frame_spans)
        )
    else:
        in_frames = vad_format == "frames"
        name = f"{language}_vad" if in_frames else f"{language.upper()}_VAD.csv"
        lines = (
            f"{recording},{start},{end}" for start, end in (frame_spans if in_frames else spans)
        )
        append_lines(directory / name, ["f_id,start,end", *lines])


@pytest.mark.parametrize(
    ("vad_format", "layout"),
    [
        ("spaces", "train/{}"),
        ("frames", "train/{}"),
        ("per-recording", "{}"),
        ("zip", "2020/2017/{}/train"),
    ],
)
def test_recipe_reads_each_layout_and_vad_format(small_corpus, tmp_path, vad_format, layout):
    corpus, vad_directory = tmp_path / "corpus", tmp_path / "vads"
    spans = read_intervals(small_corpus / "vad.txt", SOURCE)
    training_samples, test_samples = (
        read_samples(small_corpus, name) for name in SOURCE_RECORDINGS[:2]
    )
    for alias, recording in ("mandarin", "A08"), ("LANG1", "LANG1_01"):
        write_audio(corpus / layout.format(alias) / f"{recording}.wav", training_samples)
        write_audio(corpus / "test" / alias / "1s/0.wav", test_samples)
        append_vad(vad_format, vad_directory, alias, recording, spans)
        append_gold(corpus / alias.lower(), recording, small_corpus, SOURCE)
    options = ["--corpus", corpus, "--languages", "mandarin german", "--stop-stage", 0]
    if vad_format == "zip":
        with zipfile.ZipFile(corpus / "2017_vads.zip", "w") as archive:
            for path in vad_directory.iterdir():
                archive.write(path, path.name)
    else:
        options += ["--vad", vad_directory]
    recipe = copy_recipe("zrsc2017", tmp_path)
    run_command(recipe / "run.sh", *options)
    for language in "mandarin", "german":
        data_directory, recording = recipe / "data" / language, RECORDINGS[language]
        assert read_utterances(data_directory) == [(recording, *span, recording) for span in spans]
        assert [row[0] for row in read_rows(data_directory / "reco2name")] == [recording]


def test_recipe_writes_submission_of_five_languages(small_corpus, tmp_path):
    corpus, spans = tmp_path / "corpus", read_intervals(small_corpus / "vad.txt", SOURCE)
    for language, recording in [*RECORDINGS.items(), ("french", "M01_N")]:
        alias = {"german": "LANG1", "wolof": "LANG2"}.get(language, language)
        write_audio(corpus / f"train/{alias}/{recording}.wav", read_samples(small_corpus, SOURCE))
        append_vad("spaces", corpus, alias, recording, spans)
        if recording != "M01_N":
            append_gold(corpus / language, recording, small_corpus, SOURCE)
    recipe, corpus_checksums = copy_recipe("zrsc2017", tmp_path), compute_checksums(corpus)
    script, submission = recipe / "run.sh", recipe / "exp/submission/eskmeans"
    run_command(script, "--corpus", corpus, "--systems", "eskmeans")
    assert "benchmark_name: tde17" in (submission / "meta.yaml").read_text()
    assert (submission / "params.yaml").exists()
    for language, recording in RECORDINGS.items():
        assert read_classes(submission / f"{language}.txt").recording_names == [recording]
        assert_official_scores_match(recipe, submission / f"{language}.txt", corpus / language)

    submission_checksums = compute_checksums(submission)
    assert "did you mean 'wolof'" in run_command(script, "--languages", "wollof", status=2)
    (tmp_path / "vads.zip").write_text("truncated")
    assert "complete zip" in run_command(script, "--vad", tmp_path / "vads.zip", status=2)
    assert "give the directory" in run_command(script, "--gold", corpus / "wolof.phn", status=2)
    assert compute_checksums(submission) == submission_checksums
    assert compute_checksums(corpus) == corpus_checksums

    class_path = recipe / "exp/classes/eskmeans/wolof.txt"
    expected = (submission / "wolof.txt").read_bytes()
    assert "add english french mandarin german" in run_command(script, "--languages", "wolof")
    assert not submission.parent.exists()
    assert class_path.read_bytes() == expected

    run_command(script, "--seed", 1, "--stop-stage", 1)
    assert not submission.parent.exists() and not class_path.exists()
