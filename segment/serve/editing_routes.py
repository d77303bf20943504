"""The routes that store, list, undo and import decisions, and that retrain."""

import math
from typing import Any

from flask import Blueprint, Response, request

from segment.core.errors import InputError, make_unknown_name_error
from segment.decisions.review import Clustering
from segment.decisions.text import format_decisions
from segment.export.importer import Importer
from segment.io.files import write_temporary_file
from segment.serve.actions import record_action
from segment.serve.request_context import (
    get_snapshot,
    get_system,
    get_workspace,
    hold_lock,
    read_body,
    read_decisions,
)

SPELLING_SYSTEM = "words-semisupervised"
_STEPS_PER_PAGE = 50

routes = Blueprint("editing", __name__)


@routes.post("/systems/<int:index>/decisions")
@hold_lock
def post_decision(index: int) -> dict[str, Any]:
    return record_action(get_system(index), get_snapshot().recordings, read_body(dict))


@routes.get("/steps")
@read_decisions
def list_steps() -> dict[str, Any]:
    steps = get_workspace().store.list_steps()[::-1]
    page_count = max(1, math.ceil(len(steps) / _STEPS_PER_PAGE))
    page_index = min(max(request.args.get("page", 1, int), 1), page_count) - 1
    rows = steps[page_index * _STEPS_PER_PAGE :][:_STEPS_PER_PAGE]
    return {"steps": rows, "total": len(steps), "pageIndex": page_index, "pageCount": page_count}


@routes.post("/steps/<int:step_id>/<any(undo, redo):action>")
@hold_lock
def toggle_step(step_id: int, action: str) -> dict[str, Any]:
    store = get_workspace().store
    step = next((each for each in store.list_steps() if each.step_id == step_id), None)
    if not step:
        raise InputError(f"there is no step {step_id}")
    store.set_undone(step_id, action == "undo")
    return {"summary": step.summary}


@routes.get("/decisions.tsv")
@read_decisions
def get_decisions_text() -> Response:
    text = "".join(format_decisions(get_workspace().store))
    return Response(text, mimetype="text/tab-separated-values")


@routes.post("/corrections")
@hold_lock
def import_corrections() -> dict[str, Any]:
    """Import the form's ``file``, an export that was edited in ELAN or Praat."""
    snapshot, upload = get_snapshot(), request.files["file"]
    clusterings = {system.name: system.session.clustering for system in snapshot.systems}

    def get_clustering(name: str) -> Clustering:
        if name not in clusterings:
            raise make_unknown_name_error("trained system", name, clusterings)
        return clusterings[name]

    with write_temporary_file(upload.read()) as path:
        importer = Importer(snapshot.layout, snapshot.store, get_clustering)
        result = importer.import_file(path, upload.filename or "")
    return {"summary": str(result), "stepIds": result.step_ids}


@routes.post("/retraining/start")
@hold_lock
def start_retraining() -> dict[str, Any]:
    systems = dict.fromkeys([*get_snapshot().run_systems, SPELLING_SYSTEM])
    adds_speller = read_body(dict).get("addsSpeller")
    get_workspace().retraining.start_run([f"--systems={' '.join(systems)}"] if adds_speller else [])
    return {}


@routes.post("/retraining/stop")
def stop_retraining() -> dict[str, Any]:
    get_workspace().retraining.stop_run()
    return {}
