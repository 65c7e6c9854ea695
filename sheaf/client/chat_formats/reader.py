"""Makes events of whatever a program has in hand: dictionaries, the SDKs' objects, whole responses, lists of those."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from itertools import groupby
from typing import Any

from sheaf import v1
from sheaf.client.chat_formats import (
    anthropic,
    gemini,
    langchain,
    openai_chat,
    openai_responses,
    role_and_content,
)
from sheaf.client.chat_formats.skeleton import Draft, Json, as_text, filled
from sheaf.contract.events import CHAT_ROLES
from sheaf.contract.lenient_json import utc_time
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError

ROLES = {
    "chatbot": "assistant",
    "developer": "system",
    "function": "tool",
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
}
# These are for Sheaf, and no provider gets them back.
_OWN_KEYS = ("event_id", "wake_id", "metadata", "create_time", "raw_json", "provider_json")
# Those of Anthropic's blocks that may be given without a message around them.
_REPLY_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use")
_USER_BLOCKS = ("tool_result", "image", "document")


def events_from(*given: Any) -> list[v1.Event]:
    try:
        return [event for message in _messages(given) for event in _events_of(message)]
    except KeyError as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"the message lacks {error}") from None
    except (
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        IndexError,
        RecursionError,
        OSError,
    ) as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"this is not a chat message ({error})") from None


def plain_data(value: Any) -> Any:
    """A copy with only what JSON has."""
    return json.loads(json.dumps(value, default=_dumped))


def _dumped(value: Any) -> Any:
    if hasattr(value, "lc_attributes"):
        return dict(value)  # LangChain leaves even a message's type unset
    if hasattr(value, "model_dump"):
        # As the SDKs send their own objects.
        excluded = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds an object of type {type(value).__name__}, which is not JSON")


def _messages(given: tuple[Any, ...]) -> Iterator[v1.Event | Json]:
    """Neighbouring blocks make one message, and so do the chunks of a reply that Gemini streamed."""
    for speaker, group in groupby(_flattened(given), _speaker_of_piece):
        values = list(group)
        if speaker == "model":
            yield {"role": speaker, "parts": [part for value in values for part in value["parts"]]}
        else:
            yield from [{"role": speaker, "content": values}] if speaker else values


def _flattened(given: Any) -> Iterator[Any]:
    if isinstance(given, v1.Event):
        yield given
    elif isinstance(given, list | tuple):
        for inner in given:
            yield from _flattened(inner)
    elif not isinstance(value := plain_data(given), dict):
        raise TypeError(f"it is of type {type(given).__name__}, and has no role")
    else:
        yield from _in_response(value)


def _in_response(value: Json) -> list[Json]:
    """A response's messages, without its id, model and usage, which no API takes back."""
    if value.get("type") == "message" and not {"model", "usage", "stop_reason"}.isdisjoint(value):
        return [{key: value[key] for key in ("role", "content", *_OWN_KEYS) if key in value}]
    if "role" in value:
        return [value]
    if "choices" in value:
        return [value["choices"][0]["message"]]
    if "candidates" in value:
        return [value["candidates"][0]["content"]]
    if isinstance(value.get("output"), list) and "type" not in value:
        return list(value["output"])
    return (
        [value["data"] | {"type": value["type"]}]
        if value.keys() == {"type", "data"} and isinstance(value["data"], dict)
        else [value]
    )


def _speaker_of_piece(value: v1.Event | Json) -> str:
    """Empty for a whole message."""
    if isinstance(value, v1.Event):
        return ""
    if "role" in value:
        is_chunk = value.keys() == {"role", "parts"} and isinstance(value["parts"], list)
        return "model" if is_chunk and value["role"] == "model" else ""
    kind = str(value.get("type"))
    if kind in _REPLY_BLOCKS or kind.endswith(("_tool_use", "_tool_result")):
        return "assistant"
    return "user" if kind in _USER_BLOCKS else ""


def _events_of(message: v1.Event | Json) -> list[v1.Event]:
    if isinstance(message, v1.Event):
        return [message]
    own = {key: message.pop(key, None) for key in _OWN_KEYS}
    if role := langchain.role_of(message):
        events = [langchain.read_message(message, ROLES.get(role, role)).finished()]
    elif openai_responses.is_item(message):
        events = [_finished(openai_responses.read_item(message))]
    else:
        events = _spoken(message)
    for number, event in enumerate(events):
        # A result that came inside another's message, or that answers several calls, gets an id of its own.
        is_inside = "parts" in message or message.get("role") not in (None, "tool", "function")
        _add_own_fields(event, own, number if event.role == "tool" and (is_inside or number) else None)
    return events


def _spoken(message: Json) -> list[v1.Event]:
    said = (message.get("role") or "user" if "parts" in message else message["role"]).lower()
    role, name = ROLES.get(said, said), str(message.get("name") or "")
    if "parts" in message:
        drafts = gemini.read_contents(message, role)
    else:
        message["role"] = said if said in ("developer", "function") else role
        # Each writer has its own way to name a speaker.
        if role != "tool":
            message.pop("name", None)
        drafts = role_and_content.read_message(message, role)
    if name and drafts[-1].event.role == role:
        drafts[-1].event.name = name
    return list(map(_finished, drafts))


def _finished(draft: Draft) -> v1.Event:
    event = draft.finished()
    if event.role in CHAT_ROLES or (not event.raw_json and _is_plain(event, draft.formats[0])):
        event.provider_json = ""
    return event


def _is_plain(event: v1.Event, format: str) -> bool:
    """Most messages are just what a writer would make of their event, and need no skeleton."""
    plain = without(event, "name", "provider_json")
    forms = (openai_chat.to_openai([plain]), [anthropic.plain(plain)], openai_responses.plain(plain))
    return filled(event, format, openai_chat.text_part) in forms


def _add_own_fields(event: v1.Event, own: Json, number: int | None) -> None:
    event.wake_id = str(own["wake_id"] or "")
    if (time := own["create_time"]) is not None:
        event.create_time.FromDatetime(
            utc_time(time) if isinstance(time, str) else datetime.fromtimestamp(time, UTC)
        )
    if own["event_id"]:
        event.event_id = str(own["event_id"]) + ("" if number is None else f"/{number}")
    if number is None:
        event.metadata.update({key: as_text(value) for key, value in (own["metadata"] or {}).items()})
        if own["raw_json"] or own["provider_json"]:
            event.raw_json, event.provider_json = own["raw_json"] or "", own["provider_json"] or ""
