"""Run the product as a user does, write corpora for it, and read its outputs."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from segment.core.errors import Failure
from segment.core.ragged import RaggedArray
from segment.io.archive import read_record
from segment.io.classes import read_classes

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "egs/demo/corpus"
ENVIRONMENT = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
_VOLATILE_NAMES = (
    "log",
    "options.json",
    ".lock",
    ".inputs.json",
    ".exported",
    ".applied",
    "report",
)


def run_command(*argv, status=0, **run_options):
    """Run `argv`, assert its exit `status` unless that is None, and return its stdout and stderr."""
    run_options = {"env": ENVIRONMENT, "timeout": 600} | run_options
    process = subprocess.run(
        list(map(str, argv)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **run_options
    )
    output = process.stdout.decode(errors="replace")
    assert status is None or process.returncode == status, output
    assert_no_internal_error(output)
    return output


def assert_no_internal_error(output):
    """Assert that a command's `output` reports no unhandled exception."""
    assert "Traceback" not in output and "a fault in segment" not in output, output


def start_command(*argv, **popen_options):
    """Start `argv` with its stdout and stderr on one text pipe, and return the process."""
    popen_options = {
        "env": ENVIRONMENT,
        "text": True,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    } | popen_options
    return subprocess.Popen(list(map(str, argv)), **popen_options)


def run_data_preparation(corpus_directory, work_directory, *options, status=0):
    """Write a recipe into `work_directory`, and run only stage 0."""
    argv = "segment", "run", corpus_directory, work_directory, "--stop-stage", 0
    return run_command(*argv, *options, status=status)


def copy_directory(source_directory, target_directory):
    """Copy a directory with its symbolic links as links, and return `target_directory`."""
    run_command("cp", "-RP", source_directory, target_directory)
    return target_directory


def wait_until(condition, timeout=120):
    """Poll `condition` for at most `timeout` seconds, and return its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.01)
    return result


def require_dependency(is_available, description):
    """Skip the test unless `is_available`. CI installs every dependency, so there the test fails."""
    if not is_available:
        end_test = pytest.fail if os.environ.get("SEGMENT_TESTS_NEED_ALL") else pytest.skip
        end_test(f"needs {description}")


def require_kaldi():
    require_dependency(
        shutil.which("copy-feats"), "Kaldi's programs on the PATH (conda-forge: kaldi=*=cpu*)"
    )


def copy_demo(corpus_directory, recording_count):
    """Write the demo's first `recording_count` recordings as WAV, alternating between two speakers."""
    source_paths = sorted(DEMO.rglob("*.opus"))[:recording_count]
    for index, path in enumerate(source_paths):
        target_path = corpus_directory / ("ann", "bea")[index % 2] / f"{path.stem}.wav"
        write_audio(target_path, soundfile.read(path, dtype="int16")[0])
    recording_ids = {path.stem for path in source_paths}
    for name in "vad.txt", "gold.phn", "gold.wrd":
        lines = (DEMO / name).read_text().splitlines(keepends=True)
        selected_lines = (line for line in lines if line.split()[0] in recording_ids)
        (corpus_directory / name).write_text("".join(selected_lines))
    return corpus_directory


def read_rows(path):
    """Return the whitespace-separated fields of each line."""
    return [line.split() for line in Path(path).read_text("utf-8").splitlines()]


def read_scores(work_directory, system, exp="exp"):
    return json.loads((work_directory / exp / system / "scores.json").read_text())


def read_remembered_options(work_directory):
    return json.loads((work_directory / "exp/options.json").read_text())


def read_scp_table(work_directory, scp_path):
    """Read the arrays of `scp_path` by key, resolving paths from `work_directory` as Kaldi would."""
    table = {}
    for line in (work_directory / scp_path).read_text("utf-8").splitlines():
        key, location = line.split(maxsplit=1)
        archive_path, _, offset = location.rpartition(":")
        table[key] = read_record(work_directory / archive_path, int(offset), key)
    return table


def read_modification_times(*directories):
    """Return the modification time in nanoseconds of every file under `directories`."""
    paths = (path for directory in directories for path in directory.rglob("*"))
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


def compute_checksums(directory, *, excluded_names=_VOLATILE_NAMES):
    """Return each file's checksum and each link's target, omitting paths with `excluded_names`."""
    paths = (
        path
        for path in sorted(directory.rglob("*"))
        if not set(path.relative_to(directory).parts) & set(excluded_names)
    )
    return {
        str(path.relative_to(directory)): os.readlink(path)
        if path.is_symlink()
        else hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def compute_result_checksums(work_directory):
    """Return the checksums that equivalent runs share: all but logs, options, report and run.sh."""
    checksums = compute_checksums(work_directory, excluded_names=(*_VOLATILE_NAMES, "run.sh"))
    checksums.pop("exp/.written.json", None)  # which grows from stage to stage
    return checksums


def make_random_frames(rng, frame_counts, dimension):
    """Return a random walk for each of `frame_counts`, so that adjacent frames correlate as in speech."""
    return RaggedArray.from_arrays(
        np.cumsum(rng.normal(size=(frame_count, dimension)), axis=0).astype(np.float32)
        for frame_count in frame_counts
    )


def write_textgrid(path, duration, tiers, encoding="utf-8"):
    """Write `tiers`, {name: [(start, end, text)]}, in Praat's short format."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [0, duration, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, duration, len(intervals)]
        lines += [field for start, end, text in intervals for field in (start, end, f'"{text}"')]
    path.write_text("\n".join(map(str, lines)) + "\n", encoding)


def write_audio(path, samples, rate=16000, **format_options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **format_options)
    return path


def read_utterances(data_directory):
    """Return the sorted (recording, start, end, speaker) of each utterance."""
    speakers = dict(read_rows(data_directory / "utt2spk"))
    return sorted(
        (recording_id, float(start), float(end), speakers[utterance_id])
        for utterance_id, recording_id, start, end in read_rows(data_directory / "segments")
    )


def compute_frame_labels(tokens):
    """Map each (recording, index of a 10 ms frame) to the label of its (recording, start, end, label)."""
    return {
        (recording_id, frame_index): label
        for recording_id, start, end, label in tokens
        for frame_index in range(round(start * 100), round(end * 100))
    }


def read_frame_labels(experiment_directory, system):
    """Return `compute_frame_labels` of the classes.txt of `system`."""
    tokens = read_classes(experiment_directory / system / "classes.txt")
    return compute_frame_labels(tokens.to_rows())


def compute_agreement(actual_labels, expected_labels):
    """Return the fraction of the frames of `expected_labels` with the same label in `actual_labels`."""
    return np.mean([actual_labels.get(key) == label for key, label in expected_labels.items()])


def parse_search_hits(output):
    """Return the fields of each hit that ``segment search`` printed: recording, start, end, score."""
    return [line.split("\t") for line in output.splitlines() if "\t" in line]


def expect_error(*message_parts):
    """Expect a `Failure` whose message contains `message_parts` in this order."""
    return pytest.raises(Failure, match="(?s)" + ".*".join(map(re.escape, message_parts)))
