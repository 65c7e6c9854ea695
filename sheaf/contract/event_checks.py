"""Checks events, ids and session settings."""

from __future__ import annotations

import json
from typing import Any

from sheaf import v1
from sheaf.contract.arguments import checked_name, microseconds, size
from sheaf.contract.events import LANES, MAX_SUMMARY_TOKENS, MAX_TOKENS
from sheaf.contract.limits import MAX_EVENT_BYTES, MAX_NAME_BYTES
from sheaf.errors import Reason, SheafError, quoted

_MAX_RAW_DEPTH = 200
_MAXIMUMS = {"max_tokens": MAX_TOKENS, "max_turns": 2**31 - 1, "max_summary_tokens": MAX_SUMMARY_TOKENS}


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
    def refuse(reason: Reason, problem: str) -> SheafError:
        return SheafError(reason, f"{field}{problem}; nothing was appended")

    role(given.role, f"{field}.role")
    calls = given.tool_calls
    texts = [
        given.content,
        given.raw_json,
        *(call.arguments for call in calls),
        *map("=".join, given.metadata.items()),
    ]
    if sum(len(text.encode()) for text in texts) > MAX_EVENT_BYTES:
        raise refuse(Reason.LIMIT_EXCEEDED, " is larger than 1 MiB; split it")
    if calls and given.role != "assistant":
        raise refuse(Reason.INVALID_ARGUMENT, " has tool_calls, which only an assistant's event may have")
    if not all(call.id and call.name for call in calls):
        raise refuse(Reason.INVALID_ARGUMENT, " has a tool call without an id or a name")
    if given.HasField("create_time"):
        microseconds(f"{field}.create_time", given.create_time)
    try:
        level = [json.loads(given.raw_json or "null")]
    except (ValueError, RecursionError):
        raise refuse(Reason.INVALID_ARGUMENT, ".raw_json is not JSON") from None
    for _ in range(_MAX_RAW_DEPTH):
        inner = (
            node.values() if isinstance(node, dict) else node
            for node in level
            if isinstance(node, dict | list)
        )
        if not (level := [child for children in inner for child in children]):
            return
    raise refuse(Reason.LIMIT_EXCEEDED, f".raw_json nests deeper than {_MAX_RAW_DEPTH} levels")


def settings(request: Any) -> v1.SessionSettings:
    """The settings that a request sets."""
    names = v1.SessionSettings.DESCRIPTOR.fields_by_name
    given = {field.name: value for field, value in request.ListFields() if field.name in names}
    for name in given.keys() & _MAXIMUMS.keys():
        given[name] = size(name, given[name], 0, _MAXIMUMS[name])
    if not 0 <= given.get("summary_threshold", 0) <= 1:
        raise SheafError(Reason.INVALID_ARGUMENT, "summary_threshold is a share of the budget; give 0 to 1")
    return v1.SessionSettings(**given)
