"""Write a corpus directory for TIMIT.

usage: segment script local/timit.py TIMIT_DIRECTORY CORPUS_DIRECTORY

The two SA sentences, which every speaker reads, are excluded. The 61 phones are kept, except that
the three pause labels become SIL. Speech is found by VAD and not taken from the labels.
"""

import re
import sys
from pathlib import Path

from segment import SAMPLE_RATE
from segment.core.errors import InputError
from segment.core.intervals import SILENCE, Intervals
from segment.io.files import list_files, read_text
from segment.pipeline.corpus_writer import compute_sources_digest, is_corpus_current, write_corpus

PAUSE_LABELS = ("h#", "pau", "epi")
SENTENCE_PATH_PATTERN = re.compile(
    r"(?:.*/)?dr\d/(\w+)/(s[ix]\d+)\.(wav|wav\.wav|phn|wrd)", re.IGNORECASE
)


def read_tier(paths_by_recording: dict[str, Path]) -> Intervals:
    """Read alignments whose times are in samples. An overlap is assigned to the earlier word."""
    rows = []
    for recording, path in paths_by_recording.items():
        previous_end = 0
        for line_number, line in enumerate(read_text(path).split("\n"), 1):
            if match := re.fullmatch(r"\s*(\d+)\s+(\d+)\s+(\S+)\s*", line):
                start, end = max(int(match[1]), previous_end), int(match[2])
                if end > start:
                    label = SILENCE if match[3] in PAUSE_LABELS else match[3]
                    rows.append((recording, start / SAMPLE_RATE, end / SAMPLE_RATE, label))
                    previous_end = end
            elif line.strip():
                raise InputError(
                    f"{path}:{line_number}: expected 'first-sample last-sample label'; restore the file"
                )
    return Intervals.from_rows(rows)


def main(timit_directory: Path, corpus_directory: Path) -> None:
    """Write `corpus_directory`, unless it was written from the same source files."""
    paths_by_type: dict[str, dict[str, Path]] = {"wav": {}, "phn": {}, "wrd": {}}
    for name in list_files(timit_directory):
        if match := SENTENCE_PATH_PATTERN.fullmatch(name):
            speaker, sentence, extension = map(str.lower, match.groups())
            paths_by_type[extension[:3]].setdefault(f"{speaker}_{sentence}", timit_directory / name)
    if not (audio_paths := paths_by_type["wav"]):
        raise InputError(
            f"{timit_directory} has no files like TRAIN/DR1/FCJF0/SI648.WAV; "
            "give TIMIT's directory with --timit"
        )
    sources_digest = compute_sources_digest(
        [__file__, *(path for paths in paths_by_type.values() for path in paths.values())]
    )
    if not is_corpus_current(corpus_directory, sources_digest):
        write_corpus(
            corpus_directory,
            audio_paths,
            {recording: recording.partition("_")[0] for recording in audio_paths},
            phones=read_tier(paths_by_type["phn"]),
            words=read_tier(paths_by_type["wrd"]),
            sources_digest=sources_digest,
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
