"""Reads and writes the items of OpenAI's Responses API."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sheaf import v1
from sheaf.client.chat_formats import parts
from sheaf.client.chat_formats.content import as_apis_take_it, read_content
from sheaf.client.chat_formats.skeleton import Draft, Json, filled
from sheaf.contract.events import CHAT_ROLES

FORMAT = "responses"
_ITEM_TYPE = re.compile(
    r"\w+_(?:call|output)|(?:mcp|reasoning|compaction)(?:_\w+)?|item_reference|program|additional_tools"
    r"|configuration_update|current_time_reminder"
)
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation")


def is_item(value: Json) -> bool:
    """One that is not a message."""
    return bool(_ITEM_TYPE.fullmatch(str(value.get("type")))) and value.get("role") in (None, "developer")


def read_item(item: Json) -> Draft:
    kind = item["type"]
    call_id = item.get("call_id") or (kind == "local_shell_call_output" and item["id"])
    if kind in ("function_call", "function_call_output", "custom_tool_call") and not (
        call_id or item.get("name")
    ):
        raise KeyError("call_id")
    if kind.endswith("_call") and (call_id or kind == "function_call"):
        draft = Draft("assistant", item, FORMAT)
        draft.call(
            item["call_id"], item.get("name") or kind, *[key for key in _ARGUMENTS if item.get(key)][:1]
        )
    elif kind.endswith("_output") and kind != "program_output" and (call_id or item.get("name")):
        draft = Draft("tool", item, FORMAT)
        draft.event.tool_call_id, draft.event.name = call_id or "", "" if call_id else item["name"]
        if kind == "computer_call_output":
            draft.block("output")
        elif key := next((key for key in ("output", "tools") if key in item), None):
            if kind in ("function_call_output", "custom_tool_call_output"):
                item[key] = as_apis_take_it(item[key], "tool", "input_text")
            read_content(draft, item[key], key)
        elif kind == "function_call_output":
            raise KeyError("output")
    else:
        draft = Draft("assistant", item, FORMAT)
        draft.block()
    return draft


def to_responses(messages: Iterable[v1.Event]) -> list[Json]:
    ordered = parts.with_replies_whole(messages)
    own = [filled(message, FORMAT, text_part) for message in ordered]
    _match_calls_and_results(ordered, own)
    written: list[Json] = []
    ids, lacks_reasoning = parts.CallIds(), False
    for number, (message, given) in enumerate(zip(ordered, own, strict=True)):
        # The API refuses a reasoning item without the item that followed it, and that item's id without it.
        if given and given[0].get("type") == "reasoning" and not _is_followed(ordered, own, number):
            given = []
        lacks_reasoning = message.role == "assistant" and (lacks_reasoning or given == [])
        items = plain(message) if given is None else given
        if lacks_reasoning and given and given[0].get("type") in ("message", "function_call"):
            items = plain(message)
        for item in items:
            if "call_id" in item and message.tool_calls:
                item["call_id"] = ids.of_call(item["call_id"])
            elif message.role == "tool" and item["type"] != "local_shell_call_output":
                item["call_id"] = ids.of_result(message.tool_call_id)
            elif isinstance(item.get("content"), str):
                item["content"] = parts.spoken(message, item["content"])
        written += items
    return written


def plain(message: v1.Event) -> list[Json]:
    takes_media = message.role in ("user", "tool")
    text, media = parts.text_and_parts(message, _media_part if takes_media else lambda _: None)
    content = parts.said(text, text_part) + media if media else text
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": content}]
    calls: list[Json] = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": parts.tool_name(call.name),
            "arguments": call.arguments or "{}",
        }
        for call in message.tool_calls
    ]
    return (
        [{"role": CHAT_ROLES.get(message.role, message.role), "content": content}, *calls]
        if content
        else calls
    )


def _is_followed(ordered: list[v1.Event], own: list[list[Json] | None], number: int) -> bool:
    if number + 1 == len(ordered):
        return False
    after, items = ordered[number + 1], own[number + 1]
    is_next = after.role == "assistant" and after.sequence in (0, ordered[number].sequence + 1)
    return is_next and (bool(items) or not after.provider_json)


def _match_calls_and_results(ordered: list[v1.Event], own: list[list[Json] | None]) -> None:
    """A call of a built-in tool and its result are both written as a function's, if either has to be."""
    calls: dict[str, int] = {}
    for number, message in enumerate(ordered):
        calls |= {call.id: number for call in message.tool_calls}
        if message.role != "tool" or (at := calls.get(message.tool_call_id)) is None:
            continue
        call, result = own[at], own[number]
        called = call[0].get("type") if call else "function_call"
        if called == "custom_tool_call" and not result:
            own[number] = [plain(message)[0] | {"type": "custom_tool_call_output"}]
        elif not result and called != "function_call":
            own[at] = None
        elif result and not call and result[0]["type"] != "function_call_output":
            own[number] = None


def text_part(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _media_part(block: Json) -> Json | None:
    if block.get("type") in ("input_image", "input_file"):
        return block
    return (
        {"type": "input_image", "image_url": url, "detail": "auto"}
        if (url := parts.picture_url(block))
        else None
    )
