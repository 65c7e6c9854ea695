"""Finds a string in a text, whatever the case and Unicode composition of either."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from unicodedata import is_normalized, normalize

import regex

from sheaf.text import LINE_END, char_count, line_ends

_CONTEXT_CHARS = 100
_SNIPPET_CHARS = 240
# With the letter before it, to which a combining mark may belong.
_BEYOND_ASCII = re.compile(r"[\x00-\x7f]?[^\x00-\x7f]+")
_GRAPHEME = regex.compile(r"\X")


class Hit(NamedTuple):
    line: int
    column: int
    text: str


def comparable(text: str) -> str:
    return text.lower() if text.isascii() else normalize("NFC", text).casefold()


def occurrences(text: str, needle: str) -> Iterator[int]:
    """Where each starts, in code points. `needle` is `comparable` already."""
    folded = comparable(text)
    position = folded.find(needle)
    if position >= 0:
        original = (lambda at: at) if _keeps_positions(text, folded) else _position_map(text)
        last = -1
        while position >= 0:
            if (start := original(position)) > last:
                yield (last := start)
            position = folded.find(needle, position + len(needle))


def _keeps_positions(text: str, folded: str) -> bool:
    return len(text) == len(folded) and is_normalized("NFC", text)


def _position_map(text: str) -> Callable[[int], int]:
    # From each of `folded_starts` on, a position differs from its original by the shift beside it.
    folded_starts, shifts = [0], [0]
    for run in _BEYOND_ASCII.finditer(text):
        if not _keeps_positions(run[0], comparable(run[0])):
            for grapheme in _GRAPHEME.finditer(text, run.start(), run.end()):
                if difference := len(grapheme[0]) - len(comparable(grapheme[0])):
                    shifts.append(shifts[-1] + difference)
                    folded_starts.append(grapheme.end() - shifts[-1])
    return lambda at: min(at + shifts[bisect_right(folded_starts, at) - 1], len(text) - 1)


def hits(text: str, starts: Iterable[int], length: int) -> Iterator[Hit]:
    """Counts on from one occurrence to the next, so that a long line is read once."""
    line, line_start, counted, column = 1, 0, 0, 1
    for start in starts:
        at = start - (start > 0 and text[start - 1 : start + 1] == "\r\n")
        passed = text[counted:at]
        if ended := line_ends(passed):
            line, column = line + ended, 1
            counted = line_start = counted + max(passed.rfind("\n"), passed.rfind("\r")) + 1
        column += char_count(text[counted:at])
        counted = at
        reach = at + min(length, 1000) + _SNIPPET_CHARS
        end = LINE_END.search(text, at, reach)
        stop = end.start() if end else min(reach, len(text))
        whole = stop - line_start <= _SNIPPET_CHARS + length
        first = line_start if whole else max(line_start, at - _CONTEXT_CHARS)
        yield Hit(
            line, column + start - at, text[first : stop if whole else min(stop, reach - _CONTEXT_CHARS)]
        )
