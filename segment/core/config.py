"""The base class of every method's configuration.

No configuration module imports NumPy, so a run is planned without loading an algorithm.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from segment.core.errors import InputError, make_unknown_name_error
from segment.core.stages import Stage

if TYPE_CHECKING:
    from segment.core.arrays import ArrayDict

ValueT = TypeVar("ValueT", bool, int, float, str)


def define_field(
    default: ValueT,
    *,
    help: str,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    choices: Sequence[str] = (),
    added: bool = False,
) -> ValueT:
    """Declare an option of a `MethodConfig`. Its type is that of `default`.

    Parameters
    ----------
    help
        One line for ``segment systems`` and the manual.
    minimum, maximum
        Inclusive limits of a number.
    choices
        The allowed values of a string; any, if empty.
    added
        Whether the option is newer than the method's stored outputs. It then enters the cache key
        only when it differs from `default`, so those outputs stay current.
    """
    metadata = {"help": help, "limits": (minimum, maximum), "choices": choices, "added": added}
    return cast(ValueT, field(default=default, metadata=metadata))


def override_default(parent: Any, name: str, default: ValueT) -> ValueT:
    """Redeclare the option `name` of `parent` with another `default`, keeping its help and limits."""
    return cast(ValueT, field(default=default, metadata=parent.__dataclass_fields__[name].metadata))


@dataclass(frozen=True)
class MethodConfig(ABC):
    """The options of a method, and what the pipeline must know to schedule it.

    The names, order and values of the fields are hashed into the names of output directories.
    """

    # Set by `register_method`.
    stage: ClassVar[Stage]
    method_name: ClassVar[str]
    implementation: ClassVar[type | str]

    version: ClassVar[int] = 1
    """Raise it when the results change: stored outputs become stale, saved models are migrated."""
    uses_seed: ClassVar[bool] = True
    """Whether the results depend on --seed. If not, the method's random numbers use seed 0."""
    supports_inference: ClassVar[bool] = True
    """Whether a fitted model can label speech that it was not trained on."""
    spells_tokens: ClassVar[bool] = False
    """Whether stage 5 also writes the tables and the model that `segment.spelling.tables` reads."""
    loads_resources: ClassVar[bool] = False
    """Whether `Method.validate_resources` must pass before a run discards any older output."""
    required_methods: ClassVar[Mapping[str, str]] = {}
    """The method that each of these sections of the system must have, and has by default."""
    defaults_with_user_boundaries: ClassVar[Mapping[str, str]] = {}
    """Options that have other defaults under --boundaries."""
    user_boundaries_note: ClassVar[str] = ""
    """What the log says about this method under --boundaries."""

    def __post_init__(self) -> None:
        for option in fields(self):
            value: Any = getattr(self, option.name)
            if (choices := option.metadata.get("choices")) and value not in choices:
                raise make_unknown_name_error(option.name, value, choices)
            if not isinstance(option.default, str):
                _validate_number(option.name, value, *option.metadata.get("limits", _NO_LIMITS))

    @abstractmethod
    def get_input_names(self) -> tuple[str, ...]:
        """Return the roles of the earlier outputs that the method reads, or ``("audio",)``."""

    @classmethod
    def get_sections_without_audio(cls, options: Mapping[str, str]) -> dict[str, dict[str, str]]:
        """Return the sections that replace those of a system with `options` if there is no audio."""
        return {}

    def get_resource_directory(self) -> Path | None:
        """Return a directory, such as a model's, whose changed files make the results stale."""
        return None

    def find_resource_revision(self, *, download: bool) -> str | None:
        """Return the revision of a model from a hub, whose change makes the results stale.

        It is called only if `loads_resources` is true. Without `download`, return None if
        the model is not in the local cache.
        """
        return None

    def get_shared_work_key(self) -> Hashable:
        """Return a value, other than None, that is equal for configurations which share their work.

        The outputs of such configurations are computed together, by `Method.transform_jointly`.
        """
        return None

    def validate_inputs(self, input_configs: Mapping[str, "MethodConfig"]) -> None:
        """Raise `InputError` if the method cannot read the earlier outputs that are so configured."""
        return

    def get_recorded_options(self) -> dict[str, Any]:
        """Return the option values that identify an output."""
        return {
            option.name: getattr(self, option.name)
            for option in fields(self)
            if not option.metadata.get("added") or getattr(self, option.name) != option.default
        }

    @classmethod
    def migrate_model(
        cls, version: int, options: dict[str, Any], arrays: "ArrayDict"
    ) -> "tuple[dict[str, Any], ArrayDict]":
        """Convert the `options` and `arrays` of a model saved at `version` to ``version + 1``.

        Override it if raising `version` changed the meaning of either.
        """
        return options, arrays


_NO_LIMITS = (-math.inf, math.inf)


def _validate_number(name: str, value: float, minimum: float, maximum: float) -> None:
    if minimum <= value <= maximum and math.isfinite(value):
        return
    limits = format_limits(minimum, maximum) or "finite"
    is_in_milliseconds = minimum <= value / 1000 <= maximum <= 20
    hint = " (times are in seconds)" if is_in_milliseconds else ""
    raise InputError(f"{name} must be {limits}, not {value:g}{hint}")


def format_limits(minimum: float, maximum: float) -> str:
    """Describe inclusive limits, as in "from 0 to 1"; return "" if both are infinite."""
    if maximum == math.inf:
        return "" if minimum == -math.inf else f"at least {minimum:g}"
    return f"at most {maximum:g}" if minimum == -math.inf else f"from {minimum:g} to {maximum:g}"


def format_option_value(value: object) -> str:
    """Format `value` as a system file spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
