"""An experiment directory: which outputs are current, why others are not, and committing new ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from segment.core.errors import InputError, format_truncated_list
from segment.core.stages import (
    SCORING_STAGE,
    USER_BOUNDARIES,
    USER_FEATURES,
    USER_TRANSCRIPTS,
    Stage,
)
from segment.io.files import write_json
from segment.io.signatures import get_directory_signatures, get_file_signature, track_file_contents
from segment.pipeline import store
from segment.pipeline.data_state import DataState
from segment.pipeline.graph import Node, ReviewConfig, System
from segment.pipeline.layout import CLASS_NAMES_NAME, ExperimentLayout
from segment.pipeline.links import adopt_unrecorded_results, synchronize_directory
from segment.pipeline.manifest import (
    MANIFEST_NAME,
    CacheKey,
    OutputManifest,
    describe_changes,
    find_integrity_error,
    read_manifest,
)
from segment.pipeline.plugins import compute_plugin_digests
from segment.pipeline.runner import BaseExperiment
from segment.pipeline.scores import open_scoring, write_score_table
from segment.pipeline.settings import Settings
from segment.pipeline.snapshot import DecisionSnapshot
from segment.pipeline.systems import resolve_systems

if TYPE_CHECKING:
    from segment.core.transcripts import TranscriptSpan
    from segment.decisions.review import Review
    from segment.io.datadir import DataDir
    from segment.pipeline.review_output import ReviewInput
    from segment.spelling.tables import Spellings

DECISIONS_KEY = "decisions"
"""The entry of a cache key for the digest of the decisions that an output depends on."""


class Experiment(BaseExperiment):
    """The `systems`, by default those of `settings`, on `data_directory`, with outputs in `path`.

    Algorithms are imported only when an output is opened, so a run with nothing to do is quick.
    """

    def __init__(
        self,
        data_directory: Path,
        path: Path,
        settings: Settings,
        systems: list[System] | None = None,
    ) -> None:
        self.data_state, self.layout = DataState(data_directory), ExperimentLayout(path)
        systems = systems or resolve_systems(settings, has_audio=self.data_state.has_audio)
        if settings.decisions.review_digest:
            systems = [system.add_review() for system in systems]
        super().__init__(systems, settings)
        self._valid_manifests: dict[str, OutputManifest | None] = {}
        self.transcript_notes: list[str] = []
        self._external_states: dict[str, CacheKey] = {}

    @cached_property
    def data(self) -> "DataDir":
        """The data directory, read once."""
        from segment.io.datadir import DataDir

        return DataDir.read(self.data_state.path)

    @cached_property
    def transcripts(self) -> "list[TranscriptSpan]":
        """The spans of --transcripts and those that were typed as decisions, read once."""
        transcripts = []
        if self.settings.transcripts:
            from segment.corpus.transcripts import read_transcripts

            corpus_directory = Path(self.data_state.manifest.cache_key["the corpus"])
            transcripts = read_transcripts(
                self.settings.transcripts, self.data, corpus_directory, self.transcript_notes
            )
        if not self.training_decisions.transcript_digest:
            return transcripts
        from segment.pipeline.decided_transcripts import add_typed_transcripts

        return add_typed_transcripts(transcripts, self.training_decisions, self.data)

    @property
    def training_decisions(self) -> DecisionSnapshot:
        """The decisions whose text a method may learn from, and whose transcripts are not scored."""
        return self.settings.decisions

    def read_training_transcripts(self) -> "list[TranscriptSpan]":
        """Return `transcripts`, and the confirmed tokens of named words."""
        if not self.training_decisions.text_digest:
            return self.transcripts
        from segment.pipeline.decided_transcripts import add_confirmed_words

        if spans := add_confirmed_words(self.transcripts, self.training_decisions, self.data):
            return spans
        raise InputError(
            "the decisions have no words for any recording of this corpus; type a transcript, "
            "confirm tokens of a named word, or give --transcripts"
        )

    def read_review(self, nodes: Mapping[str, Node]) -> "Review | None":
        """Return the tokens of the finished ``nodes["review"]``, if there is such a node."""
        if "review" not in nodes:
            return None
        from segment.pipeline.reviews import open_clustering

        found, reviewed = (
            self.get_output_directory(nodes[role]) for role in ("clustering", "review")
        )
        clustering = open_clustering(self.data, found, reviewed)
        return clustering.apply_decisions(self.settings.decisions.state)

    def describe_unused_decisions(self) -> list[str]:
        """Return a message if decisions are about recordings that are neither here nor applied."""
        from segment.pipeline.reviews import describe_missing_recordings

        return describe_missing_recordings(self.settings.decisions.state, self.layout, self.data)

    def open_trained_input(self, clustering: Node) -> "ReviewInput | None":
        """Open the result of the model of `clustering` on its training corpus, if that is another."""
        return None

    def read_spellings(self, node: Node, review: "Review | None" = None) -> "Spellings | None":
        """Read the spellings of the clustering `node` after `review`, if its method makes any."""
        if not node.config.spells_tokens:
            return None
        from segment.pipeline.archives import ArchiveOutput
        from segment.spelling.tables import Spellings

        output = ArchiveOutput(self.get_output_directory(node), self.data)
        spellings = Spellings.read(output, self.data)
        return spellings.apply_review(review) if review else spellings

    def omit_decisions(self) -> "Experiment":
        """Return the same systems without decisions, for reading. Their scoring may not be current."""
        settings = replace(self.settings, decisions=DecisionSnapshot())
        systems = [system.remove_review() for system in self.systems]
        return Experiment(self.data_state.path, self.layout.path, settings, systems)

    def get_output_directory(self, node: Node) -> Path:
        """Return the directory of the output of `node`."""
        return self.layout.get_output_directory(node.name)

    def make_cache_key(self, node: Node) -> CacheKey:
        """Return all that the output of `node` depends on."""
        if node.name not in self._external_states:
            with track_file_contents(self.layout.input_record_path):
                state = self._get_external_state(node)
            self._external_states[node.name] = state | self._get_decision_state(node)
        return {
            "method": node.config.method_name,
            "version": node.config.version,
            "options": node.config.get_recorded_options(),
            "--seed": node.seed,
            "data": self.data_state.content_digests,
            "inputs": {role: self._get_input_state(each) for role, each in node.inputs.items()},
        } | self._external_states[node.name]

    def make_derived_cache_key(self, options: CacheKey, nodes: Iterable[Node]) -> CacheKey:
        """Return the cache key of a report or study with `options`, made from `nodes` and the gold."""
        return {
            "options": options,
            "data": self.data_state.content_digests,
            "inputs": {node.name: self._get_input_state(node) for node in nodes},
            "files": self.data_state.gold_digests,
        }

    def get_valid_manifest(self, node: Node) -> OutputManifest | None:
        """Return the manifest of `node`, if its output is complete and has today's cache key."""
        if node.name not in self._valid_manifests:
            directory = self.get_output_directory(node)
            manifest = read_manifest(directory)
            is_valid = (
                manifest
                and manifest.cache_key == self.make_cache_key(node)
                and not find_integrity_error(directory, manifest)
            )
            self._valid_manifests[node.name] = manifest if is_valid else None
        return self._valid_manifests[node.name]

    def is_current(self, node: Node) -> bool:
        return self.get_valid_manifest(node) is not None

    def find_stale_reason(self, system: System, role: str) -> str | None:
        """Say why a system's output is not current, or return None if it was never finished."""
        node = system.nodes[role]
        for directory in (
            self.get_output_directory(node),
            self.layout.get_role_link(system.name, role),
        ):
            if not (manifest := read_manifest(directory)):
                if (directory / MANIFEST_NAME).exists():
                    return f"{directory / MANIFEST_NAME} is corrupt"
                continue
            old_key, new_key = dict(manifest.cache_key), self.make_cache_key(node)
            has_new_inputs = old_key.pop("inputs") != new_key.pop("inputs")
            reasons = self.data_state.describe_changes(old_key)
            del old_key["data"], new_key["data"]
            if old_key.pop(DECISIONS_KEY, None) != new_key.pop(DECISIONS_KEY, None):
                reasons.append("the decisions have changed")
            if old_key["method"] != new_key["method"]:
                old_key, new_key = {"method": old_key["method"]}, {"method": new_key["method"]}
            section_name = "cut_" * (role == "cut_feats") + node.stage.name
            reasons += describe_changes(old_key, new_key, f"{section_name}.")
            return (
                format_truncated_list(reasons)
                or find_integrity_error(directory, manifest)
                or ("an earlier stage changed" if has_new_inputs else None)
            )
        return "the decisions have not been applied" if role == "review" else None

    def open_output(self, node: Node, followers: Sequence[Node] = ()) -> Callable[[], None]:
        directory, cache_key = self.get_output_directory(node), self.make_cache_key(node)
        staging_directory = store.open_staging_directory(directory, cache_key)
        if node.stage == SCORING_STAGE:
            return self.open_scoring(node.inputs, staging_directory)
        if isinstance(node.config, ReviewConfig):
            from segment.pipeline.review_output import ReviewInput, write_review

            clustering, state = node.inputs["clustering"], self.settings.decisions.state
            target = ReviewInput(self.layout, clustering.name, self.data, state)
            trained = self.open_trained_input(clustering)
            return partial(write_review, staging_directory, target, trained)
        from segment.pipeline.staging import open_method_output

        try:
            return open_method_output(
                node,
                followers,
                cache_key,
                self.layout,
                self.data,
                self.settings,
                self.read_training_transcripts,
            )
        except InputError:
            store.delete_staging_directory(directory)
            raise

    def open_scoring(self, nodes: Mapping[str, Node], directory: Path) -> Callable[[], None]:
        """Return the function that scores the review in `nodes`, or else the clustering, into `directory`."""
        clustering = nodes["clustering"]
        review = self.read_review(nodes) if clustering.config.spells_tokens else None
        return open_scoring(
            self.data,
            self.get_output_directory(nodes.get("review", clustering)),
            directory,
            self.transcripts,
            self.read_spellings(clustering, review),
        )

    def commit_output(self, node: Node, seconds: dict[str, float]) -> None:
        store.commit_output(self.get_output_directory(node), self.make_cache_key(node))
        self._valid_manifests.clear()
        self.synchronize_links()
        self.layout.log_directory.mkdir(exist_ok=True)
        write_json(self.layout.times_path, self.layout.read_times() | {node.name: seconds})

    def delete_outputs(self, nodes: Iterable[Node]) -> None:
        """Delete the outputs of `nodes`, so that they are computed again."""
        adopt_unrecorded_results(self.layout)
        for node in nodes:
            store.delete_output(self.get_output_directory(node))
        self._valid_manifests.clear()

    def finish_stage(self, stage: Stage) -> None:
        self.synchronize_links()
        if stage == SCORING_STAGE:
            names = [system.name for system in self.systems]
            reviewed_names = [each.name for each in self.systems if self._is_reviewed(each)]
            write_score_table(self.layout, self.data_state.path, names, reviewed_names)

    def synchronize_links(self) -> None:
        """Link each system to its current outputs and to no others, and delete unused outputs."""
        synchronize_directory(self.layout, self.data_state, self.systems, self.is_current)

    def _is_reviewed(self, system: System) -> bool:
        """Return whether any decision is about the kind of unit that the finished `system` finds."""
        node = system.nodes.get("review")
        return bool(node and (self.get_output_directory(node) / CLASS_NAMES_NAME).exists())

    def _get_decision_state(self, node: Node) -> CacheKey:
        """Return the digest of the decisions that `node` reads; nothing if there are none."""
        digest = None
        if isinstance(node.config, ReviewConfig):
            digest = self.settings.decisions.review_digest
        elif node.stage == SCORING_STAGE:
            digest = self.training_decisions.transcript_digest
        elif USER_TRANSCRIPTS in node.config.get_input_names():
            digest = self.training_decisions.text_digest
        return {DECISIONS_KEY: digest} if digest else {}

    def _get_input_state(self, node: Node) -> list[str | None]:
        manifest = self.get_valid_manifest(node)
        return [node.name, manifest.digest if manifest else None]

    def _get_external_state(self, node: Node) -> CacheKey:
        """Return the state of the files that `node` reads besides the outputs and the audio."""
        config, settings = node.config, self.settings
        if node.stage == SCORING_STAGE:
            state = settings.transcripts.get_state() if settings.transcripts else {}
            return state | {"files": state.get("files", {}) | self.data_state.gold_digests}
        if USER_FEATURES in config.get_input_names() and settings.feats:
            return settings.feats.get_state()
        if USER_BOUNDARIES in config.get_input_names() and (path := settings.boundaries):
            from segment.corpus.user_boundaries import list_boundary_files

            signatures = {str(file): get_file_signature(file) for file in list_boundary_files(path)}
            return {"--boundaries": str(path), "files": signatures}
        signatures = compute_plugin_digests(type(config))
        if directory := config.get_resource_directory():
            signatures |= get_directory_signatures(directory)
        state = {"files": signatures} if signatures else {}
        if USER_TRANSCRIPTS in config.get_input_names() and settings.transcripts:
            state = settings.transcripts.get_state()
            state["files"] |= signatures
        if not config.loads_resources:
            return state
        # An experiment stays current on a machine that has never downloaded its model.
        manifest = read_manifest(self.get_output_directory(node))
        revision = (
            config.find_resource_revision(download=False)
            or (manifest and manifest.cache_key.get("revision"))
            or config.find_resource_revision(download=True)
        )
        return state | ({"revision": revision} if revision else {})
