"""The export of an annotated recording is a copy of the user's file, with further tiers."""

import os
import shutil
from xml.etree import ElementTree

import pytest

from segment.corpus.gold_tiers import select_gold_tiers
from segment.corpus.interval_files import read_annotation_file, read_segmentations
from segment.corpus.own_exports import find_exported_tiers
from segment.corpus.source_files import SourceFinder
from segment.corpus.transcript_options import TranscriptOptions
from segment.corpus.transcript_tiers import select_transcript_tiers
from segment.io.elan import read_eaf
from segment.pipeline.manifest import MANIFEST_NAME, read_manifest
from tests.corpus.gold_helpers import write_eaf
from tests.export.project import TOKENS, Project, read_labelled_tiers, relabel_textgrid
from tests.export.stage_7 import run_stage_7
from tests.helpers import require_dependency, run_command, write_textgrid

TEXTGRID, EAF = "textgrid/ann/a.TextGrid", "eaf/ann/a.eaf"
MARKED = "words (model's labels)"
UTTERANCES = {"Ann": [(0.5, 1.2025, "one"), (1.6025, 2.0025, "two"), (2.4025, 3.2, "more")]}
ELEMENT_ORDER = [
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"),
    *("CONSTRAINT", "CONTROLLED_VOCABULARY", "LEXICON_REF", "REF_LINK_SET", "EXTERNAL_REF"),
]

USER_EAF = """<?xml version="1.0" encoding="UTF-8"?>
<!-- checked in May -->
<ANNOTATION_DOCUMENT AUTHOR="Zoë" DATE="2020-05-01T10:00:00Z" FORMAT="3.0" VERSION="3.0">
<LICENSE>For the community</LICENSE>
<HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/trip/a.wav" MIME_TYPE="audio/x-wav"
 RELATIVE_MEDIA_URL="../ann/a.wav" TIME_ORIGIN="1000"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/trip/film.mp4" MIME_TYPE="video/mp4"/>
<PROPERTY NAME="URN">urn:story</PROPERTY>
<PROPERTY NAME="lastUsedAnnotationId">2</PROPERTY>
</HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="100"/>
<TIME_SLOT TIME_SLOT_ID="ts30"/>
<TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="2000"/>
</TIME_ORDER>
<TIER LINGUISTIC_TYPE_REF="default-lt" PARTICIPANT="Ann" TIER_ID="text" DEFAULT_LOCALE="fr">
<!-- doubtful -->
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE> ŋa &amp; &lt;b&gt; </ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
<TIER LINGUISTIC_TYPE_REF="segment-lt" PARENT_REF="text" TIER_ID="words">
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts30">
<ANNOTATION_VALUE>ŋa</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a5" TIME_SLOT_REF1="ts30" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>b</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true" CONTROLLED_VOCABULARY_REF="cv"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="segment-lt" TIME_ALIGNABLE="true" CONSTRAINTS="Time_Subdivision"/>
<LOCALE LANGUAGE_CODE="fr"/>
<LANGUAGE LANG_ID="und"/>
<CONSTRAINT STEREOTYPE="Time_Subdivision" DESCRIPTION="No gaps"/>
<CONTROLLED_VOCABULARY CV_ID="cv">
<CV_ENTRY_ML CVE_ID="c1"><CVE_VALUE LANG_REF="und">ŋa</CVE_VALUE></CV_ENTRY_ML>
</CONTROLLED_VOCABULARY>
</ANNOTATION_DOCUMENT>
"""

# Creates a TextGrid, or else prints all of the first four tiers of one, and the number of its tiers.
PRAAT_SCRIPT = """
form Tiers
    sentence path
    sentence command
endform
if command$ <> "list"
    Create TextGrid: 0, 10 / 3, "words tone Ann Ann", "tone"
    Insert boundary: 1, 1 / 3
    Set interval text: 1, 2, " ŋa ""b"" " + newline$ + "c "
    Insert point: 2, 2 / 3, "H*"
    Set interval text: 4, 1, "second"
    do (command$ + "...", path$)
else
    Read from file: path$
    tier_count = Get number of tiers
    Extract one tier: 2
    appendInfoLine: do ("Get time of point...", 1, 1), do$ ("Get label of point...", 1, 1)
    Read from file: path$
    for tier from 1 to 4
        appendInfoLine: do$ ("Get tier name...", tier)
    endfor
    appendInfoLine: do ("Get end time"), " ", do ("Get end time of interval...", 1, 1)
    appendInfoLine: "<", do$ ("Get label of interval...", 1, 2), ">"
    appendInfo: tier_count
endif
"""


def assert_follows_eaf_schema(path):
    """Assert the order of elements, and that ids are unique and references resolve. Return the root."""
    root = ElementTree.parse(path).getroot()
    ranks = [ELEMENT_ORDER.index(element.tag) for element in root]
    assert ranks == sorted(ranks)
    header_tags = [element.tag for element in root.find("HEADER")]
    assert header_tags == sorted(header_tags, key=lambda tag: tag == "PROPERTY")

    def list_values(*names):
        return [each.get(name) for each in root.iter() for name in names if name in each.attrib]

    for id_names, reference_names in (
        (["TIME_SLOT_ID", "ANNOTATION_ID"], ["TIME_SLOT_REF1", "TIME_SLOT_REF2", "ANNOTATION_REF"]),
        (["TIER_ID"], ["PARENT_REF"]),
        (["LINGUISTIC_TYPE_ID"], ["LINGUISTIC_TYPE_REF"]),
    ):
        ids = list_values(*id_names)
        assert len(set(ids)) == len(ids) and set(list_values(*reference_names)) <= set(ids)
    times = list(map(int, list_values("TIME_VALUE")))
    assert times == sorted(times) and times[0] >= 0
    return root


def list_tier_names(path):
    return [tier.name for tier in read_annotation_file(path)[0]]


def test_copy_of_eaf_keeps_all_and_respects_time_origin(project):
    (directory := project.corpus / "notes").mkdir()
    (directory / "story.eaf").write_text(USER_EAF, "utf-8")
    (directory / "film.mp4").touch()
    project.write_exports()
    root = assert_follows_eaf_schema(path := project.exports / EAF)
    audio, video = root.findall("HEADER/MEDIA_DESCRIPTOR")
    assert (path.parent / audio.get("RELATIVE_MEDIA_URL")).samefile(project.corpus / "ann/a.wav")
    assert (path.parent / video.attrib.pop("RELATIVE_MEDIA_URL")).samefile(directory / "film.mp4")
    audio.set("RELATIVE_MEDIA_URL", "../ann/a.wav")
    last_id = root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
    assert f"a{last_id.text}" == root.findall("TIER/ANNOTATION/*")[-1].get("ANNOTATION_ID")
    last_id.text = "2"
    elements = ((each.tag, each.attrib, each.text) for each in root.iter())
    for each in ElementTree.fromstring(USER_EAF).iter():  # which `in` finds in this order
        assert (each.tag, each.attrib, each.text) in elements
    assert path.read_text("utf-8").count("<!--") == 2
    assert root.findall("TIER")[-1].get("LINGUISTIC_TYPE_REF") not in ("default-lt", "segment-lt")
    *_, tier = read_eaf(path)[0]
    assert tier.name == MARKED
    assert tier.intervals[:2] == [(1, 1.202, "2"), (1.202, 1.602, "3")]
    assert project.import_paths(path) == {}
    path.write_text(path.read_text("utf-8").replace(">12<", ">cat<"), "utf-8")
    project.import_paths()
    assert project.list_changes() == ([(*TOKENS[5][:3], "cat")], [])


@pytest.mark.parametrize("form", ["text", "chronological text", "binary"])
def test_praat_finds_its_tiers_unchanged_in_the_copy(project, tmp_path, form):
    require_dependency(shutil.which("praat"), "praat on the PATH")
    (script := tmp_path / "tiers.praat").write_text(PRAAT_SCRIPT, "utf-8")

    def run_praat(*arguments):
        return run_command("praat", "--run", "--no-pref-files", "--utf8", script, *arguments)

    run_praat(source := project.corpus / "ann/a.TextGrid", f"Save as {form} file")
    project.write_exports()
    expected = run_praat(source, "list").strip().removesuffix("4")
    assert run_praat(project.exports / TEXTGRID, "list").strip() == expected + "5"
    assert read_labelled_tiers(project.exports / TEXTGRID)[MARKED] == [
        [start, end, str(number)] for _, start, end, number in TOKENS[:7]
    ]


def test_time_domain_of_short_textgrid_grows(project):
    write_textgrid(project.corpus / "ann/a.TextGrid", 1, {"Ann": [(0, 1, "one")]})
    project.write_exports()
    tiers = read_labelled_tiers(project.exports / TEXTGRID)
    assert tiers["Ann"] == [[0, 1, "one"]] and tiers["words"][-1] == [2.8025, 3.2, "0"]


@pytest.mark.parametrize("name", [TEXTGRID, EAF])
def test_earlier_export_is_replaced_unless_edited(project, name):
    source, path = project.corpus / "ann" / os.path.basename(name), project.exports / name
    write_eaf(source, UTTERANCES) if name == EAF else write_textgrid(source, 4, UTTERANCES)

    def export_again(old_label="", new_label=""):
        source.write_text(path.read_text("utf-8").replace(old_label, new_label), "utf-8")
        project.write_exports()
        return list_tier_names(path)

    project.write_exports()
    assert export_again() == ["Ann", "words"]
    with project.open_editor() as editor:
        editor.name_class(12, "dog")
    assert export_again() == export_again() == ["Ann", MARKED]
    assert export_again("dog", "hound") == export_again() == ["Ann", MARKED, f"{MARKED} #2"]
    assert [
        tier.intervals[-2 - (name == TEXTGRID)][2] for tier in read_annotation_file(path)[0][1:]
    ] == ["hound", "dog"]
    if name == EAF:
        root = ElementTree.parse(path).getroot()
        assert len(root.find("TIME_ORDER")) == 2 * len(root.findall("TIER/ANNOTATION"))
        url = root.find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL")
        assert (path.parent / url).samefile(project.corpus / "ann/a.wav")


def test_unedited_tier_with_users_dependent_tier_is_kept(project):
    project.write_exports()
    gloss = (
        '<TIER LINGUISTIC_TYPE_REF="default-lt" PARENT_REF="words" TIER_ID="gloss"><ANNOTATION>'
        '<REF_ANNOTATION ANNOTATION_ID="a99" ANNOTATION_REF="a1"><ANNOTATION_VALUE>cat'
        "</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER><LINGUISTIC_TYPE "
    )
    text = (path := project.exports / EAF).read_text().replace("<LINGUISTIC_TYPE ", gloss)
    (project.corpus / "ann/a.eaf").write_text(text)
    project.write_exports()
    assert_follows_eaf_schema(path)
    assert list_tier_names(path) == ["words", "gloss", MARKED]


def test_gold_is_added_only_where_the_file_lacks_it(tmp_path, speech_samples):
    gold = [("a", 0.5, 1, "one"), ("b", 0.5, 1, "two")]
    project = Project(tmp_path, speech_samples, gold_wrd=gold, gold_phn=gold[1:])
    write_textgrid(project.corpus / "ann/a.TextGrid", 4, {"Ann - words": [gold[0][1:]]})
    write_textgrid(project.corpus / "bea/b.TextGrid", 4, {"gold words": [gold[1][1:]]})
    project.write_exports()
    assert list_tier_names(project.exports / TEXTGRID) == ["Ann - words", "words"]
    names = list_tier_names(project.exports / "textgrid/bea/b.TextGrid")
    assert names == ["gold words", "words", "gold phones"]


@pytest.mark.parametrize("has_names", [False, True])
@pytest.mark.parametrize(
    "own_tiers", [{}, UTTERANCES, {"wrd": [(0.5, 1.1, "4"), (1.1, 3.2, "2")]} | UTTERANCES]
)
def test_resaved_export_gives_only_users_gold_and_text(project, tmp_path, own_tiers, has_names):
    if own_tiers:
        write_textgrid(project.corpus / "ann/a.TextGrid", 4, own_tiers)
    with project.open_editor() as editor:
        for number in [0, 1, 2, 3, 12] * has_names:
            editor.name_class(number, f"name{number}")
    project.write_exports()
    path = relabel_textgrid(project.exports / TEXTGRID, tmp_path / "a.TextGrid", {})
    tiers = read_annotation_file(path)[0]
    assert {tier.name for tier in tiers} - find_exported_tiers(
        path, tiers, use_timing="wrd" not in own_tiers
    ) == set(own_tiers)
    gold = select_gold_tiers(path, tiers, "wrd", "a").intervals
    assert [row[1:] for row in (gold.to_rows() if gold else [])] == own_tiers.get("wrd", [])
    text_tiers = select_transcript_tiers(path, tiers, may_use_gold=True)
    assert [tier.name for tier in text_tiers] == ["Ann"] * bool(own_tiers)
    assert len(read_segmentations(path, lambda table: table, "words")["words"]) == 7


@pytest.mark.parametrize("location", ["transcripts", "beside a file", "beside a command's file"])
def test_files_outside_the_corpus_directory_are_copied(project, tmp_path, location):
    (kaldi_directory := tmp_path / "kaldi").mkdir()
    audio = "sox 'corpus/ann/a.wav' -t wav - |" if "command" in location else "corpus/ann/a.wav"
    (kaldi_directory / "wav.scp").write_text(f"a {audio}\n")
    directory = tmp_path / "texts" if location == "transcripts" else project.corpus / "ann"
    write_eaf(directory / "a.eaf", UTTERANCES)
    transcripts = TranscriptOptions(directory) if location == "transcripts" else None
    project.finder = SourceFinder(kaldi_directory, tmp_path, transcripts)
    project.write_exports()
    assert list_tier_names(project.exports / EAF) == ["Ann", "words"]
    assert list(project.finder.get_signatures()) == [str(directory / "a.eaf")]


def test_unreadable_files_give_plain_exports_and_warnings(project, caplog):
    (project.corpus / "ann/a.eaf").write_text(USER_EAF[:900], "utf-8")
    (project.corpus / "bea/b.eaf").write_text("<html/>")
    (project.corpus / "ann/a.TextGrid").write_text("damaged")
    project.write_exports()
    assert_follows_eaf_schema(project.exports / EAF)
    assert list_tier_names(project.exports / TEXTGRID) == ["words"]
    assert caplog.text.count("its export lacks its tiers") == 3


def test_edit_of_users_file_makes_exports_stale(writable_recipe, tmp_path):
    manifest_path = writable_recipe / "data" / MANIFEST_NAME
    corpus = read_manifest(manifest_path.parent).cache_key["the corpus"]
    old_entry, new_entry = (f'"the corpus": "{path}"' for path in (corpus, tmp_path / "corpus"))
    manifest_path.write_text(manifest_path.read_text().replace(old_entry, new_entry))
    path = min(writable_recipe.glob("exp/export/eaf/ann/*"))
    for text in "first", "second":
        write_eaf(tmp_path / "corpus/ann" / path.name, {"Ann": [(0.1, 0.5, text)]})
        run_stage_7(writable_recipe)
        assert read_eaf(path)[0][0].intervals == [(0.1, 0.5, text)]
