"""The options --transcripts and --transcript-tiers, and the files that they name.

Every command loads this module, so what needs NumPy is imported on demand.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segment.core.errors import InputError
from segment.io.files import list_files
from segment.io.signatures import get_file_signature

ANNOTATION_SUFFIXES = (".eaf", ".textgrid")
_FILE_SUFFIXES = (*ANNOTATION_SUFFIXES, ".txt", ".lab")
_GOLD_SUFFIXES = (".phn", ".wrd", ".ctm")


@dataclass(frozen=True)
class TranscriptOptions:
    """A table, one file or a directory, and the tiers to read, if the user chose them."""

    path: Path
    tiers: str | None = None

    @property
    def table_path(self) -> Path | None:
        """The table, which in a Kaldi data directory is ``text``; None if there is a file per recording."""
        if self.path.is_dir():
            return path if (path := self.path / "text").is_file() and not self.tiers else None
        return None if _get_suffix(self.path.name) in (*ANNOTATION_SUFFIXES, ".lab") else self.path

    def list_files(self) -> tuple[Path, list[str]]:
        """Return a directory, and the names in it of the files that may hold transcripts."""
        from segment.corpus.index import RECIPE_MARKER

        if not self.path.exists():
            raise InputError(
                f"--transcripts {self.path} does not exist; correct it, or use --unset transcripts"
            )
        if not self.path.is_dir() and _get_suffix(self.path.name) in _GOLD_SUFFIXES:
            raise InputError(
                f"--transcripts {self.path} is named as gold, which only scoring reads; copy the lines to "
                "learn from into a .txt file"
            )
        if path := self.table_path or (self.path.is_file() and self.path):
            return path.parent, [path.name]
        return self.path, [
            name
            for name in list_files(self.path, skip_marker=RECIPE_MARKER)
            if name.lower().endswith(_FILE_SUFFIXES) and _get_suffix(name) not in _GOLD_SUFFIXES
        ]

    def get_state(self) -> dict[str, Any]:
        """Return the part of a cache key that changes with the transcripts."""
        root, names = self.list_files()
        names += ["segments"] * (root / "segments").is_file()
        return {
            "--transcripts": str(self.path),
            "--transcript-tiers": self.tiers,
            "files": {str(root / name): get_file_signature(root / name) for name in names},
        }


def _get_suffix(name: str) -> str:
    from segment.corpus.index import strip_text_suffixes

    return os.path.splitext(strip_text_suffixes(name))[1].lower()
