"""The options that describe the user's own features."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segment.io.files import make_recipe_relative

if TYPE_CHECKING:
    from segment.io.matrices import MatrixSource

DEFAULT_FRAME_OFFSET = 0.0125


@dataclass(frozen=True)
class FeatureOptions:
    """The values of --feats, --frame-shift and --frame-offset.

    Relative paths in `specifier` start at `base_directory`.
    """

    specifier: str
    base_directory: Path = Path()
    frame_shift: float | None = None
    frame_offset: float = DEFAULT_FRAME_OFFSET

    def open_source(self) -> "MatrixSource":
        """Return the matrices that `specifier` names."""
        from segment.io.matrices import MatrixSource

        return MatrixSource(self.specifier, self.base_directory)

    def get_state(self) -> dict[str, Any]:
        """Return all that the features depend on, for a cache key."""
        signatures = self.open_source().get_file_signatures()
        return {
            "--feats": self.specifier,
            "--frame-shift": self.frame_shift,
            "--frame-offset": self.frame_offset,
            "files": {
                make_recipe_relative(self.base_directory / name): signature
                for name, signature in signatures.items()
            },
        }
