import json

import pytest

from tests.egs.helpers import copy_recipe
from tests.helpers import run_command


@pytest.mark.parametrize(
    ("recipe_name", "study_names"),
    [
        ("duran2011", ["labels", "whole-sequence", "tables", "correspondence", "two-speakers"]),
        ("kamper2017", ["comparison"]),
    ],
)
def test_recipe_runs_and_caches_its_studies(small_corpus, tmp_path, recipe_name, study_names):
    recipe = copy_recipe(recipe_name, tmp_path)
    argv = recipe / "run.sh", "--corpus", small_corpus
    assert "unknown study 'tabels'" in run_command(*argv, "--studies", "tabels", status=2)
    assert not list(recipe.glob("exp/shared/*/*"))
    output = run_command(*argv)
    for name in study_names:
        directory = recipe / "exp/studies" / name
        text = (directory / "results.txt").read_text("utf-8")
        assert text in output
        assert json.loads((directory / "results.json").read_text()) or "Skipped, because" in text
    assert "the study" not in run_command(recipe / "run.sh")
