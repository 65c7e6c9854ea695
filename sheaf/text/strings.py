"""Strings in the contract's units: UTF-16 code units and lines."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable

LINE_END = re.compile(r"\r\n|\r|\n")
_LONE_CR = re.compile(rb"\r(?!\n)")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def char_count(text: str) -> int:
    """Length in UTF-16 code units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def first_chars(text: str, count: int) -> str:
    """The longest start of `text` within `count` UTF-16 code units."""
    head = text[: max(count, 0)]
    if char_count(head) <= count:
        return head
    return head.encode("utf-16-le")[: 2 * max(count, 0)].decode("utf-16-le", "ignore")


def line_ends(text: str) -> int:
    """How many lines end in `text`. Only LF, CRLF and CR end one."""
    feeds = text.count("\n")
    return feeds + text.count("\r") - text.count("\r\n") if "\r" in text else feeds


def without_lone_cr(utf8: bytes) -> bytes:
    """For parsers that do not end a line there. An LF takes its place, which keeps the offsets."""
    return _LONE_CR.sub(b"\n", utf8) if b"\r" in utf8 else utf8


def shortened(text: str, limit: int) -> str:
    """`text` on one line within `limit` code points, cut at a space if one is near."""
    line = " ".join(text[: 4 * limit].split())
    if len(line) <= limit:
        return line
    space = line.rfind(" ", limit // 2, limit)
    return line[: space if space > 0 else limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def escape_controls(text: str, keep: str = "") -> str:
    """Spells out the characters that could end a line, reorder it or drive a terminal."""
    return _CONTROL.sub(lambda m: m[0] if m[0] in keep else m[0].encode("unicode_escape").decode(), text)


def with_backslashes(text: str, needs_one: Callable[[str, int], object]) -> str:
    """Asks about the start of each line that a reader would see, by its offset in `text`."""
    lines, start = text.splitlines(keepends=True), 0
    for number, line in enumerate(lines):
        if needs_one(text, start):
            lines[number] = "\\" + line
        start += len(line)
    return "".join(lines)


def fold(text: str) -> str:
    """The form in which texts are equal whatever their case and Unicode spelling."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def caseless(text: str) -> str:
    """Also makes one letter of the four Turkish i's, which no rule for case can pair without the language."""
    return text.lower() if text.isascii() else text.casefold().replace("ı", "i").replace("i\u0307", "i")


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
