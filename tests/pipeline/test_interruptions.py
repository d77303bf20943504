"""After kill -9, Ctrl-C or a full disk, a rerun gives the bytes of an uninterrupted run."""

import itertools
import os
import random
import shlex
import signal
import subprocess
import sys

import pytest

from segment.core.stages import STAGES
from tests.helpers import (
    ENVIRONMENT,
    assert_no_internal_error,
    compute_result_checksums,
    run_command,
    run_data_preparation,
    start_command,
    wait_until,
    write_audio,
)
from tests.pipeline.faults import RUN_OPTIONS, make_injector_variables

FAULT_SEQUENCE = ("SIGKILL", "ENOSPC", "SIGKILL", "SIGINT", "SIGKILL")
EXIT_STATUSES = {"SIGKILL": -signal.SIGKILL, "SIGINT": 130, "ENOSPC": 1}


def run_with_fault(work_directory, *options, fault="SIGKILL", **trigger):
    """Run the recipe with `fault` injected at `trigger`, and return whether that interrupted it."""
    environment = ENVIRONMENT | make_injector_variables(work_directory, fault=fault, **trigger)
    with start_command(work_directory / "run.sh", "--nj", 1, *options, env=environment) as process:
        output = process.communicate(timeout=120)[0]
    assert process.returncode in (0, EXIT_STATUSES[fault]), output
    assert_no_internal_error(output)
    if process.returncode and fault == "ENOSPC":
        assert "No space left on device" in output
    if process.returncode == EXIT_STATUSES["SIGINT"]:
        assert "To resume" in output
    return process.returncode != 0


def start_hanging_run(work_directory, *wrapper_argv, **popen_options):
    """Start run.sh under `wrapper_argv`, so that it hangs in the middle of scoring."""
    environment = ENVIRONMENT | make_injector_variables(
        work_directory, step="scoring", mutation_number=3, fault="hang"
    )
    argv = *wrapper_argv, work_directory / "run.sh", "--stage", 6
    return start_command(*argv, env=environment, **popen_options)


def read_hanging_pid(process):
    return next(line for line in process.stdout if "hanging in" in line).split()[-1]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_run_recovers_from_seeded_faults_in_every_stage(medium_corpus, reference_run, tmp_path):
    work_directory, rng = tmp_path / "work", random.Random(0)
    expected = reference_run.checksums
    run_data_preparation(medium_corpus, work_directory, *RUN_OPTIONS)
    for stage in STAGES:
        if stage.number:
            run_command(work_directory / "run.sh", "--stop-stage", stage.number - 1)
        assert compute_result_checksums(work_directory).items() <= expected.items()
        is_complete = stage.number == 0
        for fault in FAULT_SEQUENCE:
            # A resumed stage makes fewer mutations, so halve the range until the fault is injected.
            for attempt in itertools.count():
                max_number = max(1, reference_run.mutation_counts[stage.name] >> attempt)
                trigger = {"step": stage.name, "mutation_number": rng.randint(1, max_number)}
                options = ["--stage", stage.number] * is_complete + ["--stop-stage", stage.number]
                is_complete = not run_with_fault(work_directory, *options, fault=fault, **trigger)
                if not is_complete:
                    break
                assert compute_result_checksums(work_directory).items() <= expected.items()
    run_command(work_directory / "run.sh")
    assert compute_result_checksums(work_directory) == expected


def test_resume_keeps_completed_shards_and_iterations(medium_corpus, reference_run, tmp_path):
    work_directory = tmp_path / "work"
    script = work_directory / "run.sh"
    run_data_preparation(medium_corpus, work_directory, *RUN_OPTIONS)
    assert run_with_fault(work_directory, step="features", path_substring="feats.3.ark")
    staged_path = next(work_directory.glob("exp/shared/features/*.partial/feats.1.ark"))
    expected_mtime = staged_path.stat().st_mtime_ns
    assert "2 of 3 tasks are already done" in run_command(script, "--stage", 1, "--stop-stage", 4)
    committed_path = staged_path.parent.with_suffix("") / staged_path.name
    assert committed_path.stat().st_mtime_ns == expected_mtime

    trigger = {"step": "clustering", "path_substring": "checkpoint", "mutation_number": 2}
    assert run_with_fault(work_directory, "--systems", "eskmeans", **trigger)
    output = run_command(script, "--stop-stage", 5)
    assert "iteration 2 of 2" in output and "iteration 1 of 2" not in output
    run_command(script, *RUN_OPTIONS)
    assert compute_result_checksums(work_directory) == reference_run.checksums


def test_partial_write_reports_cause_log_and_resume_command(medium_corpus, reference_run, tmp_path):
    work_directory = tmp_path / "my work"
    script, log_path = work_directory / "run.sh", work_directory / "exp/log/features.log"
    run_data_preparation(medium_corpus, work_directory, *RUN_OPTIONS)
    output = run_command("bash", "-c", 'ulimit -f 500; exec "$0"', script, status=1)
    assert "feats.1.ark: File too large" in output
    assert "File too large" in log_path.read_text()
    assert f"The log is {log_path}" in output
    run_command(*shlex.split(output.partition("To resume: ")[2]))
    assert compute_result_checksums(work_directory) == reference_run.checksums


def test_skip_bad_does_not_skip_recording_on_write_error(speech_samples, tmp_path):
    write_audio(tmp_path / "corpus/short.wav", speech_samples[:16000])
    write_audio(tmp_path / "corpus/long.wav", speech_samples)
    (tmp_path / "corpus/wav.scp").write_text("a short.wav\nb cat long.wav |\n")
    command = "ulimit -f 100; segment run corpus work --skip-bad true --stop-stage 0"
    assert "File too large" in run_command("bash", "-c", command, cwd=tmp_path, status=1)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_lock_and_jobs_last_as_long_as_supervisor(completed_recipe, small_corpus, signal_number):
    expected = compute_result_checksums(completed_recipe)
    with start_hanging_run(completed_recipe) as supervisor:
        try:
            step_pid = read_hanging_pid(supervisor)
            for competing_argv in (
                [completed_recipe / "run.sh"],
                ["segment", "run", small_corpus, completed_recipe],
                ["steps/score.sh", "data", "exp"],
            ):
                output = run_command(*competing_argv, status=1, cwd=completed_recipe)
                assert f"another run is using exp (process {supervisor.pid} " in output
            assert is_running(step_pid)
        finally:
            supervisor.send_signal(signal_number)
    wait_until(lambda: not is_running(step_pid))
    run_command(completed_recipe / "run.sh")
    assert compute_result_checksums(completed_recipe) == expected


def test_ctrl_c_in_terminal_stops_run_and_prints_resume_command(completed_recipe):
    expected = compute_result_checksums(completed_recipe)
    pty_code = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    wrapper_argv = sys.executable, "-c", pty_code
    with start_hanging_run(completed_recipe, *wrapper_argv, stdin=subprocess.PIPE) as process:
        step_pid = read_hanging_pid(process)
        os.write(process.stdin.fileno(), b"\x03")
        assert any("To resume" in line for line in process.stdout)
    assert process.returncode == EXIT_STATUSES["SIGINT"]
    wait_until(lambda: not is_running(step_pid))
    run_command(completed_recipe / "run.sh")
    assert compute_result_checksums(completed_recipe) == expected


def test_run_keeps_temporary_files_of_nested_experiment(small_corpus, tmp_path):
    work_directory = tmp_path / "work"
    run_data_preparation(small_corpus, work_directory, "--exp", "exp/inner")
    temporary_paths = [work_directory / "exp/inner" / name for name in (".jobs", ".0a1b.writing")]
    for path in temporary_paths:
        path.write_text("segment-none")
    run_data_preparation(small_corpus, work_directory)
    assert all(path.exists() for path in temporary_paths)
