"""Planning a run: validating it, announcing what is stale, and discarding what is to be redone."""

import logging

from segment.core.errors import InputError
from segment.core.parallel import use_workers
from segment.core.stages import (
    FEATURES_STAGE,
    SCORING_STAGE,
    STAGES,
    USER_INPUT_OPTIONS,
    USER_TRANSCRIPTS,
)
from segment.pipeline.experiment import Experiment
from segment.pipeline.graph import Node
from segment.pipeline.systems import find_unused_overrides

log = logging.getLogger(__name__)


def plan_run(experiment: Experiment, *, first_stage: int, last_stage: int, redo: bool) -> int:
    """Prepare to run `first_stage` to `last_stage`, and return the first of them that has work.

    Earlier stages must be current. With `redo`, the finished outputs of these stages are deleted.
    Nothing is changed until every check has passed.
    """
    settings = experiment.settings
    messages = [f"{system.name}: {note}" for system in experiment.systems for note in system.notes]
    messages += describe_stale_outputs(experiment, first_stage)
    stages = STAGES[max(first_stage, FEATURES_STAGE.number) : last_stage + 1]
    nodes = [node for stage in stages for node in experiment.list_nodes(stage)]
    pending_nodes = [node for node in nodes if redo or not experiment.is_current(node)]
    if any(node.stage == FEATURES_STAGE for node in pending_nodes):
        experiment.data_state.validate_audio()
    with use_workers(settings.nj):
        for node in filter(_reads_user_files, pending_nodes):
            experiment.open_output(node)
    if pending_nodes and settings.decisions.decisions:
        messages += experiment.describe_unused_decisions()
    if pending_nodes and settings.transcripts and experiment.transcripts:
        messages += experiment.transcript_notes
        if not any(
            USER_TRANSCRIPTS in each.nodes["clustering"].config.get_input_names()
            for each in experiment.systems
        ):
            messages.append(
                "none of these systems learns from --transcripts; words-semisupervised does"
            )
    if settings.overrides:
        for key in find_unused_overrides(settings, has_audio=experiment.data_state.has_audio):
            messages.append(f"the remembered --set {key} applies to none of these systems")
    for message in messages:
        log.info("%s", message)
    if redo:
        experiment.delete_outputs(reversed(nodes))
    experiment.synchronize_links()
    for stage in stages:
        stage_nodes = experiment.list_nodes(stage)
        if stage >= SCORING_STAGE or not all(map(experiment.is_current, stage_nodes)):
            return stage.number
        state = "up to date" if stage_nodes else "not used"
        log.info("Stage %d: %s is %s", stage.number, stage.title, state)
    return last_stage + 1


def describe_stale_outputs(experiment: Experiment, first_stage: int) -> list[str]:
    """Say why each output with current inputs is stale, refusing any before `first_stage`."""
    messages = []
    for system in experiment.systems:
        for role, node in system.nodes.items():
            if experiment.is_current(node):
                continue
            stale_reason, (number, _, title) = (
                experiment.find_stale_reason(system, role),
                node.stage,
            )
            if number < first_stage:
                state = (
                    f"is stale: {stale_reason}"
                    if stale_reason
                    else "has not been run with these options"
                )
                has_stage_option = experiment.settings.stage is not None
                hint = (
                    f"use --stage {number}, or leave out --stage"
                    if has_stage_option
                    else "run it first"
                )
                raise InputError(f"stage {number} ({title}) of {system.name} {state}; {hint}")
            if stale_reason and all(map(experiment.is_current, node.inputs.values())):
                messages.append(f"{system.name}: stage {number} is stale, because {stale_reason}")
    return messages


def _reads_user_files(node: Node) -> bool:
    """Return whether opening `node` validates something that the user supplied."""
    input_names = node.config.get_input_names()
    return node.config.loads_resources or any(name in USER_INPUT_OPTIONS for name in input_names)
