"""Writes to the terminal. Control characters are escaped, so a document cannot send escape sequences."""

from __future__ import annotations

import os
import re
import sys
from typing import TextIO

from google.protobuf.message import Message

from sheaf.contract.json_form import json_form
from sheaf.text.strings import escape_controls

BOLD, DIM = "1", "2"


def say(text: str = "", style: str = "", *, end: str = "\n") -> None:
    _write(sys.stdout, text, style, end)


def remark(text: str, style: str = "") -> None:
    """Writes to standard error: for notes about the result that are not part of it."""
    sys.stdout.flush()
    _write(sys.stderr, text, style, "\n")


def say_json(message: Message) -> None:
    print(json_form(message), flush=True)


def say_next_page(cursor: str) -> None:
    if cursor:
        remark(f"\nFor the next page, add: --cursor {cursor}", DIM)


def one_line(text: str) -> str:
    return escape_controls(text)


def _write(stream: TextIO, text: str, style: str, end: str) -> None:
    safe = escape_controls(re.sub("\r(?!\n)", "\n", text), keep="\n\r\t")
    if style and stream.isatty() and not os.environ.get("NO_COLOR"):
        safe = f"\x1b[{style}m{safe}\x1b[0m"
    stream.write(safe + end)
