import shutil

import pytest

from tests.report.conftest import browser, driver, pytest_configure  # noqa: F401
from tests.serve.helpers import Server


@pytest.fixture(scope="module")
def module_server(exported_recipe, tmp_path_factory):
    recipe = shutil.copytree(
        exported_recipe, tmp_path_factory.mktemp("served") / "work", symlinks=True
    )
    with Server(recipe) as server:
        server.wait_for_status(lambda status: status["hasStatistics"])
        yield server


@pytest.fixture
def server(module_server):
    """A server of the systems phones, words and jhu-plp, without any decision."""
    (module_server.recipe / "decisions.sqlite").unlink(missing_ok=True)
    return module_server
