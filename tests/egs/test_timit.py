import pytest

from tests.egs.helpers import (
    SOURCE_RECORDINGS,
    append_lines,
    copy_recipe,
    read_intervals,
    read_samples,
)
from tests.helpers import read_scores, read_utterances, run_command, write_audio


@pytest.mark.parametrize("convert_case", [str.upper, str.lower])
def test_recipe_reads_either_case_and_excludes_sa_sentences(small_corpus, tmp_path, convert_case):
    stems = "train/dr1/fcjf0/si648", "test/dr2/mabc0/sx12", "train/dr1/fcjf0/sa1"
    for stem, source in zip(stems, SOURCE_RECORDINGS, strict=True):
        audio_path = tmp_path / "timit" / convert_case(f"{stem}.wav")
        write_audio(audio_path, read_samples(small_corpus, source), format="NIST")
        for tier in "phn", "wrd":
            lines = (
                f"{round(16000 * start)} {round(16000 * end)} {label.replace('SIL', 'h#')}"
                for start, end, label in read_intervals(small_corpus / f"gold.{tier}", source)
            )
            append_lines(tmp_path / "timit" / convert_case(f"{stem}.{tier}"), lines)
    recipe = copy_recipe("timit", tmp_path)
    assert "--timit" in run_command(recipe / "run.sh", status=2)
    run_command(recipe / "run.sh", "--timit", "timit", "--systems", "eskmeans", cwd=tmp_path)
    speakers = {(row[0], row[3]) for row in read_utterances(recipe / "data")}
    assert speakers == {("fcjf0_si648", "fcjf0"), ("mabc0_sx12", "mabc0")}
    expected_phones = read_intervals(small_corpus / "gold.phn", SOURCE_RECORDINGS[0])
    assert read_intervals(recipe / "data/gold.phn", "fcjf0_si648") == expected_phones
    assert read_scores(recipe, "eskmeans")["coverage"] > 0.9
