"""The registered methods, by stage and name."""

import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from segment.core.config import MethodConfig
from segment.core.errors import InputError, make_unknown_name_error
from segment.core.stages import FEATURES_STAGE, METHOD_STAGES

if TYPE_CHECKING:
    from segment.core.method import Method

ConfigType = TypeVar("ConfigType", bound=type[MethodConfig])

REGISTERED_METHODS: dict[str, dict[str, type[MethodConfig]]] = {
    stage.name: {} for stage in METHOD_STAGES
}


def register_method(
    *, stage: str, name: str, implementation: type | str
) -> Callable[[ConfigType], ConfigType]:
    """Return a decorator that registers a `MethodConfig` dataclass as the method `name` of `stage`.

    `implementation` is the `Method` subclass, or its path as "module:Class", which is imported only
    when the method has work to do.
    """
    stages = {each.name: each for each in METHOD_STAGES}
    if stage not in stages:
        raise make_unknown_name_error("stage", stage, stages)
    if not re.fullmatch(r"\w[\w+-]*", name):
        raise InputError(f"the method name '{name}' may only have letters, digits, _, + and -")

    def register_config(config_type: ConfigType) -> ConfigType:
        _validate_config_type(config_type, stage)
        previous = REGISTERED_METHODS[stage].get(name, config_type)
        if (source := get_source_file(previous)) != get_source_file(config_type):
            raise InputError(
                f"the {stage} method '{name}' is already registered by {source}; use another name"
            )
        config_type.stage, config_type.method_name = stages[stage], name
        config_type.implementation = implementation
        REGISTERED_METHODS[stage][name] = config_type
        return config_type

    return register_config


def create_method(config: MethodConfig) -> "Method[Any, Any]":
    """Import the implementation of `config` and instantiate it."""
    implementation: Any = config.implementation
    if isinstance(implementation, str):
        module, _, class_name = implementation.partition(":")
        implementation = getattr(import_module(module), class_name)
    method: Method[Any, Any] = implementation(config)
    return method


def get_source_file(defined_type: type) -> str | None:
    """Return the file that defines `defined_type`, or None in a notebook."""
    return getattr(sys.modules.get(defined_type.__module__), "__file__", None)


def _validate_config_type(config_type: type[MethodConfig], stage: str) -> None:
    name = config_type.__name__
    if not issubclass(config_type, MethodConfig) or "__dataclass_fields__" not in vars(config_type):
        raise InputError(
            f"{name} must subclass MethodConfig, with @dataclass(frozen=True) below @register_method"
        )
    if inspect.isabstract(config_type):
        raise InputError(f"{name} must define get_input_names")
    if stage == FEATURES_STAGE.name and not hasattr(config_type, "cmvn"):
        raise InputError(f"{name} is a features method, so it must subclass FeaturesConfig")
    for option in fields(config_type):
        if not isinstance(option.default, bool | int | float | str):
            raise InputError(
                f"{name}.{option.name} needs a default of type bool, int, float or str"
            )
