"""The stage loop, which serves recipes, ``segment apply`` and Python alike."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from threading import Lock

from segment.core.errors import InputError
from segment.core.parallel import map_threads, measure_time, use_workers
from segment.core.progress import use_log_prefix
from segment.core.stages import STAGES, Stage
from segment.pipeline.graph import Node, ReviewConfig, System
from segment.pipeline.settings import LOCAL_LAUNCHER, Settings

log = logging.getLogger(__name__)


class BaseExperiment(ABC):
    """Some systems on one corpus. A subclass decides where their outputs are kept."""

    def __init__(self, systems: list[System], settings: Settings) -> None:
        self.systems, self.settings = systems, settings

    @abstractmethod
    def is_current(self, node: Node) -> bool:
        """Return whether the output of `node` exists and needs no recomputing."""

    @abstractmethod
    def open_output(self, node: Node, followers: Sequence[Node] = ()) -> Callable[[], None]:
        """Import and validate all that `node` needs, and return the function that computes it.

        That function also writes the shards of `followers`, which have been opened already.
        """

    @abstractmethod
    def commit_output(self, node: Node, seconds: dict[str, float]) -> None:
        """Make the computed output of `node` current. It took `seconds` of "wall" and "cpu" time."""

    @abstractmethod
    def finish_stage(self, stage: Stage) -> None:
        """Do what is due once all outputs of `stage` are current."""

    def list_nodes(self, stage: Stage) -> list[Node]:
        """Return the distinct nodes of `stage`."""
        nodes = (node for system in self.systems for node in system.nodes.values())
        return list({node.name: node for node in nodes if node.stage == stage}.values())

    def format_title(self, node: Node) -> str:
        """Return the systems that share `node` and its method, for the log."""
        names = [
            system.name
            for system in self.systems
            if any(each.name == node.name for each in system.nodes.values())
        ]
        return f"{', '.join(names)}: {node.config.method_name}"


def run_pipeline(experiment: BaseExperiment, *, first_stage: int, last_stage: int) -> None:
    """Compute the outputs that are not current, from `first_stage` to `last_stage` (1 to 6)."""
    for stage in STAGES[first_stage : last_stage + 1]:
        log.info("Stage %d: %s", stage.number, stage.title)
        for system in experiment.systems:
            if all(node.stage != stage for node in system.nodes.values()):
                log.info("%s: does not use this stage", system.name)
        nodes = experiment.list_nodes(stage)
        reviews = [node for node in nodes if isinstance(node.config, ReviewConfig)]
        _compute_nodes(experiment, [node for node in nodes if node not in reviews])
        for node in reviews:  # one at a time, as each holds all tokens of its system
            _compute_nodes(experiment, [node])
        experiment.finish_stage(stage)


def _compute_nodes(experiment: BaseExperiment, nodes: list[Node]) -> None:
    groups = _group_by_shared_work(_find_pending_nodes(experiment, nodes))
    is_local = experiment.settings.cmd == LOCAL_LAUNCHER
    with use_workers(experiment.settings.nj):
        # A launcher runs one job array at a time.
        for concurrent_groups in [groups] if is_local else [[group] for group in groups]:
            _compute_outputs(experiment, concurrent_groups)


def _find_pending_nodes(experiment: BaseExperiment, nodes: list[Node]) -> list[Node]:
    pending_nodes = []
    for node in nodes:
        title = experiment.format_title(node)
        if experiment.is_current(node):
            log.info("%s is up to date", title)
        elif all(map(experiment.is_current, node.inputs.values())):
            pending_nodes.append(node)
        else:
            raise InputError(f"{title} needs the stages before it; run them first")
    return pending_nodes


def _group_by_shared_work(nodes: list[Node]) -> list[list[Node]]:
    groups: dict[Hashable, list[Node]] = {}
    for node in nodes:
        groups.setdefault(node.config.get_shared_work_key() or node, []).append(node)
    return list(groups.values())


def _compute_outputs(experiment: BaseExperiment, groups: list[list[Node]]) -> None:
    """Compute `groups` concurrently, so that one uses the workers that another leaves idle.

    The first node of a group does the work of the others.
    """
    # Importing is not safe in several threads, so all outputs are opened first.
    computations: dict[Node, Callable[[], None]] = {}
    commit_lock = Lock()
    for leader, *followers in groups:
        computations |= {node: experiment.open_output(node) for node in followers}
        computations[leader] = experiment.open_output(leader, followers)

    def compute_group(nodes: list[Node]) -> None:
        for node in nodes:
            title = experiment.format_title(node)
            with use_log_prefix(title if len(groups) > 1 else ""):
                seconds = measure_time(computations.pop(node))
            with commit_lock:
                experiment.commit_output(node, seconds)
            log.info("%s took %.1f s", title, seconds["wall"])

    map_threads(compute_group, groups)
