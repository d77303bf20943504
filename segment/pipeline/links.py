"""Keeping an experiment directory consistent: each system's links, and no unused or stale output."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from segment.core.stages import ROLE_STAGES
from segment.io.files import compute_file_digest, write_bytes
from segment.pipeline import store
from segment.pipeline.data_state import DataState
from segment.pipeline.graph import Node, System
from segment.pipeline.layout import RESULT_NAMES, ExperimentLayout
from segment.pipeline.managed_directory import ManagedDirectory, set_aside_file
from segment.pipeline.manifest import read_manifest

log = logging.getLogger(__name__)

_COPY_SECONDS = 0.2  # by which copying an experiment may reorder its files' modification times


def synchronize_directory(
    layout: ExperimentLayout,
    data_state: DataState,
    systems: list[System],
    is_current: Callable[[Node], bool],
) -> None:
    """Link each of `systems` to its current outputs and to no others, and delete what is unused.

    A system outside the run keeps its outputs for as long as their inputs are unchanged.
    """
    adopt_unrecorded_results(layout)
    copies = ManagedDirectory(layout.path)
    data_path = os.path.relpath(data_state.path.resolve(), layout.path.resolve())
    write_bytes(layout.data_pointer_path, os.fsencode(data_path))
    for system in systems:
        outputs = {
            role: layout.get_output_directory(node.name)
            for role, node in system.nodes.items()
            if is_current(node)
        }
        _link_outputs(layout, system, outputs)
        for directory in outputs.values():
            store.clean_output(directory)
    required_names = {node.name for system in systems for node in system.all_nodes}

    def is_outdated(directory: Path, *, uses_gold: bool) -> bool:
        if not (manifest := read_manifest(directory)):
            return False
        for name, digest in manifest.cache_key["inputs"].values():
            # An input that is only being computed again will come out the same.
            current = read_manifest(layout.get_output_directory(name))
            if current.digest != digest if current else name not in required_names:
                return True
        return manifest.cache_key["data"] != data_state.content_digests or (
            uses_gold and manifest.cache_key["files"] != data_state.gold_digests
        )

    linked_systems = {link.parent.name for link in layout.list_role_links()}
    for system_name in linked_systems - {system.name for system in systems}:
        is_stale = False
        for role in ROLE_STAGES:
            link = layout.get_role_link(system_name, role)
            is_stale = is_stale or is_outdated(link, uses_gold=role == "scoring")
            if is_stale and link.is_symlink():
                log.info(
                    "%s: the inputs of its %s have changed, so it is removed", system_name, role
                )
                if role in RESULT_NAMES:
                    copies.remove_file(layout.get_result_name(system_name, role))
                _unlink_role(layout, system_name, role)
    _prune_outputs(layout, required_names)
    for directory in layout.studies_directory.glob("*"):
        if is_outdated(directory, uses_gold=True):
            store.delete_output(directory)
    store.remove_temporary_files(*layout.list_own_directories())
    if not all(is_current(system.nodes["scoring"]) for system in systems):
        copies.remove_file(layout.score_table_path.name)


def adopt_unrecorded_results(layout: ExperimentLayout) -> None:
    """Record the checksums of the unedited result files, if the experiment has no checksums of them.

    A copy is unedited if it equals its output, and the score table if a log was written after it.
    """
    if (copies := ManagedDirectory(layout.path)).has_manifest:
        return
    names = [
        name
        for link in layout.list_role_links()
        if link.name in RESULT_NAMES
        for name in [layout.get_result_name(link.parent.name, link.name)]
        if (digest := compute_file_digest(layout.path / name)) != "missing"
        and digest == compute_file_digest(link / RESULT_NAMES[link.name])
    ]
    log_paths = (layout.log_directory / name for name in ("scoring.log", "apply.log"))
    with suppress(OSError):
        table_mtime = layout.score_table_path.stat().st_mtime
        if any(
            path.exists() and table_mtime < path.stat().st_mtime + _COPY_SECONDS
            for path in log_paths
        ):
            names.append(layout.score_table_path.name)
    copies.adopt_files(names)


def _link_outputs(layout: ExperimentLayout, system: System, outputs: dict[str, Path]) -> None:
    """Link each role to its directory in `outputs`, unlink the other roles, and copy the results."""
    system_name, copies = system.name, ManagedDirectory(layout.path)
    copied_roles = {name: role for role, name in RESULT_NAMES.items() if role in system.nodes}
    for role in reversed(ROLE_STAGES):
        link = layout.get_role_link(system_name, role)
        link.parent.mkdir(exist_ok=True)
        target = os.path.relpath(outputs[role], link.parent) if role in outputs else None
        is_copied = role in copied_roles.values()
        if not link.is_symlink() or os.readlink(link) != target:
            if is_copied:
                copies.remove_file(layout.get_result_name(system_name, role))
            _unlink_role(layout, system_name, role)
            if target and os.path.lexists(link):
                set_aside_file(link)
            if target:
                link.symlink_to(target)
        if target and is_copied:
            content = (link / RESULT_NAMES[role]).read_bytes()
            copies.replace_file(layout.get_result_name(system_name, role), content)


def _unlink_role(layout: ExperimentLayout, system_name: str, role: str) -> None:
    if (link := layout.get_role_link(system_name, role)).is_symlink():
        link.unlink()
    else:
        store.delete_output(link)  # the experiment was copied by a tool that follows links


def _prune_outputs(layout: ExperimentLayout, required_names: set[str]) -> None:
    """Delete the outputs and staging directories that no system links to or is about to."""
    required = {layout.get_output_directory(name).resolve() for name in required_names}
    linked = {link.resolve() for link in layout.list_role_links()}
    for directory in layout.list_output_directories():
        if directory.suffix != store.STAGING_SUFFIX:
            if directory.resolve() not in required | linked:
                store.delete_output(directory)
        elif (output_directory := directory.with_suffix("")).resolve() not in required:
            store.delete_staging_directory(output_directory)
