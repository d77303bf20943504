import itertools
from pathlib import Path

import pytest

from segment.pipeline.data_preparation import prepare_data as prepare
from segment.pipeline.settings import Settings
from tests.corpus.recordings import write_bursts


@pytest.fixture
def prepare_data(tmp_path, monkeypatch):
    """Run stage 0 in this process, each time into a new data directory, and return that."""
    (tmp_path / "recipe").mkdir()
    monkeypatch.chdir(tmp_path / "recipe")
    numbers = itertools.count()

    def prepare_corpus(corpus, **settings):
        data = Path(f"data{next(numbers)}")
        prepare(corpus, data, Settings(**settings), tmp_path)
        return data

    return prepare_corpus


@pytest.fixture
def corpus_directory(tmp_path):
    """An empty corpus."""
    (tmp_path / "corpus").mkdir()
    return tmp_path / "corpus"


@pytest.fixture
def burst_corpus(corpus_directory):
    """A corpus whose recording "talk" has speech at `BURSTS`."""
    write_bursts(corpus_directory / "talk.wav")
    return corpus_directory
