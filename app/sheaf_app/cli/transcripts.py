"""Reads a message list from JSON or JSON Lines."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any

from sheaf import v1
from sheaf.client.chat_formats import events_from
from sheaf.contract import event_checks
from sheaf.errors import Reason, SheafError
from sheaf.text.encoding import decode

_NOT_WHITESPACE = re.compile(r"[^ \t\n\r]")


def read_transcript(content: bytes) -> list[v1.Event]:
    """Checks every event first, and gives each an id, so that an import can be run again."""
    events = []
    # Each id hashes all messages up to its own, so importing a file that has grown adds only the new ones.
    history = hashlib.sha256()
    for number, message in enumerate(_messages(decode(content).text), 1):
        try:
            for event in events_from(message):
                history.update(event.SerializeToString(deterministic=True))
                event.event_id = event.event_id or f"import-{history.hexdigest()[:24]}"
                event_checks.event(event, "the message")
                events.append(event)
        except SheafError as error:
            raise SheafError(error.reason, f"message {number}: {error.message}") from None
    if not events:
        raise SheafError(Reason.INVALID_ARGUMENT, "the file holds no messages; nothing was imported")
    return events


def _messages(text: str) -> list[Any]:
    """A list, a request body with `messages`, or one message after another."""
    decoder, values, position = json.JSONDecoder(), [], 0
    try:
        while start := _NOT_WHITESPACE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"the file is not JSON or JSON Lines: {error}") from None
    messages: list[Any] = []
    for value in values:
        if isinstance(value, dict) and isinstance(value.get("messages"), list):
            messages += [{"role": "system", "content": value["system"]}] if value.get("system") else []
            value = value["messages"]
        messages += value if isinstance(value, list) else [value]
    return messages
