"""``segment job ARRAY_DIRECTORY JOB_NUMBER``, which a launcher calls."""

from pathlib import Path

from segment.pipeline.staging import run_job


def main(argv: list[str]) -> None:
    """Run the tasks of one job."""
    array_directory, job_number = argv
    run_job(Path(array_directory), int(job_number))
