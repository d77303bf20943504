import pytest

from tests.export.project import Project


def pytest_configure(config):
    config.pluginmanager.import_plugin("tests.export.fixtures")


@pytest.fixture
def project(tmp_path, speech_samples):
    return Project(tmp_path, speech_samples)
