"""Reads a message's content, which is text, a list of blocks, or the data that a tool returned."""

from __future__ import annotations

from typing import Any

from sheaf.client.chat_formats.skeleton import Draft
from sheaf.contract.blocks import is_media

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal", None: "text"}


def read_content(draft: Draft, content: Any, *path: str | int) -> None:
    if not isinstance(content, list) or (draft.event.role == "tool" and _is_data(content)):
        return draft.block(*path) if is_media(content) else draft.text(*path)
    for number, block in enumerate(content):
        read_block(draft, block, *path, number)
    return None


def read_block(draft: Draft, block: Any, *path: str | int) -> None:
    if not isinstance(block, dict):
        draft.text(*path)
    elif key := _text_key(block):
        if not isinstance(block[key], str):
            raise TypeError(f"a block's {key} must be a string")
        draft.text(*path, key)
    else:
        draft.block(*path)


def _text_key(block: dict[str, Any]) -> str | None:
    key = _TEXT_KEYS.get(block.get("type"))
    return key if "type" in block or key in block else None


def _is_data(content: list[Any]) -> bool:
    """Rows may have a `type` too, but no provider's block is without one."""
    return not any(
        isinstance(block, dict) and (_is_text(block) or is_media(block)) for block in content
    ) and not (
        content
        and all(isinstance(block, str) or (isinstance(block, dict) and "type" in block) for block in content)
    )


def _is_text(block: dict[str, Any]) -> bool:
    return block.get("type") in ("text", "input_text")
