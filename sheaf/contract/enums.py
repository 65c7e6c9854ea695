"""Enum values as the plain words that people and models write."""

from __future__ import annotations

from typing import Any


def enum_words(enum: Any) -> dict[str, int]:
    """`FORMAT_PROMPT` is `prompt`. The zero value has no word."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in enum.values[1:]}


def enum_word(enum: Any, number: int) -> str:
    return next((word for word, known in enum_words(enum.DESCRIPTOR).items() if known == number), "")
