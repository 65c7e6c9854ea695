"""Reads and writes the contents of Google's Gemini API, whose keys are in snake case or in camel case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from sheaf import v1
from sheaf.client.chat_formats import parts
from sheaf.client.chat_formats.skeleton import Draft, Json, as_object, filled
from sheaf.contract.blocks import gemini_file
from sheaf.contract.events import IS_ERROR

FORMAT = "gemini"
_CALL, _RESULT = ("function_call", "functionCall"), ("function_response", "functionResponse")


def read_contents(content: Json, role: str) -> list[Draft]:
    """Each function's response becomes an event of its own."""
    listed = content["parts"] if isinstance(content["parts"], list) else [content["parts"]]
    # The SDK's dumps have every key that a part could have.
    given = [
        _text_part(p) if isinstance(p, str) else {k: v for k, v in p.items() if v is not None} for p in listed
    ]
    drafts = [_read_result(content | {"parts": [part]}) for part in given if _key(part, _RESULT)]
    rest = [part for part in given if not _key(part, _RESULT)]
    if drafts and not rest:
        return drafts
    draft, calls = (
        Draft("user" if role == "tool" else role, content | {"parts": rest}, FORMAT),
        Counter[str](),
    )
    for number, part in enumerate(rest):
        if key := _key(part, _CALL):
            call = part[key]
            calls[name := call["name"]] += 1
            path = ("parts", number, key, "args") if call.get("args") is not None else ()
            draft.call(call.get("id") or f"{name}_{calls[name]}", name, *path)
        elif "text" in part and not part.get("thought"):
            draft.text("parts", number, "text")
        else:
            draft.block("parts", number)
    return [*drafts, draft]


def _read_result(content: Json) -> Draft:
    draft, key = Draft("tool", content, FORMAT), _key(content["parts"][0], _RESULT)
    result, path = content["parts"][0][key], ("parts", 0, key)
    draft.event.tool_call_id, draft.event.name = result.get("id") or "", result["name"]
    response = result.setdefault("response", None)
    if isinstance(response, dict) and response.get("error"):
        draft.event.metadata[IS_ERROR] = "true"
    # A lone string, such as a log, is the result itself.
    is_text = isinstance(response, dict) and [type(value) for value in response.values()] == [str]
    draft.text(*path, "response", *(response if is_text else ()))
    for number in range(len(result.get("parts") or ())):
        draft.block(*path, "parts", number)
    return draft


def to_gemini(messages: Iterable[v1.Event], *, stable: bool = False) -> Json:
    system: list[Json] = []
    turns: list[Json] = []
    names: dict[str, str] = {}
    for message in parts.with_replies_whole(messages):
        names |= {call.id: parts.tool_name(call.name) for call in message.tool_calls}
        (turn,) = filled(message, FORMAT, _text_part) or [_plain(message, names)]
        for part in turn["parts"]:
            if key := _key(part, _RESULT):
                _mend_result(part[key])
        if parts.is_instruction(message, stable=stable):
            system += turn["parts"]
        # The API counts the parts of a turn of responses, so nothing else joins one.
        elif turns and _has_results(turns[-1]) != _has_results(turn) and turn["parts"]:
            turns.append(turn)
        else:
            parts.add_turn(turns, turn, "parts")
    # It also refuses a call that follows neither the user nor a response.
    if not turns or turns[0].get("role") == "model":
        turns.insert(0, {"role": "user", "parts": [_text_part(parts.OPENING)]})
    return {"contents": turns} | ({"system_instruction": {"parts": system}} if system else {})


def _plain(message: v1.Event, names: dict[str, str]) -> Json:
    if message.role == "tool":
        response = {"error" if parts.has_failed(message) else "output": parts.text_and_parts(message)[0]}
        name = names.get(message.tool_call_id, message.name)
        return {"role": "user", "parts": [{"function_response": {"name": name, "response": response}}]}
    text, media = parts.text_and_parts(message, _media_part)
    calls = [
        {"function_call": {"name": parts.tool_name(call.name), "args": as_object(call.arguments)}}
        for call in message.tool_calls
    ]
    said = parts.said(parts.spoken(message, text), _text_part)
    return {"role": "model" if message.role == "assistant" else "user", "parts": said + media + calls}


def _mend_result(result: Json) -> None:
    """After a cut. A response must be an object, and its parts must be files."""
    if not isinstance(result["response"], dict | None):
        result["response"] = {"output": result["response"]}
    if result.get("parts"):
        result["parts"] = list(filter(gemini_file, result["parts"]))


def _has_results(turn: Json) -> bool:
    return any(_key(part, _RESULT) for part in turn["parts"])


def _key(part: Json, spellings: tuple[str, str]) -> str:
    return next((key for key in spellings if part.get(key)), "")


def _text_part(text: str) -> Json:
    return {"text": text}


def _media_part(block: Json) -> Json | None:
    if gemini_file(block):
        return block
    picture = parts.encoded_picture(block)
    return {"inline_data": {"mime_type": picture[0], "data": picture[1]}} if picture else None
