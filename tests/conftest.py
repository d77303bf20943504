"""Corpora and completed recipes. Tests must not modify those of session scope."""

import signal
from importlib.util import find_spec

import pytest
import soundfile

from tests.helpers import DEMO, copy_demo, copy_directory, require_dependency, run_command


def pytest_configure():
    """Let the tests' commands receive SIGINT, which a shell makes its background jobs ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def transformers():
    """The module. A test that takes it is skipped without the extra "pretrained"."""
    require_dependency(find_spec("torch") and find_spec("transformers"), 'the extra "pretrained"')
    import transformers

    return transformers


@pytest.fixture(scope="session")
def speech_samples():
    """Five seconds of real speech at 16 kHz."""
    return soundfile.read(DEMO / "audio/allison/agent-incorrect.opus", dtype="float32")[0]


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """A corpus of 24 recordings by two nominal speakers."""
    return copy_demo(tmp_path_factory.mktemp("corpora") / "small", 24)


@pytest.fixture(scope="session")
def medium_corpus(tmp_path_factory):
    """A corpus of three shards."""
    return copy_demo(tmp_path_factory.mktemp("corpora") / "medium", 240)


@pytest.fixture(scope="session")
def training_corpus(tmp_path_factory):
    """A corpus with enough repeated speech to train the default systems."""
    return copy_demo(tmp_path_factory.mktemp("corpora") / "training", 110)


@pytest.fixture(scope="session")
def session_recipe(small_corpus, tmp_path_factory):
    """The work directory of a completed run on `small_corpus`."""
    work_directory = tmp_path_factory.mktemp("completed") / "work"
    systems = "duran-context eskmeans"
    run_command("segment", "run", small_corpus, work_directory, "--systems", systems)
    return work_directory


@pytest.fixture(scope="session")
def trained_recipe(training_corpus, tmp_path_factory):
    """The work directory of a completed run of five systems on `training_corpus`."""
    work_directory = tmp_path_factory.mktemp("trained") / "work"
    options = "--systems", "phones words eskmeans duran-context sylseg", "--set=vq.size=100"
    run_command("segment", "run", training_corpus, work_directory, *options)
    return work_directory


@pytest.fixture
def completed_recipe(session_recipe, tmp_path):
    """A copy of `session_recipe` that the test may modify."""
    return copy_directory(session_recipe, tmp_path / "work")


@pytest.fixture
def corpus(small_corpus, tmp_path):
    """A copy of `small_corpus` that the test may modify."""
    return copy_directory(small_corpus, tmp_path / "corpus")
