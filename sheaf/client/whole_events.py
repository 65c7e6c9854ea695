"""Reads back what a reply had no room for: the rest of a long event, or the pictures that a view refers to."""

from __future__ import annotations

import json
from typing import Any, Protocol

from sheaf import v1
from sheaf.contract.arguments import MAX_OUTPUT_CHARS
from sheaf.contract.blocks import REFERENCE, blocks_of, omitted
from sheaf.rpc.channel import Reply
from sheaf.text.strings import to_json


class Ask(Protocol):
    def __call__(self, reply_type: type[Reply], **fields: Any) -> Reply: ...


def whole_event(ask: Ask, session_id: str, sequence: int) -> dict[str, Any]:
    """In its JSON form."""
    fields = {"session_id": session_id, "sequence": sequence, "as_json": True, "max_chars": MAX_OUTPUT_CHARS}
    pages = [ask(v1.ReadEventResponse, **fields)]
    while cursor := pages[-1].next_cursor:
        pages.append(ask(v1.ReadEventResponse, cursor=cursor))
    event: dict[str, Any] = json.loads("".join(page.content for page in pages))
    return event


def resolve_references(ask: Ask, session_id: str, message: v1.Event) -> None:
    """Changes the message of a view. What was forgotten since the view was built counts as omitted."""
    if REFERENCE not in message.raw_json + message.provider_json:
        return
    shown = blocks_of(message.raw_json)
    referred = [n for n, block in enumerate(shown) if isinstance(block, dict) and REFERENCE in block]
    lacks_fields = REFERENCE in json.loads(message.provider_json or "{}")
    if not (referred or lacks_fields):
        return
    event = whole_event(ask, session_id, message.sequence)
    stored = blocks_of(event.get("raw_json", ""))
    for number in referred:
        shown[number] = stored[number] if number < len(stored) else omitted(shown[number])
    message.raw_json = to_json(shown) if shown else ""
    if lacks_fields:
        message.provider_json = event.get("provider_json", "")
