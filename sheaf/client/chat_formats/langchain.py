"""Reads the dump of a LangChain message, without importing LangChain."""

from __future__ import annotations

from sheaf.client.chat_formats.content import read_block, read_content
from sheaf.client.chat_formats.skeleton import Draft, Json
from sheaf.contract.events import IS_ERROR

FORMAT = "langchain"
_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "tool"}
# The blocks in which providers repeat a call, and where each has its arguments.
_CALL_BLOCKS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}


def role_of(message: Json) -> str:
    """Empty if it is not LangChain's."""
    kind = str(message.get("type")).lower().removesuffix("messagechunk")
    if "content" not in message or ("role" in message and kind != "chat"):
        return ""
    return message["role"] if kind == "chat" else _ROLES.get(kind, "")


def read_message(message: Json, role: str) -> Draft:
    # A chunk that was added up is a whole message.
    message["type"] = message["type"].lower().removesuffix("messagechunk")
    for key in ("tool_call_chunks", "chunk_position"):
        message.pop(key, None)
    draft = Draft(role, message, FORMAT)
    draft.event.name, draft.event.tool_call_id = message.get("name") or "", message.get("tool_call_id") or ""
    if message.get("status") == "error":
        draft.event.metadata[IS_ERROR] = "true"
    for key in ("tool_calls", "invalid_tool_calls"):
        for number, call in enumerate(message.get(key) or ()):
            name = call.get("name") or "unnamed"
            draft.call(call.get("id") or f"{name}_{number + 1}", name, key, number, "args")
    for number, call in enumerate(message.get("additional_kwargs", {}).get("tool_calls") or ()):
        path = ("additional_kwargs", "tool_calls", number, "function", "arguments")
        draft.call(call["id"], call["function"]["name"], *path, again=True)
    content, ids = message["content"], {call.id for call in draft.event.tool_calls}
    if not (ids and isinstance(content, list)):
        read_content(draft, content, "content")
    for number, block in enumerate(content if ids and isinstance(content, list) else ()):
        id = (
            isinstance(block, dict)
            and block.get("type") in _CALL_BLOCKS
            and (block.get("call_id") or block.get("id"))
        )
        if id in ids and (key := _CALL_BLOCKS[block["type"]]) in block:
            block.pop("partial_json", None)
            draft.call(id, "", "content", number, key, again=True)
        else:
            read_block(draft, block, "content", number)
    for key in filter(message.__contains__, ("response_metadata", "usage_metadata", "artifact")):
        draft.unsent(key)
    return draft
