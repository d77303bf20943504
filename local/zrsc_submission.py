"""Collect each system's class files for the official ZRSC tools, as a submission if complete.

usage: segment script local/zrsc_submission.py YEAR EXP "SYSTEMS" "LANGUAGES"

A system has one directory of results. It is EXP/submission/SYSTEM while it is a complete submission
to the tde17 benchmark, which needs all five languages of 2017, and EXP/classes/SYSTEM otherwise.
No benchmark accepts the corpora of 2015. The directory is renamed as a whole, so it keeps the
user's files and edits.

With empty LANGUAGES, this only removes the class files that a run of SYSTEMS may make stale.
"""

import datetime
import sys
from contextlib import suppress
from pathlib import Path

from segment.core.errors import InputError
from segment.io.classes import read_classes, write_classes
from segment.io.files import write_text
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.managed_directory import ManagedDirectory

TDE17_LANGUAGES = ("english", "french", "mandarin", "german", "wolof")
ALL_LANGUAGES = (*TDE17_LANGUAGES, "xitsonga")
RECORDINGS_WITHOUT_GOLD = {"s0103a", "s0466", "M01_N", "M03_O"}
"""Recordings in the published VAD files on which the official scorer fails."""
CLASSES_DIRECTORY_NAME = "classes"
SUBMISSION_DIRECTORY_NAME = "submission"

META_TEMPLATE = """\
benchmark_name: tde17
model_info:
  system_description: The system '{system_name}' of segment, trained on each language without labels
  train_set: Zero Resource Speech Challenge {year}
  gpu_budget: '0'
publication:
  author_label: Anonymous
  authors: Anonymous
  institution: Not given
  publication_year: {publication_year}
open_source: true
"""


class SystemResults:
    """One system's results over all languages of the challenge of `year`."""

    def __init__(self, year: str, experiment_directory: Path, system_name: str) -> None:
        self._year, self._system_name = year, system_name
        self._experiment_directory = experiment_directory
        self._files = ManagedDirectory(experiment_directory)
        self._classes_directory = experiment_directory / CLASSES_DIRECTORY_NAME / system_name
        self._submission_directory = experiment_directory / SUBMISSION_DIRECTORY_NAME / system_name

    def find_stale_languages(self) -> list[str]:
        """Return the languages that have a collected class file but no current output of stage 5."""
        directories = self._classes_directory, self._submission_directory
        return [
            language
            for language in ALL_LANGUAGES
            if any((directory / f"{language}.txt").exists() for directory in directories)
            and not self._get_source_path(language).exists()
        ]

    def remove_class_files(self, languages: list[str]) -> None:
        """Withdraw the submission, then delete the class files of `languages` and default metadata."""
        self._withdraw_submission()
        for language in languages:
            name = self._get_class_file_name(language)
            if (self._experiment_directory / name).exists():
                if not self._files.is_recorded(name) and self._get_source_path(language).exists():
                    self._write_class_file(language)  # records the file, if it is unedited
                self._files.remove_file(name)
        for path, default_text in self._get_default_metadata().items():
            if path.is_file() and path.read_bytes() == default_text.encode():
                path.unlink()
        _remove_if_empty(self._classes_directory, self._classes_directory.parent)

    def write_class_files(self, languages: list[str]) -> None:
        """Write the class files of `languages`, and make them a submission if tde17 accepts them."""
        directory = self._classes_directory
        for language in languages:
            self._write_class_file(language)
        missing_languages = [language for language in TDE17_LANGUAGES if language not in languages]
        if self._year != "2017":
            print(f"The class files for zerospeech-tde are in {directory}.")
        elif missing_languages:
            print(
                f"The class files for zerospeech-tde are in {directory}. "
                f"For a tde17 submission, add {' '.join(missing_languages)} to --languages."
            )
        else:
            self._publish_submission()

    def _write_class_file(self, language: str) -> None:
        fragments = read_classes(self._get_source_path(language))
        recordings = sorted(set(fragments.recording_names) - RECORDINGS_WITHOUT_GOLD)
        name = self._get_class_file_name(language)
        with self._files.replace_files([name]) as directory:
            (directory / name).parent.mkdir(parents=True)
            write_classes(directory / name, fragments.select_recordings(recordings))

    def _get_class_file_name(self, language: str) -> str:
        return f"{CLASSES_DIRECTORY_NAME}/{self._system_name}/{language}.txt"

    def _publish_submission(self) -> None:
        for path, default_text in self._get_default_metadata().items():
            if not path.exists():
                write_text(path, default_text)
        self._submission_directory.parent.mkdir(exist_ok=True)
        self._classes_directory.rename(self._submission_directory)
        _remove_if_empty(self._classes_directory.parent)
        print(f"The submission is {self._submission_directory}; put your names into its meta.yaml.")

    def _withdraw_submission(self) -> None:
        """Move the contents of the submission directory to the classes directory."""
        source, destination = self._submission_directory, self._classes_directory
        if not source.exists():
            return
        if destination.exists():  # as when an editor has saved meta.yaml to its old path
            for path in sorted(source.iterdir()):
                if (destination_path := destination / path.name).exists():
                    raise InputError(
                        f"both {path} and {destination_path} exist; delete one of them"
                    )
                path.rename(destination_path)
        else:
            destination.parent.mkdir(exist_ok=True)
            source.rename(destination)
        _remove_if_empty(source, source.parent)

    def _get_source_path(self, language: str) -> Path:
        layout = ExperimentLayout(self._experiment_directory / language)
        return layout.get_result_path(self._system_name, "clustering")

    def _get_default_metadata(self) -> dict[Path, str]:
        """Return the default text of each metadata file, by its path in the classes directory."""
        meta_text = META_TEMPLATE.format(
            system_name=self._system_name,
            year=self._year,
            publication_year=datetime.date.today().year,
        )
        return {
            self._classes_directory / "meta.yaml": meta_text,
            self._classes_directory / "params.yaml": "njobs: 1\n",
        }


def _remove_if_empty(*directories: Path) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


def main(year: str, experiment_path: str, systems: str, languages: str) -> None:
    """Replace the class files of `systems` by those of `languages`, and remove any that are stale."""
    experiment_directory, system_names = Path(experiment_path), systems.split()
    for name in system_names:
        results = SystemResults(year, experiment_directory, name)
        results.remove_class_files(list(ALL_LANGUAGES))
        if languages:
            results.write_class_files(languages.split())
    for parent_name in CLASSES_DIRECTORY_NAME, SUBMISSION_DIRECTORY_NAME:
        for path in sorted(experiment_directory.glob(f"{parent_name}/*/")):
            results = SystemResults(year, experiment_directory, path.name)
            if stale_languages := results.find_stale_languages():
                results.remove_class_files(stale_languages)


if __name__ == "__main__":
    main(*sys.argv[1:])
