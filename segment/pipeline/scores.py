"""Stage 6: each system's scores.json, and the table of all."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from segment.core.errors import InputError
from segment.io.files import read_json, write_json, write_text
from segment.pipeline.data_state import GOLD_RECORD_NAME, UNREADABLE_PREFIX
from segment.pipeline.layout import RESULT_NAMES, ExperimentLayout
from segment.pipeline.managed_directory import ManagedDirectory
from segment.scoring.table import describe_scored_speech, format_score_table

if TYPE_CHECKING:
    from segment.core.intervals import Intervals
    from segment.core.transcripts import TranscriptSpan
    from segment.io.datadir import DataDir
    from segment.spelling.tables import Spellings

REJECTIONS_NAME = "rejected_transcripts.txt"
_MAX_LISTED_SKIPS = 10


def open_scoring(
    data: "DataDir",
    clustering_directory: Path,
    directory: Path,
    transcripts: "Sequence[TranscriptSpan]",
    spellings: "Spellings | None",
) -> Callable[[], None]:
    """Return the function that scores a clustering's class file, and any `spellings`, into `directory`.

    Speech that has `transcripts` is left out.
    """
    from segment.core.transcripts import convert_to_intervals
    from segment.corpus.stored_gold import read_stored_gold
    from segment.io.classes import read_classes
    from segment.scoring import untranscribed
    from segment.scoring.summary import compute_scores

    if transcripts:
        spans = convert_to_intervals(transcripts, data.utterances.recording_names)
        spans = untranscribed.find_transcribed_spans(spans, data.utterances)

    def select_scored(table: "Intervals") -> "Intervals":
        return untranscribed.remove_spans(table, spans) if transcripts else table

    def read_gold(kind: str) -> "Intervals | None":
        tier = read_stored_gold(data, kind)
        return None if tier is None else select_scored(tier) or None

    def write_scores() -> None:
        # The file is read back, so that the scores equal those of `segment score`.
        fragments = select_scored(read_classes(clustering_directory / RESULT_NAMES["clustering"]))
        speech, words = select_scored(data.utterances), read_gold("wrd")
        scores = compute_scores(fragments, phones=read_gold("phn"), words=words, speech=speech)
        if transcripts:
            scores["untranscribed_seconds"] = float((speech.ends - speech.starts).sum())
        if spellings:
            scores["held_out_letter_error_rate"] = spellings.model.held_out_error_rate
        if spellings and words:
            scores["letter_error_rate"] = untranscribed.compute_letter_error_rate(
                select_scored(spellings.words), words, speech
            )
        write_json(directory / RESULT_NAMES["scoring"], scores)
        if transcripts and spellings and len(spellings.model.rejections):
            write_text(
                directory / REJECTIONS_NAME,
                "".join(f"{each}\n" for each in spellings.model.rejections),
            )

    return write_scores


def write_score_table(
    layout: ExperimentLayout,
    data_directory: Path,
    system_names: Sequence[str],
    reviewed_names: Sequence[str],
) -> None:
    """Write the table of the systems' scores, with notes on what they do not cover.

    Decisions were applied to the systems in `reviewed_names`.
    """
    scores = {name: read_json(layout.get_result_path(name, "scoring")) for name in system_names}
    notes = describe_scored_speech(scores.values()) + describe_gold_coverage(data_directory)
    if reviewed_names:
        notes.append(f"The scores of {', '.join(reviewed_names)} include the user's decisions.")
    for name in system_names:
        if (path := layout.get_role_link(name, "scoring") / REJECTIONS_NAME).exists():
            notes.append(
                f"Some transcripts do not fit their audio, and were left out; {path} lists them."
            )
    if (path := data_directory / "skipped").exists():
        lines = path.read_text("utf-8").splitlines()
        lines.sort(key=lambda line: f" {UNREADABLE_PREFIX} " not in line)
        notes.append(f"{len(lines)} recordings or utterances were skipped; {path} lists them all:")
        notes += [f"  {line}" for line in lines[:_MAX_LISTED_SKIPS]]
    text = format_score_table(scores) + "".join(f"{note}\n" for note in notes)
    ManagedDirectory(layout.path).replace_file(layout.score_table_path.name, text.encode())


def describe_gold_coverage(data_directory: Path) -> list[str]:
    """Return a sentence for each tier of gold that is missing or covers only some recordings."""
    record_path, notes = data_directory / GOLD_RECORD_NAME, []
    if not (record := read_json(record_path, recordings=int, covered=dict)):
        raise InputError(f"{record_path} is missing or corrupt; run stage 0 again")
    for kind, tier_name in ("phn", "phones"), ("wrd", "words"):
        if not (covered_count := record["covered"].get(kind, 0)):
            notes.append(
                f"There are no gold {tier_name}, so the metrics that need them are left out."
            )
        elif covered_count < record["recordings"]:
            notes.append(
                f"Gold {tier_name} cover {covered_count} of {record['recordings']} recordings; "
                "only those are scored."
            )
    return notes
