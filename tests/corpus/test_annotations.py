"""Speaker turns from ELAN, TextGrid and RTTM files."""

import pytest

from tests.corpus.recordings import write_bursts
from tests.helpers import expect_error, read_utterances, write_audio, write_textgrid

TURNS = [("talk", 0.5, 1.5, "Ana"), ("talk", 1.25, 2.5, "Bo_Li"), ("talk", 3, 4, "Ana")]
TIERS = {
    "Ana": [(0, 0.5, ""), (0.5, 1.5, "sí"), (1.5, 3, " "), (3, 4, "no")],
    "Bo Li": [(1.25, 2.5, "ja")],
}


@pytest.fixture
def dialogue_corpus(corpus_directory):
    write_bursts(corpus_directory / "talk.wav", [turn[1:3] for turn in TURNS])
    return corpus_directory


def write_dialogue_eaf(path, media="talk.wav", origin_ms=0):
    times_ms = [500, 1500, 1250, 2500, 3000, 4000]
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{time - origin_ms}"/>'
        for n, time in enumerate(times_ms)
    )
    first, second, third = (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{2 * n}" '
        f'TIME_SLOT_REF2="t{2 * n + 1}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for n, text in enumerate(["sí", "ja", ""])
    )
    path.write_text(
        f"""<?xml version="1.0" encoding="UTF-8"?>
        <ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">
        <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/field%20work/{media}" MIME_TYPE="audio/x-wav"
          TIME_ORIGIN="{origin_ms}"/></HEADER>
        <TIME_ORDER>{slots}<TIME_SLOT TIME_SLOT_ID="unaligned"/></TIME_ORDER>
        <TIER TIER_ID="tx@A" PARTICIPANT="Ana">{first}{third}</TIER>
        <TIER TIER_ID="tx@B" PARTICIPANT="Bo Li">{second}</TIER>
        <TIER TIER_ID="ft@A" PARTICIPANT="Ana" PARENT_REF="tx@A"><ANNOTATION>
        <REF_ANNOTATION ANNOTATION_ID="a9" ANNOTATION_REF="a0">
        <ANNOTATION_VALUE>yes</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
        <TIER TIER_ID="default"/></ANNOTATION_DOCUMENT>""",
        "utf-8",
    )


@pytest.mark.parametrize(("name", "origin_ms"), [("talk.eaf", 0), ("checked v2.EAF", 200)])
def test_eaf_is_matched_by_file_name_or_media(prepare_data, dialogue_corpus, name, origin_ms):
    write_dialogue_eaf(dialogue_corpus / name, origin_ms=origin_ms)
    assert read_utterances(prepare_data(dialogue_corpus)) == TURNS


@pytest.mark.parametrize(
    ("tiers", "turn_indices"),
    [("tx@*", [0, 1, 2]), ("TX@b", [1]), ("ft@A, tx@B", [0, 1]), ("ft@A tx@A", [0, 2])],
)
def test_tiers_option_selects_tiers(prepare_data, dialogue_corpus, tiers, turn_indices):
    write_dialogue_eaf(dialogue_corpus / "talk.eaf")
    assert read_utterances(prepare_data(dialogue_corpus, tiers=tiers)) == [
        TURNS[index] for index in turn_indices
    ]


def test_unknown_tier_suggests_closest_name(prepare_data, dialogue_corpus):
    with expect_error("--tiers needs"):
        prepare_data(dialogue_corpus, tiers="Anna")
    write_textgrid(dialogue_corpus / "talk.TextGrid", 4, TIERS)
    with expect_error("'Anna'", "did you mean 'Ana'"):
        prepare_data(dialogue_corpus, tiers="Anna")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text_format", ["short_textgrid", "long_textgrid"])
def test_textgrid_is_read_in_all_formats_and_encodings(
    prepare_data, dialogue_corpus, encoding, text_format
):
    from praatio import textgrid

    path = dialogue_corpus / "talk.TextGrid"
    write_textgrid(path, 4, TIERS)
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False)
    grid.addTier(textgrid.PointTier("tones", [(1, "H*")], 0, 4))
    grid.save(str(path), text_format, includeBlankSpaces=True)
    text = "\ufeff" * (encoding == "utf-16-be") + path.read_text("utf-8").replace("\n", "\r\n")
    path.write_bytes(text.encode(encoding))
    assert read_utterances(prepare_data(dialogue_corpus)) == TURNS
    assert read_utterances(prepare_data(dialogue_corpus, tiers="Bo Li")) == TURNS[1:2]


def test_rttm_gives_speaker_turns(prepare_data, dialogue_corpus):
    lines = [
        f"SPEAKER {name} 1 {start} {end - start} <NA> <NA> {speaker} <NA> <NA>\n"
        for name, start, end, speaker in TURNS
    ]
    (dialogue_corpus / "all.rttm").write_text("".join([";; a comment\n", *lines]))
    assert read_utterances(prepare_data(dialogue_corpus)) == TURNS
    assert read_utterances(prepare_data(dialogue_corpus, tiers="Ana")) == TURNS[::2]


def test_diarisation_labels_are_local_to_recording(prepare_data, dialogue_corpus):
    write_bursts(dialogue_corpus / "walk.wav", [(1, 3)])
    for name in "talk", "walk":
        (dialogue_corpus / f"{name}.rttm").write_text(
            "SPEAKER waveform 1 0.5 3.5 <NA> <NA> SPEAKER_00 <NA> <NA>"
        )
    assert [row[3] for row in read_utterances(prepare_data(dialogue_corpus))] == [
        "talk_SPEAKER_00",
        "walk_SPEAKER_00",
    ]


def test_unannotated_recordings_use_vad(prepare_data, dialogue_corpus, speech_samples):
    write_audio(dialogue_corpus / "walk.wav", speech_samples)
    write_dialogue_eaf(dialogue_corpus / "talk.eaf")
    actual = read_utterances(prepare_data(dialogue_corpus))
    assert actual[:3] == TURNS and {row[0] for row in actual[3:]} == {"walk"}


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("talk.eaf", "<ANNOTATION_DOCUMENT><TIER", "ELAN"),
        ("talk.eaf", "", "ELAN"),
        ("talk.TextGrid", "not a grid", "Praat"),
        ("talk.TextGrid", "", "Praat"),
        ("talk.rttm", "SPEAKER talk 1 0.5", ":1"),
        ("talk.rttm", "SPEAKER talk 1 0.5 99.5 <NA> <NA> Ana", "outside"),
        ("talk.rttm", "0.5 1.5 Ana", "SPEAKER"),
    ],
)
def test_corrupt_annotation_file_is_reported(
    prepare_data, dialogue_corpus, name, text, expected_message
):
    (dialogue_corpus / name).write_text(text)
    with expect_error(name, expected_message):
        prepare_data(dialogue_corpus)


@pytest.mark.parametrize("removed_line_count", range(1, 14))
def test_truncated_textgrid_is_rejected(prepare_data, dialogue_corpus, removed_line_count):
    path = dialogue_corpus / "talk.TextGrid"
    write_textgrid(path, 4, TIERS)
    path.write_text(
        "".join(path.read_text("utf-8").splitlines(keepends=True)[:-removed_line_count]), "utf-8"
    )
    with expect_error("talk.TextGrid", "Praat"):
        prepare_data(dialogue_corpus)
