"""The recordings of a corpus that has features but no audio."""

from pathlib import Path

from segment.corpus.decode import validate_durations
from segment.corpus.feature_options import FeatureOptions
from segment.corpus.index import CorpusIndex
from segment.corpus.matrices import validate_frame_shift, validate_matrices
from segment.io.names import convert_name_to_id
from segment.io.tables import read_script, read_table


def list_recordings_without_audio(
    index: CorpusIndex, features: FeatureOptions, scratch_directory: Path
) -> tuple[dict[str, str], dict[str, float]]:
    """Return each recording's name by id, and the durations in seconds of those that have one.

    The recordings are those of `segments` or vad.txt. Without either, each matrix is a recording.
    """
    durations = {}
    segments_path = index.find_file("segments")
    if path := index.find_file("reco2dur", *(() if segments_path else ("utt2dur",))):
        table = read_table(path, "recording duration")
        recording_ids = map(convert_name_to_id, table.columns["recording"])
        durations = dict(zip(recording_ids, table.parse_seconds("duration").tolist(), strict=True))
    if segments_path:
        names = read_table(segments_path, "utterance recording start end").columns["recording"]
    elif path := index.find_file("vad.txt"):
        names = read_table(path, "recording start end").columns["recording"]
    else:
        source = features.open_source()
        entries = source.index_entries(scratch_directory)
        counts_by_key = validate_matrices(entries, lambda key: entries[key].load_matrix(key))
        frame_counts = {convert_name_to_id(key): count for key, count in counts_by_key.items()}
        known = {key: seconds for key, seconds in durations.items() if key in frame_counts}
        frame_shift = validate_frame_shift(source, features.frame_shift, frame_counts, known, {})
        durations = {
            key: compute_matrix_duration(count, frame_shift, features.frame_offset)
            for key, count in frame_counts.items()
        } | durations
        names = list(read_script(path) if (path := index.find_file("feats.scp")) else frame_counts)
    validate_durations(durations)
    return {convert_name_to_id(name): name for name in names}, durations


def compute_matrix_duration(frame_count: int, frame_shift: float, frame_offset: float) -> float:
    """Return the seconds up to the end of the last frame, if the first is centred at `frame_offset`."""
    first_frame_end = max(frame_offset + frame_shift / 2, frame_shift)
    return round(first_frame_end + (frame_count - 1) * frame_shift, 7)
