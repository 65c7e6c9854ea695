"""Reads a message's content, which is text, a list of blocks, or the data that a tool returned."""

from __future__ import annotations

from typing import Any

from sheaf.client.chat_formats.skeleton import Draft, as_text
from sheaf.contract.blocks import encoded_media_chars, is_media, kind_of

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal", None: "text"}
_RESULT_BLOCKS = ("text", "input_text", "search_result", "tool_reference", "browser_state")


def as_apis_take_it(content: Any, role: str, text_type: str = "text") -> Any:
    """Text or blocks. Programs also give a number, a list of strings or, from a tool, any data."""
    if content is None or isinstance(content, str):
        return content
    listed = content if isinstance(content, list) else [content]
    if not any(isinstance(member, dict) for member in listed):
        return "\n".join(map(as_text, listed))
    if role == "tool" and not any(map(_is_results_block, listed)):
        return as_text(content)
    return [
        block if isinstance(block, dict) else {"type": text_type, "text": as_text(block)} for block in listed
    ]


def read_content(draft: Draft, content: Any, *path: str | int) -> None:
    if not isinstance(content, list) or (
        draft.event.role == "tool" and not any(map(_is_results_block, content))
    ):
        draft.text(*path)
        return
    for number, block in enumerate(content):
        read_block(draft, block, *path, number)


def read_block(draft: Draft, block: Any, *path: str | int) -> None:
    if not isinstance(block, dict):
        draft.text(*path)
    elif key := _text_key(block):
        if not isinstance(block[key], str):
            raise TypeError(f"a block's {key} must be a string")
        draft.text(*path, key)
    # What a tool found is its result, to be searched, cut and reopened like any other.
    elif draft.event.role == "tool" and block.get("type") == "search_result":
        read_content(draft, block["content"], *path, "content")
    elif draft.event.role == "tool" and _is_text_document(block):
        draft.text(*path, "source", "data")
    else:
        draft.block(*path)


def _text_key(block: dict[str, Any]) -> str | None:
    key = _TEXT_KEYS.get(block.get("type")) if isinstance(block.get("type"), str | None) else None
    return key if "type" in block or key in block else None


def _is_text_document(block: dict[str, Any]) -> bool:
    source = block.get("source")
    return block.get("type") == "document" and isinstance(source, dict) and source.get("type") == "text"


def _is_results_block(member: Any) -> bool:
    """Rows of data have types too, such as `file` in the listing of a folder."""
    if not isinstance(member, dict):
        return False
    if member.get("type") in _RESULT_BLOCKS:
        return member["type"] not in _TEXT_KEYS or isinstance(member.get("text"), str)
    is_providers = bool({"source", "image_url", "file_id", "file_url"} & member.keys()) or "image" in kind_of(
        member
    )
    return _is_text_document(member) or (
        is_media(member) and (is_providers or encoded_media_chars([member]) > 64)
    )
