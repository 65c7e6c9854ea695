"""Reads a message with a `role` and a `content`, as OpenAI's two APIs and Anthropic's have it."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from sheaf.client.chat_formats import anthropic, openai_chat, openai_responses
from sheaf.client.chat_formats.content import as_apis_take_it, read_block, read_content
from sheaf.client.chat_formats.skeleton import Draft, Json, as_text
from sheaf.contract.events import IS_ERROR

# What only one of the APIs has, or those that copy it.
_CHAT_KEYS = frozenset(
    """tool_calls tool_call_id refusal annotations audio function_call reasoning reasoning_content reasoning_details
    thinking_blocks extra_content provider_specific_fields""".split()  # noqa: SIM905
)
_CHAT_BLOCKS = ("image_url", "input_audio", "file", "refusal")
_RESPONSES_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_ANTHROPIC_BLOCKS = ("thinking", "tool_use", "_result")
# Programs and SDKs keep these beside a message, and the APIs refuse them.
_NEVER_SENT = ("id", "timestamp", "created_at", "parsed")
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_BESIDE_ARGUMENTS = ("name", "type", "index", "parsed_arguments")


def read_message(message: Json, role: str) -> list[Draft]:
    """Anthropic's tool results become events of their own."""
    if role == "tool" and (ids := message.pop("tool_call_ids", None)):
        # Each call needs a result.
        return [draft for id in ids for draft in read_message(deepcopy(message) | {"tool_call_id": id}, role)]
    if "content" in message:
        message["content"] = as_apis_take_it(message["content"], role)
    content, formats = message.get("content"), _formats(message, role)
    for key in _NEVER_SENT if formats != (openai_responses.FORMAT,) else ():
        message.pop(key, None)
    if message.get("tool_calls") == []:
        del message["tool_calls"]
    listed = content if isinstance(content, list) else []
    drafts = [_read_result(message, block) for block in listed if _type(block) == "tool_result"]
    if drafts:
        message["content"] = listed = [block for block in listed if _type(block) != "tool_result"]
        if not listed:
            return drafts
    draft = Draft(role, message, *formats)
    for number, call in enumerate(message.get("tool_calls") or ()):
        message["tool_calls"][number] = call = _in_chat_form(call)
        kind, key = ("custom", "input") if "custom" in call else ("function", "arguments")
        draft.call(call["id"], call[kind]["name"], "tool_calls", number, kind, key)
    if call := message.get("function_call"):
        call.setdefault("arguments", "{}")
        draft.call(f"{call['name']}_1", call["name"], "function_call", "arguments")
    if role != "tool" and listed:
        for number, block in enumerate(listed):
            _read_block(draft, block, number)
    elif not content and isinstance(message.get("refusal"), str):
        draft.text("refusal")
    elif "content" in message:
        read_content(draft, content, "content")
    elif not draft.event.tool_calls and (unknown := message.keys() - _CHAT_KEYS - {"role", "name"}):
        raise ValueError(f"it has no content, but {min(unknown)!r:.40}")
    if message.get("audio"):
        draft.block("audio")
    if role == "tool":
        draft.event.tool_call_id = str(message.get("tool_call_id") or "")
    if role == "tool" and message.get(IS_ERROR):
        draft.event.metadata[IS_ERROR] = "true"
    return [*drafts, draft]


def _read_block(draft: Draft, block: Any, number: int) -> None:
    if _type(block) != "tool_use":
        return read_block(draft, block, "content", number)
    block["input"] = _arguments(block, "id", "name", "type", "cache_control", "caller")
    return draft.call(block["id"], block["name"], "content", number, "input", again=True)


def _read_result(message: Json, block: Json) -> Draft:
    draft = Draft("tool", message | {"content": [block]}, anthropic.FORMAT)
    draft.event.tool_call_id = block["tool_use_id"]
    if block.get(IS_ERROR):
        draft.event.metadata[IS_ERROR] = "true"
    if "content" in block:
        block["content"] = as_apis_take_it(block["content"], "tool")
        read_content(draft, block["content"], "content", 0, "content")
    return draft


def _in_chat_form(call: Json) -> Json:
    """Other libraries put a call's name and arguments beside its id."""
    if "custom" in call:
        return call
    if "function" not in call:
        call = {"id": call["id"], "function": {key: value for key, value in call.items() if key != "id"}}
    given = call["function"]
    function = {key: value for key, value in given.items() if key not in (*_ARGUMENTS, *_BESIDE_ARGUMENTS)}
    arguments = as_text(_arguments(given, *_BESIDE_ARGUMENTS) or {})
    return call | {"type": "function", "function": {"name": given["name"], "arguments": arguments} | function}


def _arguments(call: Json, *other_keys: str) -> Any:
    if keys := [key for key in _ARGUMENTS if key in call]:
        return next(filter(None, map(call.get, keys)), {})
    if unknown := call.keys() - set(other_keys):
        raise ValueError(f"a tool call has {min(unknown)!r:.40}, but none of {', '.join(_ARGUMENTS)}")
    return {}


def _formats(message: Json, role: str) -> tuple[str, ...]:
    """Those that it could have been written for."""
    content = message.get("content")
    listed = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    kinds = [_type(block) for block in listed]
    if role == "tool" or not _CHAT_KEYS.isdisjoint(message):
        return (openai_chat.FORMAT,)
    if (
        message.get("type") == "message"
        or "phase" in message
        or any(kind in _RESPONSES_BLOCKS for kind in kinds)
    ):
        return (openai_responses.FORMAT,)
    if any(kind.endswith(_ANTHROPIC_BLOCKS) for kind in kinds) or any(
        {"source", "citations"} & b.keys() for b in listed
    ):
        return (anthropic.FORMAT,)
    if any(kind in _CHAT_BLOCKS for kind in kinds) or "content" not in message:
        return (openai_chat.FORMAT,)
    if isinstance(content, str):
        return (openai_chat.FORMAT, anthropic.FORMAT, openai_responses.FORMAT)
    return (openai_chat.FORMAT, anthropic.FORMAT)


def _type(block: Any) -> str:
    return str(block.get("type")) if isinstance(block, dict) else ""
