"""Reports of extreme inputs: a corpus that exceeds every size limit, and a nearly empty one."""

import re

import numpy as np
import pytest
import soundfile

from segment.core.intervals import Intervals
from segment.export.results import Results
from segment.pipeline.managed_directory import ManagedDirectory
from segment.report.run import RunSummary, SystemSummary
from segment.report.writer import write_report_files
from tests.export.helpers import make_data_directory

RECORDING_COUNT, RECORDING_SECONDS, CLASS_COUNT = 2500, 16, 50_000


class RandomFeatureReader:
    feature_dimension = 13

    def read_frames(self, utterance_indices, times):
        return np.random.default_rng(0).random((*times.shape, self.feature_dimension), np.float32)


def make_uniform_intervals(recording_ids, duration, label_names, rng):
    """Cover every recording with intervals of `duration` seconds and random labels."""
    starts = np.tile(np.arange(0, RECORDING_SECONDS, duration), RECORDING_COUNT)
    recording_indices = np.arange(len(starts)) // round(RECORDING_SECONDS / duration)
    labels = rng.permutation(len(starts)) % len(label_names)
    return Intervals(
        recording_ids, recording_indices, starts, starts + duration, label_names, labels
    )


def write_report(report_directory, results):
    """Write the report of `results`, with random features and without scores."""
    systems = dict.fromkeys(results.systems, SystemSummary({}, [], RandomFeatureReader(), None))
    with ManagedDirectory(report_directory).stage_files() as directory:
        write_report_files(directory, results, RunSummary("corpus", "", [], systems))


def test_report_of_50000_classes_respects_size_limits(driver, tmp_path):
    rng = np.random.default_rng(0)
    recording_ids = [f"r{i:04d}" for i in range(RECORDING_COUNT)]
    soundfile.write(tmp_path / "noise.wav", rng.uniform(-1, 1, 16000 * RECORDING_SECONDS), 16000)
    data = make_data_directory(
        tmp_path / "data",
        [
            (recording_id, 0, RECORDING_SECONDS, f"{'speaker' * 30}{i % 99}")
            for i, recording_id in enumerate(recording_ids)
        ],
        wav_scp=dict.fromkeys(recording_ids, tmp_path / "noise.wav"),
        reco2name={key: f"{'ŋ' * 100}{key}.wav" for key in recording_ids},
    )
    class_names = [str(i) for i in range(CLASS_COUNT)]
    systems = {
        name: make_uniform_intervals(recording_ids, 0.25, class_names, rng)
        for name in ("one", "two")
    }
    phone_names = [f"{'ɓ' * 9}{i}" for i in range(300)]
    gold = {"phones": make_uniform_intervals(recording_ids, 0.125, phone_names, rng)}
    write_report(directory := tmp_path / "report", Results(data, systems, gold))
    assert 15e6 < sum(path.stat().st_size for path in directory.rglob("*")) < 30e6

    page = driver.open_report(directory)
    assert f"of {CLASS_COUNT:,}" in page.locator("#sample").inner_text()
    assert not [url for url in driver.requested_urls if "/data/" in url]
    driver.navigate_to("classes/0", "one")
    assert "The largest" in page.locator(".lead").inner_text()
    assert page.locator(".classes tbody tr").count() == 20
    page.locator(".play").first.click()
    assert len(driver.wait_for_playback(0)) == 4000
    assert len([url for url in driver.requested_urls if "/data/" in url]) <= 3


def test_report_shows_empty_system_single_token_overlaps_and_partial_gold(driver, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(16000), 16000)
    data = make_data_directory(
        tmp_path / "data",
        [("a", 0, 1, "ann"), ("b", 0, 0.02, "ann")],
        wav_scp=dict.fromkeys("ab", tmp_path / "silent.wav"),
        gold_phn=[("b", 0, 0.02, "x")],
    )
    systems = {
        "nested": Intervals.from_rows(
            [("a", 0, 1, "0"), ("a", 0.2, 0.6, "0"), ("b", 0, 0.02, "1")]
        ),
        "one": Intervals.from_rows([("a", 0.1, 0.2, "7")]),
        "none": Intervals.from_rows([]),
    }
    write_report(directory := tmp_path / "report", Results.from_systems(data, systems))
    page = driver.open_report(directory)
    text = "".join(page.locator("main").inner_text() for _ in driver.visit_all_pages())
    assert "in 1 of 2 recordings" in text
    assert "discovered no tokens" in text
    assert not re.search("undefined|null|NaN", text)
    buttons = page.get_by_role("toolbar", name="nested").get_by_role("button").all()
    upper_box, lower_box = (button.bounding_box() for button in buttons)
    assert upper_box["y"] + upper_box["height"] <= lower_box["y"]
    assert lower_box["x"] == pytest.approx(upper_box["x"] + 0.2 * upper_box["width"], abs=1)
