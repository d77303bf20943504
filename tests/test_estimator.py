"""The Python interface."""

import json
import pickle
import re
import sys
import tempfile

import numpy as np
import pytest
import soundfile
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import segment
from segment.io.classes import read_classes
from segment.io.npz import read_arrays, write_arrays
from segment.vq.config import BisectingConfig
from tests.helpers import ROOT, expect_error, run_command


@pytest.fixture(scope="module")
def samples(small_corpus):
    paths = sorted(small_corpus.rglob("*.wav"))[:8]
    return [soundfile.read(path, dtype="int16")[0] for path in paths]


@pytest.fixture(scope="module")
def fitted_model(samples):
    options = {"vq.size": 20, "clustering.classes": 5}
    return segment.Model("duran-distance", options=options).fit(samples)


def assert_equal_tokens(actual, expected):
    assert [tokens.tolist() for tokens in actual] == [tokens.tolist() for tokens in expected]
    assert sum(map(len, expected)) > 0


def list_rows(names, tokens_by_recording):
    return sorted(
        (name, start, end, str(label))
        for name, tokens in zip(names, tokens_by_recording, strict=True)
        for start, end, label in tokens.tolist()
    )


def test_examples_in_the_docs_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    variables = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, variables)
    tokens = variables["word_tokens"]
    assert len(tokens) == len(variables["files"]) > 20
    assert_equal_tokens(tokens, variables["words"].segments_)
    assert_equal_tokens(tokens, variables["array_tokens"])
    assert len({label for each in variables["phone_tokens"] for label in each["label"]}) == 24
    labels = [text.get_text() for text in variables["figure"].axes[1].texts]
    assert labels == [str(label) for start, _, label in tokens[0] if start < 10]
    assert variables["boundaries"][-1] == len(variables["frames"])
    assert variables["scores"]["word_boundary_fscore"] == 1


def test_model_equals_the_recipe_on_audio(small_corpus, tmp_path):
    paths, work = sorted((small_corpus / "ann").iterdir()), tmp_path / "work"
    run_command(
        "segment",
        "run",
        small_corpus / "ann",
        work,
        "--systems",
        "phones",
        "--seed",
        3,
        "--stop-stage",
        5,
    )
    expected = sorted(read_classes(work / "exp/phones/classes.txt").to_rows())
    names = [path.stem for path in paths]
    assert list_rows(names, segment.Model("phones", random_state=3).fit_predict(paths)) == expected
    assert list_rows(names, segment.load(work, "phones").predict(paths)) == expected


def test_model_equals_the_recipe_on_wide_features(tmp_path):
    rng, corpus = np.random.default_rng(0), tmp_path / "features"
    features = [np.cumsum(rng.normal(size=(count, 64)), axis=0) for count in (150, 1300, 40, 300)]
    corpus.mkdir()
    for index, matrix in enumerate(features):
        np.save(corpus / f"{index}.npy", matrix)
    options = "--feats", corpus, "--frame-shift", 0.02, "--systems", "eskmeans", "--stop-stage", 5
    run_command("segment", "run", corpus, tmp_path / "work", *options)
    expected = sorted(read_classes(tmp_path / "work/exp/eskmeans/classes.txt").to_rows())
    assert (
        list_rows("0123", segment.Model("eskmeans", frame_shift=0.02).fit_predict(features))
        == expected
    )


def test_model_is_a_scikit_learn_estimator(fitted_model, samples):
    model = clone(fitted_model).set_params(random_state=2)
    assert isinstance(model, BaseEstimator)
    assert model.get_params() == fitted_model.get_params() | {"random_state": 2}
    assert (
        repr(segment.Model("eskmeans", random_state=2))
        == "Model(random_state=2, system='eskmeans')"
    )
    check_is_fitted(fitted_model)
    for use_model in check_is_fitted, lambda model: model.predict(samples):
        with pytest.raises(NotFittedError):
            use_model(model)
    unpickled = pickle.loads(pickle.dumps(fitted_model))
    assert_equal_tokens(unpickled.predict(samples), fitted_model.predict(samples))


def test_fit_and_predict_write_no_file(fitted_model, samples, monkeypatch, tmp_path):
    expected = fitted_model.predict(samples)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    monkeypatch.chdir(tmp_path)
    assert_equal_tokens(clone(fitted_model).fit(samples).predict(samples), expected)
    assert list(tmp_path.iterdir()) == []


def test_results_are_equal_when_arrays_spill_to_a_file(fitted_model, samples, monkeypatch):
    monkeypatch.setattr("segment.core.spool._MAX_MEMORY_BYTES", 100_000)
    assert_equal_tokens(clone(fitted_model).fit_predict(samples), fitted_model.segments_)


def test_integer_stereo_and_silent_recordings_keep_their_indices(samples):
    model = segment.Model("eskmeans").fit([each / 32768 for each in samples])
    silence, *actual = model.predict([np.zeros(8000), *(np.c_[each, each] for each in samples)])
    assert len(silence) == 0
    assert_equal_tokens(actual, model.predict(samples))


def test_saved_model_is_migrated_to_a_raised_version(fitted_model, samples, tmp_path, monkeypatch):
    fitted_model.save(tmp_path / "model.npz")
    arrays = read_arrays(tmp_path / "model.npz")
    key = next(key for key in arrays if key.endswith("/codebook"))
    arrays[key] = -arrays[key]  # as if version 1 had stored the codebook negated
    write_arrays(tmp_path / "model.npz", arrays)
    versions = []

    def migrate_model(version, options, arrays):
        versions.append(version)
        return options, {"codebook": -arrays["codebook"]} if version == 1 else arrays

    monkeypatch.setattr(BisectingConfig, "version", 3)
    monkeypatch.setattr(BisectingConfig, "migrate_model", migrate_model)
    assert_equal_tokens(
        segment.load(tmp_path / "model.npz").predict(samples), fitted_model.segments_
    )
    assert versions == [1, 2]


def test_model_of_a_newer_version_is_refused(fitted_model, tmp_path):
    fitted_model.save(path := tmp_path / "model.npz")
    arrays = read_arrays(path)
    header = json.loads(str(arrays["system"]))
    header["requests"][header["roles"]["vq"]]["version"] = 99
    write_arrays(path, arrays | {"system": np.array(json.dumps(header))})
    with expect_error("version 99 of bisecting", "upgrade"):
        segment.load(path)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: segment.Model().predict(["a.wav"]), "call fit first"),
        (lambda: segment.Model().fit("a.wav"), "brackets"),
        (lambda: segment.Model().fit([]), "empty"),
        (lambda: segment.Model().fit(["none.wav"]), "none.wav is not a file"),
        (lambda: segment.Model().fit([np.zeros((2, 16000))]), "channels come last"),
        (lambda: segment.Model().fit([np.ones(9), np.full(9, np.nan)]), "recordings[1]"),
        (lambda: segment.Model().fit([np.zeros(0)]), "no samples"),
        (lambda: segment.Model().fit([np.zeros(9)], speakers=[1, 2]), "2 speakers"),
        (lambda: segment.Model(frame_shift=20).fit([np.ones((9, 2))]), "seconds"),
        (
            lambda: segment.Model(frame_shift=0.01).fit([np.ones((9, 2)), np.ones((8, 3))]),
            "mixed dimensions",
        ),
        (lambda: segment.Model("wrods").fit([np.zeros(9)]), "words"),
        (lambda: segment.Model(options={"clustering.clases": 3}).fit([np.zeros(9)]), "classes"),
        (lambda: segment.Model().set_params(seed=1), "seed"),
    ],
)
def test_invalid_input_is_named(action, message):
    with expect_error(message):
        action()


def test_import_and_planning_load_no_numerical_library():
    code = (
        "import sys, segment.cli, segment.features; sys.argv[1:] = ['systems', 'words']; "
        "segment.cli.main(); print(*sys.modules)"
    )
    modules = set(run_command(sys.executable, "-c", code).split())
    assert "segment.clustering.config" in modules
    assert not modules & {"numpy", "numba", "scipy", "matplotlib", "sklearn"}
