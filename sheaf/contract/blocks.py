"""What a message holds beside its text and its calls: thinking, pictures, citations and fields of any provider."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from sheaf import v1
from sheaf.text.strings import to_json

# The keys of what stands in for a block in a view.
REFERENCE, OMITTED = "read_event", "omitted"

MAX_PLACEHOLDERS = 8
# A view holds up to this much of what no model reads, such as a signature, and refers to more.
_INLINE_BYTES = 16 << 10
_LABEL_CHARS = 256
_KIND = re.compile(r"[A-Za-z0-9_-]{1,32}")
_MEDIA_KIND = re.compile(r"image|screenshot|audio|video|document|binary|^(?:input_)?(?:file|media)$")
_UNREAD_KEY = re.compile(r"signatures?$|^encrypted|^logprobs$", re.IGNORECASE)
_LABEL_KEY = re.compile(r"(?:^|_)(?:type|kind|role|ids?|status|phase|format|ttl)$")
_BASE64 = re.compile(r"(?:data:[^,]{0,200},)?[A-Za-z0-9+/_\r\n-]{16,}+[=\r\n]*+")
_GEMINI_FILES = ("inline_data", "inlineData", "file_data", "fileData")
# A file is under one of these, or its address is.
_MEDIA_KEYS = {
    "source",
    "data",
    "base64",
    "url",
    "path",
    "result",
    "image",
    "audio",
    "video",
    "file",
    "file_id",
}
_MEDIA_KEYS |= {"file_url", "image_url", "video_url", "input_audio", *_GEMINI_FILES, REFERENCE, OMITTED}


def parsed(text: str) -> Any:
    """JSON may spell half of a surrogate pair, which no reply could hold."""
    value = json.loads(text)
    return json.loads(to_json(value).encode(errors="replace")) if "\\u" in text else value


def blocks_of(raw_json: str) -> list[Any]:
    blocks = parsed(raw_json) if raw_json else []
    return blocks if isinstance(blocks, list) else [blocks]


def gemini_file(block: dict[str, Any]) -> dict[str, Any] | None:
    return next((block[key] for key in _GEMINI_FILES if isinstance(block.get(key), dict)), None)


def kind_of(block: Any) -> str:
    """One word, which is safe in a prompt."""
    if not isinstance(block, dict):
        return "data"
    if (file := gemini_file(block)) is not None:
        return "image" if str(file.get("mime_type") or file.get("mimeType")).startswith("image/") else "file"
    kind = next(filter(None, map(block.get, ("type", "block_type", "part_kind", "kind"))), None)
    kind = kind or ("thought" if block.get("thought") else "data")
    return kind if isinstance(kind, str) and _KIND.fullmatch(kind) else "data"


def is_media(block: Any) -> bool:
    """A picture or another file, whose tokens only its provider knows."""
    if not _MEDIA_KIND.search(kind_of(block)):
        return False
    if _MEDIA_KEYS.isdisjoint(block):
        return is_media(block.get("content"))
    source = block.get("source")
    return not (block.get("text") or (isinstance(source, dict) and source.get("type") in ("text", "content")))


def omitted(block: Any) -> dict[str, Any]:
    return {"type": kind_of(block), OMITTED: True}


def is_omitted(block: Any) -> bool:
    return isinstance(block, dict) and block.keys() == {"type", OMITTED}


def encoded_media_chars(blocks: list[Any]) -> int:
    """How much of the blocks is files in base64."""
    return sum(len(text) for _, text in _strings(list(filter(is_media, blocks))) if _BASE64.fullmatch(text))


def placeholders(raw_json: str) -> str:
    return " ".join(f"[{kind_of(block)}]" for block in blocks_of(raw_json)[:MAX_PLACEHOLDERS])


def types_alone(raw_json: str) -> str:
    """`raw_json` with nothing left of each block but its type."""
    return raw_json and to_json([{"type": kind_of(b)} for b in blocks_of(raw_json)[:MAX_PLACEHOLDERS]])


def block_text(block: Any) -> str:
    return "" if is_media(block) else _readable(block)


def provider_text(provider_json: str) -> str:
    """The names there are those of its calls, which are counted with them."""
    return provider_json and _readable(parsed(provider_json).get("message"), ("name", "tool_name"))


def carried_text(event: v1.Event) -> str:
    """What a model reads of an event beside its content and its calls."""
    if not (event.raw_json or event.provider_json):
        return ""
    texts = [*map(block_text, blocks_of(event.raw_json)), provider_text(event.provider_json)]
    return "\n".join(filter(None, texts))


def returned_media(event: v1.Event) -> int:
    return sum(is_media(block) and OMITTED not in block for block in blocks_of(event.raw_json))


def with_references(event: v1.Event) -> tuple[str, str]:
    """Its `raw_json` and its `provider_json`, with a reference in place of each picture and each large value."""

    def in_a_view(block: Any) -> Any:
        text = block_text(block)
        if encoded_media_chars([block]) or len(to_json(block)) - len(text) > _INLINE_BYTES:
            return {"type": kind_of(block), REFERENCE: event.sequence} | ({"text": text} if text else {})
        return block

    provider_json = event.provider_json
    if len(provider_json) > _INLINE_BYTES:
        text = provider_text(provider_json)
        if len(provider_json) - len(text) > _INLINE_BYTES:
            provider_json = to_json({REFERENCE: event.sequence, "message": text})
    return event.raw_json and to_json(list(map(in_a_view, blocks_of(event.raw_json)))), provider_json


def _readable(value: Any, more_labels: tuple[str, ...] = ()) -> str:
    def is_read(key: str, text: str) -> bool:
        is_label = (key in more_labels or _LABEL_KEY.search(key)) and len(text) <= _LABEL_CHARS
        return bool(text) and not (is_label or (key == "data" and _BASE64.fullmatch(text)))

    return "\n".join(text for key, text in _strings(value) if is_read(key, text))


def _strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each with the key that it stands under. A list of numbers counts as one."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from () if _UNREAD_KEY.search(name) else _strings(inner, name)
    elif isinstance(value, list) and value and isinstance(value[0], int | float):
        yield key, to_json(value)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner, key)
