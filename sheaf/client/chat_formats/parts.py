"""What the writers share, for a message that has no skeleton in their format."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from sheaf import v1
from sheaf.client.chat_formats.skeleton import Json, own_text
from sheaf.contract import blocks
from sheaf.contract.events import CHAT_ROLES, IS_ERROR

OPENING = "(The conversation begins.)"
NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
# No other provider can read these, and a placeholder would only teach a model to write one.
_REASONING = re.compile(r"think|thought|reasoning")


def tool_name(name: str) -> str:
    return NOT_IN_AN_ID.sub("_", name)[:64]


def said(text: str, text_part: Callable[[str], Json]) -> list[Json]:
    """No API takes an empty text."""
    return [text_part(text)] if text else []


def has_failed(result: v1.Event) -> bool:
    return result.metadata.get(IS_ERROR) == "true"


def is_instruction(message: v1.Event, *, stable: bool) -> bool:
    """Whether it goes before all messages, for an API that has only that place for the system.

    A note there would end what can be cached of a stable view.
    """
    return message.role == "system" and not (stable and message.name in CHAT_ROLES)


def spoken(message: v1.Event, text: str) -> str:
    return f"({message.name}) {text}" if message.name and text and message.role != "tool" else text


def text_and_parts(
    message: v1.Event, part_of: Callable[[Any], Json | None] = lambda _: None
) -> tuple[str, list[Json]]:
    """Its text, and those of its blocks for which `part_of` has a form. The text names the others."""
    parts, named = [], []
    for block in blocks.blocks_of(message.raw_json):
        if isinstance(block, dict) and not blocks.is_omitted(block) and (part := part_of(block)):
            parts.append(part)
        elif not _REASONING.search(kind := blocks.kind_of(block)):
            named.append(f"[{kind}]")
    text = "\n".join(filter(None, [own_text(message), " ".join(named[: blocks.MAX_PLACEHOLDERS])]))
    return text or "[empty]" * (message.role != "assistant" and not parts), parts


def picture_url(block: Json) -> str:
    """From any provider's form of a picture. Empty for another block."""
    if "image" not in blocks.kind_of(block):
        return ""
    inner = blocks.gemini_file(block) or block.get("source") or block.get("image_url") or block
    if not isinstance(inner, dict):
        return inner if isinstance(inner, str) else ""
    media_type = inner.get("media_type") or inner.get("mime_type") or inner.get("mimeType")
    data, url = inner.get("data") or inner.get("base64"), inner.get("url")
    if media_type and isinstance(data, str):
        # Gemini's SDK writes the alphabet that is safe in URLs.
        return f"data:{media_type};base64,{data.replace('-', '+').replace('_', '/')}"
    return url if isinstance(url, str) else ""


def encoded_picture(block: Json) -> tuple[str, str] | None:
    """Its media type and its base64."""
    url = picture_url(block)
    return (match[1], url[match.end() :]) if (match := _DATA_URL.match(url)) else None


def with_replies_whole(messages: Iterable[v1.Event]) -> list[v1.Event]:
    """A view puts each call before its result. Calls that were appended one by one go back to their reply."""
    ordered: list[v1.Event] = []
    reply_ends, ids = 0, set[str]()
    for message in messages:
        own = {call.id for call in message.tool_calls}
        if (
            own
            and reply_ends
            and ordered[reply_ends - 1].sequence + 1 == message.sequence
            and ids.isdisjoint(own)
        ):
            ordered.insert(reply_ends, message)
            reply_ends, ids = reply_ends + 1, ids | own
            continue
        ordered.append(message)
        if message.role != "tool":
            reply_ends, ids = len(ordered) * (message.role == "assistant"), own
    return ordered


class CallIds:
    """Makes the ids of a view's calls unique, and gives each result that of its call."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}
        self._used: set[str] = set()

    def of_call(self, given: str) -> str:
        id = NOT_IN_AN_ID.sub("_", given)
        while id in self._used:
            id += f"_{len(self._used)}"
        self._latest[given] = id
        self._used.add(id)
        return id

    def of_result(self, given: str) -> str:
        return self._latest.get(given, given)


def add_turn(turns: list[Json], turn: Json, key: str) -> None:
    """For APIs whose speakers take turns. `key` is that of a turn's list of parts."""
    if turns and turns[-1].get("role", "user") == turn.get("role", "user"):
        turns[-1] = turn | turns[-1] | {key: turns[-1][key] + turn[key]}
    elif turn[key]:
        turns.append(turn)
