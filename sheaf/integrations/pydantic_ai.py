"""For Pydantic AI: a history processor and tools."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Unpack

from sheaf import v1
from sheaf.client import options
from sheaf.client.asynchronous import off_the_loop
from sheaf.client.chat_formats.parts import has_failed, spoken, text_and_parts
from sheaf.client.chat_formats.skeleton import Draft, Json, filled
from sheaf.contract.blocks import is_media
from sheaf.contract.events import IS_ERROR, before_cut_mark
from sheaf.integrations._handles import AnyClient, AnySession, needs_extra
from sheaf.integrations._log import Log, event_id
from sheaf.integrations._tools import functions

with needs_extra("pydantic-ai"):
    from pydantic_ai import Tool
    from pydantic_ai import messages as ai

__all__ = ["sheaf_history", "sheaf_tools"]

_FORMAT = "pydantic_ai"
# A processor's result replaces the history, so it comes back. This time marks what must not be logged again.
_OF_A_VIEW = datetime(1970, 1, 1, tzinfo=UTC)
# No cut leaves less of a text.
_IDENTIFYING_CHARS = 24
_READ_KEYS = ("kind", "parts", "part_kind", "content", "args", "tool_name", "tool_call_id")


def sheaf_history(
    session: AnySession, **view: Unpack[options.View]
) -> Callable[[list[ai.ModelMessage]], Awaitable[list[ai.ModelMessage]]]:
    """A processor that logs the messages, and returns the view, which `view` sizes as in `Session.messages`."""
    log = Log(session, view)

    def bounded(messages: list[ai.ModelMessage]) -> list[ai.ModelMessage]:
        given = [piece for piece in _pieces(messages) if _time(piece) != _OF_A_VIEW]
        # The agent writes its system prompts anew for each run, as it does its instructions.
        prompts = [
            piece for piece in given if piece.parts and isinstance(piece.parts[0], ai.SystemPromptPart)
        ]
        said = [piece for piece in given if piece not in prompts]
        log.catch_up(list(map(_event_id, said)), lambda place: _event_of(said[place]))
        shown = _joined([*prompts, *_messages_of(log.view())])
        # The agent expects its newest request last, with its instructions and the id of its run.
        if messages and isinstance(newest := messages[-1], ai.ModelRequest):
            parts = shown.pop().parts if shown and isinstance(shown[-1], ai.ModelRequest) else []
            shown.append(replace(newest, parts=parts))  # type: ignore[arg-type]
        return shown

    async def process(messages: list[ai.ModelMessage]) -> list[ai.ModelMessage]:
        return await off_the_loop(lambda: bounded(messages))

    return process


def sheaf_tools(
    client: AnyClient, session: AnySession | None = None, *, max_tokens: int = 1000
) -> list[Tool[Any]]:
    """`collect_context`, `read` and `search`, and with a session `session_read`. Each returns about `max_tokens`."""
    return [Tool(function, takes_ctx=False) for function in functions(client, session, max_tokens)]


def _pieces(messages: list[ai.ModelMessage]) -> Iterator[ai.ModelMessage]:
    """Each becomes one event: a response, or a request with one of its parts."""
    for message in messages:
        if isinstance(message, ai.ModelResponse):
            yield message
        else:
            yield from (replace(message, parts=[part], instructions=None) for part in message.parts)


def _time(piece: ai.ModelMessage) -> datetime | None:
    return getattr(piece if isinstance(piece, ai.ModelResponse) else piece.parts[0], "timestamp", None)


def _event_id(piece: ai.ModelMessage) -> str:
    """Messages have no ids. This one stays the same when a view cuts them."""
    calls = [id for part in piece.parts if (id := getattr(part, "tool_call_id", ""))]
    contents = [getattr(part, "content", "") for part in piece.parts if part.part_kind != "thinking"]
    listed = [
        inner for content in contents for inner in (content if isinstance(content, list) else [content])
    ]
    text = before_cut_mark(next((inner for inner in listed if isinstance(inner, str)), ""))
    time = _time(piece) or piece.timestamp
    return event_id((piece.kind, calls or text[:_IDENTIFYING_CHARS]), time and time.timestamp())


def _event_of(piece: ai.ModelMessage) -> v1.Event:
    (dump,) = ai.ModelMessagesTypeAdapter.dump_python([piece], mode="json")
    draft = _read_response(dump) if isinstance(piece, ai.ModelResponse) else _read_request(dump)
    for key in [key for key in dump if key not in _READ_KEYS]:
        draft.unsent(key)
    for number, part in enumerate(dump["parts"]):
        for key in [key for key in part or () if key not in _READ_KEYS]:
            draft.unsent("parts", number, key)
    return draft.finished()


def _read_response(dump: Json) -> Draft:
    draft = Draft("assistant", dump, _FORMAT)
    for number, part in enumerate(dump["parts"]):
        if part["part_kind"] == "text":
            draft.text("parts", number, "content")
        elif part["part_kind"] == "tool-call":
            path = ("parts", number, "args") if part["args"] else ()
            draft.call(part["tool_call_id"], part["tool_name"], *path)
        else:
            draft.block("parts", number)
    return draft


def _read_request(dump: Json) -> Draft:
    (part,) = dump["parts"]
    kind, content, path = part["part_kind"], part.get("content"), ("parts", 0, "content")
    # A part of another kind, such as a change of tools, is no one's words and starts no turn.
    role = "user" if content or kind == "user-prompt" else "system"
    draft = Draft("tool" if part.get("tool_name") and part.get("tool_call_id") else role, dump, _FORMAT)
    if draft.event.role == "tool":
        draft.event.tool_call_id = part["tool_call_id"]
        if kind == "retry-prompt" or part.get("outcome", "success") != "success":
            draft.event.metadata[IS_ERROR] = "true"
    if isinstance(content, list) and (kind == "user-prompt" or any(map(_is_file, content))):
        for number, inner in enumerate(content):
            (draft.block if isinstance(inner, dict) else draft.text)(*path, number)
    elif _is_file(content):
        draft.block(*path)
    elif draft.event.role == "tool" or isinstance(content, str):
        draft.text(*path)
    else:
        draft.block("parts", 0)
    return draft


def _is_file(content: Any) -> bool:
    return is_media(content) and "media_type" in content


def _messages_of(view: list[v1.Event]) -> Iterator[ai.ModelMessage]:
    names: dict[str, str] = {}
    for event in view:
        names |= {call.id: call.name for call in event.tool_calls}
        if (own := filled(event, _FORMAT, partial(_text_part, event.role))) is not None:
            yield from ai.ModelMessagesTypeAdapter.validate_python(own)
        elif message := _plain(event, names.get(event.tool_call_id, "")):
            yield message


def _text_part(role: str, text: str) -> Any:
    return {"part_kind": "text", "content": text} if role == "assistant" else text


def _plain(event: v1.Event, tool_name: str) -> ai.ModelMessage | None:
    text = spoken(event, text_and_parts(event)[0])
    if event.role == "assistant":
        calls = [ai.ToolCallPart(call.name, call.arguments or None, call.id) for call in event.tool_calls]
        said = [ai.TextPart(text)] if text else []
        return ai.ModelResponse([*said, *calls], timestamp=_OF_A_VIEW) if said or calls else None
    part: ai.ModelRequestPart
    if event.role == "tool":
        part = ai.ToolReturnPart(tool_name, text, event.tool_call_id, timestamp=_OF_A_VIEW)
        part.outcome = "failed" if has_failed(event) else "success"
    else:
        part = (ai.SystemPromptPart if event.role == "system" else ai.UserPromptPart)(
            text, timestamp=_OF_A_VIEW
        )
    return ai.ModelRequest([part])


def _joined(pieces: list[ai.ModelMessage]) -> list[ai.ModelMessage]:
    """The parts of one request are together again. Sheaf's own stay apart, so that they are no run's new messages."""
    messages: list[ai.ModelMessage] = []
    for piece in pieces:
        last = messages[-1] if messages else None
        if (
            isinstance(piece, ai.ModelRequest)
            and isinstance(last, ai.ModelRequest)
            and last.run_id == piece.run_id
        ):
            messages[-1] = replace(piece, parts=[*last.parts, *piece.parts])
        else:
            messages.append(piece)
    return messages
