"""``segment apply``: labelling new audio with a trained recipe."""

import numpy as np
import soundfile

from tests.helpers import (
    compute_agreement,
    compute_checksums,
    copy_directory,
    parse_search_hits,
    read_frame_labels,
    read_rows,
    read_scores,
    run_command,
    write_audio,
)


def test_apply_to_training_corpus_agrees_with_training(trained_recipe, training_corpus, tmp_path):
    expected_checksums, output_directory = compute_checksums(trained_recipe), tmp_path / "o ut"
    argv = "segment", "apply", trained_recipe, training_corpus, output_directory
    output = run_command(*argv)
    assert "sylseg can only label" in output and "iteration" not in output
    for system in "phones", "words", "eskmeans", "duran-context":
        expected = read_frame_labels(trained_recipe / "exp", system)
        actual = read_frame_labels(output_directory, system)
        assert compute_agreement(actual, expected) >= 0.95, system
    assert compute_checksums(trained_recipe) == expected_checksums
    assert " took " not in run_command(*argv)


def test_apply_labels_and_exports_new_speaker(trained_recipe, training_corpus, tmp_path):
    for path in sorted((training_corpus / "ann").iterdir())[:20]:
        # A speed factor of 0.9 and a lower gain simulate another speaker.
        write_audio(tmp_path / "new/cy" / path.name, soundfile.read(path)[0] / 4, 14400)
    argv = "segment", "apply", trained_recipe, "new", "out", "--systems", "phones words"
    run_command(*argv, cwd=tmp_path)
    expected = read_frame_labels(trained_recipe / "exp", "phones")
    actual = read_frame_labels(tmp_path / "out", "phones")
    matches = [
        expected.get((recording_id, round(frame_index * 0.9))) == label
        for (recording_id, frame_index), label in actual.items()
    ]
    assert np.mean(matches) > 0.5
    assert float(read_rows(tmp_path / "out/phones/feats/spk2warp")[0][1]) < 0.95
    assert len(list((tmp_path / "out/export/textgrid").rglob("*.TextGrid"))) == 20
    recording_id, _ = next(iter(actual))
    output = run_command("segment", "search", tmp_path / "out", recording_id, 0.3, 0.8)
    assert parse_search_hits(output)


def test_apply_recomputes_outputs_after_retraining(trained_recipe, small_corpus, tmp_path):
    work_directory = copy_directory(trained_recipe, tmp_path / "work")
    argv = "segment", "apply", work_directory, small_corpus
    run_command(*argv, tmp_path / "out", "--systems", "eskmeans")
    options = "--systems", "eskmeans", "--set", "clustering.classes=7", "--stop-stage", 5
    run_command(work_directory / "run.sh", *options)
    for name in "out", "fresh":
        run_command(*argv, tmp_path / name, "--systems", "eskmeans")
    assert read_scores(tmp_path, "eskmeans", "out")["classes"] == 7
    expected = read_frame_labels(tmp_path / "fresh", "eskmeans")
    assert read_frame_labels(tmp_path / "out", "eskmeans") == expected


def test_apply_rejects_invalid_arguments_without_side_effects(
    trained_recipe, small_corpus, tmp_path
):
    expected, output_directory = compute_checksums(trained_recipe), tmp_path / "out"
    valid_arguments = [trained_recipe, small_corpus, output_directory]
    for arguments, message in [
        ([trained_recipe, small_corpus, trained_recipe / "exp"], "name a new directory"),
        ([trained_recipe, small_corpus, trained_recipe], "name a new directory"),
        ([tmp_path, small_corpus, output_directory], "has been run"),
        ([*valid_arguments, "--systems", "sylseg"], "can only label"),
        ([*valid_arguments, "--systems", "wrods"], "words"),
        ([*valid_arguments, "--seed", "1"], "--seed"),
    ]:
        assert message in run_command("segment", "apply", *arguments, status=2)
    assert compute_checksums(trained_recipe) == expected
    output = run_command("segment", "run", small_corpus, output_directory, status=2)
    assert "name a new or empty directory" in output


def test_apply_requires_user_features_of_trained_dimension(small_corpus, tmp_path):
    rng, work_directory = np.random.default_rng(0), tmp_path / "work"
    audio_paths = sorted(small_corpus.rglob("*.wav"))

    def write_features(dimension):
        """Write random features, and return the options that select them."""
        matrices = {
            path.stem: rng.normal(size=(soundfile.info(path).frames // 320, dimension))
            for path in audio_paths
        }
        np.savez(tmp_path / f"{dimension}.npz", **matrices)
        return "--feats", tmp_path / f"{dimension}.npz", "--frame-shift", 0.02

    trained_options, mismatched_options = write_features(50), write_features(8)
    run_command("segment", "run", small_corpus, work_directory, "--stop-stage", 5, *trained_options)
    argv = "segment", "apply", work_directory, small_corpus, tmp_path / "out"
    assert "was trained with --feats" in run_command(*argv, status=2)
    assert "trained on 50 dimensions" in run_command(*argv, *mismatched_options, status=2)
    run_command(*argv, *trained_options)
    expected = read_frame_labels(work_directory / "exp", "words")
    assert read_frame_labels(tmp_path / "out", "words") == expected
    clip_path = write_audio(tmp_path / "clip.wav", soundfile.read(audio_paths[0])[0][:16000])
    output = run_command("segment", "search", work_directory, clip_path, status=2)
    assert "cannot take a clip" in output
