"""Which tiers are speakers, what they are called, and which of their labels are speech."""

import pytest

from tests.corpus.recordings import DURATION, assert_turns, label_bursts, write_bursts, write_eaf
from tests.helpers import read_utterances, write_textgrid

ANA, BO = [(1, 2, "sí"), (7, 8.5, "no")], [(4, 5, "ja")]


def write_tiers(corpus, tiers, name="talk"):
    write_textgrid(corpus / f"{name}.TextGrid", DURATION, tiers)


@pytest.mark.parametrize(
    "name",
    [
        *("notes", "Comments", "Ana-notes", "fieldNotes", "Phrase Free Translation", "ft@Ana"),
        *("Übersetzung", "traducción", "commentaires", "gloss", "gesture", "syllables", "KAN-MAU"),
    ],
)
def test_commentary_tier_neither_adds_nor_hides_speech(prepare_data, burst_corpus, name):
    write_tiers(burst_corpus, {name: [(0.2, 4.5, "check the microphone")]})
    assert_turns(prepare_data(burst_corpus), label_bursts("corpus"))


def test_tier_over_silence_is_not_a_speaker(prepare_data, burst_corpus):
    write_tiers(burst_corpus, {"Ana": ANA[:1], "muistiinpanot": [(2.5, 3.5, "mikki")]})
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana"))


def test_linguistic_type_marks_commentary(prepare_data, burst_corpus):
    attributes = {"MK": 'LINGUISTIC_TYPE_REF="Note"'}
    write_eaf(burst_corpus / "talk.eaf", {"MK": [(0, 5, "loud")]}, attributes=attributes)
    assert_turns(prepare_data(burst_corpus), label_bursts("corpus"))


@pytest.mark.parametrize(
    "tiers",
    [
        {"Ana": ANA, "Bo": BO, "käännös": ANA},
        {"Ana": ANA, "Bo": BO, "käännös": [(0.95, 2.1, "yes")]},
        {"käännös": sorted(ANA + BO), "Ana": ANA, "Bo": BO},
        {"English": ANA, "Ana": ANA, "Bo": BO},
        {"sanat": [(4, 4.5, "j"), (4.5, 5, "a")], "Ana": ANA, "Bo": BO},
        {"tx@Ana": ANA, "Bo - transcription": BO},
        {"text": sorted(ANA + BO), "speaker": [(1, 2, "Ana"), (4, 5, "Bo"), (7, 8.5, "Ana")]},
    ],
)
def test_tier_layouts_give_the_same_speakers(prepare_data, burst_corpus, tiers):
    write_tiers(burst_corpus, tiers)
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana", "Bo", "Ana"))


def test_adjacent_word_intervals_are_one_turn(prepare_data, burst_corpus):
    write_tiers(burst_corpus, {"Ana": [(1, 1.3, "a"), (1.3, 1.7, "b"), (1.7, 2, "c")]})
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana"))


def test_backchannel_tier_is_a_speaker(prepare_data, burst_corpus):
    write_tiers(burst_corpus, {"Ana": [(1, 8.5, "a story")], "Bo": [(4, 4.5, "mhm")]})
    assert_turns(prepare_data(burst_corpus), [(1, 8.5, "Ana"), (4, 4.5, "Bo")])


def test_participants_may_speak_in_chorus(prepare_data, burst_corpus):
    write_eaf(
        burst_corpus / "talk.eaf",
        {name: [(1, 8.5, "la")] for name in ("one", "two")},
        attributes={"one": 'PARTICIPANT="Ana"', "two": 'PARTICIPANT="Bo"'},
    )
    assert_turns(prepare_data(burst_corpus), [(1, 8.5, "Ana"), (1, 8.5, "Bo")])


def test_exported_tiers_are_not_speakers(prepare_data, burst_corpus):
    tokens = [(1, 1.2025, "7"), (1.2025, 1.5025, "3")]
    write_tiers(burst_corpus, {"eskmeans": tokens, "gold words": BO})
    assert_turns(prepare_data(burst_corpus), label_bursts("corpus"))


@pytest.mark.parametrize(
    "label",
    ["#", "sil", "SP", "<p:>", "(.)", "(0.5)", "[pause]", "+", "...", "((coughs))", "# {NS}"],
)
@pytest.mark.parametrize("tiers", [None, "Ana"])
def test_pause_and_noise_labels_are_not_utterances(prepare_data, burst_corpus, label, tiers):
    write_tiers(burst_corpus, {"Ana": sorted([*ANA, *BO, (2, 4, label)])})
    assert_turns(prepare_data(burst_corpus, tiers=tiers), label_bursts("Ana"))


@pytest.mark.parametrize("label", ["[noise]", "<music>", "&=laughs"])
def test_labelled_noise_is_not_detected_as_speech(prepare_data, burst_corpus, label):
    write_tiers(burst_corpus, {"Ana": sorted([*ANA, (3.9, 5.1, label)])})
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana")[::2])


@pytest.mark.parametrize(
    "interval",
    [(2, 7, "sil"), *((4, 5, text) for text in ("laugh", "xxx", "[kat]", "[laughs] yes", "0"))],
)
def test_labels_do_not_hide_speech(prepare_data, burst_corpus, interval):
    write_tiers(burst_corpus, {"Ana": sorted([*ANA, interval])})
    assert_turns(prepare_data(burst_corpus), label_bursts("Ana"))


@pytest.mark.parametrize(
    ("tier_names", "expected"),
    [
        (["Transcription", "transcription"], ["ana", "bo"]),
        (["utterances", "default"], ["ana", "bo"]),
        (["Mary", "mary"], ["ana", "bo"]),
        (["Ana", "Cy"], ["ana", "Cy"]),
    ],
)
def test_directories_name_speakers_unless_tiers_do(
    prepare_data, corpus_directory, tier_names, expected
):
    for name, tier_name in zip(["ana/a", "bo/b"], tier_names, strict=True):
        write_bursts(corpus_directory / f"{name}.wav", [(4, 5)])
        write_tiers(corpus_directory, {tier_name: BO}, name)
    assert [row[3] for row in read_utterances(prepare_data(corpus_directory))] == expected


@pytest.mark.parametrize(
    ("labels", "expected_count"),
    [
        *((labels, 4) for labels in (("0", "1"), ("A", "B"), ("spk0", "spk1"), ("S0", "S7"))),
        (("Speaker 1", "Speaker 2"), 4),
        (("Ana", "Bo"), 2),
        (("1272", "2035"), 2),
    ],
)
@pytest.mark.parametrize("is_rttm", [False, True])
def test_numbered_speakers_are_local_to_recording(
    prepare_data, corpus_directory, labels, expected_count, is_rttm
):
    starts = dict(zip(labels, (1, 4), strict=True))
    for name in "ab":
        write_bursts(corpus_directory / f"{name}.wav", [(1, 2), (4, 5)])
        if is_rttm:
            (corpus_directory / f"{name}.rttm").write_text(
                "".join(
                    f"SPEAKER {name} 1 {start} 1 <NA> <NA> {label} <NA> <NA>\n"
                    for label, start in starts.items()
                )
            )
        else:
            tiers = {label: [(start, start + 1, "ja")] for label, start in starts.items()}
            write_tiers(corpus_directory, tiers, name)
    speakers = {row[3] for row in read_utterances(prepare_data(corpus_directory))}
    assert len(speakers) == expected_count
