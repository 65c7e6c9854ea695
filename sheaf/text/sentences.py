"""Finds the places where text may be cut: sentence ends in prose, line ends elsewhere."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from enum import IntEnum
from itertools import pairwise

from sheaf.text.strings import LINE_END


class Kind(IntEnum):
    """What a block of a document is. The numbers are stored."""

    PROSE = 0
    LINES = 1  # code or data
    ITEM = 2  # of a list, or HTML
    HEADING = 3
    STEP = 4  # an item of a numbered list
    TABLE_HEADER = 5
    ROWS = 6
    FENCE = 7  # the line that opens or closes code
    CODE = 8  # between fences
    FIELD = 9  # a key of the front matter, with its value
    # No batch shows these three.
    FRONT_MATTER = 10  # its rules, and the names that are given beside a passage anyway
    NOISE = 11  # comments and encoded data
    PAGE = 12  # the mark that starts a page or a slide
    # The parts of a definition in source code.
    DOC = 13
    SIGNATURE = 14
    BODY = 15


LIST_KINDS = (Kind.ITEM, Kind.STEP)
DEFINITION_KINDS = (Kind.DOC, Kind.SIGNATURE, Kind.BODY)


# A longer run with no sentence end is cut all the same, so that a small budget can take part of it.
_LONGEST_SENTENCE = 480
_LONGEST_LINE = 1000
_LINE_GROUP = 160

_CLOSERS = "[\"'”’»)\\]*_`]*"
# It opens with one set of characters, which the engine finds several times faster than any of four branches.
_CANDIDATE = re.compile(
    r"[.!?…؟।۔։።。！？다요음함됨임죠까\n](?:"
    rf"(?<=[.!?…؟।۔։።]){_CLOSERS}(?:\[\d{{1,3}}\])*\s+"
    r"|(?<=[。！？])[」』”’）)]*\s*"
    r"|(?<=[다요음함됨임죠까])[ \t]*[\r\n]\s*"
    r"|(?<=\n)[ \t>]*[\r\n]\s*"
    r"|(?<=다)\.(?=[가-힣]))"
)
_ABBREVIATIONS = frozenset(
    """al approx bzw ca cf co corp dr e.g eg fig figs gen ggf i.e ie inc jr ltd mr mrs ms mt no nr prof
    resp sr sra st u.s vgl vol vs""".split()  # noqa: SIM905
)
_WORD_BEFORE = re.compile(r"[\w.]*$")
_FALLBACK_BREAKS = tuple(
    re.compile(pattern) for pattern in (r"[\r\n]\s*", r"[;:；]\s+|；", r",\s+|[，、]", r"\s+")
)
_MARKUP = re.compile(r"\[\[[^\[\]\n]{1,300}\]\]|\[[^\[\]]{1,300}\]\([^()\n]{0,300}\)|`[^`\n]{1,200}`")
# A quoted field of a CSV file may hold line ends.
_ROW_END = re.compile(r'(?<![^,;\t\r\n])"(?:[^"]|""){0,1000}+"(?![^,;\t\r\n])|(\r\n|\r|\n)')
_ITEM_LINE_END = re.compile(rf"[.!?。:]{_CLOSERS}\s*$")


def split(text: str, kind: int = Kind.PROSE) -> list[int]:
    """The end of each sentence or group of lines in a block. They keep their trailing white space, so they rejoin."""
    if kind == Kind.PROSE:
        ends = _sentence_ends(text)
        return _bounded(text, ends, _LONGEST_SENTENCE) if len(text) > _LONGEST_SENTENCE else ends
    if len(text) <= _LINE_GROUP and kind != Kind.ROWS:
        return [len(text)]
    ends = []
    for start, end in pairwise([0, *(row_ends(text) if kind == Kind.ROWS else _line_group_ends(text, kind))]):
        if end - start > _LONGEST_LINE:
            ends += [start + inner for inner in split(text[start:end])]
        else:
            ends.append(end)
    return ends


def sentences(text: str) -> list[str]:
    pieces = (text[start:end].strip() for start, end in pairwise([0, *split(text)]))
    return [piece for piece in pieces if piece]


def announces(text: str) -> bool:
    """Whether it ends in a colon, and so says nothing without what follows."""
    return text[-12:].rstrip("*_ \t\r\n")[-1:] in (":", "：")


def row_ends(text: str) -> list[int]:
    pattern = _ROW_END if '"' in text else LINE_END
    ends = [match.end() for match in pattern.finditer(text) if match[0][0] != '"']
    return ends if ends and ends[-1] == len(text) else [*ends, len(text)]


def _sentence_ends(text: str) -> list[int]:
    ends = [
        match.end()
        for match in _CANDIDATE.finditer(text)
        if match.end() < len(text) and (text[match.start()] != "." or _is_full_stop(text, match))
    ]
    if ends and ("[" in text or "`" in text):
        for match in _MARKUP.finditer(text, 0, ends[-1] + 600):
            del ends[bisect_right(ends, match.start()) : bisect_left(ends, match.end())]
    return [*ends, len(text)]


def _is_full_stop(text: str, match: re.Match[str]) -> bool:
    stop = match.start()
    tail = text[max(stop - 8, 0) : stop]
    if len(tail) == 8 and tail[1:].isalpha():
        return True
    before = _WORD_BEFORE.search(tail)
    word = before[0] if before else ""
    if not word:
        return True
    if word.lower() in _ABBREVIATIONS or (len(word) == 1 and word.isascii()):
        return False
    if len(word) <= 2 and word.isdigit():  # a list number, or a German ordinal
        return "\n" in match[0]
    if len(word) <= 2 and word.isupper():
        return len(word) == 2
    return not (text[match.end()].islower() and ("." in word or word == "etc"))


def _line_group_ends(text: str, kind: int) -> list[int]:
    """Lines in groups large enough to mean something. A wrapped sentence of an item stays whole."""
    ends, start, line_start = [], 0, 0
    for match in LINE_END.finditer(text):
        end = match.end()
        if end - start > _LONGEST_SENTENCE and line_start > start:
            ends.append(start := line_start)
        if end - start >= _LINE_GROUP and (
            kind not in LIST_KINDS or _ITEM_LINE_END.search(text, max(line_start, end - 12), end)
        ):
            ends.append(start := end)
        line_start = end
    if len(text) - start > _LONGEST_SENTENCE and line_start > start:
        ends.append(start := line_start)
    if ends and len(text) - start < 8 and not text[start:].strip("`~ \r\n"):
        ends.pop()  # a closing fence belongs to its code
    return [*ends, len(text)]


def _bounded(text: str, ends: list[int], longest: int) -> list[int]:
    bounded, start = [], 0
    for end in ends:
        while end - start > longest:
            start = _best_break(text, start + longest // 4, min(start + longest, end - longest // 4))
            bounded.append(start)
        bounded.append(start := end)
    return bounded


def _best_break(text: str, earliest: int, latest: int) -> int:
    cut = latest
    for pattern in _FALLBACK_BREAKS:
        if found := [match.end() for match in pattern.finditer(text, earliest, latest)]:
            cut = found[-1]
            break
    return cut + (text[cut - 1 : cut + 1] == "\r\n")
