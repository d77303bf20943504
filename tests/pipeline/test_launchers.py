"""Outputs have the same bytes for any --nj, launcher, path and input order."""

import random

import pytest

from tests.helpers import compute_checksums, compute_result_checksums, run_command
from tests.pipeline.faults import RUN_OPTIONS

# A minimal Kaldi launcher: JOB is replaced everywhere, and the arguments go to a shell unquoted.
RUN_PL = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift 2; done
job_count=${1#JOB=1:} log=$2 status=0
shift 2
for job in $(seq "$job_count" -1 1); do
  if [ "$job" = "${FAILING_JOB:-}" ]; then command="echo the node is down; false"; else command=$*; fi
  bash -c "( ${command//JOB/$job} ) >${log//JOB/$job} 2>&1" || status=1
done
exit $status
"""


@pytest.fixture
def launcher_path(tmp_path):
    path = tmp_path / "run.pl"
    path.write_text(RUN_PL)
    path.chmod(0o755)
    return path


def test_outputs_are_independent_of_nj_and_input_order(medium_corpus, reference_run, tmp_path):
    corpus_directory, work_directory = tmp_path / "corpus", tmp_path / "work"
    corpus_directory.mkdir()
    audio_paths, rng = list(medium_corpus.rglob("*.wav")), random.Random(0)
    tables = {
        "wav.scp": [f"{path.stem} {path}" for path in audio_paths],
        "utt2spk": [f"{path.stem} {path.parent.name}" for path in audio_paths],
    }
    for name in "vad.txt", "gold.phn", "gold.wrd":
        tables[name] = (medium_corpus / name).read_text().splitlines()
    for name, lines in tables.items():
        (corpus_directory / name).write_text("\n".join(rng.sample(lines, len(lines))))
    run_command("segment", "run", corpus_directory, work_directory, *RUN_OPTIONS, "--nj", 50)
    expected = compute_checksums(reference_run.work_directory / "exp/shared")
    assert compute_checksums(work_directory / "exp/shared") == expected


def test_kaldi_launcher_resumes_failed_job_in_path_with_special_characters(
    medium_corpus, reference_run, tmp_path, launcher_path
):
    work_directory = tmp_path / 'JOB it\'s "$HOME" 100% é *'
    argv = "segment", "run", medium_corpus, work_directory, *RUN_OPTIONS
    options = "--nj", 2, "--cmd", f"./{launcher_path.name} --mem 1G"
    output = run_command("env", "FAILING_JOB=2", *argv, *options, status=1, cwd=tmp_path)
    assert "job 2 of 2 did not finish: the node is down" in output and "job.2.log" in output
    assert "2 of 3 tasks are already done" in run_command(work_directory / "run.sh")
    assert compute_result_checksums(work_directory) == reference_run.checksums
    log_directory = work_directory / "exp/log/jobs"
    stage_names = {path.name.partition("-")[0] for path in log_directory.iterdir()}
    assert stage_names >= {"features", "vq", "boundariness", "segmentation", "clustering"}
    assert list(log_directory.glob("clustering-eskmeans-*-resegment_shard/job.2.log"))


def test_corpus_and_experiment_paths_accept_special_characters(corpus, session_recipe, tmp_path):
    name = "a b'c\"$d é"
    corpus.rename(tmp_path / name)
    options = "--exp", name, "--systems", "eskmeans"
    run_command("segment", "run", name, "work", *options, cwd=tmp_path)
    assert "up to date" in run_command(tmp_path / "work/run.sh", "--exp", name)
    expected = (session_recipe / "exp/eskmeans/classes.txt").read_bytes()
    assert (tmp_path / "work" / name / "eskmeans/classes.txt").read_bytes() == expected


def test_job_limits_libraries_to_one_thread(small_corpus, tmp_path, launcher_path):
    launcher_path.write_text(
        "#!/usr/bin/env bash\necho threads $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS; false"
    )
    argv = "segment", "run", small_corpus, tmp_path / "work", "--systems", "eskmeans"
    output = run_command("env", "OMP_NUM_THREADS=8", *argv, "--cmd", launcher_path, status=1)
    assert "threads 1 1" in output
