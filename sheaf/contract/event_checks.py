"""Checks events, ids and session settings."""

from __future__ import annotations

import json
from typing import Any

from sheaf import v1
from sheaf.contract.arguments import checked_name, microseconds, size
from sheaf.contract.blocks import encoded_media_chars
from sheaf.contract.events import LANES, MAX_SUMMARY_TOKENS, MAX_TOKENS
from sheaf.contract.limits import MAX_EVENT_BYTES, MAX_MEDIA_CHARS, MAX_NAME_BYTES
from sheaf.errors import Reason, SheafError, quoted

_MAX_RAW_DEPTH = 200
_MAXIMUMS = {
    "max_tokens": MAX_TOKENS,
    "max_turns": 2**31 - 1,
    "max_summary_tokens": MAX_SUMMARY_TOKENS,
    "picture_tokens": MAX_TOKENS,
}


def session_id(name: str) -> str:
    return required_name("session_id", name, "session")


def user_id(name: str, *, required: bool = True) -> str:
    return required_name("user_id", name, "user") if name or required else ""


def required_name(field: str, name: str, of: str) -> str:
    if not name:
        raise SheafError(Reason.INVALID_ARGUMENT, f"{field} is empty; name the {of}")
    return checked_name(field, name, MAX_NAME_BYTES)


def role(name: str, field: str = "role") -> str:
    if name not in LANES:
        raise SheafError(
            Reason.INVALID_ARGUMENT, f"{field} is {quoted(name)}; choose from {', '.join(LANES)}"
        )
    return name


def event(given: v1.Event, field: str) -> None:
    try:
        _check_event(given, field)
    except SheafError as error:
        raise SheafError(error.reason, f"{error.message}; nothing was appended") from None


def _check_event(given: v1.Event, field: str) -> None:
    role(given.role, f"{field}.role")
    calls = given.tool_calls
    texts = [
        given.content,
        given.raw_json,
        given.provider_json,
        *(call.arguments for call in calls),
        *map("=".join, given.metadata.items()),
    ]
    too_large = SheafError(
        Reason.LIMIT_EXCEEDED, f"{field} is larger than 1 MiB, apart from pictures; split it"
    )
    # Parsing takes many times the size of JSON that has many values.
    if sum(map(given.raw_json.count, ",[{")) > MAX_EVENT_BYTES:
        raise too_large
    blocks = _json(given.raw_json or "[]", f"{field}.raw_json")
    media = encoded_media_chars(blocks if isinstance(blocks, list) else [blocks])
    if media > MAX_MEDIA_CHARS:
        raise SheafError(
            Reason.LIMIT_EXCEEDED, f"{field} has more than 20 MiB of pictures; make them smaller"
        )
    if sum(len(text.encode()) for text in texts) - media > MAX_EVENT_BYTES:
        raise too_large
    if calls and given.role != "assistant":
        raise SheafError(
            Reason.INVALID_ARGUMENT, f"{field} has tool_calls, which only an assistant's event may have"
        )
    if not all(call.id and call.name for call in calls):
        raise SheafError(Reason.INVALID_ARGUMENT, f"{field} has a tool call without an id or a name")
    if given.HasField("create_time"):
        microseconds(f"{field}.create_time", given.create_time)
    if not isinstance(_json(given.provider_json or "{}", f"{field}.provider_json"), dict):
        raise SheafError(Reason.INVALID_ARGUMENT, f"{field}.provider_json is not an object")


def _json(text: str, field: str) -> Any:
    try:
        level = [value := json.loads(text)]
    except (ValueError, RecursionError):
        raise SheafError(Reason.INVALID_ARGUMENT, f"{field} is not JSON") from None
    for _ in range(_MAX_RAW_DEPTH):
        inner = (
            node.values() if isinstance(node, dict) else node
            for node in level
            if isinstance(node, dict | list)
        )
        if not (level := [child for children in inner for child in children]):
            return value
    raise SheafError(Reason.LIMIT_EXCEEDED, f"{field} nests deeper than {_MAX_RAW_DEPTH} levels")


def settings(request: Any) -> v1.SessionSettings:
    """The settings that a request sets."""
    names = v1.SessionSettings.DESCRIPTOR.fields_by_name
    given = {field.name: value for field, value in request.ListFields() if field.name in names}
    for name in given.keys() & _MAXIMUMS.keys():
        given[name] = size(name, given[name], 0, _MAXIMUMS[name])
    if not 0 <= given.get("summary_threshold", 0) <= 1:
        raise SheafError(Reason.INVALID_ARGUMENT, "summary_threshold is a share of the budget; give 0 to 1")
    return v1.SessionSettings(**given)
