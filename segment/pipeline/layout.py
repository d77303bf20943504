"""Where everything lies in an experiment directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from segment.core.errors import InputError
from segment.core.stages import ROLE_STAGES, STAGES
from segment.io.files import has_fields, read_json
from segment.pipeline.manifest import MANIFEST_NAME

DEFAULT_EXPERIMENT = Path("exp")
MODEL_NAME = "model.npz"
LOCK_NAME = ".lock"
"""The file that marks an experiment directory, which may lie inside another."""
OPTIONS_NAME = "options.json"
SNAPSHOT_NAME = ".decisions.json"
INPUT_RECORD_NAME = ".inputs.json"
RESULT_NAMES = {"clustering": "classes.txt", "review": "classes.txt", "scoring": "scores.json"}
"""The file that is copied into a system's directory from the last of these roles that it has."""
CLASS_NAMES_NAME = "names.csv"
"""The table of a review output. It exists if any decision is about the system's kind of unit."""
RESERVED_NAMES = (
    *("corpus", "data", "export", "log", "model"),
    *("report", "search", "shared", "studies", "submission"),
)
"""The subdirectories that are not systems."""
_OUTPUT_PATTERN = "*-" + 8 * "[0-9a-f]" + "*"


@contextmanager
def use_recipe_directory(directory: Path) -> Iterator[None]:
    """Make `directory`, at which the relative paths in a recipe's files start, the working directory."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory; give that of a recipe that has been run")
    previous_directory = os.getcwd()
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(previous_directory)


@dataclass(frozen=True)
class ExperimentLayout:
    """Each output lies once in ``shared/STAGE/METHOD-HASH``, and ``SYSTEM/ROLE`` links to it."""

    path: Path

    @classmethod
    def find_in(cls, directory: Path, name: str | None = None) -> "ExperimentLayout":
        """Return the experiment `name` of the recipe `directory`.

        Without `name`, that is ``exp``, unless `directory` is an experiment directory itself.
        """
        is_experiment = name is None and not (directory / DEFAULT_EXPERIMENT).is_dir()
        if is_experiment and (layout := cls(directory)).shared_directory.is_dir():
            return layout
        return cls(directory / (name or DEFAULT_EXPERIMENT))

    @property
    def shared_directory(self) -> Path:
        """The outputs of stages 1 to 6."""
        return self.path / "shared"

    @property
    def studies_directory(self) -> Path:
        """The results of the papers' experiments."""
        return self.path / "studies"

    @property
    def report_directory(self) -> Path:
        """The HTML report."""
        return self.path / "report"

    @property
    def export_directory(self) -> Path:
        """The exports."""
        return self.path / "export"

    @property
    def baseline_directory(self) -> Path:
        """The tiers of past exports, with which an edited file is compared."""
        return self.path / ".exported"

    @property
    def search_directory(self) -> Path:
        """The indexes of ``segment search``."""
        return self.path / "search"

    @property
    def log_directory(self) -> Path:
        """The logs of steps and jobs."""
        return self.path / "log"

    @property
    def times_path(self) -> Path:
        """The seconds that each output took. They lie with the logs, as they vary between runs."""
        return self.log_directory / "times.json"

    @property
    def score_table_path(self) -> Path:
        """The table of all systems' scores."""
        return self.path / "scores.txt"

    @property
    def options_path(self) -> Path:
        """The remembered options."""
        return self.path / OPTIONS_NAME

    @property
    def data_pointer_path(self) -> Path:
        """The file that holds the path of the data directory, relative to `path`."""
        return self.path / ".data"

    @property
    def snapshot_path(self) -> Path:
        """The decisions that the current run uses."""
        return self.path / SNAPSHOT_NAME

    @property
    def applied_directory(self) -> Path:
        """The records of the corpora that ``segment apply`` has labelled with this experiment."""
        return self.path / ".applied"

    @property
    def input_record_path(self) -> Path:
        """The record of `track_file_contents` for --feats, --boundaries and models' directories."""
        return self.path / INPUT_RECORD_NAME

    @property
    def lock_path(self) -> Path:
        """The file that a run locks."""
        return self.path / LOCK_NAME

    @property
    def default_data_directory(self) -> Path:
        """Where a recipe prepares this experiment's data, relative to the recipe as `path` is."""
        return Path("data") if self.path == DEFAULT_EXPERIMENT else self.path / "data"

    def find_data_directory(self) -> Path:
        """Return the data directory of the experiment's last run, or else where a recipe puts it."""
        if self.data_pointer_path.is_file():
            relative_path = os.fsdecode(self.data_pointer_path.read_bytes().replace(b"\0", b""))
            if ((path := (self.path / relative_path).resolve()) / MANIFEST_NAME).exists():
                return path
        has_own_data = (self.path / "data" / MANIFEST_NAME).exists()
        return (self.path if has_own_data else self.path.parent) / "data"

    def read_times(self) -> dict[str, dict[str, float]]:
        """Return the "wall" and "cpu" seconds that each output took, by its name."""
        times = read_json(self.times_path) or {}
        return {
            name: each for name, each in times.items() if has_fields(each, wall=float, cpu=float)
        }

    def get_output_directory(self, output_name: str) -> Path:
        """Return the directory of the output that `Node.name` calls `output_name`."""
        return self.shared_directory / output_name

    def get_role_link(self, system_name: str, role: str) -> Path:
        """Return the link to a system's output."""
        return self.path / system_name / role

    def get_result_name(self, system_name: str, role: str) -> str:
        """Return `get_result_path` relative to `path`."""
        return f"{system_name}/{RESULT_NAMES[role]}"

    def get_result_path(self, system_name: str, role: str) -> Path:
        """Return a system's copy of the file in `RESULT_NAMES`."""
        return self.path / self.get_result_name(system_name, role)

    def get_model_copy_path(self, output_name: str) -> Path:
        """Return where ``segment apply`` keeps the trained model of an output."""
        return self.path / "model" / f"{output_name}.npz"

    def get_job_log_directory(self, output_name: str, task_name: str) -> Path:
        """Return the directory for the logs of one job array."""
        return self.log_directory / "jobs" / f"{output_name.replace('/', '-')}-{task_name}"

    def resolve_output_name(self, system_name: str, role: str) -> str:
        """Return the name of the output to which a system's `role` links."""
        return "/".join(self.get_role_link(system_name, role).resolve().parts[-2:])

    def list_role_links(self) -> list[Path]:
        """Return the links of all systems, whether or not they are in the current run."""
        links = (link for role in ROLE_STAGES for link in self.path.glob(f"*/{role}"))
        return [link for link in links if link.is_symlink()]

    def list_output_directories(self) -> list[Path]:
        """Return all output and staging directories under ``shared``."""
        patterns = (f"{stage.name}/{_OUTPUT_PATTERN}" for stage in STAGES)
        return [path for pattern in patterns for path in self.shared_directory.glob(pattern)]

    def list_trained_systems(self) -> list[str]:
        """Return the names of the systems that have finished stage 5."""
        return sorted(path.parts[-3] for path in self.path.glob(f"*/clustering/{MANIFEST_NAME}"))

    def list_own_directories(self) -> list[Path]:
        """Return `path` and its subdirectories, except those that are other experiments."""
        subdirectories = (path for path in self.path.glob("*/") if not (path / LOCK_NAME).exists())
        return [self.path, *subdirectories]
