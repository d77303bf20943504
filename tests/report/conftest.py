import importlib.util
import shutil

import numpy as np
import pytest

from tests.export.stage_7 import run_scoring, run_stage_7
from tests.helpers import read_scp_table, require_dependency, run_command
from tests.report.browser import ReportDriver


def pytest_configure(config):
    config.pluginmanager.import_plugin("tests.export.fixtures")


@pytest.fixture(scope="session")
def recipe_without_gold(exported_recipe):
    recipe = exported_recipe.with_name("without_gold")
    shutil.copytree(exported_recipe, recipe, symlinks=True)
    for name in "gold.phn", "gold.wrd":
        (recipe / "data" / name).unlink()
    run_scoring(recipe)
    run_stage_7(recipe)
    return recipe


@pytest.fixture(scope="session")
def recipe_without_audio(exported_recipe, tmp_path_factory):
    directory = tmp_path_factory.mktemp("without_audio")
    corpus, recipe = directory / "corpus", directory / "work"
    corpus.mkdir()
    for name in "segments", "utt2spk", "gold.phn", "gold.wrd":
        shutil.copy(exported_recipe / "data" / name, corpus)
    features = read_scp_table(exported_recipe, "exp/jhu-plp/feats/feats.scp")
    np.savez(directory / "feats.npz", **features)
    options = "--feats", directory / "feats.npz", "--frame-shift", "0.01", "--stop-stage", "6"
    run_command("segment", "run", corpus, recipe, *options)
    run_stage_7(recipe)
    return recipe


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    require_dependency(
        executable and importlib.util.find_spec("playwright"),
        "chromium on the PATH, and playwright",
    )
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=flags) as chromium,
    ):
        yield chromium


@pytest.fixture
def driver(browser):
    """A `ReportDriver`. Any console message, page error or request outside the report fails the test.

    Playwright waits by evaluating text, which the server's content security policy forbids.
    """
    with browser.new_context(bypass_csp=True) as context:
        driver = ReportDriver(context.new_page())
        yield driver
        assert driver.errors == []
