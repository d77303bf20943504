import os

import pytest

from tests.helpers import ROOT, compute_checksums, run_command

TDE17_LANGUAGES = "english french mandarin german wolof"
SUBMISSION_FILES = {
    "meta.yaml",
    "params.yaml",
    *(f"{name}.txt" for name in TDE17_LANGUAGES.split()),
}


def collect_results(exp, languages, *, year=2017, systems="words", status=0):
    script = ROOT / "local/zrsc_submission.py"
    return run_command("segment", "script", script, year, exp, systems, languages, status=status)


@pytest.fixture
def exp(tmp_path):
    """An experiment directory in which `words` has classes for every language."""
    for language in [*TDE17_LANGUAGES.split(), "xitsonga"]:
        (directory := tmp_path / language / "words").mkdir(parents=True)
        (directory / "classes.txt").write_text("Class 0\na 0.1000 0.5000\ns0103a 0.2000 0.6000\n\n")
    return tmp_path


@pytest.fixture
def submission(exp):
    """The directory of a complete submission in `exp`."""
    collect_results(exp, TDE17_LANGUAGES)
    return exp / "submission/words"


def test_five_languages_make_submission(exp, submission):
    assert set(os.listdir(submission)) == SUBMISSION_FILES
    assert (submission / "wolof.txt").read_text() == "Class 0\na 0.1000 0.5000\n\n"
    assert not (exp / "classes").exists()


def test_fewer_languages_leave_only_class_files(exp, submission):
    assert "add english french german to --languages" in collect_results(exp, "mandarin wolof")
    assert not submission.parent.exists()
    assert set(os.listdir(exp / "classes/words")) == {"mandarin.txt", "wolof.txt"}


def test_user_edits_survive_partial_and_complete_reruns(exp, submission):
    meta_path = submission / "meta.yaml"
    meta_path.write_text(meta_path.read_text().replace("Anonymous", "Zoë Ndiaye"), "utf-16")
    (submission / "params.yaml").write_text("njobs: 8\n")
    (submission / "notes.txt").write_text("first attempt\n")
    expected = compute_checksums(submission)
    for languages in "", "wolof", "", TDE17_LANGUAGES, TDE17_LANGUAGES:
        collect_results(exp, languages)
        assert submission.exists() == (languages == TDE17_LANGUAGES)
    assert compute_checksums(submission) == expected


def test_submission_of_other_system_is_withdrawn_only_when_stale(exp, submission):
    collect_results(exp, "", systems="phones")
    assert set(os.listdir(submission)) == SUBMISSION_FILES
    (exp / "french/words/classes.txt").unlink()
    collect_results(exp, "", systems="phones")
    assert not submission.exists()
    expected = {"english.txt", "mandarin.txt", "german.txt", "wolof.txt"}
    assert set(os.listdir(exp / "classes/words")) == expected


def test_meta_file_in_both_directories_is_never_overwritten(exp, submission):
    (submission / "meta.yaml").write_text("first version")
    collect_results(exp, "wolof")
    submission.mkdir(parents=True)
    (submission / "meta.yaml").write_text("second version")
    assert "delete one of them" in collect_results(exp, TDE17_LANGUAGES, status=2)
    assert (exp / "classes/words/meta.yaml").read_text() == "first version"
    (exp / "classes/words/meta.yaml").unlink()
    collect_results(exp, TDE17_LANGUAGES)
    assert (submission / "meta.yaml").read_text() == "second version"


def test_2015_withdraws_existing_submission_and_keeps_edited_meta_file(exp):
    (submission := exp / "submission/words").mkdir(parents=True)
    (submission / "meta.yaml").write_text("authors: Zoe Ndiaye\n")
    (submission / "params.yaml").write_text("njobs: 1\n")
    collect_results(exp, "english xitsonga", year=2015)
    assert not submission.parent.exists()
    assert set(os.listdir(exp / "classes/words")) == {"english.txt", "xitsonga.txt", "meta.yaml"}
