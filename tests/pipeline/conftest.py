from collections import Counter
from types import SimpleNamespace

import pytest

from tests.helpers import ENVIRONMENT, compute_result_checksums, read_rows, run_command
from tests.pipeline.faults import RUN_OPTIONS, make_injector_variables


@pytest.fixture(scope="session")
def reference_run(medium_corpus, tmp_path_factory):
    """An uninterrupted run: its `work_directory`, `checksums`, and `mutation_counts` by step."""
    directory = tmp_path_factory.mktemp("reference")
    work_directory, counts_path = directory / "work", directory / "mutation_counts"
    environment = ENVIRONMENT | make_injector_variables(work_directory, counts_path=counts_path)
    argv = "segment", "run", medium_corpus, work_directory, *RUN_OPTIONS, "--nj", 1
    run_command(*argv, env=environment)
    mutation_counts = Counter()
    for step, mutation_count in read_rows(counts_path):
        mutation_counts[step] += int(mutation_count)
    return SimpleNamespace(
        work_directory=work_directory,
        checksums=compute_result_checksums(work_directory),
        mutation_counts=mutation_counts,
    )
