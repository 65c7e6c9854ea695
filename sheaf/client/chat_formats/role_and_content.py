"""Reads a message with a `role` and a `content`, as OpenAI's two APIs and Anthropic's have it."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from sheaf.client.chat_formats import anthropic, openai_chat, openai_responses
from sheaf.client.chat_formats.content import read_block, read_content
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
_ARGUMENTS = ("arguments", "args", "input", "parameters")


def read_message(message: Json, role: str) -> list[Draft]:
    """Anthropic's tool results become events of their own."""
    if role == "tool" and (ids := message.pop("tool_call_ids", None)):
        # Each call needs a result.
        return [draft for id in ids for draft in read_message(deepcopy(message) | {"tool_call_id": id}, role)]
    if isinstance(message.get("content"), dict) and role != "tool":
        message["content"] = [message["content"]]
    content, formats = message.get("content"), _formats(message, role)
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
        draft.call(f"{call['name']}_1", call["name"], *("function_call", "arguments") * ("arguments" in call))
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
        read_content(draft, block["content"], "content", 0, "content")
    return draft


def _in_chat_form(call: Json) -> Json:
    """Other libraries put a call's name and arguments beside its id."""
    if "custom" in call:
        return call
    inner = call.get("function") or {key: value for key, value in call.items() if key != "id"}
    arguments = as_text(_arguments(inner, "name", "type", "index") or {})
    function = (
        {key: value for key, value in inner.items() if key not in _ARGUMENTS} if "function" in call else {}
    )
    around = call if "function" in call else {"id": call["id"]}
    return around | {
        "type": "function",
        "function": function | {"name": inner["name"], "arguments": arguments},
    }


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
    return (openai_chat.FORMAT, anthropic.FORMAT, *[openai_responses.FORMAT] * isinstance(content, str))


def _type(block: Any) -> str:
    return str(block.get("type")) if isinstance(block, dict) else ""
