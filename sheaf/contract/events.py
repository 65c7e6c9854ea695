"""What both services need to know about events and session settings."""

from __future__ import annotations

import json
from contextlib import suppress
from enum import IntEnum
from typing import TYPE_CHECKING

from sheaf import v1
from sheaf.contract.arguments import MAX_REPLY_BYTES
from sheaf.contract.json_form import message_form
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import first_chars, to_json

if TYPE_CHECKING:
    from sheaf.internal.v1 import SummaryTree

# A call summarises a backlog of up to this many events itself: the largest append, and an open turn or two.
CATCH_UP_EVENTS = 1100
MAX_TOKENS = 1_000_000
# A reply lists every summary, so their size has a ceiling whatever the setting.
MAX_SUMMARY_TOKENS = 4000
# A reply holds its text twice, as a prompt and as messages. So no view has more bytes, and few have more tokens.
WINDOW_BYTES, WINDOW_TOKENS = MAX_REPLY_BYTES // 2, 20_000
# A tool's result up to this long is cheaper whole than as a pointer with a call to reopen it.
SHORT_RESULT_CHARS = 160
# The key of `metadata` that says that a tool failed.
IS_ERROR = "is_error"
_POINTER_OPENING = "[cut: "


class Lane(IntEnum):
    """The events that a context window draws on together. The numbers are stored."""

    CONVERSATION = 0
    SYSTEM = 1
    NOTES = 2
    OUTCOME = 3
    ENVIRONMENT = 4


LANES = {
    "system": Lane.SYSTEM,
    "user": Lane.CONVERSATION,
    "assistant": Lane.CONVERSATION,
    "tool": Lane.CONVERSATION,
    "note": Lane.NOTES,
    "artifact": Lane.NOTES,
    "outcome": Lane.OUTCOME,
    "environment": Lane.ENVIRONMENT,
}
# The roles that chat APIs lack, as a view shows them. An artifact may be fetched text, which must not speak with the
# system's authority.
CHAT_ROLES = {"note": "system", "outcome": "system", "environment": "system", "artifact": "user"}
_DEFAULTS = v1.SessionSettings(
    max_tokens=2000,
    summary_method=v1.SUMMARY_METHOD_EXTRACTIVE,
    max_turns=20,
    enable_summarization=True,
    summary_threshold=0.8,
    max_summary_tokens=500,
    layout=v1.LAYOUT_RECALL,
    picture_tokens=0,
)


def last_summarised(summary_tree: SummaryTree) -> int:
    """The sequence of the last event that the tree covers, or 0."""
    return summary_tree.parts[-1].last_sequence if summary_tree.parts else 0


def effective_settings(*layers: v1.SessionSettings) -> v1.SessionSettings:
    """Later layers win. A zero leaves the choice to the layer below."""
    settings = v1.SessionSettings()
    settings.CopyFrom(_DEFAULTS)
    for layer in layers:
        for field, value in layer.ListFields():
            if value or isinstance(value, bool):
                setattr(settings, field.name, value)
    return settings


def tree_tokens(own: v1.SessionSettings, effective: v1.SessionSettings) -> int:
    """The size of summary tree for a request that allows more summary than the session's `own` settings, or else 0.

    There are few sizes, so that requests cannot fill the store with trees.
    """
    wanted, size = effective.max_summary_tokens, _DEFAULTS.max_summary_tokens
    if wanted <= effective_settings(own).max_summary_tokens:
        return 0
    while size < wanted:
        size *= 2
    return size


def no_event(sequence: int, last_sequence: int) -> SheafError:
    problem = f"there is no event {sequence}; give a sequence from 1 to {last_sequence}"
    return SheafError(Reason.EVENT_NOT_FOUND, problem)


def searchable_text(event: v1.Event) -> str:
    return "\n".join(
        filter(None, [event.content, *(f"{call.name} {call.arguments}" for call in event.tool_calls)])
    )


def clip(event: v1.Event, chars: int) -> None:
    """Cuts the content and each call's arguments to `chars`. Arguments stay JSON."""
    if len(event.content) > chars:
        event.content, event.truncated = event.content[:chars], True
    for call in event.tool_calls:
        if len(call.arguments) > chars and len(short := cut_arguments(call.arguments, chars)) < len(
            call.arguments
        ):
            call.arguments, event.truncated = short, True


def pointer(sequence: int) -> str:
    return f"{_POINTER_OPENING}ReadEvent {sequence}]"


def cut_mark(sequence: int) -> str:
    return f"… {pointer(sequence)}"


def before_cut_mark(text: str) -> str:
    return text.partition(f"… {_POINTER_OPENING}")[0]


def cut_arguments(arguments: str, chars: int) -> str:
    if arguments.startswith('{"cut":"') and arguments.endswith('…"}'):
        with suppress(ValueError):
            arguments = json.loads(arguments)["cut"]  # it was cut before, for a larger view
    return to_json({"cut": first_chars(arguments, chars // 2) + "…"})


def event_json(event: v1.Event) -> str:
    """The same in every process, though a map's order is not, since any of them may serve the next page."""
    form = message_form(event)
    return to_json(form | {"metadata": dict(sorted(form["metadata"].items()))} if event.metadata else form)


def clipped_chars(max_tokens: int) -> int:
    """The most that a view shows of a text that it cannot show whole."""
    return min(max(6 * max_tokens, 2000), WINDOW_BYTES)


def stable_cap(max_tokens: int, *, is_result: bool) -> int:
    """About the most tokens that one event takes in the history of a stable view."""
    return max(int((0.15 if is_result else 0.3) * min(max_tokens, WINDOW_TOKENS)), 40)
