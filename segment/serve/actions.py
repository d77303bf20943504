"""The decisions that the pages send, each stored as one step with a sentence for the history."""

from collections.abc import Mapping, Sequence
from typing import Any

from segment.core.errors import InputError, format_count
from segment.decisions.editor import Editor, TimeRange
from segment.decisions.review import Review
from segment.serve.classes import SystemView
from segment.serve.recordings import RecordingTable

_MAX_TOKEN_COUNT = 1000
_FIELD_TYPES = {"tokens": list, "replaced": list} | dict.fromkeys(("text", "target"), str)


def record_action(
    system: SystemView, recordings: RecordingTable, request: Mapping[str, Any]
) -> dict[str, Any]:
    """Store the ``action`` of `request`. Return the step's id and summary, and the class of its first token."""
    for key, expected_type in _FIELD_TYPES.items():
        if not isinstance(request.get(key, expected_type()), expected_type):
            raise InputError(f"the decision's {key} must be a {expected_type.__name__}")
    ranges = list(map(recordings.parse_range, request.get("tokens", ())))
    if len(ranges) > _MAX_TOKEN_COUNT:
        raise InputError(f"a step has at most {_MAX_TOKEN_COUNT} tokens, not {len(ranges)}")
    with system.session.record_step("") as editor:
        if "tokens" in request:
            replaced = list(map(recordings.parse_range, request.get("replaced", ())))
            summary = _edit_tokens(editor, request, ranges, replaced)
            summary += (
                f" in {recordings.titles[ranges[0].recording]} at {ranges[0].start:.2f} s"
                * (len(ranges) == 1)
            )
        else:
            summary = _edit_class(editor, request)
        editor.summary = summary
    class_id = system.describe_hit(ranges[0]).get("classId") if ranges else None
    return {"stepId": editor.step_id, "summary": summary, "classId": class_id}


def _edit_class(editor: Editor, request: Mapping[str, Any]) -> str:
    number, text = parse_class_number(request.get("classId")), request.get("text", "")
    title = _format_class(editor.review, number)
    match request.get("action"):
        case "name":
            is_merged = editor.name_class(number, text)
            if is_merged:
                return f"Merged {title} into “{text}”"
            return f"Named {title} “{text}”" if text.strip() else f"Removed the name {title}"
        case "gloss":
            editor.gloss_class(number, text)
            return f"Glossed {title} as “{text}”"
        case "merge":
            target = _parse_target(editor.review, request)
            editor.merge_class(number, target)
            return f"Merged {title} into {_format_class(editor.review, target)}"
        case "reject":
            editor.reject_class(number)
            return f"Rejected {title}"
        case "restore":
            editor.restore_class(number)
            return f"Restored {title}"
    raise InputError(f"{request.get('action')} is no action on a class")


def _edit_tokens(
    editor: Editor,
    request: Mapping[str, Any],
    ranges: Sequence[TimeRange],
    replaced: Sequence[TimeRange],
) -> str:
    tokens = format_count(len(ranges), "token")
    match request.get("action"), len(ranges):
        case "confirm", count if count:
            target = _parse_target(editor.review, request)
            editor.confirm_tokens(ranges, target, replaced=replaced)
            verb = "Moved the boundaries of" if replaced else "Confirmed"
            return f"{verb} {tokens} {'of' if replaced else 'as'} {_format_class(editor.review, target)}"
        case "reject", count if count:
            editor.reject_tokens(ranges)
            return f"Rejected {tokens}"
        case "clear", count if count:
            editor.clear_tokens(ranges)
            return f"Withdrew the decision on {tokens}"
        case "transcribe", 1:
            editor.transcribe_range(ranges[0], text := request.get("text", ""))
            return f"Transcribed “{text}”" if text.strip() else "Removed the transcript"
    raise InputError(f"{request.get('action')} is no action on {tokens}")


def _parse_target(review: Review, request: Mapping[str, Any]) -> int | str:
    """Return the class that ``targetId`` or the typed ``target`` means. Digits are a number unless they are a name."""
    if "targetId" in request:
        return parse_class_number(request["targetId"])
    text: str = request.get("target", "").strip()
    is_name = not text.isdecimal() or any(entry.name == text for entry in review.entries.values())
    return text if is_name else parse_class_number(text)


def parse_class_number(text: object) -> int:
    """Convert a class number as a page or the user gave it."""
    if not (str(text).isdecimal() and len(str(text)) < 10):
        raise InputError(f"there is no class {text}; choose one from the list of classes")
    return int(str(text))


def _format_class(review: Review, target: int | str) -> str:
    if isinstance(target, str):
        return f"“{target}”" if target else "a new class"
    entry = review.entries.get(review.resolve_class(target))
    return f"“{entry.name}”" if entry and entry.name else f"class {target}"
