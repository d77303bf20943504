"""Reading back the gold that stage 0 wrote to a data directory."""

from segment.core.intervals import Intervals
from segment.io.alignments import attach_speaker_table
from segment.io.datadir import DataDir


def read_stored_gold(data: DataDir, kind: str) -> Intervals | None:
    """Return the sorted tier "phn" or "wrd" of `data`, with the speakers of overlapping gold."""
    tier = data.read_gold(kind)
    return None if tier is None else attach_speaker_table(data.path / f"gold.{kind}", tier)
