"""Matching annotation files to recordings, and VAD on what they do not cover."""

import pytest

from tests.corpus.recordings import DURATION, assert_turns, label_bursts, write_bursts, write_eaf
from tests.helpers import read_utterances, write_textgrid

FIRST_TURN = {"Ana": [(1, 2, "sí")]}


@pytest.mark.parametrize("file_name", ["talk.eaf", "talk.TextGrid", "talk.rttm", "talk.rttm.txt"])
def test_vad_covers_the_rest_of_a_partial_annotation(prepare_data, burst_corpus, file_name):
    path = burst_corpus / file_name
    if path.suffix == ".eaf":
        write_eaf(path, FIRST_TURN)
    elif path.suffix == ".TextGrid":
        write_textgrid(path, DURATION, FIRST_TURN)
    else:
        path.write_text("SPEAKER talk 1 1 1 <NA> <NA> Ana <NA> <NA>\n")
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana"))
    assert read_utterances(prepare_data(burst_corpus, tiers="Ana")) == [("talk", 1, 2, "Ana")]


def test_unannotated_speech_of_a_dialogue_has_unknown_speaker(prepare_data, burst_corpus):
    write_eaf(burst_corpus / "talk.eaf", FIRST_TURN | {"Bo": [(4, 5, "ja")]})
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana", "Bo", "talk_unknown"))


def test_vad_keeps_long_remainders_but_not_imprecise_edges(prepare_data, burst_corpus):
    write_eaf(burst_corpus / "talk.eaf", {"Ana": [(1.1, 1.85, "a"), (4, 5, "b"), (7, 7.5, "c")]})
    expected = [(1.1, 1.85), (4, 5), (7, 7.5), (7.5, 8.5)]
    assert_turns(prepare_data(burst_corpus), [(*span, "Ana") for span in expected])


def test_annotations_that_meet_at_unaligned_slots_are_one_turn(prepare_data, burst_corpus):
    write_eaf(burst_corpus / "talk.eaf", {"Ana": [(1, "x", "a"), ("y", 2, "c"), ("x", "y", "b")]})
    assert read_utterances(prepare_data(burst_corpus, tiers="Ana")) == [("talk", 1, 2, "Ana")]


def test_each_linked_recording_has_its_own_time_origin(prepare_data, burst_corpus):
    write_bursts(burst_corpus / "room.wav")
    tiers = {"Ana": [(1, 2, "sí"), (7, 8.5, "no")]}
    write_eaf(burst_corpus / "talk.eaf", tiers, [("room.wav", 2500), ("talk.wav", 0)])
    assert read_utterances(prepare_data(burst_corpus, tiers="Ana")) == [
        ("room", 3.5, 4.5, "Ana"),
        ("room", 9.5, DURATION, "Ana"),
        ("talk", 1, 2, "Ana"),
        ("talk", 7, 8.5, "Ana"),
    ]


@pytest.mark.parametrize(
    ("audio_names", "file_name", "link", "expected_ids"),
    [
        (["a.wav", "a.flac"], "a.eaf", "a.wav", ["a_wav"]),
        (["a.wav", "a.flac"], "checked.eaf", "a.flac", ["a_flac"]),
        (["a.wav", "a.flac"], "a.TextGrid", None, ["a_flac", "a_wav"]),
        (["a.wav", "b.wav"], "b.eaf", "a.wav", ["b"]),
        (["x/a.wav", "y/a.wav"], "x/checked.eaf", "a.mp4", ["x_a"]),
        (["x/a.wav", "y/a.wav"], "x/checked.eaf", "../y/a.wav", ["y_a"]),
        (["wav/x/a.wav", "wav/y/a.wav"], "grids/y/a.TextGrid", None, ["y_a"]),
    ],
)
def test_annotation_finds_its_recording_among_similar_names(
    prepare_data, corpus_directory, audio_names, file_name, link, expected_ids
):
    for name in audio_names:
        write_bursts(corpus_directory / name)
    path = corpus_directory / file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    if link:
        write_eaf(path, FIRST_TURN, [(link, 0)])
    else:
        write_textgrid(path, DURATION, FIRST_TURN)
    actual = read_utterances(prepare_data(corpus_directory, tiers="Ana"))
    assert [row[0] for row in actual] == expected_ids


def test_file_named_after_recording_precedes_one_that_links_it(prepare_data, burst_corpus):
    write_eaf(burst_corpus / "draft.eaf", {"Bo": [(1, 2, "ja")]})
    write_eaf(burst_corpus / "talk.eaf", FIRST_TURN)
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana"))


def test_kaldi_directory_without_segments_uses_its_rttm(prepare_data, burst_corpus):
    (burst_corpus / "wav.scp").write_text("r1 talk.wav\n")
    (burst_corpus / "rttm").write_text("SPEAKER r1 1 1 1 <NA> <NA> Ana <NA> <NA>\n")
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana"), "r1")
