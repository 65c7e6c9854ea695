"""Events as chat messages, in the groups that stay or go together: a tool call with its results."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sheaf import v1
from sheaf.contract.events import LANES, Lane, clip
from sheaf.internal.v1 import LoggedEvent
from sheaf_assembler.sessions.render.chat_templates import safe_name

# An artifact may be fetched text, which must not speak with the system's authority.
_CHAT_ROLES = {"note": "system", "outcome": "system", "environment": "system", "artifact": "user"}
_MARK_CHARS = 30


@dataclass(eq=False)
class Exchange:
    logged: list[LoggedEvent]

    def __post_init__(self) -> None:
        self.sequences = [logged.event.sequence for logged in self.logged]
        self.first, self.role = self.sequences[0], self.logged[0].event.role
        self.lane: Lane = LANES[self.role]
        # Empty for the session of the window.
        self.session_id = self.logged[0].session_id

    @cached_property
    def logit(self) -> float | None:
        return max((logged.logit for logged in self.logged if logged.HasField("logit")), default=None)

    @cached_property
    def longest(self) -> int:
        events = [logged.event for logged in self.logged]
        return max(
            len(text) for e in events for text in (e.content, *(call.arguments for call in e.tool_calls))
        )

    def messages(self, chars: int | None = None, result_chars: int | None = None) -> list[v1.Event]:
        """As the chat APIs accept them: each call has one result, right after it, and no text is empty."""
        limits = {"tool": min(filter(None, (chars, result_chars)), default=None)}
        opener, *results = [
            message_of(logged.event, limits.get(logged.event.role, chars)) for logged in self.logged
        ]
        answers = {result.tool_call_id: result for result in reversed(results)}
        paired: list[v1.Event] = []
        calls = [
            v1.ToolCall(id=call.id, name=call.name, arguments=call.arguments) for call in opener.tool_calls
        ]
        del opener.tool_calls[:]
        for call in calls:
            if call.id in answers:
                opener.tool_calls.append(call)
                paired.append(answers.pop(call.id))
            else:
                line = f"[call without a result] {safe_name(call.name)}({call.arguments})"
                opener.content = f"{opener.content}\n{line}" if opener.content else line
        paired.sort(key=lambda result: result.sequence)
        unpaired = [result for result in results if not any(result is other for other in paired)]
        for stray in [opener, *unpaired] if opener.role == "tool" else unpaired:
            stray.content = f"[tool result {safe_name(stray.tool_call_id)}] {stray.content}"
            stray.role, stray.tool_call_id = "user", ""
        for message in (opener, *paired):
            if not (message.tool_calls or message.content.strip()):
                message.content = "[empty]"
        return [opener, *paired, *unpaired]


def cut_mark(sequence: int) -> str:
    return f"… [cut: ReadEvent {sequence}]"


def message_of(event: v1.Event, chars: int | None = None) -> v1.Event:
    message = v1.Event(
        sequence=event.sequence,
        role=_CHAT_ROLES.get(event.role, event.role),
        name=event.role if event.role in _CHAT_ROLES else event.name,
        content=event.content,
        tool_calls=event.tool_calls,
        tool_call_id=event.tool_call_id,
        truncated=event.truncated,
    )
    if chars is not None:
        # Cutting less than the mark adds would make the message longer.
        spared = message.content if len(message.content) <= chars + _MARK_CHARS else None
        clip(message, chars)
        if spared is not None:
            message.content = spared
            message.truncated = event.truncated or message.tool_calls != event.tool_calls
    if message.truncated:
        message.content += cut_mark(event.sequence)
    if event.raw_json:
        placeholders = " ".join(f"[{block['type']}]" for block in json.loads(event.raw_json))
        message.content = f"{message.content}\n{placeholders}" if message.content else placeholders
    return message


def exchanges_of(events: Iterable[LoggedEvent]) -> list[Exchange]:
    groups: dict[tuple[str, int], list[LoggedEvent]] = {}
    for logged in events:
        groups.setdefault((logged.session_id, logged.parent), []).append(logged)
    return [Exchange(group) for _, group in sorted(groups.items())]
