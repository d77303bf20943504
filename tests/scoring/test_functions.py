import json
from pathlib import Path

import numpy as np
import pytest

from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.io.classes import write_classes
from segment.scoring.functions import score_segments
from segment.scoring.summary import compute_scores
from tests.helpers import DEMO, expect_error, read_rows, run_command

SEGMENTS = [(0.0, 0.2, 7), (0.2, 0.4, 7)]
PHONES = [(0.0, 0.1, "p"), (0.1, 0.2, "a"), (0.2, 0.3, "p"), (0.3, 0.4, "a")]


def make_structured_array(rows, label_type):
    fields = [("start", float), ("end", float)] + [("label", label_type)] * bool(label_type)
    return np.array(rows, fields)


def make_intervals(rows_by_recording):
    return Intervals.from_rows(
        (name, start, end, str(*label))
        for name, rows in rows_by_recording.items()
        for start, end, *label in rows
    ).sort_rows()


@pytest.fixture(scope="module")
def demo_arguments():
    """The demo's gold and VAD as mappings, with segments that merge random pairs of phones."""
    arguments = {"phones": {}, "words": {}, "speech": {}}
    for argument, file_name in zip(arguments, ("gold.phn", "gold.wrd", "vad.txt"), strict=True):
        for name, start, end, *label in read_rows(DEMO / file_name):
            arguments[argument].setdefault(name, []).append((float(start), float(end), *label))
    rng = np.random.default_rng(0)
    arguments["segments"] = {
        name: [
            (left[0], right[1], int(rng.integers(300)))
            for left, right in zip(rows[::2], rows[1::2] or rows, strict=False)
        ]
        for name, rows in arguments["phones"].items()
    }
    return arguments


def test_score_segments_matches_score_command(demo_arguments, tmp_path):
    write_classes(tmp_path / "classes.txt", make_intervals(demo_arguments["segments"]))
    options = "--phn", DEMO / "gold.phn", "--wrd", DEMO / "gold.wrd", "--vad", DEMO / "vad.txt"
    stdout = run_command("segment", "score", *options, tmp_path / "classes.txt", "--json")
    expected = json.loads(stdout)
    assert None not in expected.values()
    assert score_segments(**demo_arguments) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("use_mapping", [False, True])
@pytest.mark.parametrize("use_arrays", [False, True])
def test_every_input_form_matches_compute_scores(demo_arguments, use_mapping, use_arrays):
    tables = {argument: make_intervals(rows) for argument, rows in demo_arguments.items()}
    expected = compute_scores(tables.pop("segments"), **tables)
    label_types = {"segments": int, "phones": "S20", "words": object, "speech": None}
    arguments = {}
    for argument, label_type in label_types.items():
        items = {name: demo_arguments[argument].get(name, []) for name in demo_arguments["phones"]}
        if use_arrays:
            items = {name: make_structured_array(rows, label_type) for name, rows in items.items()}
        arguments[argument] = items if use_mapping else list(items.values())
    assert score_segments(**arguments) == pytest.approx(expected, abs=1e-12)


def test_gold_is_sorted_deduplicated_and_normalized():
    phones, words = [*PHONES, (0.4, 0.5, "SIL")], [(0.0, 0.4, "papa"), (0.4, 0.5, "SIL")]
    expected = score_segments([SEGMENTS], phones=[phones], words=[words])
    phones = [(0.4, 0.5, "sil"), (0.15, 0.15, "t"), *PHONES, PHONES[0]]
    words = [(0.4, 0.5, "sil"), words[0]]
    assert score_segments([SEGMENTS], phones=[phones], words=[words]) == expected


def test_word_sil_is_kept_if_its_phones_are_speech():
    words = [(0.0, 0.2, "sil"), (0.2, 0.4, "pa")]
    assert score_segments([SEGMENTS], phones=[PHONES], words=[words])["token_precision"] == 1


def test_recording_without_gold_is_skipped_with_warning(monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "segment.scoring.functions.log.warning",
        lambda text, *values: warnings.append(text % values),
    )
    scores = score_segments({"a": SEGMENTS, "b": [(0, 1, 7)]}, phones={"a": PHONES})
    assert (scores["ned"], scores["fragments"]) == (0, 3)
    assert warnings == [
        "phones has no intervals for 1 recording, which it therefore does not score: 'b'"
    ]


def test_recordings_without_segments_have_zero_coverage(caplog):
    scores = score_segments([make_structured_array([], int)], phones=[PHONES])
    assert (scores["coverage"], scores["fragments"], scores["ned"]) == (0, 0, None)
    assert "segments has no rows for 1 recording with gold" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"phones": [PHONES, PHONES]}, "phones has 2 recordings, but segments has 1"),
        ({"speech": []}, "speech has 0 recordings, but segments has 1"),
        ({"words": {"a": PHONES}}, "words and segments must both be lists"),
        ({"segments": {"a": SEGMENTS}, "words": {"b": PHONES}}, "words has none of the recording"),
        ({"segments": make_structured_array(SEGMENTS, int)}, "segments is a single array"),
        ({"speech": np.array([[0.0, 0.4]])}, "speech is a single array"),
        ({"phones": PHONES}, "phones[0][0] must be a (start, end, label) row, got 0.0; for one"),
        ({"phones": "gold.phn"}, "phones must be a list or a mapping"),
        ({"phones": Path("gold.phn")}, "phones must be a list or a mapping"),
        ({"phones": [None]}, "phones[0] must be a sequence of (start, end, label) rows"),
        ({"phones": [[(0, 1)]]}, "phones[0][0] must be a (start, end, label) row, got (0, 1)"),
        ({"phones": [[("p", 0, 1)]]}, "phones[0][0]: start and end must be numbers"),
        ({"words": [make_structured_array([(0, 1)], None)]}, "words[0] has no field 'label'"),
        ({"phones": [[]]}, "phones has no intervals"),
        ({"phones": [[*PHONES, (0.6, 0.5, "t")]]}, "phones[0][4] ends before it starts"),
        ({"speech": [[(0, np.nan)]]}, "speech[0][0] has a time that is not finite"),
        ({"segments": {"a": [(1, 1, 0)]}}, "segments['a'][0] has zero length"),
        (
            {"words": [[(0, 0.2, "b"), (0, 0.2, "a")]]},
            "words: 100% of the gold overlaps, first at 0 s",
        ),
    ],
)
def test_invalid_input_error_names_argument_and_cause(arguments, expected_message):
    with expect_error(expected_message) as error_info:
        score_segments(**{"segments": [SEGMENTS]} | arguments)
    assert error_info.type is InputError
