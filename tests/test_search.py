"""``segment search``: query by example in a trained recipe."""

import numpy as np
import pytest
import soundfile

from tests.helpers import (
    DEMO,
    copy_directory,
    parse_search_hits,
    read_rows,
    run_command,
    write_audio,
)


@pytest.fixture
def work_directory(trained_recipe, tmp_path):
    """A copy of `trained_recipe`, in which a search may write its index."""
    return copy_directory(trained_recipe, tmp_path / "work")


def test_search_finds_word_from_span_and_from_clip(work_directory, training_corpus, tmp_path):
    occurrences = [row for row in read_rows(training_corpus / "gold.wrd") if "conference" in row[3]]
    recording_id, start, end, _ = next(row for row in occurrences if row[3] == "conference")
    argv = "segment", "search", work_directory

    def is_correct(hit):
        midpoint = (float(hit[1]) + float(hit[2])) / 2
        return any(
            row[0] == hit[0] and float(row[1]) < midpoint < float(row[2]) for row in occurrences
        )

    def is_query(hit, tolerance_seconds):
        return hit[0] == recording_id and abs(float(hit[1]) - float(start)) < tolerance_seconds

    hits = parse_search_hits(run_command(*argv, f"{recording_id}.wav", start, end, "--top", 10))
    assert len(hits) == 10 and all(map(is_correct, hits))
    scores = [float(hit[3]) for hit in hits]
    assert scores == sorted(scores, reverse=True)
    assert not any(is_query(hit, 0.1) for hit in hits)

    samples = soundfile.read(next(DEMO.rglob(f"{recording_id}.opus")))[0]
    word_samples = samples[round(float(start) * 16000) : round(float(end) * 16000)]
    write_audio(tmp_path / "clip.flac", np.repeat(np.pad(word_samples, 8000) / 5, 3), 48000)
    output = run_command(*argv, tmp_path / "clip.flac", "--top", 10)
    hits = parse_search_hits(output)
    assert "indexing" not in output and len(hits) == 10 and all(map(is_correct, hits))

    exact_clip_path = write_audio(tmp_path / "exact.wav", word_samples)
    best_hit = parse_search_hits(run_command(*argv, exact_clip_path))[0]
    assert is_query(best_hit, 0.05) and float(best_hit[3]) > 0.9


def test_search_rejects_invalid_queries_and_rebuilds_stale_index(
    work_directory, training_corpus, tmp_path
):
    recording_id = read_rows(training_corpus / "gold.wrd")[0][0]
    argv = "segment", "search", work_directory
    for query, message in [
        ([recording_id[:-1], 0, 1], recording_id),
        ([recording_id, 100, 101], "has no speech"),
        ([recording_id, 1, 0], "must last"),
        ([recording_id, "a", "b"], "give seconds"),
        ([tmp_path / "missing.wav"], "missing.wav"),
        ([write_audio(tmp_path / "silence.wav", np.zeros(8000))], "of speech"),
        ([recording_id, 0, 1, "--system", "phone"], "did you mean 'phones'"),
    ]:
        assert message in run_command(*argv, *query, status=2)
    assert parse_search_hits(run_command(*argv, recording_id, 0.2, 0.7))
    options = "--systems", "words", "--set", "clustering.steps=5", "--stop-stage", 5
    run_command(work_directory / "run.sh", *options)
    assert "indexing" in run_command(*argv, recording_id, 0.2, 0.7)
    assert len(list((work_directory / "exp/search").iterdir())) == 1
