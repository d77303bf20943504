"""What a request is about: the workspace, one version of its results, and a system."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import abort, current_app, request

from segment.serve.classes import SystemView
from segment.serve.snapshot import Snapshot
from segment.serve.workspace import Workspace

OUTDATED_MESSAGE = "The results have changed since this page was loaded. Reload it."
_View = Callable[..., Any]


def get_workspace() -> Workspace:
    workspace: Workspace = current_app.extensions["workspace"]
    return workspace


def get_snapshot() -> Snapshot:
    """Return the results that the requesting page shows, or by default the current ones."""
    workspace = get_workspace()
    snapshot = workspace.snapshots.get(request.headers.get("Results-Version", workspace.version))
    return snapshot or abort(409, OUTDATED_MESSAGE)


def get_system(index: int) -> SystemView:
    systems = get_snapshot().systems
    return systems[index] if index < len(systems) else abort(404, f"There is no system {index}.")


def read_body(expected_type: type) -> Any:
    if not isinstance(body := request.get_json(), expected_type):
        abort(400, f"The body must be a JSON {expected_type.__name__}.")
    return body


def hold_lock(view: _View) -> _View:
    """Let no other thread use the decisions while `view` runs."""

    @wraps(view)
    def call_view(**arguments: Any) -> Any:
        with get_workspace().lock:
            return view(**arguments)

    return call_view


def read_decisions(view: _View) -> _View:
    """Let `view`, which changes no decision, see them as of one moment."""

    @wraps(view)
    def call_view(**arguments: Any) -> Any:
        with get_workspace().store.open_transaction():
            return view(**arguments)

    return hold_lock(call_view)
