"""Writes to the terminal. Control characters are escaped, so a document cannot send escape sequences."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import TextIO

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from sheaf.contract.json_form import json_form
from sheaf.text.strings import escape_controls

BOLD, DIM, MATCH = "1", "2", "1;33"
# From a text, where each of its matches starts and ends, in order.
Highlighter = Callable[[str], list[tuple[int, int]]]


def say(text: str = "", style: str = "", *, end: str = "\n") -> None:
    _write(sys.stdout, text, style, end)


def say_highlighted(text: str, matches_in: Highlighter) -> None:
    """`matches_in` is called only for a terminal."""
    position = 0
    for start, end in matches_in(text) if _is_styled(sys.stdout) else ():
        say(text[position:start], end="")
        say(text[start:end], MATCH, end="")
        position = end
    say(text[position:])


def remark(text: str, style: str = "") -> None:
    """Writes to standard error: for notes about the result that are not part of it."""
    sys.stdout.flush()
    _write(sys.stderr, text, style, "\n")


def say_json(message: Message) -> None:
    print(json_form(message), flush=True)


def say_next_page(cursor: str) -> None:
    if cursor:
        remark(f"\nFor the next page, add: --cursor {cursor}", DIM)


def minute_of(time: Timestamp) -> str:
    return time.ToDatetime().isoformat(" ", "minutes")


def one_line(text: str) -> str:
    return escape_controls(text)


def _is_styled(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def _write(stream: TextIO, text: str, style: str, end: str) -> None:
    safe = escape_controls(re.sub("\r(?!\n)", "\n", text), keep="\n\r\t")
    if style and _is_styled(stream):
        safe = f"\x1b[{style}m{safe}\x1b[0m"
    stream.write(safe + end)
