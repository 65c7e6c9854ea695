"""Writes the `system` and `messages` arguments of Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.client.chat_formats import parts
from sheaf.client.chat_formats.openai_chat import text_part
from sheaf.client.chat_formats.skeleton import Json, as_object, filled

FORMAT = "anthropic"
_THINKING = ("thinking", "redacted_thinking")
_MOST_CACHE_MARKS = 4


def to_anthropic(messages: Sequence[v1.Event], *, stable: bool = False, cached: int = 0) -> Json:
    """`cached` is the number of leading messages after which to set a cache mark."""
    system: list[Json] = []
    turns: list[Json] = []
    ids, marked = parts.CallIds(), list[Json]()
    for number, message in enumerate(parts.with_replies_whole(messages)):
        turn = _turn(message, ids)
        is_instruction = parts.is_instruction(message, stable=stable)
        if is_instruction:
            system += [block for block in turn["content"] if block.get("type") == "text"]
        else:
            parts.add_turn(turns, turn, "content")
        # The system's blocks come first, wherever they were said.
        if number < cached and not (is_instruction and turns):
            marked += [block for block in turn["content"] if block.get("type") not in _THINKING]
    # The API wants the user to speak first, and refuses white space at the end of an unfinished answer.
    if not turns or turns[0]["role"] == "assistant":
        turns.insert(0, {"role": "user", "content": [text_part(parts.OPENING)]})
    if turns[-1]["role"] == "assistant" and (last := turns[-1]["content"][-1]).get("type") == "text":
        last["text"] = last["text"].rstrip()
    if marked:
        _set_cache_mark(marked[-1], [*system, *(block for turn in turns for block in turn["content"])])
    if not system:
        return {"messages": turns}
    if all(block.keys() <= {"type", "text"} for block in system) and not cached:
        return {"system": "\n\n".join(block["text"] for block in system), "messages": turns}
    return {"system": system, "messages": turns}


def _turn(message: v1.Event, ids: parts.CallIds) -> Json:
    (turn,) = filled(message, FORMAT, text_part) or [plain(message)]
    content = [text_part(turn["content"])] if isinstance(turn["content"], str) else turn["content"] or []
    # The space between two cited sentences is a block of its own.
    has_words = any(block.get("type") == "text" and block["text"].strip() for block in content)
    listed = [block for block in content if block.get("type") != "text" or (has_words and block["text"])]
    if first := next((block for block in listed if block.get("type") == "text"), None):
        first["text"] = parts.spoken(message, first["text"])
    for block in listed:
        if block.get("type") == "tool_use":
            block["id"], block["name"] = ids.of_call(block["id"]), parts.NOT_IN_AN_ID.sub("_", block["name"])
        elif block.get("type") == "tool_result":
            block["tool_use_id"] = ids.of_result(block["tool_use_id"])
    return turn | {"role": "assistant" if message.role == "assistant" else "user", "content": listed}


def plain(message: v1.Event) -> Json:
    is_reply = message.role == "assistant"
    text, blocks = parts.text_and_parts(message, _thinking if is_reply else _media)
    said = parts.said(text, text_part)
    if message.role == "tool":
        result = {
            "type": "tool_result",
            "tool_use_id": message.tool_call_id,
            "content": said + blocks if blocks else text,
        }
        return {
            "role": "user",
            "content": [result | ({"is_error": True} if parts.has_failed(message) else {})],
        }
    calls = [
        {
            "type": "tool_use",
            "id": call.id,
            "name": parts.tool_name(call.name),
            "input": as_object(call.arguments),
        }
        for call in message.tool_calls
    ]
    return {"role": message.role, "content": blocks + said + calls if is_reply else said + blocks}


def _thinking(block: Json) -> Json | None:
    return block if block.get("type") in _THINKING and (block.get("signature") or block.get("data")) else None


def _media(block: Json) -> Json | None:
    if block.get("type") in ("image", "document") and isinstance(block.get("source"), dict):
        return block
    if picture := parts.encoded_picture(block):
        return {"type": "image", "source": {"type": "base64", "media_type": picture[0], "data": picture[1]}}
    return (
        {"type": "image", "source": {"type": "url", "url": url}}
        if (url := parts.picture_url(block))
        else None
    )


def _set_cache_mark(block: Json, everything: list[Json]) -> None:
    """The caller's own marks stay as far as the API allows, and the earliest first, since they change least."""
    later = everything[next(n for n, other in enumerate(everything) if other is block) :]
    # The API refuses a mark that lasts longer than one before it.
    block["cache_control"] = next(
        filter(None, (other.get("cache_control") for other in later)), {"type": "ephemeral"}
    )
    others = [other for other in everything if other is not block and other.get("cache_control")]
    for other in others[_MOST_CACHE_MARKS - 1 :]:
        del other["cache_control"]
