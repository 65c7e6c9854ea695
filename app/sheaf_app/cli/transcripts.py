"""Reads messages from JSON or JSON Lines: a list, a request's body, or the transcript of a coding agent."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sheaf import v1
from sheaf.client.chat_formats import events_from
from sheaf.contract import event_checks
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.text.encoding import decode

_NOT_WHITESPACE = re.compile(r"[^ \t\n\r]")
# Where each API's request has its messages, and its system prompt.
_LISTS = ("messages", "input", "contents")
_SYSTEM_PROMPTS = ("system", "instructions", "system_instruction", "systemInstruction")


class Transcript(NamedTuple):
    events: list[v1.Event]
    # An agent's records that are no part of its conversation.
    skipped: int


def read_transcript(content: bytes) -> Transcript:
    """Checks every event first, and gives each an id, so that an import can be run again."""
    records = [record for value in _values(decode(content).text) for record in _records(value)]
    messages = _conversation(records)
    events = []
    # Each id hashes all messages up to its own, so importing a file that has grown adds only the new ones.
    history = hashlib.sha256()
    for number, message in messages.items():
        try:
            for event in events_from(message):
                # Release 0.1 had no `provider_json`, and what it imported must keep its ids.
                history.update(without(event, "provider_json").SerializeToString(deterministic=True))
                event.event_id = event.event_id or f"import-{history.hexdigest()[:24]}"
                event_checks.event(event, "the message")
                events.append(event)
        except SheafError as error:
            raise SheafError(error.reason, f"message {number}: {error.message}") from None
    if not events:
        raise SheafError(Reason.INVALID_ARGUMENT, "the file holds no messages; nothing was imported")
    return Transcript(events, len(records) - len(messages))


def _values(text: str) -> list[Any]:
    decoder, values, position = json.JSONDecoder(), [], 0
    try:
        while start := _NOT_WHITESPACE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"the file is not JSON or JSON Lines: {error}") from None
    return values


def _records(value: Any) -> Iterator[Any]:
    is_body = isinstance(value, dict) and not {"role", "type"} & value.keys()
    if key := is_body and next((key for key in _LISTS if isinstance(value.get(key), list)), None):
        for prompt in filter(None, map(value.get, _SYSTEM_PROMPTS)):
            yield (prompt if isinstance(prompt, dict) and "parts" in prompt else {"content": prompt}) | {
                "role": "system"
            }
        value = value[key]
    yield from value if isinstance(value, list) else [value]


def _conversation(records: list[Any]) -> dict[int, Any]:
    """By number. An agent wraps each message in a record, among others for its own use and its subagents' talk."""
    wrapped = {number: message for number, record in enumerate(records, 1) if (message := _unwrapped(record))}
    if not wrapped:
        return dict(enumerate(records, 1))
    has_main = any(not records[number - 1].get("isSidechain") for number in wrapped)
    return {
        number: wrapped.get(number, record)
        for number, record in enumerate(records, 1)
        if not isinstance(record, dict)
        or "role" in record
        or (number in wrapped and not (has_main and record.get("isSidechain")))
    }


def _unwrapped(record: Any) -> dict[str, Any] | None:
    if not isinstance(record, dict) or "role" in record:
        return None
    is_item = record.get("type") == "response_item"
    message = record.get("payload" if is_item else "message")
    if not (isinstance(message, dict) and (is_item or "role" in message)):
        return None
    time = record.get("timestamp")
    # No time in seconds is this large for thousands of years.
    return {"create_time": time / 1000 if isinstance(time, int | float) and time > 1e11 else time} | message
