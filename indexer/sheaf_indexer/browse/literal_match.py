"""Finds a string in a text, whatever the case and Unicode composition of either."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple
from unicodedata import is_normalized, normalize

import regex

from sheaf.text.strings import LINE_END, caseless, char_count, line_ends
from sheaf_indexer.model.document import Body

_WINDOW_BYTES = 32 << 10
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
    return text.lower() if text.isascii() else caseless(normalize("NFC", text))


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


def scan(utf8: bytes, needle: str, after: int = -1) -> Iterator[list[int]]:
    """The byte offsets of the occurrences that follow the one at `after`, for one window of the text at a time.

    A window is small, so a page of a large document costs little, and the caller can pause between two.
    """
    # Decomposed, a character of the needle may take this many bytes.
    overlap = 12 * len(needle) + 16
    start = _character_start(utf8, max(after, 0))
    while start < len(utf8):
        end = start + max(_WINDOW_BYTES, 4 * overlap)
        text = utf8[start : _character_start(utf8, end + overlap)].decode()
        found, offset, counted = [], start, 0
        for at in occurrences(text, needle):
            offset, counted = offset + len(text[counted:at].encode()), at
            if after < offset < end:
                found.append(after := offset)
        yield found
        # Starting at the last occurrence again keeps the next from overlapping it.
        start = after if after >= end - overlap else _character_start(utf8, end)


def _character_start(utf8: bytes, offset: int) -> int:
    while offset < len(utf8) and utf8[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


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


def hits(body: Body, offsets: Sequence[int], length: int) -> Iterator[Hit]:
    """Decodes little more than the text from the first of `offsets` to the last, however long its line is."""
    utf8, rows = body.utf8, body.passage_table.passages
    first = offsets[0] - (offsets[0] > 0 and utf8[offsets[0] - 1 : offsets[0] + 1] == b"\r\n")
    line = _position(body, first)[0]
    # The line begins at or before the first passage that starts on it.
    row = int(rows[:, 2].searchsorted(line))
    within = min(first, int(rows[row, 0])) if row < len(rows) else first
    line_start = utf8.rfind(b"\n", 0, within) + 1
    line_start = max(line_start, utf8.rfind(b"\r", line_start, within) + 1)
    start = _character_start(utf8, max(line_start, first - 4 * (length + _SNIPPET_CHARS + 1)))
    text = utf8[start : _character_start(utf8, offsets[-1] + 4 * (1000 + _SNIPPET_CHARS + 1))].decode()
    starts = accumulate(len(utf8[a:b].decode()) for a, b in pairwise([start, *offsets]))
    return _hits(text, starts, length, line, 1 + _position(body, start)[1] - _position(body, line_start)[1])


def _position(body: Body, byte: int) -> tuple[int, int]:
    """The line and the UTF-16 offset, counted on from the nearest passage."""
    rows = body.passage_table.passages
    row = int(rows[:, 0].searchsorted(byte, "right")) - 1
    known, offset, line = rows[row, :3].tolist() if row >= 0 else (0, 0, 1)
    passed = body.utf8[known:byte].decode()
    return line + line_ends(passed), offset + char_count(passed)


def _hits(text: str, starts: Iterable[int], length: int, line: int, column: int) -> Iterator[Hit]:
    """Counts on from one occurrence to the next, so that a long line is read once."""
    line_start = counted = 0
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
