"""The web application: its page and scripts, and its answer to errors."""

from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, current_app, send_file
from werkzeug.exceptions import HTTPException

from segment.core.errors import Failure
from segment.export.results import GOLD_SUFFIXES
from segment.report.index_page import SYSTEM_KINDS, list_page_files, render_index
from segment.serve import editing_routes, viewing_routes
from segment.serve.guard import RESPONSE_HEADERS
from segment.serve.request_context import (
    get_workspace,
)
from segment.serve.workspace import Workspace

MAX_UPLOAD_BYTES = 100_000_000
_PAGE_NAMES = (
    *("review.css", "api.js", "status.js", "inputs.js", "tokens.js", "selection.js"),
    *("editing.js", "queue.js", "search.js", "history.js"),
)
_PAGE_PATHS = list_page_files([Path(__file__).with_name("page") / name for name in _PAGE_NAMES])

routes = Blueprint("pages", __name__)


def create_app(workspace: Workspace) -> Flask:
    """Return the application, which must be served behind a `Guard`."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    app.json.sort_keys = app.json.ensure_ascii = False  # type: ignore[attr-defined]
    app.extensions["workspace"] = workspace
    for blueprint in routes, viewing_routes.routes, editing_routes.routes:
        app.register_blueprint(blueprint)
    return app


@routes.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(RESPONSE_HEADERS)
    return response


@routes.app_errorhandler(Exception)
def describe_error(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        too_large = f"The file has more than {MAX_UPLOAD_BYTES // 10**6} MB."
        return {
            "error": too_large if error.code == 413 else str(error.description)
        }, error.code or 400
    if isinstance(error, Failure | OSError):
        return {"error": str(error)}, 400
    current_app.log_exception((type(error), error, error.__traceback__))  # type: ignore[arg-type]
    return {"error": f"{type(error).__name__}: {error} (a fault in segment; please report it)"}, 500


@routes.get("/")
def get_index() -> str:
    workspace = get_workspace()
    status = workspace.describe_status()
    snapshot = workspace.snapshots[status["version"]]
    systems = [
        {
            "name": system.name,
            "kind": SYSTEM_KINDS[system.session.clustering.unit],
            "hasSpellings": bool(system.spellings),
            "purityTier": system.statistics and system.statistics.purity_tier,
            **dict.fromkeys(
                ("classCount", "listedClassCount"), int((system.session.clustering.sizes > 0).sum())
            ),
        }
        for system in snapshot.systems
    ]
    summary = {
        "systems": systems,
        "goldTiers": [
            tier
            for tier, suffix in GOLD_SUFFIXES.items()
            if (snapshot.data.path / f"gold.{suffix}").exists()
        ],
        "hasAudio": snapshot.recordings.has_audio,
        "status": status,
        "decisionsPath": str(workspace.store.path.absolute()),
        "exportPath": str(workspace.layout.export_directory.absolute()),
        "runsSpeller": editing_routes.SPELLING_SYSTEM in snapshot.run_systems,
    }
    return render_index(snapshot.run, summary, snapshot.statistics.corpus, _PAGE_PATHS)


@routes.get("/page/<name>")
def get_page_file(name: str) -> Response:
    return send_file(next((path for path in _PAGE_PATHS if path.name == name), None) or abort(404))


@routes.get("/status")
def get_status() -> dict[str, Any]:
    return get_workspace().describe_status()
