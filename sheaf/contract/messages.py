"""Copies of protobuf messages."""

from __future__ import annotations

from typing import TypeVar

from google.protobuf.message import Message

Copied = TypeVar("Copied", bound=Message)


def without(message: Copied, *names: str) -> Copied:
    """A copy with no unknown fields, and none of the fields that are named."""
    copy = type(message)()
    copy.CopyFrom(message)
    copy.DiscardUnknownFields()
    for name in names:
        copy.ClearField(name)
    return copy
