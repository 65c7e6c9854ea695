"""An event as the message of a view: whole, or cut with the call that reopens it."""

from __future__ import annotations

from enum import Flag
from typing import NamedTuple

from sheaf import v1
from sheaf.contract import blocks
from sheaf.contract.events import CHAT_ROLES, SHORT_RESULT_CHARS, clip, cut_mark, pointer
from sheaf.internal.v1 import LoggedEvent
from sheaf.text.strings import to_json
from sheaf_assembler.sessions.cuts.result import result_of

_MARK_CHARS = 30
# As a result's length: nothing is left of it but the call that reopens it.
POINTER = 0


class Extras(Flag):
    """What a message keeps of its blocks and its provider's fields. None is ever cut, as it may be signed."""

    NONE = 0
    # Those with no text to read, such as signatures.
    OPAQUE = 1
    # Those, and the ones with text, or the pictures and other files.
    TEXT, MEDIA = OPAQUE | 2, OPAQUE | 4
    ALL = TEXT | MEDIA


class Cut(NamedTuple):
    """The longest that a message's texts may be. None leaves them whole."""

    chars: int | None = None
    result_chars: int | None = None
    extras: Extras = Extras.TEXT


WHOLE = Cut(extras=Extras.ALL)


def message_of(logged: LoggedEvent, cut: Cut, question: str = "") -> v1.Event:
    """It still lacks its placeholders. A tool's result keeps what matters to the question."""
    event = logged.event
    message = v1.Event(
        sequence=event.sequence,
        role=CHAT_ROLES.get(event.role, event.role),
        name=event.role if event.role in CHAT_ROLES else event.name,
        content=event.content,
        # An empty list or map is slow to copy.
        tool_calls=event.tool_calls or None,
        tool_call_id=event.tool_call_id,
        metadata=event.metadata or None,
        truncated=event.truncated,
    )
    if event.role == "tool" and (shorter := _shorter_result(event, cut.result_chars, question)):
        message.content, message.truncated = shorter, True
    elif event.role != "tool" and cut.chars is not None:
        # Cutting less than the mark adds would make the message longer.
        spared = message.content if len(message.content) <= cut.chars + _MARK_CHARS else None
        clip(message, cut.chars)
        if spared is not None:
            message.content = spared
            message.truncated = event.truncated or message.tool_calls != event.tool_calls
    if event.raw_json or event.provider_json:
        _add_extras(message, logged, cut.extras)
    if message.truncated and not (event.role == "tool" and shorter):
        message.content += cut_mark(event.sequence)
    return message


def add_placeholders(message: v1.Event, logged: LoggedEvent) -> v1.Event:
    if logged.event.raw_json and (line := blocks.placeholders(logged.event.raw_json)):
        message.content = f"{message.content}\n{line}" if message.content else line
    return message


def quoted_message(logged: LoggedEvent, chars: int, question: str) -> v1.Event:
    """For a quotation, in which blocks are only named."""
    plain = LoggedEvent(event=logged.event)
    plain.event.raw_json = plain.event.provider_json = ""
    return add_placeholders(message_of(plain, Cut(chars, chars), question), logged)


def as_appended(event: v1.Event) -> v1.Event:
    """The whole message, by which an event is measured."""
    logged = LoggedEvent(event=event)
    logged.event.truncated = False
    logged.blocks_json, logged.event.provider_json = blocks.with_references(event)
    logged.event.raw_json = blocks.types_alone(logged.blocks_json)
    return add_placeholders(message_of(logged, Cut()), logged)


def _shorter_result(event: v1.Event, chars: int | None, question: str) -> str:
    """Empty if it stays whole."""
    if chars is None or len(event.content) <= (chars + _MARK_CHARS if chars else SHORT_RESULT_CHARS):
        return ""
    if chars == POINTER:
        return pointer(event.sequence)
    if chars < SHORT_RESULT_CHARS or event.truncated:
        return event.content[:chars] + cut_mark(event.sequence)
    cut = result_of(event.content, question).cut(chars, event.sequence)
    return cut if pointer(event.sequence) in cut else ""


def _add_extras(message: v1.Event, logged: LoggedEvent, extras: Extras) -> None:
    given = blocks.blocks_of(logged.blocks_json)
    # Providers refuse a message that has only some of its thinking.
    loses_text = Extras.TEXT not in extras and any(map(blocks.block_text, given))
    loses_fields = Extras.TEXT not in extras and bool(blocks.provider_text(logged.event.provider_json))
    message.truncated = message.truncated or loses_text or loses_fields
    if extras is Extras.NONE:
        return
    loses_media = Extras.MEDIA not in extras
    kept = [
        blocks.omitted(block) if (loses_media if blocks.is_media(block) else loses_text) else block
        for block in given
    ]
    message.raw_json = to_json(kept) if kept else ""
    message.provider_json = "" if loses_fields else logged.event.provider_json
