"""Finding methods by name: built in, in an installed package, or in a Python file of the user's."""

import os
import sys
import traceback
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import segment.boundariness.config
import segment.clustering.config
import segment.features.config
import segment.segmentation.config
import segment.vq.config  # noqa: F401 (importing these modules registers the built-in methods)
from segment.core.config import MethodConfig
from segment.core.errors import InputError, make_unknown_name_error
from segment.core.registry import REGISTERED_METHODS, get_source_file
from segment.io.files import compute_digest, compute_file_digest, read_text

ENTRY_POINT_GROUP = "segment.methods"

_loaded_digests: dict[Path, str] = {}  # of each plug-in file, as it was when it was executed


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Execute the Python file `path`, so that its methods are registered.

    A file that is already loaded is executed again only if it has changed.
    """
    path = Path(path).resolve()
    source = read_text(path)
    if _loaded_digests.get(path) == (digest := compute_digest(source)):
        return
    # The import system would trust a .pyc file after an edit within the same second.
    module = ModuleType(f"_segment_plugin_{compute_digest(str(path))}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}:{line}: {cause}") from error
    _loaded_digests[path] = digest


def list_loaded_plugins() -> list[str]:
    """Return the paths that `load_plugin` has loaded, for a job to load too."""
    return list(map(str, _loaded_digests))


def list_methods(stage_name: str) -> dict[str, type[MethodConfig]]:
    """Return all methods of a stage by name, including those of installed packages."""
    _load_entry_points()
    return REGISTERED_METHODS[stage_name]


def find_method(stage_name: str, method_name: str) -> type[MethodConfig]:
    """Return the configuration class that is registered as `method_name`."""
    methods = REGISTERED_METHODS[stage_name]
    if method_name not in methods and method_name not in list_methods(stage_name):
        raise make_unknown_name_error(f"{stage_name} method", method_name, methods)
    return methods[method_name]


def list_plugin_files(config_type: type[MethodConfig]) -> list[str]:
    """Return the files that define a plug-in's configuration and implementation; none if built in."""
    if config_type.__module__.startswith("segment."):
        return []
    if isinstance(implementation := config_type.implementation, str):
        module_spec = find_spec(implementation.partition(":")[0])
        implementation_file = module_spec.origin if module_spec else None
    else:
        implementation_file = get_source_file(implementation)
    return list(dict.fromkeys(filter(None, (get_source_file(config_type), implementation_file))))


def compute_plugin_digests(config_type: type[MethodConfig]) -> dict[str, str]:
    """Return the digest of each of `list_plugin_files` by file name, for a cache key."""
    paths = list(map(Path, list_plugin_files(config_type)))
    has_distinct_names = len({path.name for path in paths}) == len(paths)
    return {
        path.name if has_distinct_names else str(path): compute_file_digest(path) for path in paths
    }


def locate_plugin_error(error: BaseException) -> str | None:
    """Return the innermost "file:line" of a plug-in in the traceback of `error`, if there is one."""
    config_types = (each for methods in REGISTERED_METHODS.values() for each in methods.values())
    files = {file for config_type in config_types for file in list_plugin_files(config_type)}
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next(
        (f"{each.filename}:{each.lineno}" for each in frames if each.filename in files), None
    )


@cache
def _load_entry_points() -> None:
    """Import the modules that installed packages advertise. That is slow, so it is done on demand."""
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            raise InputError(
                f"the installed plug-in {entry_point.value} cannot be imported "
                f"({type(error).__name__}: {error}); repair or uninstall its package"
            ) from error
