"""What later stages know about a data directory without parsing it, to detect changes."""

from functools import cached_property
from pathlib import Path

from segment.core.errors import InputError
from segment.io.files import compute_digest, compute_file_digest
from segment.io.signatures import get_file_signature, track_file_contents
from segment.pipeline.layout import INPUT_RECORD_NAME
from segment.pipeline.manifest import MANIFEST_NAME, CacheKey, OutputManifest, read_manifest

GOLD_RECORD_NAME = "gold.json"
"""Records which files the gold came from, and how many recordings each tier covers."""
GOLD_NOTE_NAME = "gold.md"
"""The file of a corpus that says where its gold comes from."""
UNREADABLE_PREFIX = "unreadable:"
"""Starts the reason in ``skipped`` of a recording that could not be decoded."""
SOURCE_AUDIO_KEY = "in place"
"""The entry of stage 0's cache key for the audio that later stages read from the corpus itself."""


class DataState:
    """The parts of the data directory `path` that enter the cache keys of later stages."""

    def __init__(self, path: Path) -> None:
        if (manifest := read_manifest(path)) is None:
            if (path / MANIFEST_NAME).exists():
                raise InputError(f"{path / MANIFEST_NAME} is corrupt; run stage 0 again")
            raise InputError(
                f"stage 0 has not been run for {path}; run steps/prepare_data.sh first"
            )
        self.path, self.manifest = path, manifest

    @property
    def has_audio(self) -> bool:
        """Whether the corpus has audio, and not only features."""
        return (self.path / "wav.scp").exists()

    @property
    def gold_note_path(self) -> Path:
        """The corpus's `GOLD_NOTE_NAME`, which need not exist."""
        return Path(self.manifest.cache_key["the corpus"], GOLD_NOTE_NAME)

    @cached_property
    def content_digests(self) -> dict[str, str]:
        """Digests of the utterances, speakers and audio. The user's edits to the tables count."""
        names = ["segments", "utt2parent", *["pauses"] * (self.path / "pauses").exists()]
        utterance_digests = (compute_file_digest(self.path / name) for name in names)
        return {
            "the utterance list": compute_digest(*utterance_digests),
            "the speakers": compute_file_digest(self.path / "utt2spk"),
            "the audio": self.manifest.digest,
        }

    @cached_property
    def gold_digests(self) -> dict[str, str]:
        """The digest of each gold file."""
        speaker_names = sorted(path.name for path in self.path.glob("gold.???.spk"))
        names = "gold.phn", "gold.wrd", *speaker_names
        return {name: compute_file_digest(self.path / name) for name in names}

    def describe_changes(self, cache_key: CacheKey) -> list[str]:
        """Say which of the `content_digests` differ from those in an output's `cache_key`."""
        digests = self.content_digests
        return [
            f"{name} changed" for name in digests if cache_key["data"].get(name) != digests[name]
        ]

    def validate_audio(self) -> None:
        """Refuse recordings that have changed since stage 0 read them."""
        with track_file_contents(self.path / INPUT_RECORD_NAME, read_only=True):
            change = find_audio_change(self.path, self.manifest)
        if change:
            raise InputError(f"{change} since stage 0; run that stage again")


def find_audio_change(data_directory: Path, manifest: OutputManifest) -> str | None:
    """Describe a change, since stage 0, to wav.scp or to a recording that is read in place."""
    state, script_path = manifest.cache_key.get(SOURCE_AUDIO_KEY, {}), data_directory / "wav.scp"
    if state.get("wav.scp") != compute_file_digest(script_path):
        return f"{script_path} has changed"
    for path, signature in state.get("files", {}).items():
        if get_file_signature(path) != signature:
            return f"{path} has changed"
    return None
