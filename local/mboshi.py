"""Write a corpus directory for Mboshi (Godard et al. 2018) and its forced alignment.

usage: segment script local/mboshi.py AUDIO_REPOSITORY GOLD_REPOSITORY CORPUS_DIRECTORY

The VAD segments are the non-silence intervals of the alignment, as in the ZRSC's own VAD files.
"""

import sys
from pathlib import Path

from segment.core.errors import InputError
from segment.core.intervals import SILENCE, Intervals
from segment.io.tables import read_table
from segment.pipeline.corpus_writer import compute_sources_digest, is_corpus_current, write_corpus

AUDIO_SUBDIRECTORY = "full_corpus_newsplit/all"
GOLD_SUBDIRECTORY = "mboshi/5k/graphemic/out"


def read_tier(paths_by_recording: dict[str, str]) -> Intervals:
    """Concatenate the recordings' alignments, lowercasing labels and merging adjacent silences."""
    rows: list[tuple[str, float, float, str]] = []
    for recording, path in paths_by_recording.items():
        table = read_table(Path(path), "start end label")
        for start, end, label in zip(*table.parse_spans(), table.columns["label"], strict=True):
            if label == SILENCE and rows and rows[-1][0::3] == (recording, SILENCE):
                start = rows.pop()[1]
            rows.append((recording, start, end, label if label == SILENCE else label.lower()))
    return Intervals.from_rows(rows)


def main(audio_repository: Path, gold_repository: Path, corpus_directory: Path) -> None:
    """Write `corpus_directory`, unless it was written from the same source files."""
    audio_directory = audio_repository / AUDIO_SUBDIRECTORY
    gold_directory = gold_repository / GOLD_SUBDIRECTORY
    audio_paths = {path.stem: path for path in sorted(audio_directory.glob("[!.]*.wav"))}
    if not audio_paths:
        raise InputError(
            f"no WAV files in {audio_directory}; "
            "give a clone of mboshi-french-parallel-corpus with --audio-repo"
        )
    if not gold_directory.is_dir():
        raise InputError(
            f"{gold_directory} is missing; give a clone of ZRC_corpora with --gold-repo"
        )
    phone_paths, word_paths = (
        {recording: f"{gold_directory}/{tier}/{recording}.{tier}" for recording in audio_paths}
        for tier in ("phn", "wrd")
    )
    sources_digest = compute_sources_digest(
        [__file__, *audio_paths.values(), *phone_paths.values(), *word_paths.values()]
    )
    if is_corpus_current(corpus_directory, sources_digest):
        return
    phones, words = read_tier(phone_paths), read_tier(word_paths)
    write_corpus(
        corpus_directory,
        audio_paths,
        {recording: recording.partition("_")[0] for recording in audio_paths},
        speech=phones.select_rows(~phones.match_labels(SILENCE)).sort_rows().merge_overlaps(),
        phones=phones,
        words=words,
        sources_digest=sources_digest,
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
