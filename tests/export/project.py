"""An experiment of given tokens, which is exported, edited and imported without any training."""

from dataclasses import replace

from segment.core.intervals import Intervals
from segment.corpus.source_files import SourceFinder
from segment.decisions.editor import ReviewSession
from segment.decisions.records import RecordingLookup, list_recordings
from segment.decisions.review import CONFIRMED, Clustering, label_by_number
from segment.decisions.store import DecisionStore
from segment.export.importer import Importer
from segment.export.results import Results
from segment.export.writer import make_export_tasks
from segment.io.textgrid import read_textgrid
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.managed_directory import ManagedDirectory
from tests.decisions.helpers import list_tokens
from tests.export.helpers import make_data_directory
from tests.helpers import write_audio, write_textgrid

BOUNDARIES = {
    "a": [0.5, 0.8125, 1.2025, 1.6025, 2.0025, 2.4025, 2.8025, 3.2],
    "b": [0.3, 0.7225, 1.1325, 1.5425, 1.9525, 2.3625, 2.7725, 3.0],
}
CLASSES = {"a": [1, 2, 3, 1, 2, 12, 0], "b": [3, 1, 2, 3, 12, 0, 1]}
TOKENS = [
    (key, *BOUNDARIES[key][i : i + 2], number)
    for key, numbers in CLASSES.items()
    for i, number in enumerate(numbers)
]


class Project:
    """The recordings ann/a.wav and bea/b.wav in `corpus`, and a system "words" with `TOKENS`."""

    def __init__(self, directory, samples, **tables):
        self.corpus, self.layout = directory / "corpus", ExperimentLayout(directory / "exp")
        self.exports = self.layout.export_directory
        self.store = DecisionStore(directory / "decisions.sqlite")
        self.finder = SourceFinder(self.corpus)
        names = {"a": "ann/a.wav", "b": "bea/b.wav"}
        for name in names.values():
            write_audio(self.corpus / name, samples[:64000])
        self.data = make_data_directory(
            directory / "data",
            [(key, times[0], times[-1], "ann") for key, times in BOUNDARIES.items()],
            reco2name=names,
            reco2dur=dict.fromkeys(names, 4),
            wav_scp={key: self.corpus / name for key, name in names.items()},
            **tables,
        )
        self.sessions = {}
        self.set_tokens(TOKENS)

    def set_tokens(self, rows, system="words"):
        """Make (recording, start, end, class number) `rows` the clustering of `system`."""
        tokens = label_by_number(Intervals.from_rows((*row[:3], str(row[3])) for row in rows))
        clustering = Clustering(tokens.sort_rows(), RecordingLookup(list_recordings(self.data)))
        self.sessions[system] = ReviewSession(self.store, clustering)

    def open_editor(self):
        """Return the context of an editor, as for one action in the browser."""
        return self.sessions["words"].record_step("in the browser")

    def write_exports(self, spellings=None):
        reviews = {name: session.get_review() for name, session in self.sessions.items()}
        results = replace(
            Results.from_systems(self.data, {k: v.kept_tokens for k, v in reviews.items()}),
            spellings=spellings or {},
            entries={name: review.entries for name, review in reviews.items()},
            confirmed_tokens={
                name: review.tokens.select_rows(review.statuses == CONFIRMED)
                for name, review in reviews.items()
            },
        )
        with ManagedDirectory(self.exports).stage_files() as directory:
            for task in make_export_tasks(
                directory,
                results,
                {},
                finder=replace(self.finder),  # which has listed no files yet
                baseline_directory=self.layout.baseline_directory,
                decisions_id="".join(step.time for step in self.store.list_steps()[:1]),
            ):
                task()

    def make_importer(self):
        return Importer(self.layout, self.store, lambda name: self.sessions[name].clustering)

    def import_paths(self, *paths):
        """Import `paths`, and return the number of corrections of each kind in all of them."""
        counts = {}
        for result in self.make_importer().import_paths(paths):
            counts |= {kind: counts.get(kind, 0) + count for kind, count in result.counts.items()}
        return counts

    def list_changes(self):
        """Return the tokens that the decisions added to the clustering, and the spans that they took away."""
        session = self.sessions["words"]
        before = {(*row[:3], int(row[3])) for row in session.clustering.tokens.to_rows()}
        after = set(list_tokens(session))
        removed_spans = {row[:3] for row in before} - {row[:3] for row in after}
        return sorted(after - before, key=lambda row: row[:3]), sorted(removed_spans)


def read_labelled_tiers(path):
    """Return a TextGrid's [start, end, text] lists that have text, by tier name."""
    return {
        tier.name: [list(row) for row in tier.intervals if row[2]] for tier in read_textgrid(path)
    }


def relabel_textgrid(source, target, labels, encoding="utf-8"):
    """Save a TextGrid in the short format, with new `labels` by index among its last tier's tokens."""
    tiers = read_labelled_tiers(source)
    for index, text in labels.items():
        list(tiers.values())[-1][index][2] = text
    target.parent.mkdir(parents=True, exist_ok=True)
    write_textgrid(target, 4, tiers, encoding)
    return target
