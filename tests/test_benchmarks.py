"""The benchmarks are too slow for the test suite, so this checks that the names they use exist."""

import os
from pkgutil import iter_modules, resolve_name
from unittest.mock import patch

from tests.helpers import ROOT


@patch.dict(os.environ)  # importing the package sets OMP_NUM_THREADS and its like
def test_benchmark_modules_import_and_patch_targets_exist():
    modules = {
        module.name: resolve_name(f"benchmarks.{module.name}")
        for module in iter_modules([str(ROOT / "benchmarks")])
    }
    quality = modules["quality"]
    ablation_targets = [
        target
        for ablations in quality.ABLATIONS.values()
        for ablation in ablations.values()
        for target in ablation.patches
    ]
    assert ablation_targets
    for target in [*ablation_targets, quality.SEARCH_FRAMES_TARGET]:
        owner_name, _, attribute = target.rpartition(".")
        assert hasattr(resolve_name(owner_name), attribute), target
