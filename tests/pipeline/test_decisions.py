"""Decisions as an input of stage 5, in a recipe and in ``segment apply``."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from segment.core.transcripts import TranscriptSpan
from segment.decisions.editor import TimeRange
from segment.decisions.records import Decision, Span, list_recordings
from segment.decisions.store import DecisionStore
from segment.io.datadir import DataDir
from segment.pipeline.experiment import Experiment
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.reviews import find_decisions_path, list_applied_directories
from segment.pipeline.settings import Settings
from segment.pipeline.snapshot import DecisionSnapshot
from segment.pipeline.staleness import validate_trained_system
from segment.report.experiment_reader import read_results
from segment.reproductions.study import Study
from tests.helpers import (
    compute_result_checksums,
    copy_demo,
    expect_error,
    read_modification_times,
    read_scores,
    run_command,
    write_audio,
)
from tests.pipeline.reviews import (
    SYSTEM,
    name_largest_class,
    open_session,
    read_named_tokens,
    run_stages,
)


def test_run_ignores_clicks_after_its_start_and_undo_restores_every_byte(completed_recipe):
    expected = compute_result_checksums(completed_recipe)
    token = name_largest_class(session := open_session(completed_recipe))
    shutil.copy(session.store.path, later_path := completed_recipe.parent / "later.sqlite")
    DecisionStore(later_path).add_step("rename", [Decision("name", "words", 1, "mai")])
    script = completed_recipe / "run.sh"
    text = script.read_text()
    click = f"cp '{later_path}' decisions.sqlite"
    script.write_text(text.replace("  steps/score.sh", f"{click}\nsteps/score.sh"))
    output = run_command(script)
    assert "eskmeans: eskmeans is up to date" in output and "eskmeans: review took" in output
    assert token in read_named_tokens(completed_recipe / "exp" / SYSTEM)
    assert "eskmeans include the user's decisions" in output
    validate_trained_system(completed_recipe, None, SYSTEM, allow_new_files=False)
    with expect_error("stage 5", "the decisions have changed", "use --stage 5"):
        run_stages(completed_recipe, stage="6")
    run_stages(completed_recipe)
    assert token in read_named_tokens(completed_recipe / "exp" / SYSTEM, "mai")
    for step in session.store.list_steps():
        session.store.set_undone(step.step_id, True)
    script.write_text(text)
    run_command(script)
    actual = compute_result_checksums(completed_recipe)
    del actual["decisions.sqlite"]
    assert actual == expected


def test_outputs_depend_on_the_content_of_decisions(completed_recipe):
    system_directory = completed_recipe / "exp" / SYSTEM
    undecided_classes = (system_directory / "classes.txt").read_bytes()
    undecided_scores = read_scores(completed_recipe, SYSTEM)
    token = name_largest_class(session := open_session(completed_recipe))
    experiment = run_stages(completed_recipe)
    results = read_results(experiment)
    [(number, entry)] = results.entries[SYSTEM].items()
    assert (entry.name, entry.gloss) == ("moto", "fire, hearth")
    assert results.confirmed_tokens[SYSTEM].to_rows() == [(*token, str(number))]
    study = Study(experiment.omit_decisions(), [])
    assert study.get_classes_path(SYSTEM).read_bytes() == undecided_classes
    assert study.read_scores(study.experiment.systems[0]) == undecided_scores
    assert read_scores(completed_recipe, SYSTEM) != undecided_scores
    expected_times = read_modification_times(completed_recipe / "exp/shared")
    for name in "mai", "moto":
        with session.record_step("rename") as editor:
            editor.name_class(number, name)
    run_stages(completed_recipe)
    assert read_modification_times(completed_recipe / "exp/shared") == expected_times
    run_stages(completed_recipe, decisions="none")
    assert (system_directory / "classes.txt").read_bytes() == undecided_classes
    assert not (system_directory / "review").is_symlink()


def test_names_survive_a_move_and_other_recordings(completed_recipe, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    session = open_session(completed_recipe)
    token, old_ids = name_largest_class(session), session.clustering.tokens.recording_names
    with session.record_step("confirm") as editor:
        editor.confirm_tokens([TimeRange(len(old_ids) - 1, 0.1, 0.4)], "moto")
    corpus = copy_demo(tmp_path / "more", 40)
    samples = soundfile.read(path := next(corpus.glob(f"*/{old_ids[-1]}.wav")), dtype="int16")[0]
    write_audio(path, np.pad(samples, (0, 8000)))
    work_directory = completed_recipe.rename(tmp_path / "moved")
    run_stages(work_directory, corpus, stage="0")
    tokens = read_named_tokens(work_directory / "exp" / SYSTEM)
    assert token in tokens and {each[0] for each in tokens} - set(old_ids)
    assert caplog.text.count("the decisions about 1 recording are kept") == 1
    review = open_session(work_directory).get_review()
    assert tokens == {
        row[:3] for row in review.kept_tokens.to_rows() if int(row[3]) in review.entries
    }
    write_audio(path, samples)
    run_stages(work_directory, corpus)
    assert {token, (old_ids[-1], 0.1, 0.4)} <= read_named_tokens(work_directory / "exp" / SYSTEM)


def test_apply_names_new_recordings_and_keeps_decisions_about_them(completed_recipe, tmp_path):
    number = int((session := open_session(completed_recipe)).clustering.sizes.argmax())
    name_largest_class(session)
    corpus = copy_demo(tmp_path / "new", 40)
    for name in "vad.txt", "gold.phn", "gold.wrd":
        (corpus / name).unlink()
    for recording in session.clustering.lookup.recordings:
        next(corpus.rglob(Path(recording.name).name + "*")).unlink()
    argv = "segment", "apply", completed_recipe, corpus, tmp_path / "out", "--systems", SYSTEM
    run_command(*argv)
    applied = open_session(tmp_path / "out")
    assert applied.store.path == session.store.path
    assert applied.get_review().entries[number].name == "moto"
    assert len(read_named_tokens(tmp_path / "out" / SYSTEM)) == applied.clustering.sizes[number] > 0
    with applied.record_step("confirm") as editor:
        editor.confirm_tokens([TimeRange(0, 0.21, 0.55)], "moto")
    assert "eskmeans: eskmeans is up to date" in run_command(*argv)
    token = applied.clustering.tokens.recording_names[0], 0.21, 0.55
    assert token in read_named_tokens(tmp_path / "out" / SYSTEM)
    assert run_stages(completed_recipe).describe_unused_decisions() == []
    (tmp_path / "elsewhere").mkdir()
    layout = ExperimentLayout(completed_recipe.rename(tmp_path / "elsewhere/work") / "exp")
    assert list_applied_directories(layout) == [tmp_path / "out"]
    shutil.rmtree(tmp_path / "out")
    assert list_applied_directories(layout) == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [("{}", "decisions.sqlite"), ('{"decisions": "a/b"}', "a/b"), ('{"decisions": "none"}', None)],
)
def test_store_is_found_from_recipe_and_from_experiment(tmp_path, options, expected):
    (layout := ExperimentLayout(tmp_path / "exp")).path.mkdir()
    layout.options_path.write_text(options)
    for directory in tmp_path, layout.path:
        assert find_decisions_path(directory, layout) == (expected and tmp_path / expected)


def test_speller_learns_from_text_and_only_that_makes_it_stale(session_recipe, tmp_path):
    data = DataDir.read(session_recipe / "data")
    (first, second, third), ids = list_recordings(data)[:3], data.utterances.recording_names

    def open_experiment(decisions, **options):
        options |= {"systems": "words-semisupervised"}
        settings = Settings.from_options(options, DecisionSnapshot(decisions))
        return Experiment(data.path, tmp_path, settings)

    def make_cache_key(decisions):
        experiment = open_experiment(decisions)
        return experiment.make_cache_key(experiment.systems[0].nodes["clustering"])

    name = Decision("name", "words", 1, "moto")
    with expect_error("needs --transcripts, or decisions with"):
        open_experiment([name])
    decisions = [name, Decision("text", value="a b", span=Span(first, 0, first.duration))]
    decisions += [
        Decision("confirm", "words", 1, span=Span(recording, 0.2, 0.5))
        for recording in (first, second, third)
    ]
    (tmp_path / "text").write_text(f"{ids[0]} replaced words\n{ids[1]} kept words\n")
    experiment = open_experiment(decisions, transcripts=str(tmp_path / "text"))
    assert [each._replace(location="") for each in experiment.read_training_transcripts()] == [
        TranscriptSpan(ids[2], 0.2, 0.5, "moto", "", is_timed_word=True, is_excerpt=True),
        TranscriptSpan(ids[0], 0, first.duration, "a b", ""),
        TranscriptSpan(ids[1], 0, np.inf, "kept words", ""),
    ]
    assert [each.text for each in experiment.transcripts] == ["a b", "kept words"]
    others = [Decision("gloss", "words", 1, "fire"), Decision("name", "phones", 2, "m")]
    assert make_cache_key(decisions + others) == make_cache_key(decisions)
    assert make_cache_key([*decisions, name._replace(value="mai")]) != make_cache_key(decisions)
    absent = Decision("text", value="a", span=Span(first._replace(duration=99), 0, 1))
    with expect_error("the decisions have no words for any recording"):
        open_experiment([absent]).read_training_transcripts()
