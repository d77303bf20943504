"""Parsing and validation of command-line options."""

import pytest

from tests.helpers import compute_checksums, read_remembered_options, run_command


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stgae", "3"], "did you mean '--stage'"),
        (["--systems", "eskmean"], "did you mean 'eskmeans'"),
        (["--systems", ","], "--systems"),
        (["--set", "vq.sise=5"], "did you mean 'vq.size'"),
        (["--set", "eskmean:vq.size=5"], "did you mean 'eskmeans'"),
        (["--set", "vq.method=kmean"], "did you mean 'kmeans'"),
        (["--set", "vq.size=many"], "must be a whole number"),
        (["--set", "segmentation.mean_length=60"], "seconds"),
        (["--set", "size"], "SECTION.KEY=VALUE"),
        (["--unset", "sead"], "did you mean 'seed'"),
        (["--cmd", "slrum"], "did you mean 'slurm'"),
        (["--cmd", "nowhere/queue.pl"], "not an executable"),
        (["--nj", "0"], "at least 1"),
        (["--nj", "9" * 30], "--nj"),
        (["--stage", "4", "--stop-stage", "2"], "nothing would run"),
        (["--skip-bad", "perhaps"], "true or false"),
        (["--frame-shift", "0.02"], "--feats"),
        (["--feats", "nowhere.npz"], "does not exist"),
        (["--boundaries", "nowhere.ctm"], "nowhere.ctm"),
        (["--config", "nowhere.conf"], "nowhere.conf"),
        (["--exp", ""], "--exp"),
        (["--exp", "data"], "did not write"),
        (["--seed"], "expected one argument"),
        (["--systems", "eskmeans", "besgmm"], "belongs to no option"),
    ],
)
def test_invalid_option_is_rejected_without_side_effects(completed_recipe, options, message):
    expected = compute_checksums(completed_recipe, excluded_names=("log",))
    assert message in run_command(completed_recipe / "run.sh", *options, status=2)
    assert compute_checksums(completed_recipe, excluded_names=("log",)) == expected


def test_help_lists_run_options(session_recipe):
    for argv in ["segment", "run"], [session_recipe / "run.sh"], ["steps/cluster.sh"]:
        assert "--stop-stage N" in run_command(*argv, "--help", cwd=session_recipe)


def test_unknown_command_suggests_closest_name():
    assert "did you mean 'score'" in run_command("segment", "scores", status=2)


def test_config_file_is_read_first_and_not_evaluated(completed_recipe, tmp_path):
    script, config_path = completed_recipe / "run.sh", tmp_path / "my.conf"
    config_path.write_text('# comment\nseed=4\n--nj=1\nsystems="eskmeans sylseg"\n')
    run_command(script, "--seed=5", "--config", "my.conf", "--stop_stage", 0, cwd=tmp_path)
    options = read_remembered_options(completed_recipe)
    assert (options["seed"], options["nj"], options["systems"]) == ("5", "1", "eskmeans sylseg")
    config_path.write_text('seed="$(echo 4)"\n')
    assert "'$(echo 4)'" in run_command(script, "--config", config_path, status=2)


def test_relative_paths_resolve_from_caller_directory(corpus, tmp_path):
    (tmp_path / "outer/inner").mkdir(parents=True)
    (tmp_path / "outer/inner/link").symlink_to(corpus / "ann")
    command = "cd outer/inner/link && segment run .. ../../work --stop-stage 0"
    run_command("bash", "-c", command, cwd=tmp_path)
    assert f" {corpus}/ann/activated.wav" in (tmp_path / "work/data/wav.scp").read_text()
