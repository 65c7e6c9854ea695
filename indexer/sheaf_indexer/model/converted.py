"""What a converter makes of a file. It stands apart so that a converter's process need not load numpy."""

from __future__ import annotations

from typing import NamedTuple


class Converted(NamedTuple):
    utf8: bytes
    # Empty if the file itself is not text.
    original_encoding: str
    # Each a code and a message.
    warnings: list[tuple[str, str]]
