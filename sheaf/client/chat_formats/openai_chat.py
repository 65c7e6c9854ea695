"""Writes messages for OpenAI's Chat Completions API."""

from __future__ import annotations

from collections.abc import Iterable

from sheaf import v1
from sheaf.client.chat_formats import parts
from sheaf.client.chat_formats.skeleton import Json, filled

FORMAT = "openai"


def to_openai(messages: Iterable[v1.Event]) -> list[Json]:
    written: list[Json] = []
    for message in messages:
        own = filled(message, FORMAT, text_part)
        for entry in _plain(message) if own is None else own:
            entry.setdefault("content", None)
            for call in entry.get("tool_calls") or ():
                if "function" in call:
                    call["function"]["name"] = parts.tool_name(call["function"]["name"])
            if message.name and message.role != "tool":
                _add_name(entry, message)
            if entry["role"] == "tool" and "tool_call_id" not in entry:
                entry["tool_call_id"] = message.tool_call_id
            if entry["content"] != [] or message.tool_calls:
                written.append(entry | {"content": None} if entry["content"] == [] else entry)
    return written


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def _plain(message: v1.Event) -> list[Json]:
    text, media = parts.text_and_parts(message, _media_part if message.role == "user" else lambda _: None)
    content = parts.said(text, text_part) + media if media else text or None
    entry: Json = {"role": message.role, "content": content}
    if message.tool_calls:
        entry["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments or "{}"},
            }
            for call in message.tool_calls
        ]
    return [entry] if content or message.tool_calls else []


def _media_part(block: Json) -> Json | None:
    kind = block.get("type")
    if kind in ("image_url", "input_audio", "file") and isinstance(block.get(kind), dict):
        return block
    return {"type": "image_url", "image_url": {"url": url}} if (url := parts.picture_url(block)) else None


def _add_name(entry: Json, message: v1.Event) -> None:
    content = entry.get("content")
    if len(message.name) <= 64 and not parts.NOT_IN_AN_ID.search(message.name):
        entry["name"] = message.name
    elif isinstance(content, list):
        content.insert(0, text_part(f"({message.name})"))
    elif isinstance(content, str):
        entry["content"] = parts.spoken(message, content)
