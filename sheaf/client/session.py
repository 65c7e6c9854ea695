"""A handle on one session, for a chat loop."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from sheaf import v1
from sheaf.batches import batched_by_size
from sheaf.client import chat_formats, options
from sheaf.client.whole_events import Ask, resolve_references, whole_event
from sheaf.contract.lenient_json import message_from
from sheaf.errors import Reason, SheafError, quoted
from sheaf.rpc.channel import Reply


def request_for(reply_type: type[Reply], fields: Mapping[str, Any]) -> Any:
    return message_from(getattr(v1, reply_type.__name__.replace("Response", "Request")), fields)


class Session:
    """Made by `Client.session`. The `add_…` methods return the new event's sequence."""

    def __init__(self, ask: Ask, session_id: str, user_id: str = "") -> None:
        self._ask, self.session_id, self.user_id = ask, session_id, user_id
        self._is_checked = not user_id

    def add_system(self, content: str, **fields: Unpack[options.EventFields]) -> int:
        return self._add("system", content, fields)

    def add_user(self, content: str, **fields: Unpack[options.EventFields]) -> int:
        return self._add("user", content, fields)

    def add_assistant(
        self,
        content: str | None = "",
        tool_calls: Iterable[Any] | None = None,
        **fields: Unpack[options.EventFields],
    ) -> int:
        """A tool call has `id`, `name` and `arguments`, or is in OpenAI's form, as a dictionary or an object."""
        calls = [_tool_call(call) for call in tool_calls or ()]
        return self._add("assistant", content, {"tool_calls": calls, **fields})

    def add_tool(self, tool_call_id: str, content: str, **fields: Unpack[options.EventFields]) -> int:
        return self._add("tool", content, {"tool_call_id": tool_call_id, **fields})

    def append(self, *messages: Any) -> list[int]:
        """Appends events, or a provider's messages as dictionaries or objects, or lists of them.

        Returns the sequences of the events that they become.
        """
        events = []
        for event in chat_formats.events_from(*messages):
            # An id makes the append idempotent, so it can be retried.
            events.append(v1.Event(event_id=uuid.uuid4().hex))
            events[-1].MergeFrom(event)
        batches = batched_by_size(events, max_items=1000, max_bytes=24 << 20)
        return [sequence for batch in batches for sequence in self._append(batch)]

    def messages(self, **fields: Unpack[options.View]) -> list[dict[str, Any]]:
        """The `messages` for the next call of OpenAI's Chat Completions API."""
        return chat_formats.to_openai(self._view(fields).messages)

    def responses_input(self, **fields: Unpack[options.View]) -> list[dict[str, Any]]:
        """The `input` for the next call of OpenAI's Responses API."""
        return chat_formats.to_responses(self._view(fields).messages)

    def anthropic_messages(self, *, cache: bool = False, **fields: Unpack[options.View]) -> dict[str, Any]:
        """The `system` and `messages` for the next call of Anthropic's API. `cache` marks the stable ones."""
        view = self._view(fields)
        stable, cached = view.layout == v1.LAYOUT_STABLE, view.stable_messages * cache
        return chat_formats.to_anthropic(view.messages, stable=stable, cached=cached)

    def gemini_contents(self, **fields: Unpack[options.View]) -> dict[str, Any]:
        """The `contents` and `system_instruction` for the next call of Gemini's API."""
        view = self._view(fields)
        return chat_formats.to_gemini(view.messages, stable=view.layout == v1.LAYOUT_STABLE)

    def prompt(self, **fields: Unpack[options.View]) -> v1.BuildPromptResponse:
        return self._call(v1.BuildPromptResponse, fields)

    def describe(self, **fields: Unpack[options.View]) -> v1.DescribeContextResponse:
        return self._call(v1.DescribeContextResponse, fields)

    def stats(self) -> v1.SessionStats:
        return self._call(v1.GetSessionResponse, {}).stats

    def events(self, **fields: Unpack[options.Events]) -> v1.ListEventsResponse:
        return self._call(v1.ListEventsResponse, fields)

    def read(self, sequence: int = 0, **fields: Unpack[options.ReadEvent]) -> v1.ReadEventResponse:
        return self._call(v1.ReadEventResponse, {"sequence": sequence, **fields})

    def compact(self, summary_method: options.SummaryMethod | None = None) -> v1.CompactSessionResponse:
        return self._call(v1.CompactSessionResponse, {"summary_method": summary_method})

    def update(self, **settings: Unpack[options.Settings]) -> v1.SessionSettings:
        """Changes settings, and creates the session if it has no event yet."""
        self._append([])
        return self._call(v1.UpdateSessionResponse, settings).settings

    def forget(self, *sequences: int) -> v1.ForgetEventsResponse:
        """Erases these events, and the facts that cite them."""
        return self._call(v1.ForgetEventsResponse, {"sequences": sequences})

    def delete(self) -> None:
        self._call(v1.DeleteSessionResponse, {})

    def _view(self, fields: Mapping[str, Any]) -> v1.BuildPromptResponse:
        """With its pictures put back."""
        view = self._call(v1.BuildPromptResponse, fields)
        for message in view.messages:
            resolve_references(self._ask, self.session_id, message)
        return view

    def _whole_event(self, sequence: int) -> v1.Event:
        self._check_owner()
        return message_from(v1.Event, whole_event(self._ask, self.session_id, sequence))

    def _add(self, role: str, content: str | None, fields: Mapping[str, Any]) -> int:
        return self.append(message_from(v1.Event, {"role": role, "content": content, **fields}))[0]

    def _append(self, events: Iterable[v1.Event]) -> Iterable[int]:
        reply = self._ask(
            v1.AppendEventsResponse, session_id=self.session_id, user_id=self.user_id, events=events
        )
        self._is_checked = self._is_checked or 0 not in reply.sequences
        return reply.sequences

    def _call(self, reply_type: type[Reply], fields: Mapping[str, Any]) -> Reply:
        self._check_owner()
        return self._ask(reply_type, session_id=self.session_id, **fields)

    def _check_owner(self) -> None:
        """Only an append names the user, so the handle itself refuses to read another's session."""
        if not self._is_checked:
            owner = self._ask(v1.GetSessionResponse, session_id=self.session_id).user_id
            if owner not in ("", self.user_id):
                raise SheafError(
                    Reason.OWNER_MISMATCH, f"the session {quoted(self.session_id)} belongs to another user"
                )
            self._is_checked = bool(owner)


def _tool_call(call: Any) -> v1.ToolCall:
    if isinstance(call, v1.ToolCall):
        return call
    return chat_formats.events_from({"role": "assistant", "tool_calls": [call]})[0].tool_calls[0]
