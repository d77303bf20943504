"""Work directories and a model that release 0.1.0 wrote. data/release/README.md describes them."""

import json
import re
import sysconfig

import numpy as np
import pytest

import segment
from segment.core.stages import METHOD_STAGES, ROLE_STAGES
from segment.pipeline.staleness import validate_trained_system
from tests.helpers import (
    ROOT,
    compute_agreement,
    compute_frame_labels,
    expect_error,
    parse_search_hits,
    read_frame_labels,
    read_modification_times,
    read_scores,
    run_command,
)
from tests.pipeline.reviews import name_largest_class, open_session, read_named_tokens, run_stages
from tests.serve.helpers import Server

ARCHIVE_PATH = ROOT / "tests/data/release/0.1.0.tar.xz"
SYSTEMS = ["words", "phones", "eskmeans", "duran-context"]
UNCHANGED_SYSTEMS = SYSTEMS[2:]
"""Those whose defaults are still the release's. A run trains the others anew."""
MIN_AGREEMENT = 0.95
"""The fraction of frames that must keep their label. Another CPU's rounding may move a boundary."""
MIN_VAD_AGREEMENT = 0.9
"""The same where VAD finds the speech, whose segments now end 20 ms sooner than the release's."""


@pytest.fixture
def release_directory(tmp_path):
    """The extracted archive, whose recipes link to this installation as after an upgrade in place."""
    run_command("tar", "-xf", ARCHIVE_PATH, "-C", tmp_path)
    link_targets = {name: ROOT / name for name in ("steps", "utils", "local")}
    link_targets[".bin"] = sysconfig.get_path("scripts")
    for recipe_name in "finished", "stopped":
        for name, target in link_targets.items():
            (tmp_path / recipe_name / name).symlink_to(target)
    return tmp_path


@pytest.fixture
def work_directory(release_directory):
    return release_directory / "finished"


@pytest.fixture
def audio_paths(work_directory):
    return sorted((work_directory / "audio").rglob("*.wav"))


def read_output_times(work_directory, stages):
    """Return the modification time of every file of `stages` in the `UNCHANGED_SYSTEMS`."""
    roles = [role for role, stage in ROLE_STAGES.items() if stage in stages]
    links = (
        work_directory / "exp" / system / role for system in UNCHANGED_SYSTEMS for role in roles
    )
    directories = {link.resolve() for link in links if link.exists()}
    modification_times = read_modification_times(*directories)
    assert modification_times
    return modification_times


def read_class_files(work_directory):
    return [
        (work_directory / "exp" / system / "classes.txt").read_bytes()
        for system in UNCHANGED_SYSTEMS
    ]


def assert_predictions_match(model, audio_paths, predictions_path):
    """Assert that `model` labels `audio_paths` as the release did in `predictions_path`."""

    def compute_labels(predictions):
        return compute_frame_labels(
            (path.stem, *token)
            for path, tokens in zip(audio_paths, predictions, strict=True)
            for token in tokens.tolist()
        )

    with np.load(predictions_path) as stored:
        expected = compute_labels(stored[path.stem] for path in audio_paths)
    assert (
        compute_agreement(compute_labels(model.predict(audio_paths)), expected) >= MIN_VAD_AGREEMENT
    )


def assert_run_is_complete(work_directory):
    """Assert that every system has scores and a report. Retraining on another CPU may change tokens."""
    for system in SYSTEMS:
        scores = read_scores(work_directory, system)
        assert scores["fragments"] > 10 and scores["coverage"] > 0.5, system
    assert (work_directory / "exp/report/index.html").is_file()


def test_plain_run_keeps_outputs_of_stages_1_to_5(work_directory):
    assert "steps/stages.sh" in (work_directory / "run.sh").read_text()
    expected_times = read_output_times(work_directory, METHOD_STAGES)
    expected_classes = read_class_files(work_directory)
    run_command("./run.sh", cwd=work_directory)
    assert read_output_times(work_directory, METHOD_STAGES) == expected_times
    assert read_class_files(work_directory) == expected_classes
    assert_run_is_complete(work_directory)


def test_stage_3_runs_on_stored_features_and_codes(work_directory):
    expected_times = read_output_times(work_directory, METHOD_STAGES[:2])
    old_times = read_output_times(work_directory, METHOD_STAGES[2:])
    assert "leave out --stage" in run_command(
        "./run.sh", "--stage", 3, cwd=work_directory, status=2
    )
    run_command("./run.sh", "--stop-stage", 2, cwd=work_directory)
    run_command("./run.sh", "--stage", 3, cwd=work_directory)
    assert read_output_times(work_directory, METHOD_STAGES[:2]) == expected_times
    assert not read_output_times(work_directory, METHOD_STAGES[2:]).items() & old_times.items()
    assert_run_is_complete(work_directory)


def test_run_stopped_after_stage_3_resumes(release_directory):
    work_directory = release_directory / "stopped"
    assert not (work_directory / "exp/shared/segmentation").exists()
    expected_times = read_output_times(work_directory, METHOD_STAGES[:3])
    run_command("./run.sh", cwd=work_directory)
    assert read_output_times(work_directory, METHOD_STAGES[:3]) == expected_times
    assert_run_is_complete(work_directory)


def test_apply_uses_stored_models_without_rerun(work_directory, tmp_path):
    run_command("segment", "apply", work_directory, work_directory / "audio", tmp_path / "out")
    for system in SYSTEMS:
        expected = read_frame_labels(work_directory / "exp", system)
        actual = read_frame_labels(tmp_path / "out", system)
        assert compute_agreement(actual, expected) >= MIN_AGREEMENT, system


def test_search_uses_stored_model_without_rerun(work_directory, audio_paths):
    argv = "segment", "search", work_directory
    span_hits = parse_search_hits(run_command(*argv, "conf-locked", 0.2, 0.8))
    assert span_hits and {hit[0] for hit in span_hits} <= {path.stem for path in audio_paths}
    clip_hits = parse_search_hits(run_command(*argv, audio_paths[0]))
    assert clip_hits[0][0] == audio_paths[0].stem


@pytest.mark.parametrize("system", SYSTEMS)
def test_load_reads_work_directory_without_rerun(release_directory, audio_paths, system):
    model = segment.load(release_directory / "finished", system)
    assert_predictions_match(model, audio_paths, release_directory / f"predictions/{system}.npz")


def test_saved_model_reproduces_release_predictions(release_directory, audio_paths):
    model = segment.load(release_directory / "model.npz")
    assert model.system == "words"
    assert model.options == {"clustering.classes": 8, "clustering.steps": 20}
    assert_predictions_match(model, audio_paths, release_directory / "predictions/model.npz")


def test_edit_of_system_file_is_noticed_in_an_older_version(work_directory):
    (path := work_directory / "conf/systems/words.conf").parent.mkdir(parents=True, exist_ok=True)
    text = "[system]\nlike = phones\n[boundariness]\nmethod = sonority\n[clustering]\nmethod = lexicon\n"
    path.write_text(text + "rounds = 2\n")
    validate_trained_system(work_directory, None, "words", allow_new_files=False)
    for edited_text in text + "rounds = 3\n", text.replace("lexicon", "kmeans"):
        path.write_text(edited_text)
        with expect_error("words.conf or the options have changed"):
            validate_trained_system(work_directory, None, "words", allow_new_files=False)


def test_decisions_apply_to_stored_clustering(work_directory):
    token = name_largest_class(open_session(work_directory))
    run_stages(work_directory, **{"clustering.classes": "8"})
    assert token in read_named_tokens(work_directory / "exp/eskmeans")


def test_released_experiment_is_served_without_a_run(work_directory):
    with Server(work_directory) as server:
        server.wait_for_status(lambda status: status["hasStatistics"])
        summary = json.loads(
            re.search(r'id="summary">(.*)</script>', server.send_request("")[1].decode())[1]
        )
        names = [system["name"] for system in summary["systems"]]
        assert sorted(names) == sorted(SYSTEMS)
        for index, name in enumerate(names):
            class_id, size = server.list_largest_classes(name)[0]
            tokens = server.list_tokens(class_id, index)
            assert (
                len(tokens) == size and server.send_request(tokens[0]["clip"]["sprite"])[0] == 200
            )
        assert len(server.request_json("timeline")["systems"]) == len(SYSTEMS)
