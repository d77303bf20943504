from tests.egs.helpers import (
    SOURCE_RECORDINGS,
    append_gold,
    append_lines,
    assert_official_scores_match,
    copy_recipe,
    read_intervals,
    read_samples,
)
from tests.helpers import read_rows, run_command, write_audio

AUDIO_STEMS = {
    "english": ["s01/s0101a", "s20/s2001a/s2001a", "s02/s0201a"],
    "xitsonga": [f"audio/00{n}/nchlt_tso_00{n}m_0007" for n in (1, 2, 3)],
}
GOLD_STEMS = {"english": "gold/buckeye", "xitsonga": "gold/xitsonga"}


def write_corpora(directory, source_corpus):
    """Write three recordings per language, of which the challenge's lists name the first two."""
    append_lines(directory / "lists/english_vad.txt", ["f_id,start,end"])
    for language, stems in AUDIO_STEMS.items():
        delimiter = "," if language == "english" else " "
        for stem, source in zip(stems, SOURCE_RECORDINGS, strict=True):
            write_audio(directory / language / f"{stem}.wav", read_samples(source_corpus, source))
        for stem, source in zip(stems[:2], SOURCE_RECORDINGS, strict=False):
            recording = stem.rpartition("/")[2]
            spans = read_intervals(source_corpus / "vad.txt", source)
            lines = (delimiter.join([recording, *map(str, span)]) for span in spans)
            append_lines(directory / f"lists/{language}_vad.txt", lines)
            append_lines(directory / f"lists/{language}_files.txt", [f"{recording}.wav"])
            append_gold(directory / GOLD_STEMS[language], recording, source_corpus, source)


def test_recipe_writes_class_files_for_official_scorer(small_corpus, tmp_path):
    write_corpora(tmp_path, small_corpus)
    recipe = copy_recipe("zrsc2015", tmp_path)
    options = "--english english --xitsonga xitsonga --vad lists --gold gold --systems eskmeans"
    run_command(recipe / "run.sh", *options.split(), cwd=tmp_path)
    for language, speakers in ("english", ["s01", "s20"]), ("xitsonga", ["001m", "002m"]):
        assert [row[0] for row in read_rows(recipe / "data" / language / "spk2utt")] == speakers
        classes_path = recipe / f"exp/classes/eskmeans/{language}.txt"
        assert_official_scores_match(recipe, classes_path, tmp_path / GOLD_STEMS[language])
    assert not (recipe / "exp/submission").exists()
    assert not list(recipe.rglob("*.yaml"))
