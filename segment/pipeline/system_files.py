"""System files: finding them, reading them, and converting their sections to configurations."""

import configparser
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from segment.core.config import MethodConfig
from segment.core.errors import InputError, make_unknown_name_error
from segment.io.files import read_text
from segment.pipeline.layout import RESERVED_NAMES
from segment.pipeline.plugins import find_method, list_methods, load_plugin

Sections = dict[str, dict[str, str]]
"""The ``key = value`` lines of a system file, by section."""

SECTION_NAMES = ("features", "cut_features", "vq", "boundariness", "segmentation", "clustering")
USER_SYSTEMS_DIRECTORY = Path("conf/systems")
_BUILT_IN_DIRECTORY = Path(__file__).parents[1] / "systems"
_SYSTEM_KEYS = ("like", "plugins")
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclass
class SystemFile:
    """A system's `sections`, with those that it inherits, and the plug-in files that it names.

    `user_keys` are the (section, key) pairs that the recipe's files set, and not built-in ones.
    """

    sections: Sections = field(default_factory=dict)
    plugin_paths: list[Path] = field(default_factory=list)
    user_keys: set[tuple[str, str]] = field(default_factory=set)


def list_system_files() -> dict[str, Path]:
    """Return the file of each system. Those of the recipe take precedence over the built-in ones."""
    directories = _BUILT_IN_DIRECTORY, USER_SYSTEMS_DIRECTORY
    return {path.stem: path for each in directories for path in sorted(each.glob("*.conf"))}


def read_system_file(name: str, *, descendants: tuple[str, ...] = ()) -> SystemFile:
    """Read and validate the system `name`, and load its plug-ins.

    `descendants` are the systems that inherit from it, to detect a cycle.
    """
    paths = list_system_files()
    if name not in paths:
        raise make_unknown_name_error("system", name, paths)
    path = paths[name]
    if name in RESERVED_NAMES or not re.fullmatch(r"\w[\w+-]*", name):
        raise InputError(
            f"{path}: a system cannot be called '{name}'; use other letters, digits and -"
        )
    if name in descendants:
        raise InputError(
            f"{path}: the system is 'like' itself; remove that line, or rename the file"
        )

    def read_parent(parent_name: str) -> SystemFile:
        return read_system_file(parent_name, descendants=(*descendants, name))

    own_sections = _parse_sections(path)
    header = own_sections.pop("system", {})
    system = read_parent(header["like"]) if "like" in header else SystemFile()
    try:
        for key in header.keys() - _SYSTEM_KEYS:
            raise make_unknown_name_error(
                "key", f"system.{key}", (f"system.{k}" for k in _SYSTEM_KEYS)
            )
        for file_name in filter(None, map(str.strip, header.get("plugins", "").split(","))):
            system.plugin_paths.append(path.parent / file_name)
            load_plugin(system.plugin_paths[-1])
        for section_name, values in own_sections.items():
            if section_name not in SECTION_NAMES:
                raise make_unknown_name_error("section", section_name, (*SECTION_NAMES, "system"))
            inherited = system.sections.get(section_name, {})
            if "like" in values:
                parent_name, _, parent_section = values.pop("like").partition(".")
                parent, parent_section = read_parent(parent_name), parent_section or section_name
                if parent_section not in parent.sections:
                    raise make_unknown_name_error("section", parent_section, parent.sections)
                inherited = parent.sections[parent_section]
                system.plugin_paths += parent.plugin_paths
                system.user_keys |= {
                    (section_name, key) for each, key in parent.user_keys if each == parent_section
                }
            if path.parent != _BUILT_IN_DIRECTORY:
                system.user_keys |= {(section_name, key) for key in values}
            is_same_method = values.get("method", inherited.get("method")) == inherited.get(
                "method"
            )
            system.sections[section_name] = values = (
                inherited | values if is_same_method else values
            )
            if "candidates" not in values:
                parse_config(section_name, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return system


def load_system_plugins(name: str) -> None:
    """Load the plug-ins that the recipe's system file `name` names, if that file still exists."""
    if name in list_system_files():
        system = read_system_file(name)
        source_name = system.sections.get("segmentation", {}).get("candidates")
        if source_name in list_system_files():
            read_system_file(source_name)


def find_config_type(section_name: str, values: Mapping[str, str]) -> type[MethodConfig]:
    """Return the configuration class of the method that a section's `values` name."""
    stage_name = section_name.removeprefix("cut_")
    if "method" not in values:
        choices = ", ".join(list_methods(stage_name))
        raise InputError(f"[{section_name}] names no method; add 'method = ' and one of {choices}")
    return find_method(stage_name, values["method"])


def parse_config(section_name: str, values: Mapping[str, str]) -> MethodConfig:
    """Convert a section's `values` to a validated configuration."""
    config_type = find_config_type(section_name, values)
    types: dict[str, Any] = {option.name: type(option.default) for option in fields(config_type)}
    options = {}
    for key in values.keys() - {"method"}:
        if key not in types:
            known_keys = (f"{section_name}.{name}" for name in types)
            raise make_unknown_name_error("key", f"{section_name}.{key}", known_keys)
        try:
            text = values[key]
            is_boolean = types[key] is bool
            options[key] = (
                {"true": True, "false": False}[text.lower()] if is_boolean else types[key](text)
            )
        except (KeyError, ValueError):
            description = _TYPE_DESCRIPTIONS[types[key]]
            raise InputError(f"{section_name}.{key} must be {description}, not '{text}'") from None
    try:
        return config_type(**options)
    except InputError as error:
        raise InputError(f"{section_name}: {error}") from None


def _parse_sections(path: Path) -> Sections:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    try:
        parser.read_string("\n".join(map(str.strip, read_text(path).split("\n"))), str(path))
    except configparser.Error as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{cause}; write [section] and key = value lines") from None
    return {
        name.lower(): {key.replace("-", "_"): value for key, value in parser[name].items()}
        for name in parser.sections()
    }
