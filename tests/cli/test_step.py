"""The scripts in steps/, run without a run.sh."""

from tests.helpers import compute_result_checksums, run_command, run_data_preparation


def test_standalone_steps_match_recipe(small_corpus, session_recipe, tmp_path):
    work_directory = tmp_path / "work"

    def run_step(name, *arguments, status=0):
        return run_command(f"steps/{name}.sh", *arguments, cwd=work_directory, status=status)

    run_data_preparation(small_corpus, work_directory, "--systems", "duran-context eskmeans")
    assert "stage 1 (feature" in run_step("cluster", "data", "exp", status=2)
    assert "usage" in run_step("cluster", "data", status=2)
    run_step("prepare_data", "--stage", 0, small_corpus, "data")
    for name in "make_features", "train_vq", "score_boundariness", "find_boundaries", "cluster":
        run_step(name, "data", "exp")
    assert "Token F" in run_step("score", "data", "exp")
    expected = compute_result_checksums(session_recipe)
    assert compute_result_checksums(work_directory).items() <= expected.items()


def test_standalone_steps_run_outside_recipe(small_corpus, session_recipe, tmp_path):
    steps_directory, directories = session_recipe / "steps", ("data/train", "exp/custom")
    run_command(steps_directory / "prepare_data.sh", small_corpus, *directories, cwd=tmp_path)
    argv = steps_directory / "make_features.sh", "--systems", "eskmeans", *directories
    run_command(*argv, cwd=tmp_path)
    expected = (session_recipe / "exp/eskmeans/feats/feats.1.ark").read_bytes()
    assert (tmp_path / "exp/custom/eskmeans/feats/feats.1.ark").read_bytes() == expected
