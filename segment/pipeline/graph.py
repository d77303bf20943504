"""A system as a graph of outputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from segment.core.config import MethodConfig
from segment.core.stages import CLUSTERING_STAGE, ROLE_STAGES, Stage
from segment.io.files import compute_digest
from segment.scoring.config import ScoringConfig


@dataclass(frozen=True)
class ReviewConfig(MethodConfig):
    """Applying the user's decisions to a clustering. No system file can choose or configure it."""

    stage = CLUSTERING_STAGE
    method_name = "review"
    uses_seed = False

    def get_input_names(self) -> tuple[str, ...]:
        return ("clustering",)


@dataclass(frozen=True, eq=False)
class Node:
    """One output: a configured method applied to the earlier outputs in `inputs`.

    `seed` is None if the method does not use it.
    """

    config: MethodConfig
    seed: int | None = None
    inputs: dict[str, Node] = field(default_factory=dict)

    @property
    def stage(self) -> Stage:
        """The stage that computes the output."""
        return self.config.stage

    @cached_property
    def name(self) -> str:
        """The output's path in the store. Systems that agree up to this node share the output."""
        input_names = {role: node.name for role, node in self.inputs.items()}
        digest = compute_digest(repr((self.config.get_recorded_options(), self.seed, input_names)))
        return f"{self.stage.name}/{self.config.method_name}-{digest[:8]}"

    def iterate_ancestors(self) -> Iterator[Node]:
        """Yield this node and all that it depends on; a node that is read twice comes twice."""
        yield self
        for node in self.inputs.values():
            yield from node.iterate_ancestors()


@dataclass(frozen=True)
class System:
    """A named system's `nodes` by role in dependency order, and `notes` for the log."""

    name: str
    nodes: dict[str, Node]
    notes: tuple[str, ...] = ()

    @classmethod
    def from_nodes(cls, name: str, nodes: dict[str, Node], notes: tuple[str, ...] = ()) -> System:
        """Order the `nodes` of stages 1 to 5, and add the scoring of their clustering."""
        inputs = {role: node for role, node in nodes.items() if node.stage == CLUSTERING_STAGE}
        nodes = nodes | {"scoring": Node(ScoringConfig(), None, inputs)}
        return cls(name, {role: nodes[role] for role in ROLE_STAGES if role in nodes}, notes)

    def add_review(self) -> System:
        """Return this system with decisions applied to its clustering before it is scored."""
        review = Node(ReviewConfig(), None, {"clustering": self.nodes["clustering"]})
        return self.from_nodes(self.name, self.nodes | {"review": review}, self.notes)

    def remove_review(self) -> System:
        """Invert `add_review`."""
        nodes = {role: node for role, node in self.nodes.items() if role != "review"}
        return self.from_nodes(self.name, nodes, self.notes)

    @cached_property
    def all_nodes(self) -> list[Node]:
        """The distinct nodes by stage, including those of another system that it depends on."""
        nodes = {node.name: node for node in self.nodes["scoring"].iterate_ancestors()}
        return sorted(nodes.values(), key=lambda node: node.stage)
