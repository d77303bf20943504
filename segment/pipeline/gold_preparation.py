"""The gold of a data directory, which changes independently of the rest of stage 0."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segment.core.errors import format_count
from segment.core.intervals import Intervals
from segment.core.speaker_intervals import get_speakers
from segment.corpus.gold import find_gold, list_gold_files
from segment.corpus.gold_reader import GOLD_TITLES
from segment.corpus.index import CorpusIndex
from segment.corpus.kaldi_keys import select_channel
from segment.io.alignments import (
    SPEAKER_SUFFIX,
    read_alignment,
    write_alignment,
    write_speaker_table,
)
from segment.io.files import compute_file_digest, read_json, write_json
from segment.io.names import RecordingIdResolver
from segment.io.signatures import get_file_signature
from segment.io.tables import read_script
from segment.pipeline.data_state import GOLD_RECORD_NAME, UNREADABLE_PREFIX
from segment.pipeline.managed_directory import ManagedDirectory
from segment.pipeline.manifest import MANIFEST_NAME, read_manifest
from segment.scoring.gold import find_overlaps, remove_silence

log = logging.getLogger(__name__)

_VERSION = 2  # raise it when the same files give other gold


def update_gold(
    corpus: CorpusIndex, data_directory: Path, gold: dict[str, Intervals] | None
) -> None:
    """Write the gold, if its files changed, and log what it covers.

    The gold is not in the manifest, as only scoring reads it. `gold` is the result of `find_gold`, or
    None if that has not been called.
    """
    record_path = data_directory / GOLD_RECORD_NAME
    signatures = {name: get_file_signature(corpus.root / name) for name in list_gold_files(corpus)}
    signatures[MANIFEST_NAME] = compute_file_digest(data_directory / MANIFEST_NAME)
    record = read_json(record_path, recordings=int, covered=dict, summaries=dict, digests=dict)
    if not (
        record
        and (record.get("version"), record.get("files")) == (_VERSION, signatures)
        and all((data_directory / f"gold.{kind}").exists() for kind in record["covered"])
    ):
        record = _write_gold(corpus, data_directory, gold) | {"files": signatures}
    for kind in GOLD_TITLES:
        path = data_directory / f"gold.{kind}"
        if path.exists() and compute_file_digest(path) != record["digests"].get(kind):
            _record_tier(record, path, read_alignment(path), Path.cwd())  # it is the user's
    write_json(record_path, record)
    _log_coverage(record)


def adopt_unrecorded_gold(data_directory: Path) -> None:
    """Record the checksums of the unedited gold files, if `data_directory` has no checksums of them."""
    record_path = data_directory / GOLD_RECORD_NAME
    if (record := read_json(record_path, covered=dict)) and "digests" not in record:
        names = [f"gold.{kind}" for kind in record["covered"]]
        ManagedDirectory(data_directory).adopt_older_files(names, record_path)


def _write_gold(
    corpus: CorpusIndex, data_directory: Path, gold: dict[str, Intervals] | None
) -> dict[str, Any]:
    """Write the corpus's gold for the recordings that are scored, and return its record."""
    names, durations, skipped_durations, skipped = (
        read_script(path) if (path := data_directory / name).exists() else {}
        for name in ("reco2name", "reco2dur", "skipped2dur", "skipped")
    )
    if gold is None:
        seconds = {key: float(text) for key, text in (durations | skipped_durations).items()}
        gold = find_gold(corpus, RecordingIdResolver(names), seconds)
    # Speech that was missed counts against a system, but an unreadable recording does not.
    scored_ids = sorted(
        key for key in names if not skipped.get(key, "").startswith(UNREADABLE_PREFIX)
    )
    tiers = _select_scored_gold(gold, scored_ids, data_directory)
    (data_directory / GOLD_RECORD_NAME).unlink(missing_ok=True)
    _write_tiers(tiers, data_directory)
    record: dict[str, Any] = {"version": _VERSION, "recordings": len(scored_ids)}
    record |= {"covered": {}, "summaries": {}, "digests": {}}
    for kind, tier in tiers.items():
        _record_tier(record, data_directory / f"gold.{kind}", tier, corpus.root)
    return record


def _record_tier(record: dict[str, Any], path: Path, tier: Intervals, source_root: Path) -> None:
    """Describe `tier`, which is stored at `path`, in `record`."""
    kind = path.suffix[1:]
    record["covered"][kind] = len(np.unique(tier.recordings))
    record["summaries"][kind] = _describe_tier(tier, source_root)
    record["digests"][kind] = compute_file_digest(path)


def _select_scored_gold(
    gold: Mapping[str, Intervals], recording_ids: list[str], data_directory: Path
) -> dict[str, Intervals]:
    """Keep the rows of `recording_ids`, and of the channel that --channel selected."""
    manifest = read_manifest(data_directory)
    channel = manifest.cache_key.get("--channel") if manifest else None
    tiers = {kind: tier.select_recordings(recording_ids).sort_rows() for kind, tier in gold.items()}
    if isinstance(channel, int):
        tiers = {kind: select_channel(tier, channel) for kind, tier in tiers.items()}
    return {kind: tiers[kind] for kind in GOLD_TITLES if len(tiers.get(kind, ()))}


def _write_tiers(tiers: Mapping[str, Intervals], data_directory: Path) -> None:
    """Write gold.phn and gold.wrd, and their speakers if any intervals overlap."""
    has_overlap = any(find_overlaps(tier).any() for tier in tiers.values())
    names = [f"gold.{kind}{suffix}" for kind in GOLD_TITLES for suffix in ("", SPEAKER_SUFFIX)]
    with ManagedDirectory(data_directory).replace_files(names) as directory:
        for kind, tier in tiers.items():
            write_alignment(directory / f"gold.{kind}", tier)
            if has_overlap and any(get_speakers(tier)[0]):
                write_speaker_table(directory / f"gold.{kind}", tier)


def _describe_tier(tier: Intervals, source_root: Path) -> str:
    """Say how many intervals `tier` has, which files they come from, and where they first overlap."""
    speech = remove_silence(tier)
    source = tier.source.removeprefix(f"{source_root}/") or "a file for each recording"
    text = f"{len(speech):,} from {source}"
    for row in np.flatnonzero(find_overlaps(speech))[:1]:
        recording_id = speech.recording_names[speech.recordings[row]]
        text += f" (speakers overlap, first in {recording_id} at {speech.starts[row]:g} s)"
    return text


def _log_coverage(record: dict[str, Any]) -> None:
    if not record["covered"]:
        log.info(
            "found no gold phones or words (gold.phn, gold.wrd, or tiers 'phones' and 'words'), "
            "so only the statistics that need no gold will be scored"
        )
        return
    for kind, title in GOLD_TITLES.items():
        if covered_count := record["covered"].get(kind):
            total = format_count(record["recordings"], "recording")
            log.info(
                "gold %s: %s, in %d of %s", title, record["summaries"][kind], covered_count, total
            )
        else:
            log.info("found no gold %s, so the metrics that need them will be left out", title)
