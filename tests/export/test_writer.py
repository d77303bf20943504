"""The exports, read back with the tools that they are intended for."""

import csv
import importlib.util
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.export.writer import write_exports
from segment.io.elan import read_eaf
from segment.io.spreadsheet import format_text_cell
from segment.io.tables import read_script
from segment.io.textgrid import read_textgrid
from tests.export.helpers import (
    SPECIAL_RECORDING,
    SPECIAL_SPEAKER,
    SYSTEMS,
    make_data_directory,
    read_tokens,
)
from tests.helpers import (
    ROOT,
    read_rows,
    read_scp_table,
    require_dependency,
    require_kaldi,
    run_command,
)

# Prints the file number, tier, start, end and label of every interval of the listed TextGrids.
PRAAT_SCRIPT = """
form Listing
    sentence directory
endform
paths = Read Strings from raw text file: directory$ + "/paths"
file_count = Get number of strings
for file to file_count
    selectObject: paths
    path$ = Get string: file
    Read from file: path$
    tier_count = Get number of tiers
    for tier to tier_count
        tier$ = Get tier name: tier
        interval_count = Get number of intervals: tier
        for i to interval_count
            start = Get start time of interval: tier, i
            stop = Get end time of interval: tier, i
            text$ = Get label of interval: tier, i
            appendInfoLine: file, tab$, tier$, tab$, start, tab$, stop, tab$, text$
        endfor
    endfor
endfor
"""


def read_expected_tiers(recipe):
    """Return the sorted (recording, start, end, label) rows of each system and gold tier."""
    tiers = {system: read_tokens(recipe, system) for system in SYSTEMS}
    for name, file_name in ("gold words", "gold.wrd"), ("gold phones", "gold.phn"):
        tiers[name] = [
            (recording, float(start), float(end), label)
            for recording, start, end, label in read_rows(recipe / "data" / file_name)
        ]
    return {name: sorted(rows) for name, rows in tiers.items()}


def read_stems(recipe):
    """Return each recording's original name without its suffix, by recording id."""
    names = read_script(recipe / "data/reco2name")
    return {recording_id: name.removesuffix(".wav") for recording_id, name in names.items()}


def assert_rows_match(actual, expected, tolerance):
    """Assert equal recordings and labels, and times that differ by at most `tolerance` seconds."""
    assert [(row[0], row[3]) for row in actual] == [(row[0], row[3]) for row in expected]
    np.testing.assert_allclose(
        [row[1:3] for row in actual], [row[1:3] for row in expected], 0, tolerance
    )


def find_reference_unit(tokens, recording_id, time):
    """Return the unit of the first token that contains `time`, or 0 if there is none."""
    units = (
        int(label) + 1
        for recording, start, end, label in tokens
        if recording == recording_id and start <= time + 1e-9 < end
    )
    return next(units, 0)


def test_praat_reads_every_tier_of_every_recording(exported_recipe, tmp_path):
    require_dependency(shutil.which("praat"), "praat on the PATH")
    stems = read_stems(exported_recipe)
    assert f"{SPECIAL_SPEAKER}/{SPECIAL_RECORDING}" in stems.values()
    paths = (f"{exported_recipe}/exp/export/textgrid/{stem}.TextGrid\n" for stem in stems.values())
    (tmp_path / "paths").write_text("".join(paths), "utf-8")
    (tmp_path / "list.praat").write_text(PRAAT_SCRIPT)
    output = run_command(
        "praat", "--run", "--no-pref-files", "--utf8", tmp_path / "list.praat", tmp_path
    )
    actual_tiers = {}
    for file_number, tier, start, end, label in (line.split("\t") for line in output.splitlines()):
        row = list(stems)[int(file_number) - 1], float(start), float(end), label
        actual_tiers.setdefault(tier.partition(" (")[0], []).extend([row] if label else [])
    expected_tiers = read_expected_tiers(exported_recipe)
    assert list(actual_tiers) == list(expected_tiers)
    for name, expected in expected_tiers.items():
        assert_rows_match(sorted(actual_tiers[name]), expected, 1.1e-4)


def test_elan_files_contain_every_tier_and_link_to_audio(exported_recipe):
    require_dependency(importlib.util.find_spec("pympi"), "pympi-ling")
    import pympi

    actual_tiers, wav_scp = {}, read_script(exported_recipe / "data/wav.scp")
    for recording_id, stem in read_stems(exported_recipe).items():
        eaf = pympi.Eaf(str(path := exported_recipe / f"exp/export/eaf/{stem}.eaf"))
        (media,) = eaf.media_descriptors
        media_path = path.parent / media["RELATIVE_MEDIA_URL"]
        assert "%" not in media["RELATIVE_MEDIA_URL"]
        assert media_path.samefile(exported_recipe / wav_scp[recording_id])
        for tier in eaf.get_tier_names():
            actual_tiers.setdefault(tier.partition(" (")[0], []).extend(
                (recording_id, start / 1000, end / 1000, label)
                for start, end, label in eaf.get_annotation_data_for_tier(tier)
            )
    for name, expected in read_expected_tiers(exported_recipe).items():
        assert_rows_match(sorted(actual_tiers[name]), expected, 6.1e-4)


def test_ctm_lists_sorted_tokens_and_sclite_scores_it(exported_recipe, tmp_path):
    for system in SYSTEMS:
        ctm_rows = read_rows(exported_recipe / f"exp/export/ctm/{system}.ctm")
        actual = [
            (recording, float(start), round(float(start) + float(duration), 4), label)
            for recording, _, start, duration, label in ctm_rows
        ]
        assert [row[:2] for row in actual] == sorted(row[:2] for row in actual)
        assert_rows_match(sorted(actual), read_expected_tiers(exported_recipe)[system], 1.1e-4)
    sclite = shutil.which("sclite", path=f"{os.environ['PATH']}:/usr/lib/sctk/bin")
    require_dependency(sclite, "sclite, with which Kaldi scores a CTM (Debian: sctk)")
    ctm = shutil.copy(exported_recipe / "exp/export/ctm/words.ctm", tmp_path)
    output = run_command(sclite, "-r", ctm, "ctm", "-h", ctm, "ctm", "-o", "rsum", "stdout")
    (totals,) = (line.replace("|", " ").split() for line in output.splitlines() if "Sum " in line)
    word_count, correct_count = map(int, totals[2:4])
    assert word_count == correct_count == len(read_rows(ctm))


def test_kaldi_reads_one_unit_per_feature_frame(exported_recipe):
    require_kaldi()

    def run_kaldi(program, scp):
        output = run_command(
            program, "--print-args=false", f"scp:{scp}", "ark,t:-", cwd=exported_recipe
        )
        rows = (line.split() for line in output.splitlines() if not line.startswith("LOG"))
        return {utterance_id: list(map(int, values)) for utterance_id, *values in rows}

    for system in SYSTEMS:
        alignments = run_kaldi("copy-int-vector", f"exp/export/ali/{system}/ali.scp")
        frame_counts = run_kaldi("feat-to-len", f"exp/{system}/feats/feats.scp")
        assert {key: [len(units)] for key, units in alignments.items()} == frame_counts
        assert list(alignments) == sorted(alignments)
        symbols = read_script(exported_recipe / f"exp/export/ali/{system}/units.txt")
        used_units = {str(unit) for units in alignments.values() for unit in units}
        assert used_units <= set(symbols.values())


def test_alignment_has_unit_at_each_frame_centre(exported_recipe):
    tokens = read_expected_tiers(exported_recipe)["words"]
    alignments = read_scp_table(exported_recipe, "exp/export/ali/words/ali.scp")
    frame_shift = float((exported_recipe / "exp/export/ali/words/frame_shift").read_text())
    first_centres = read_script(exported_recipe / "exp/words/feats/utt2first_centre")
    for utterance_id, recording_id, start, _ in read_rows(exported_recipe / "data/segments"):
        actual = alignments[utterance_id].tolist()
        first_centre = float(start) + float(first_centres[utterance_id])
        times = first_centre + frame_shift * np.arange(len(actual))
        assert actual == [find_reference_unit(tokens, recording_id, time) for time in times]


def test_discophon_file_has_one_unit_per_20_ms_of_each_recording(exported_recipe):
    tokens = read_expected_tiers(exported_recipe)["words"]
    wav_scp = read_script(exported_recipe / "data/wav.scp")
    text = (exported_recipe / "exp/export/discophon/words/units.jsonl").read_text("utf-8")
    stems = read_stems(exported_recipe)
    for line, (recording_id, stem) in zip(text.splitlines(), stems.items(), strict=True):
        frame_count = round(soundfile.info(exported_recipe / wav_scp[recording_id]).duration / 0.02)
        expected_units = [
            find_reference_unit(tokens, recording_id, 0.01 + 0.02 * i) for i in range(frame_count)
        ]
        assert json.loads(line) == {"file": Path(stem).name, "units": expected_units}


def test_token_csv_lists_every_token_and_escapes_formulas(exported_recipe):
    with (exported_recipe / "exp/export/tokens.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    ids_by_name = {f"{stem}.wav": key for key, stem in read_stems(exported_recipe).items()}
    for system in SYSTEMS:
        actual = [
            (
                ids_by_name[row["recording"].lstrip("'")],
                float(row["start"]),
                float(row["end"]),
                row["class"],
            )
            for row in rows
            if row["system"] == system
        ]
        assert_rows_match(sorted(actual), read_expected_tiers(exported_recipe)[system], 1.1e-4)
    assert all(row["recording"].startswith(f"{row['speaker']}/") for row in rows)
    cells = {cell for row in rows for cell in row.values()}
    assert {f"'{SPECIAL_SPEAKER}", "'@", "'=SUM(A1)", "<b>", 'ɛ́"'} <= cells
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    "text", ["-1+1", " =1", "\t+1", "a;=1", 'a;"=1"', "a,@b", "a\t=1", "a\r=1"]
)
def test_format_text_cell_escapes_formulas_for_all_delimiters(text):
    for delimiter in ",;\t":
        lines = f"1,{format_text_cell(text)},2".splitlines()
        for cell in (cell for row in csv.reader(lines, delimiter=delimiter) for cell in row):
            assert not cell.strip('" \t').startswith(tuple("=+-@"))


def test_documented_example_matches_stage_7_exports(writable_recipe, monkeypatch):
    monkeypatch.chdir(writable_recipe)
    exec((ROOT / "docs/exports.md").read_text("utf-8").split("```python")[1].split("```")[0], {})
    for name in "ctm/words.ctm", "discophon/words/units.jsonl":
        assert Path("elsewhere", name).read_bytes() == Path("exp/export", name).read_bytes()


def test_write_exports_requires_only_data_directory_and_tokens(tmp_path):
    data = make_data_directory(
        tmp_path / "data",
        [("a_x", 0.5, 2, "ann"), ("b_x", 0, 1, "bea")],
        reco2name={"a_x": "a/x.flac", "b_x": "b/x.flac"},
    )
    overlapping_tokens = [
        ("a_x", 0.5, 1.5, "dog"),
        ("a_x", 0.75, 1, "c\x01t"),
        ("a_x", 1.5, 1.5003, "dog"),
    ]
    systems = {"terms": Intervals.from_rows(overlapping_tokens), "none": Intervals.from_rows([])}
    write_exports(data, systems, directory := tmp_path / "export")
    tiers = read_textgrid(directory / "textgrid/a/x.TextGrid")
    assert {tier.name: tier.intervals for tier in tiers} == {
        "terms": [(0, 0.5, ""), (0.5, 1.5, "dog"), (1.5, 1.5003, "dog"), (1.5003, 2, "")],
        "terms (2)": [(0, 0.75, ""), (0.75, 1, "c\x01t"), (1, 2, "")],
        "none": [(0, 2, "")],
    }
    tiers = read_textgrid(directory / "textgrid/b/x.TextGrid")
    assert [tier.name for tier in tiers] == ["terms", "none"]
    tiers, media = read_eaf(directory / "eaf/a/x.eaf")
    assert [len(tier.intervals) for tier in tiers] == [1, 1, 0]
    assert media == []
    symbols = read_rows(directory / "ali/terms/units.txt")
    assert symbols == [["<eps>", "0"], ["c\x01t", "1"], ["dog", "2"]]
    alignments = read_scp_table(tmp_path, directory / "ali/terms/ali.scp")
    assert alignments["u000000"].tolist() == [2] * 99 + [0] * 49
    lines = (directory / "discophon/terms/units.jsonl").read_text().splitlines()
    assert [json.loads(line)["file"] for line in lines] == ["a_x", "b_x"]
    with pytest.raises(InputError, match=r"not in .*segments: other; pass the data directory"):
        write_exports(data, {"terms": Intervals.from_rows([("other", 0, 1, "0")])}, directory)


def test_recording_without_speech_has_units_and_annotation_files(tmp_path):
    data = make_data_directory(
        tmp_path / "data",
        [("b", 0, 0.04, "ann")],
        reco2name={key: f"{key}.wav" for key in ("a", "b", "c", "unreadable")},
        skipped2dur={"a": 0.06, "c": 1},
        gold_wrd=[("a", 0, 0.05, "missed"), ("b", 0, 0.04, "found")],
    )
    write_exports(data, {"terms": Intervals.from_rows([("b", 0, 0.04, "4")])}, tmp_path / "export")
    lines = (tmp_path / "export/discophon/terms/units.jsonl").read_text().splitlines()
    actual = {entry["file"]: entry["units"] for entry in map(json.loads, lines)}
    assert actual == {"a": [0] * 3, "b": [5, 5], "c": [0] * 50}
    tiers = read_textgrid(tmp_path / "export/textgrid/a.TextGrid")
    assert [tier.intervals[0] for tier in tiers] == [(0, 0.06, ""), (0, 0.05, "missed")]
    assert sorted(path.stem for path in (tmp_path / "export/eaf").iterdir()) == ["a", "b", "c"]
