import pytest

from tests.helpers import copy_demo, read_rows, run_command

SYSTEM = "words-semisupervised"
OPTIONS = "--systems", SYSTEM, "--set", "clustering.steps=150"


def read_texts(corpus):
    """Return the text of each recording of a copy of the demo, with an accent on every "o"."""
    texts = {}
    for recording_id, _, _, word in read_rows(corpus / "gold.wrd"):
        texts[recording_id] = f"{texts.get(recording_id, '')} {word}".strip().replace("o", "ó")
    return texts


@pytest.fixture(scope="session")
def spelled_run(transformers, tmp_path_factory):
    """The corpus, work directory and output of a run with half of the recordings transcribed.

    Line 3 of the transcripts, which are in ``text`` beside the corpus, is a translation.
    """
    directory = tmp_path_factory.mktemp("spelled")
    corpus = copy_demo(directory / "corpus", 70)
    texts = dict(list(read_texts(corpus).items())[::2])
    texts[list(texts)[2]] = "vous êtes bien sorti"
    (directory / "text").write_text("".join(f"{key} {text}\n" for key, text in texts.items()))
    argv = "segment", "run", "corpus", "work", *OPTIONS, "--transcripts", "text"
    return corpus, directory / "work", run_command(*argv, cwd=directory)
