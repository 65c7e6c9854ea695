"""Splits a tool's result into the pieces that a cut keeps or drops: lines, or the members of JSON values."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

from sheaf.text.strings import line_ends

# Beyond this many, neighbours are joined.
_MOST_PIECES = 50_000
# A JSON value up to this long is not taken apart.
_WHOLE_CHARS = 400
_DEEPEST = 12
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class Kind(Enum):
    LEAF, LINES, STRING, ARRAY, OBJECT = range(5)


@dataclass(slots=True, eq=False)
class Piece:
    """A span of the text. That of an object's member begins with the white space before its key."""

    start: int
    end: int
    parent: Piece | None = None
    # Its place among its parent's children.
    index: int = 0
    kind: Kind = Kind.LEAF
    children: list[Piece] = field(default_factory=list)
    # How many members of its parent it has joined. For lines, how many each child has.
    members: int = 1

    def add(self, start: int, end: int) -> Piece:
        self.children.append(child := Piece(start, end, self, len(self.children)))
        return child

    def leaves(self) -> list[Piece]:
        if self.kind is Kind.LEAF:
            return [self]
        return [leaf for child in self.children for leaf in child.leaves()]


def split(text: str) -> Piece:
    root = Piece(0, len(text))
    if text.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            json.loads(text)
            _add_members(text, root, _past_space(text, 0), 0)
    if not root.children:
        root.kind, root.members = Kind.LINES, 1 + line_ends(text) // _MOST_PIECES
        _add_lines(text, root, 0, len(text), _lines(False, root.members))
    return root


def _add_lines(text: str, parent: Piece, start: int, end: int, lines: re.Pattern[str]) -> None:
    for match in lines.finditer(text, start, end):
        parent.add(*match.span())


@cache
def _lines(in_json: bool, joined: int) -> re.Pattern[str]:
    """A line has its ends with it. A very long one is split after sentences, or else after words."""
    char, end = (r"(?:[^\\]|\\u.{4}|\\[^nu])", r"(?:\\n)") if in_json else (r"[^\r\n]", r"[\r\n]")
    whole = rf"{char}{{1,1000}}+(?={end}|\Z)"
    part = rf"{char}{{80,400}}?(?:[.!?] |。)|{char}{{80,300}}[ ,;]|{char}{{1,300}}"
    return re.compile(rf"(?:(?:{whole}|{part}){end}{{0,50}}|{end}{{1,50}}){{1,{joined}}}")


def _add_members(text: str, parent: Piece, opening: int, depth: int) -> None:
    """The text is valid JSON, and the value of `parent` begins at `opening`."""
    if text[opening] == '"':
        parent.kind = Kind.STRING
        joined = 1 + text.count("\\n", opening, parent.end) // _MOST_PIECES
        return _add_lines(text, parent, opening + 1, parent.end - 1, _lines(True, joined))
    start, shortest = opening + 1, len(text) // _MOST_PIECES
    while text[value := _past_space(text, start)] not in "]}":
        parent.kind = Kind.OBJECT if text[opening] == "{" else Kind.ARRAY
        if parent.kind is Kind.OBJECT:
            colon = _past_space(text, _DECODER.raw_decode(text, value)[1])
            value = _past_space(text, colon + 1)
        end = _DECODER.raw_decode(text, value)[1]
        if parent.children and end - parent.children[-1].start < shortest:
            parent.children[-1].end = end
            parent.children[-1].members += 1
        elif end - value > _WHOLE_CHARS and depth < _DEEPEST and text[value] in '[{"':
            _add_members(text, parent.add(start, end), value, depth + 1)
        else:
            parent.add(start, end)
        start = _past_space(text, end)
        start += text[start] == ","
    return None


def _past_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at
