"""The routes that show classes, tokens, recordings and hits."""

from typing import Any

from flask import Blueprint, Response, abort, jsonify, request

from segment.decisions.editor import MAX_NAME_LENGTH, normalize_text
from segment.decisions.queue import ItemKind, QueueItem
from segment.search import choose_search_system
from segment.serve.actions import parse_class_number
from segment.serve.classes import get_range
from segment.serve.request_context import (
    OUTDATED_MESSAGE,
    get_snapshot,
    get_system,
    get_workspace,
    read_body,
    read_decisions,
)
from segment.serve.searching import HIT_COUNT
from segment.serve.timeline import describe_timeline

_QUEUE_LENGTH = 20
_MAX_SUGGESTION_COUNT = 20

routes = Blueprint("viewing", __name__)


@routes.get("/sound")
def get_sound() -> Response:
    recordings = get_snapshot().recordings
    indices = map(recordings.find_index, request.args.getlist("recording"))
    firsts, lasts = (request.args.getlist(name, int) for name in ("first", "last"))
    sound = recordings.encode_sound(list(zip(indices, firsts, lasts, strict=False)))
    return Response(sound, mimetype="audio/wav")


@routes.get("/recordings")
def list_recording_titles() -> list[str]:
    return get_snapshot().recordings.find_titles(
        request.args.get("text", ""), _MAX_SUGGESTION_COUNT
    )


@routes.get("/timeline")
@read_decisions
def get_timeline() -> dict[str, Any]:
    snapshot = get_snapshot()
    if "recording" not in request.args:
        utterances = snapshot.recordings.utterances
        return describe_timeline(snapshot, get_range(utterances, 0))
    return describe_timeline(snapshot, snapshot.recordings.parse_range(request.args))


@routes.get("/systems/<int:index>/classes")
def get_classes(index: int) -> Response:
    statistics = get_system(index).statistics
    return Response(
        statistics.class_data if statistics else '{"rows":[],"sizeHistogram":[]}',
        mimetype="application/json",
    )


@routes.get("/systems/<int:index>/spellings")
def get_class_spellings(index: int) -> Response:
    return jsonify(get_system(index).describe_class_spellings())


@routes.get("/systems/<int:index>/labels")
def get_label_index(index: int) -> Response:
    statistics = get_system(index).statistics or abort(404)
    return Response(statistics.label_index, mimetype="application/json")


@routes.get("/systems/<int:index>/changes")
@read_decisions
def get_changes(index: int) -> dict[int, Any]:
    return get_system(index).describe_changes()


@routes.get("/systems/<int:index>/examples")
@read_decisions
def get_examples(index: int) -> dict[int, Any]:
    system = get_system(index)
    return {
        number: system.describe_examples(number) for number in request.args.getlist("class", int)
    }


@routes.get("/systems/<int:index>/classes/<int:number>")
@read_decisions
def get_concordance(index: int, number: int) -> dict[str, Any]:
    order, status = (request.args.get(name, "") for name in ("order", "status"))
    return get_system(index).describe_concordance(
        number, order, status, request.args.get("page", 1, int) - 1
    )


@routes.post("/systems/<int:index>/hits")
@read_decisions
def describe_hits(index: int) -> list[dict[str, Any]]:
    system, recordings = get_system(index), get_snapshot().recordings
    return [system.describe_hit(recordings.parse_range(hit)) for hit in read_body(list)[:HIT_COUNT]]


@routes.post("/systems/<int:index>/queue")
@read_decisions
def rank_queue(index: int) -> list[dict[str, Any]]:
    """Return the first items of the queue, without those in the body, which the user has skipped."""
    system, snapshot = get_system(index), get_snapshot()
    review, utterances = system.session.get_review(), snapshot.recordings.utterances

    def describe_item(item: QueueItem) -> dict[str, Any]:
        kind, number, reason = item
        if kind == "class":
            return {"kind": kind, "reason": reason, "classId": str(number)}
        span = get_range(review.tokens if kind == "token" else utterances, number)
        return {"kind": kind, "reason": reason} | snapshot.recordings.describe_span(span, 0)

    def locate_item(item: Any) -> list[tuple[ItemKind, int]]:
        """Invert `describe_item`. The result is empty for a class or a token that is gone."""
        if isinstance(item, dict) and item.get("kind") == "class":
            number = parse_class_number(item.get("classId"))
            return [("class", number)] if number < len(review.sizes) else []
        time_range = snapshot.recordings.parse_range(item)
        if item.get("kind") == "token":
            return [("token", row) for row in review.find_rows(*time_range).tolist()]
        (number,) = snapshot.recordings.find_utterances(time_range.to_intervals()).tolist()
        return [("utterance", number)] if number < len(snapshot.data.utterances) else []

    skipped = [pair for item in read_body(list) for pair in locate_item(item)]
    state, _ = snapshot.store.read_state()
    items = system.get_queue().rank_items(review, state, _QUEUE_LENGTH, skipped)
    return list(map(describe_item, items))


@routes.post("/systems/<int:index>/search")
def post_search(index: int) -> dict[str, Any]:
    """Search for the form's ``clip``, its ``text``, or its span."""
    workspace, snapshot, system = get_workspace(), get_snapshot(), get_system(index)
    recordings, search = snapshot.recordings, workspace.search
    if snapshot is not workspace.snapshots[workspace.version]:
        abort(409, OUTDATED_MESSAGE)
    name = choose_search_system(snapshot.layout, system.name)
    speller = next((each for each in (system, *snapshot.systems) if each.spellings), None)
    text = normalize_text(request.form.get("text", ""), MAX_NAME_LENGTH)
    if clip := request.files.get("clip"):
        hits, notes = search.search_clip(name, clip.filename or "the clip", clip.read())
    elif text and speller:
        hits, notes = search.search_text(speller.name, text)
    elif text:
        with workspace.lock:
            query = system.find_named_example(text)
        hits, notes = search.search_span(name, query)
        notes.append(f"No system spells, so these sound like the best token of “{text}”.")
    else:
        hits, notes = search.search_span(name, recordings.parse_range(request.form))
    return {
        "hits": [recordings.describe_span(hit, 0) | {"score": score} for hit, score in hits],
        "notes": notes,
    }
