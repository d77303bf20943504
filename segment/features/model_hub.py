"""Finding a pretrained model's files, in a directory or through the Hugging Face cache."""

import os
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from segment.core.errors import InputError


def require_pretrained_extra() -> None:
    """Raise `InputError` unless torch and transformers are installed."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "pretrained features need the extra [pretrained]; install it with: "
            f"{shlex.quote(sys.executable)} -m pip install 'torch>=2.6' 'transformers>=4.56'"
        )


def find_revision(model: str, *, download: bool) -> str | None:
    """Return the commit of `model` that the cache holds as the latest, or None for a directory.

    If the cache lacks the model, `download` decides between asking the hub and returning None.
    """
    if Path(model).is_dir() or not (download or find_spec("huggingface_hub")):
        return None
    if download:
        require_pretrained_extra()
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(model, "config.json")
        if download and not isinstance(path, str):
            path = hf_hub_download(model, "config.json")
    except errors.LocalEntryNotFoundError:
        raise InputError(
            f"the model {model} is not in the Hugging Face cache, and the hub cannot be reached; "
            "run once with a network, or copy the model's directory here and name that"
        ) from None
    except Exception as error:  # the hub's client raises types of its own and of its HTTP library
        raise make_load_error(model, error) from None
    return Path(path).parent.name if isinstance(path, str) else None


def make_load_error(model: str, error: Exception) -> InputError:
    """Return the error for a `model` that cannot be loaded."""
    for path in sorted(Path(model).iterdir()) if os.path.isdir(model) else ():
        is_small = path.is_file() and path.stat().st_size < 1024
        if is_small and path.read_bytes().startswith(b"version https://git-lfs"):
            return InputError(f"{path} is a Git LFS pointer; run 'git lfs pull' in {model}")
    cause = (str(error).splitlines() or [type(error).__name__])[0]
    return InputError(
        f"cannot load the model {model} ({cause}); "
        "specify a Hugging Face model name or a model directory"
    )
