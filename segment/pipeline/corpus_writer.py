"""Writing the corpus directory that a recipe's preparation script passes to stage 0."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from segment.core.intervals import Intervals
from segment.io.alignments import write_alignment
from segment.io.files import compute_digest, read_json, write_json
from segment.io.signatures import get_file_signature
from segment.io.tables import write_table
from segment.pipeline.managed_directory import ManagedDirectory

_MANIFEST_NAME = ".sources.json"


def compute_sources_digest(paths: Iterable[str | Path]) -> str:
    """Return a digest of the paths and signatures of a corpus directory's source files."""
    return compute_digest(*(f"{path} {get_file_signature(path)}" for path in paths))


def is_corpus_current(corpus_directory: Path, sources_digest: str) -> bool:
    """Return whether `corpus_directory` is complete and was written with `sources_digest`."""
    manifest = read_json(corpus_directory / _MANIFEST_NAME, state=str, files=list)
    return bool(
        manifest
        and manifest["state"] == sources_digest
        and all((corpus_directory / name).exists() for name in manifest["files"])
    )


def write_corpus(
    corpus_directory: Path,
    audio_paths: Mapping[str, Path],
    speakers: Mapping[str, str],
    *,
    speech: Intervals | None = None,
    phones: Intervals | None = None,
    words: Intervals | None = None,
    sources_digest: str = "",
) -> None:
    """Write a corpus directory that refers to audio in place. Unchanged tables are not rewritten.

    Parameters
    ----------
    audio_paths, speakers
        The audio file and the speaker of each recording, by id.
    speech, phones, words
        The VAD segments and gold tiers. The file of an absent or empty one is removed, unless it
        is the user's.
    sources_digest
        The result of `compute_sources_digest`, stored for `is_corpus_current`.
    """
    intervals = {"vad.txt": speech, "gold.phn": phones, "gold.wrd": words}
    names, manifest_path = ["audio.scp", "utt2spk", *intervals], corpus_directory / _MANIFEST_NAME
    managed_directory = ManagedDirectory(corpus_directory)
    managed_directory.adopt_older_files(names, manifest_path)
    manifest_path.unlink(missing_ok=True)
    with managed_directory.replace_files(names) as directory:
        write_table(directory / "audio.scp", audio_paths)
        write_table(directory / "utt2spk", speakers)
        for name, table in intervals.items():
            if table and table is speech:
                write_table(directory / name, (row[:3] for row in table.sort_rows().to_rows()))
            elif table:
                write_alignment(directory / name, table)
        written_names = sorted(path.name for path in directory.iterdir())
    write_json(manifest_path, {"state": sources_digest, "files": written_names})
