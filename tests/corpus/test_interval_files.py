"""The formats that `segment score` reads, each of which gives the scores of the plain files."""

import json

import pytest

from segment.core.intervals import Intervals
from segment.corpus.evaluation import Evaluator, score_class_file
from segment.export.writer import write_exports
from segment.io.classes import write_classes
from tests.corpus.gold_helpers import write_eaf, write_rows
from tests.export.helpers import make_data_directory
from tests.helpers import expect_error, run_command, write_textgrid

NAMES = {"ana_x": "ana/x", "bo_x": "bo/x", "=y_z": "=y z"}
PHONES = [
    (name, round(0.1 * i, 1), round(0.1 * i + 0.1, 1), "patka"[(i + len(name)) % 5])
    for name in NAMES
    for i in range(2, 14)
]
WORDS = [
    (*left[:2], right[2], left[3]) for left, right in zip(PHONES[::2], PHONES[1::2], strict=True)
]
FRAGMENTS = [
    (name, start, end, label)
    for name in NAMES
    for start, end, label in [
        (0.2, 0.41, "0"),
        (0.41, 0.79, "1"),
        (0.79, 1.0, "0"),
        (1.0, 1.2, "2"),
    ]
]
SPEECH = [(name, 0.2, 1.2, "ann") for name in NAMES]


def write_annotations(directory, suffix, tables):
    for recording, stem in NAMES.items():
        tiers = {key: [r[1:] for r in rows if r[0] == recording] for key, rows in tables.items()}
        (path := directory / f"{stem}.{suffix}").parent.mkdir(parents=True, exist_ok=True)
        write_eaf(path, tiers) if suffix == "eaf" else write_textgrid(path, 2, tiers)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A directory with the same hypothesis, gold and speech in every format."""
    directory = tmp_path_factory.mktemp("formats")
    write_classes(directory / "classes.txt", Intervals.from_rows(FRAGMENTS))
    write_rows(directory / "gold.phn", PHONES)
    write_rows(directory / "gold.wrd", WORDS)
    write_rows(directory / "vad.txt", SPEECH, "{0} {1} {2}")
    write_rows(directory / "speech.rttm", SPEECH, "SPEAKER {0} 1 {1} {4} <NA> <NA> {3} <NA> <NA>")
    write_rows(directory / "table.csv", FRAGMENTS, "{5},{3},{0},{1},{2}", "id,class,file,start,end")
    for suffix in "TextGrid", "eaf":
        tables = {"phones": PHONES, "words": WORDS, "Ann": SPEECH, "notes": WORDS[-1:]}
        write_annotations(directory / suffix.upper(), suffix, tables)
    for kind, rows in {"phn": PHONES, "wrd": WORDS, "lab": FRAGMENTS}.items():
        for recording, stem in NAMES.items():
            path = directory / ("labels" if kind == "lab" else "tables") / f"{stem}.{kind}"
            write_rows(path, [row for row in rows if row[0] == recording], "{1} {2} {3}")
    data = make_data_directory(
        directory / "data",
        SPEECH,
        reco2name={key: f"{stem}.wav" for key, stem in NAMES.items()},
        gold_phn=PHONES,
        gold_wrd=WORDS,
    )
    utterance_ids = {name: f"u{index:06d}" for index, name in enumerate(NAMES)}
    rows = [(utterance_ids[name], a - 0.2, b - 0.2, label) for name, a, b, label in FRAGMENTS]
    write_rows(directory / "data/utterances.ctm", rows, "{0} 1 {1:.2f} {4} {3}")
    write_exports(data, {"words": Intervals.from_rows(FRAGMENTS)}, directory / "export")
    systems = {
        "words": Intervals.from_rows(FRAGMENTS),
        "other": Intervals.from_rows(FRAGMENTS[::2]),
    }
    write_exports(data, systems, directory / "two")
    return directory


def compute_file_scores(inputs, hypothesis="classes.txt", gold=None, vad="vad.txt"):
    phn, wrd = (inputs / (gold or name) for name in ("gold.phn", "gold.wrd"))
    return score_class_file(inputs / hypothesis, phn=phn, wrd=wrd, vad=inputs / vad)


@pytest.mark.parametrize(
    ("argument", "path"),
    [
        *(
            ("hypothesis", f"export/{name}")
            for name in ("", "ctm/words.ctm", "ctm", "textgrid", "eaf", "tokens.csv")
        ),
        *(("hypothesis", name) for name in (".", "table.csv", "labels", "data/utterances.ctm")),
        *(("gold", name) for name in ("TEXTGRID", "EAF", "tables", "data", "export", "export/eaf")),
        *(("vad", name) for name in ("data/segments", "data", "speech.rttm", "TEXTGRID", "EAF")),
        *(("vad", name) for name in ("classes.txt", "export/ctm/words.ctm", "export/tokens.csv")),
        ("vad", "export/textgrid"),
    ],
)
def test_format_gives_scores_of_plain_files(inputs, argument, path):
    expected = compute_file_scores(inputs)
    assert None not in expected.values()
    assert compute_file_scores(inputs, **{argument: path}) == pytest.approx(expected)


@pytest.mark.parametrize("path", ["vad.txt", "data/segments", "speech.rttm"])
def test_list_of_speech_is_scored_as_one_class(inputs, path):
    scores = compute_file_scores(inputs, path)
    assert (scores["classes"], scores["fragments"], scores["mean_length"]) == (1, 3, 1)


@pytest.mark.parametrize("path", ["two/tokens.csv", "two/textgrid", "two/ctm"])
def test_systems_in_one_path_are_read_separately(inputs, path):
    evaluator = Evaluator(phn=inputs / "gold.phn")
    hypotheses = evaluator.read_hypotheses([inputs / path])
    assert {name: len(rows) for name, rows in hypotheses.items()} == {"words": 12, "other": 6}
    assert list(map(len, evaluator.read_hypotheses([inputs / path], "other").values())) == [6]


def test_several_files_are_shown_side_by_side(inputs):
    command = "segment", "score", "--phn", "gold.phn", "--wrd", "gold.wrd", "--vad", "vad.txt"
    paths = ["classes.txt", "two/ctm/other.ctm"]
    rows = [line.split() for line in run_command(*command, *paths, cwd=inputs).splitlines()]
    assert rows[0] == ["metric", *paths] and ["fragments", "12", "6"] in rows
    actual = json.loads(run_command(*command, *paths, "--json", cwd=inputs))
    assert actual == {path: compute_file_scores(inputs, path) for path in paths}


def test_recordings_without_fragments_are_named(inputs, tmp_path, caplog):
    compute_file_scores(inputs, write_rows(tmp_path / "partial.txt", FRAGMENTS[:4]))
    assert "has no fragments in 2 recordings" in caplog.text and "=y_z, bo_x" in caplog.text


@pytest.mark.parametrize("factor", [100.25, 1000, 1000.5, 16000, 44100, 1e7])
@pytest.mark.parametrize("argument", ["hypothesis", "gold", "vad"])
def test_times_in_other_units_are_refused(inputs, tmp_path, argument, factor):
    rows = {"hypothesis": FRAGMENTS, "gold": PHONES, "vad": SPEECH}[argument]
    rows = [(name, start * factor, end * factor, label) for name, start, end, label in rows]
    with expect_error("scaled.txt:", "times seem to be in"):
        compute_file_scores(inputs, **{argument: write_rows(tmp_path / "scaled.txt", rows)})


def test_fragments_far_beyond_partial_gold_are_seconds(inputs, tmp_path):
    rows = [("ana_x", second, second + 0.25, "0") for second in range(100)]
    assert compute_file_scores(inputs, write_rows(tmp_path / "long.txt", rows))["fragments"] == 100


def test_exported_copy_of_gold_is_scored_only_if_selected(inputs):
    evaluator = Evaluator(wrd=inputs / "gold.wrd")
    (fragments,) = evaluator.read_hypotheses([inputs / "two/eaf"], "gold words").values()
    assert evaluator.compute_scores(fragments)["word_token_fscore"] == 1


def test_files_with_one_differently_named_tier_are_one_system(inputs, tmp_path):
    for index, recording in enumerate(NAMES):
        tiers = {f"speaker {index}": [row[1:] for row in FRAGMENTS if row[0] == recording]}
        write_textgrid(tmp_path / f"{recording}.TextGrid", 2, tiers)
    assert compute_file_scores(inputs, tmp_path) == pytest.approx(compute_file_scores(inputs))
