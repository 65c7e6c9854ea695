"""Events in the groups that stay or go together: a tool call with its results."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from sheaf import v1
from sheaf.contract.blocks import blocks_of, is_media
from sheaf.contract.events import LANES, SHORT_RESULT_CHARS, WINDOW_BYTES, Lane, clipped_chars
from sheaf.internal.v1 import LoggedEvent
from sheaf_assembler.sessions.render.chat_templates import safe_name
from sheaf_assembler.sessions.window.messages import Cut, add_placeholders, message_of

Shown = dict["Exchange", list[v1.Event]]

_QUESTION_CHARS = 1000


@dataclass(eq=False)
class Exchange:
    logged: list[LoggedEvent]
    # Of the window.
    max_tokens: int
    # What its results are cut for.
    question: str = ""
    # Whether the event before it is part of the same reply, as a reasoning item is of the call that follows.
    continues: bool = False

    def __post_init__(self) -> None:
        opener = self.logged[0]
        self.event = opener.event
        self.sequences, self.role = [self.event.sequence], self.event.role
        self.logit = opener.logit if opener.HasField("logit") else None
        if len(self.logged) > 1:
            self.sequences = [logged.event.sequence for logged in self.logged]
            self.logit = max((each.logit for each in self.logged if each.HasField("logit")), default=None)
        self.first = self.sequences[0]
        # Where it stands in a window.
        self.place = self.first
        self.lane: Lane = LANES[self.role]
        # Empty for the session of the window.
        self.session_id = opener.session_id

    @cached_property
    def longest(self) -> int:
        events = [logged.event for logged in self.logged]
        return max(
            len(text) for e in events for text in (e.content, *(call.arguments for call in e.tool_calls))
        )

    @cached_property
    def has_long_result(self) -> bool:
        return any(e.event.role == "tool" and len(e.event.content) > SHORT_RESULT_CHARS for e in self.logged)

    @cached_property
    def has_media(self) -> bool:
        return any(is_media(block) for logged in self.logged for block in blocks_of(logged.blocks_json))

    def messages(self, cut: Cut) -> list[v1.Event]:
        return self.paired([self.message(logged, cut) for logged in self.logged])

    def message(self, logged: LoggedEvent, cut: Cut, question: str = "") -> v1.Event:
        if logged.event.role != "tool":
            return message_of(logged, cut)
        # Measuring a result that cannot fit whole would only waste time.
        if logged.tokens > self.max_tokens or len(logged.event.content) > WINDOW_BYTES:
            most = clipped_chars(self.max_tokens)
            cut = cut._replace(result_chars=most if cut.result_chars is None else min(cut.result_chars, most))
        # The assistant often says what it is looking for.
        sought = self.event.content[:_QUESTION_CHARS] if self.role == "assistant" else ""
        return message_of(logged, cut, f"{(question or self.question)[:_QUESTION_CHARS]}\n{sought}".strip())

    def paired(self, messages: list[v1.Event]) -> list[v1.Event]:
        """As the chat APIs accept them: each call has one result, right after it, and no text is empty."""
        opener, *results = messages
        paired, unpaired = _pair(opener, results) if opener.tool_calls else ([], results)
        for stray in messages if opener.role == "tool" else unpaired:
            stray.content = f"[tool result {safe_name(stray.tool_call_id)}] {stray.content}"
            stray.role, stray.tool_call_id, stray.provider_json = "user", "", ""
        for message, logged in zip(messages, self.logged, strict=True):
            add_placeholders(message, logged)
            if not (message.tool_calls or message.content.strip()):
                message.content = "[empty]"
        return [opener, *paired, *unpaired]


def _pair(opener: v1.Event, results: list[v1.Event]) -> tuple[list[v1.Event], list[v1.Event]]:
    """The results that answer a call, and the others. A call without a result becomes text."""
    calls = [v1.ToolCall(id=call.id, name=call.name, arguments=call.arguments) for call in opener.tool_calls]
    waiting = list(range(len(calls)))
    paired, unpaired = list[v1.Event](), list[v1.Event]()
    for result in results:
        fitting = (
            n
            for n in waiting
            if (calls[n].id == result.tool_call_id if result.tool_call_id else calls[n].name == result.name)
        )
        if (number := next(fitting, None)) is None or any(r.tool_call_id == calls[number].id for r in paired):
            unpaired.append(result)
        else:
            waiting.remove(number)
            result.tool_call_id = calls[number].id
            paired.append(result)
    del opener.tool_calls[:]
    for number, call in enumerate(calls):
        if number in waiting:
            line = f"[call without a result] {safe_name(call.name)}({call.arguments})"
            opener.content = f"{opener.content}\n{line}" if opener.content else line
        else:
            opener.tool_calls.append(call)
    return paired, unpaired


def flat(shown: Shown) -> list[v1.Event]:
    return [message for messages in shown.values() for message in messages]


def may_fit(exchanges: Iterable[Exchange], tokens: float) -> bool:
    """False if they are too large to be worth measuring whole."""
    return sum(logged.tokens for exchange in exchanges for logged in exchange.logged) <= 1.25 * tokens + 20


def exchanges_of(events: Iterable[LoggedEvent], max_tokens: int, question: str) -> list[Exchange]:
    """In the order of a window."""
    groups: dict[tuple[str, int], list[LoggedEvent]] = {}
    for logged in events:
        groups.setdefault((logged.session_id, logged.parent), []).append(logged)
    exchanges = [Exchange(group, max_tokens, question) for _, group in sorted(groups.items())]
    for before, exchange in pairwise(exchanges):
        if before.role == exchange.role == "assistant" and before.first + 1 == exchange.first:
            exchange.continues = bool(before.event.raw_json or exchange.event.tool_calls)
    # A result that comes after the assistant has spoken again takes its call along, so that a window ends on it.
    # An event that was not fetched may be such a reply.
    others = sorted(
        (e.session_id, n)
        for e in exchanges
        if e.role != "assistant" or len(e.logged) > 1
        for n in e.sequences
    )
    for e in exchanges:
        last = e.sequences[-1]
        if (
            last > e.first
            and bisect(others, (e.session_id, last)) - bisect(others, (e.session_id, e.first))
            < last - e.first
        ):
            e.place, e.continues = last, False
    return sorted(exchanges, key=lambda exchange: (exchange.session_id, exchange.place))
