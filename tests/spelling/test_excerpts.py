"""Learning from tokens that were cut from running speech."""

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.core.transcripts import TranscriptSpan
from segment.spelling.decoder import SearchOptions
from segment.spelling.forced_alignment import (
    limit_excerpts,
    locate_transcripts,
    measure_transcripts,
)
from tests.spelling.test_forced_alignment import align_spans, make_corpus


def make_excerpt(recording, start, end, text):
    return TranscriptSpan(recording, start, end, text, "", " " not in text, True)


def test_frequent_name_is_sampled_and_other_transcripts_are_kept():
    frequent = [make_excerpt("a", start, start + 1, "ngá") for start in range(80)]
    others = [make_excerpt("b", 0, 1, "wa"), *[TranscriptSpan("c", 0, 1, "ngá", "")] * 20]
    assert limit_excerpts(frequent + others) == frequent[::10] + others


def test_both_edges_are_boundaries_and_the_speech_beside_them_stays_unlabelled(transformers):
    from segment.spelling.acoustic_model import label_steps

    table, steps, _ = make_corpus(np.random.default_rng(0), 2)
    excerpts = [make_excerpt("r00", 0.12, 0.4, "ako"), make_excerpt("r01", 0.02, 0.3, "oka")]
    located = locate_transcripts(excerpts, table, steps.lengths)
    assert measure_transcripts(excerpts, located, table.ends) == pytest.approx(0.56)
    aligned = align_spans(excerpts, table, steps)
    assert np.column_stack(aligned.pieces).tolist() == [[0, 12, 40], [1, 0, 30]]
    labels = label_steps(aligned, steps.offsets)
    states, _, targets, weights, is_context = (each[: steps.lengths[0]] for each in labels)
    assert np.flatnonzero(states >= 0).tolist() == list(range(12, 40))
    assert np.flatnonzero(targets == 1).tolist() == [12, 40]
    assert weights[[8, 9, 14, 15, 36, 37, 42, 43]].tolist() == [0, 0.5, 0.5, 1, 1, 0.5, 0.5, 0]
    assert np.flatnonzero(is_context).tolist() == [*range(2, 12), *range(40, 50)]


@pytest.mark.parametrize(
    "names",
    [["a"], ["2", "Tʰa55", "ŋ'o-ko", "two words", "犬", "🐕 dog?", "x" * 200]],
    ids=["one", "odd"],
)
def test_few_tokens_with_any_names_train_a_finite_model(names, transformers):
    from segment.boundariness.network import initialize_layers
    from segment.spelling.training import train_speller

    table, steps, recordings = make_corpus(rng := np.random.default_rng(0), len(names))
    pairs = zip(recordings.items(), names, strict=True)
    excerpts = [make_excerpt(key, *rows[-1][:2], name) for (key, rows), name in pairs]
    aligned = align_spans(excerpts, table, steps)
    frames = RaggedArray(steps.values[::2].astype(np.float32), steps.offsets // 2)
    layers = initialize_layers(frames.values.shape[1], rng)
    recognizer = train_speller(
        aligned, frames, layers, reference_step_count=30, order=3, options=SearchOptions(), rng=rng
    ).recognizer
    assert names[0] in map(aligned.orthography.format_word, aligned.letters.words)
    assert all(np.isfinite(each).all() for each in recognizer.networks[0].values())
    assert np.isfinite(recognizer.confidence_weights).all()
