"""Converts between events and the message lists of the OpenAI and Anthropic chat APIs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from sheaf import v1
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import to_json

Json = dict[str, Any]

_ROLES = {"developer": "system", "function": "tool", "human": "user", "ai": "assistant", "model": "assistant"}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")


def events_from(message: Mapping[str, Any]) -> list[v1.Event]:
    """One message in either style. Anthropic's tool results become events of their own."""
    try:
        return _events_from(message)
    except KeyError as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"the message lacks {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"this is not a chat message ({error})") from None


def _events_from(message: Mapping[str, Any]) -> list[v1.Event]:
    role = message["role"].lower()
    names = {
        key: str(message[key]) for key in ("event_id", "name", "tool_call_id", "wake_id") if message.get(key)
    }
    labels = {key: _as_text(value) for key, value in (message.get("metadata") or {}).items()}
    event = v1.Event(role=_ROLES.get(role, role), metadata=labels, **names)  # type: ignore[arg-type]
    if (time := message.get("create_time")) is not None:
        event.create_time.FromDatetime(
            datetime.fromisoformat(time) if isinstance(time, str) else datetime.fromtimestamp(time, UTC)
        )
    event.tool_calls.extend(map(tool_call_from, message.get("tool_calls") or ()))
    results: list[v1.Event] = []
    blocks: list[Json] = []
    for block in _blocks(message.get("content") or message.get("refusal")):
        if block.get("type") == "tool_use":
            event.tool_calls.add(
                id=block["id"], name=block["name"], arguments=to_json(block.get("input", {}))
            )
        elif block.get("type") == "tool_result":
            result = v1.Event(role="tool", tool_call_id=block["tool_use_id"], wake_id=event.wake_id)
            if event.event_id:
                result.event_id = f"{event.event_id}/{len(results)}"
            if event.HasField("create_time"):
                result.create_time.CopyFrom(event.create_time)
            if block.get("is_error"):
                result.metadata["is_error"] = "true"
            results.append(_filled(result, _blocks(block.get("content"))))
        else:
            blocks.append(block)
    blocks += [{"type": key, key: message[key]} for key in ("function_call", "audio") if message.get(key)]
    _filled(event, blocks)
    event.raw_json = message.get("raw_json") or event.raw_json
    return [*results, event] if blocks or event.tool_calls or not results else results


def tool_call_from(call: Mapping[str, Any]) -> v1.ToolCall:
    function = call.get("function") or call
    return v1.ToolCall(
        id=call["id"], name=function["name"], arguments=_as_text(function.get("arguments") or {})
    )


def _tool_name(call: v1.ToolCall) -> str:
    return _NOT_IN_AN_ID.sub("_", call.name)[:64]


def _blocks(content: Any) -> list[Json]:
    listed = content if isinstance(content, list) else [] if content is None else [content]
    return [
        block if isinstance(block, dict) else {"type": "text", "text": _as_text(block)} for block in listed
    ]


def _filled(event: v1.Event, blocks: list[Json]) -> v1.Event:
    event.content = "\n".join(block["text"] for block in blocks if block.get("type") in _TEXT_BLOCKS)
    others = [block for block in blocks if block.get("type") not in _TEXT_BLOCKS]
    event.raw_json = to_json(others) if others else ""
    return event


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _spoken(message: v1.Event) -> str:
    return f"({message.name}) {message.content}" if message.name and message.content else message.content


def to_openai(messages: Iterable[v1.Event]) -> list[Json]:
    """`BuildPrompt`'s messages, for the Chat Completions API."""
    converted = []
    for message in messages:
        entry: Json = {"role": message.role, "content": message.content or None}
        if message.role == "tool":
            entry["tool_call_id"] = message.tool_call_id
        elif message.name and len(message.name) <= 64 and not _NOT_IN_AN_ID.search(message.name):
            entry["name"] = message.name
        else:
            entry["content"] = _spoken(message) or None
        if message.tool_calls:
            entry["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": _tool_name(call), "arguments": call.arguments or "{}"},
                }
                for call in message.tool_calls
            ]
        converted.append(entry)
    return converted


def to_anthropic(messages: Iterable[v1.Event]) -> Json:
    """`BuildPrompt`'s messages, as the `system` and `messages` arguments of the Messages API."""
    system: list[str] = []
    turns: list[Json] = []
    ids: dict[str, str] = {}
    used: set[str] = set()
    for message in messages:
        if message.role == "system":
            system.append(_spoken(message))
            continue
        blocks: list[Json] = [{"type": "text", "text": _spoken(message)}] if message.content.strip() else []
        if message.role == "tool":
            blocks = [
                {"type": "tool_result", "tool_use_id": ids[message.tool_call_id], "content": message.content}
            ]
        for call in message.tool_calls:
            id = _NOT_IN_AN_ID.sub("_", call.id)
            while id in used:
                id += f"_{len(used)}"
            ids[call.id] = id
            used.add(id)
            blocks.append(
                {"type": "tool_use", "id": id, "name": _tool_name(call), "input": _object(call.arguments)}
            )
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    # The API wants the user to speak first, and refuses white space at the end of an unfinished answer.
    if not turns or turns[0]["role"] == "assistant":
        turns.insert(0, {"role": "user", "content": [{"type": "text", "text": "(The conversation begins.)"}]})
    if turns[-1]["role"] == "assistant":
        for block in turns[-1]["content"][-1:]:
            if block["type"] == "text":
                block["text"] = block["text"].rstrip()
    return {"system": "\n\n".join(system), "messages": turns} if system else {"messages": turns}


def _object(arguments: str) -> Json:
    try:
        value = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        value = arguments
    return value if isinstance(value, dict) else {"arguments": value}
