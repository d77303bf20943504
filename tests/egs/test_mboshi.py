from tests.egs.helpers import (
    SOURCE_RECORDINGS,
    append_lines,
    copy_recipe,
    read_intervals,
    read_samples,
)
from tests.helpers import ENVIRONMENT, read_rows, read_scores, run_command, write_audio

SPEAKERS = ["abiayi", "kouarata", "martial"]


def test_recipe_clones_both_repositories(small_corpus, tmp_path):
    audio_repository = tmp_path / "besacier/mboshi-french-parallel-corpus"
    gold_repository = tmp_path / "mzboito/ZRC_corpora"
    for speaker, source in zip(SPEAKERS, SOURCE_RECORDINGS, strict=True):
        recording = f"{speaker}_2015-09-08-11-18-39_samsung-SM-T530_mdw_elicit_Dico18_1"
        for subset in "all", "train":
            path = audio_repository / f"full_corpus_newsplit/{subset}/{recording}.wav"
            write_audio(path, read_samples(small_corpus, source))
        for tier in "phn", "wrd":
            intervals = read_intervals(small_corpus / f"gold.{tier}", source)
            append_lines(
                gold_repository / f"mboshi/5k/graphemic/out/{tier}/{recording}.{tier}",
                (f"{start:.4f} {end:.4f} {label}" for start, end, label in intervals),
            )
    for repository in audio_repository, gold_repository:
        command = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm all"
        run_command("bash", "-c", command, cwd=repository)
    url_rewrite = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{tmp_path.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/",
    }
    recipe = copy_recipe("mboshi", tmp_path)
    run_command(recipe / "run.sh", "--systems", "eskmeans", env=ENVIRONMENT | url_rewrite)
    assert [row[0] for row in read_rows(recipe / "data/spk2utt")] == SPEAKERS
    assert read_scores(recipe, "eskmeans")["coverage"] > 0.95

    script = recipe.rename(tmp_path / "moved") / "run.sh"
    output = run_command(script, "--stop-stage", 0, env=ENVIRONMENT | url_rewrite)
    assert "data preparation is up to date" in output
    output = run_command(script, "--audio-repo", audio_repository, "--gold-repo", gold_repository)
    assert "Cloning" not in output and "clustering is up to date" in output
    assert "give a clone of" in run_command(script, "--audio-repo", gold_repository, status=2)
