"""Test data for the exports and the report."""

from segment.io.classes import read_classes
from segment.io.datadir import DataDir, Utterance, write_utterances
from segment.io.tables import write_table

SYSTEMS = ["phones", "words", "jhu-plp"]
# Text that must be escaped in HTML, in spreadsheets or in TextGrids.
SPECIAL_RECORDING = "<b>Ngá & 100%"
SPECIAL_SPEAKER = "=1+1"
SPECIAL_LABELS = {"ah": "<b>", "n": "</script><b>", "s": "@", "t": 'ɛ́"', "agent": "=SUM(A1)"}


def make_data_directory(directory, utterances, **tables):
    """Write and read a data directory of (recording, start, end, speaker) `utterances`.

    `tables` are further files, with "_" for "." in their names: `wav_scp` is written to wav.scp.
    """
    directory.mkdir()
    write_utterances(directory, [Utterance(f"u{i:06d}", *row) for i, row in enumerate(utterances)])
    for name, rows in tables.items():
        write_table(directory / name.replace("_", "."), rows)
    return DataDir.read(directory)


def read_tokens(recipe, system):
    """Return the (recording, start, end, class) rows of a system's classes.txt."""
    return read_classes(recipe / "exp" / system / "classes.txt").to_rows()
