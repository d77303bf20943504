"""Systems and methods as text, for ``segment systems``."""

import inspect
import os
from dataclasses import fields
from pathlib import Path

from segment.core.config import MethodConfig, format_option_value
from segment.corpus.transcript_options import TranscriptOptions
from segment.io.files import read_text
from segment.pipeline.settings import Settings
from segment.pipeline.system_files import (
    SECTION_NAMES,
    USER_SYSTEMS_DIRECTORY,
    list_system_files,
    parse_config,
)
from segment.pipeline.systems import SystemResolver


def format_system_list() -> str:
    """Return a line for each system: its name, and the comment on the first line of its file."""
    lines = []
    for name, path in sorted(list_system_files().items()):
        first_line = read_text(path).partition("\n")[0]
        lines.append(
            f"{name:<20} {first_line.lstrip('# ') if first_line.startswith('#') else ''}\n"
        )
    return "".join(lines)


def format_system_file(name: str) -> str:
    """Return a system file that equals the system `name`, with every option and its help text."""
    resolver = SystemResolver(name, Settings(transcripts=TranscriptOptions(Path())), has_audio=True)
    blocks = [f"# A copy of {name}\n"]
    if plugin_paths := resolver.file.plugin_paths:
        names = dict.fromkeys(
            os.path.relpath(path, USER_SYSTEMS_DIRECTORY) for path in plugin_paths
        )
        blocks.append(f"[system]\nplugins = {', '.join(names)}\n")
    for section_name in SECTION_NAMES:
        if values := resolver.used_sections.get(section_name):
            blocks.append(f"[{section_name}]\n{_format_config(parse_config(section_name, values))}")
    if source_name := resolver.file.sections.get("segmentation", {}).get("candidates"):
        blocks.append(f"[segmentation]\ncandidates = {source_name}\n")
    return "\n".join(blocks)


def get_method_summary(config_type: type[MethodConfig]) -> str:
    """Return the first line of the docstring of `config_type`."""
    return inspect.cleandoc(config_type.__doc__ or "").partition("\n")[0]


def _format_config(config: MethodConfig) -> str:
    entries = [("method", config.method_name, get_method_summary(type(config)))]
    for option in fields(config):
        value = format_option_value(getattr(config, option.name))
        entries.append((option.name, value, option.metadata.get("help", "")))
    return "".join(
        f"{f'{key} = {value}':<32}  # {' '.join(help_text.split())}".rstrip(" #") + "\n"
        for key, value, help_text in entries
    )
