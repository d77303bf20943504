"""The built-in systems in a recipe, and system files that the user writes."""

import numpy as np
import pytest

from segment.pipeline.settings import Settings
from segment.pipeline.system_files import list_system_files
from segment.pipeline.systems import resolve_systems
from tests.helpers import read_scores, run_command, write_audio
from tests.pipeline.systems import ALL_SYSTEMS_OPTION, assert_tokens_lie_in_utterances


def write_system_file(work_directory, name, text):
    (work_directory / f"conf/systems/{name}.conf").write_text(text)


def test_default_systems_cover_all_speech_and_outscore_baselines(trained_recipe):
    phones, words, eskmeans, duran = (
        read_scores(trained_recipe, system)
        for system in ("phones", "words", "eskmeans", "duran-context")
    )
    assert min(phones["coverage"], words["coverage"]) > 0.99 and phones["classes"] <= 64
    assert phones["ari"] > 1.5 * duran["ari"]
    assert phones["phone_boundary_fscore"] > 1.3 * duran["phone_boundary_fscore"]
    assert words["ned"] < eskmeans["ned"] and words["classes"] <= eskmeans["classes"]


@pytest.mark.parametrize("durations", [[0.3], [0.004, 0.03, 1.5]])
def test_all_systems_accept_very_short_corpus(speech_samples, tmp_path, durations):
    corpus_directory, work_directory = tmp_path / "corpus", tmp_path / "work"
    for index, duration in enumerate(durations):
        samples = speech_samples[8000:][: round(16000 * duration)]
        write_audio(corpus_directory / f"{index}.wav", samples)
    write_audio(corpus_directory / "silent.wav", np.zeros(8000))
    lines = [f"{path.stem} {path.name}\n" for path in corpus_directory.iterdir()]
    (corpus_directory / "wav.scp").write_text("".join(lines))
    run_command("segment", "run", corpus_directory, work_directory, ALL_SYSTEMS_OPTION)
    assert_tokens_lie_in_utterances(work_directory)


def test_systems_command_lists_all_systems():
    actual = [line.split()[0] for line in run_command("segment", "systems").splitlines()]
    assert actual == sorted(list_system_files())


def test_copied_system_reuses_all_outputs(completed_recipe):
    for name in "duran-context", "eskmeans":
        write_system_file(completed_recipe, f"my-{name}", run_command("segment", "systems", name))
    output = run_command(completed_recipe / "run.sh", "--systems", "my-duran-context my-eskmeans")
    assert " took " not in output
    assert read_scores(completed_recipe, "my-eskmeans") == read_scores(completed_recipe, "eskmeans")


def test_candidates_option_reuses_segmentation_of_another_system(completed_recipe):
    script, experiment_directory = completed_recipe / "run.sh", completed_recipe / "exp"
    text = "[system]\nlike = eskmeans\n[segmentation]\ncandidates = duran-context\n"
    write_system_file(completed_recipe, "custom", text)
    run_command(script, "--systems", "custom")
    expected = (experiment_directory / "duran-context/segmentation").resolve()
    assert (experiment_directory / "custom/segmentation").resolve() == expected
    assert read_scores(completed_recipe, "custom") != read_scores(completed_recipe, "eskmeans")

    text = run_command("segment", "systems", "custom", cwd=completed_recipe)
    write_system_file(completed_recipe, "copy", text)
    assert " took " not in run_command(script, "--systems", "copy")
    output = run_command(script, "--set", "segmentation.candidates=copy", status=2)
    assert "leads back to copy" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[clustering]\nmethod = eskmeans\nclases = 5\n", "did you mean 'clustering.classes'"),
        ("[clusters]\nmethod = eskmeans\n", "did you mean 'clustering'"),
        ("method = eskmeans\n", "line: 1"),
        ("[system]\nlike = custom\n", "'like' itself"),
        ("", "names no method"),
    ],
)
def test_invalid_system_file_is_rejected(completed_recipe, text, message):
    write_system_file(completed_recipe, "custom", text)
    output = run_command(completed_recipe / "run.sh", "--systems", "custom", status=2)
    assert message in output and "custom" in output


def test_output_name_matches_first_release_unless_newer_option_is_set():
    def get_output_name(overrides):
        return resolve_systems(Settings(["eskmeans"], overrides))[0].nodes["clustering"].name

    expected = "clustering/eskmeans-fe929a90"
    assert get_output_name({}) == get_output_name({"clustering.exact_classes": "8000"}) == expected
    assert get_output_name({"clustering.exact_classes": "500"}) != expected
