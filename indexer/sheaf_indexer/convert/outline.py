"""Finds the headings of a document that marks none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from sheaf_indexer.convert.blocks import Block, Heading, Paragraph

_LONGEST_HEADING = 120
_LONGEST_NUMBERED = 45
_NO_HEADING = re.compile(r"(?:[^\W\d]{2}|다)[.,;]\s*$|[.·…]{4}")
# The marks of Korean official documents, from the outermost in.
_RANKS = [
    re.compile(pattern)
    for pattern in (
        r"제\s*\d+\s*[편장]\s|[Ⅰ-Ⅻ][.\s]|[IVX]{1,4}\.\s|[\[<【]?(?:붙임|별첨|별표|별지|참고)\s*(?:제\s*)?\d*호?(?![가-힣])",
        r"제\s*\d+\s*절\s",
        r"\d{1,2}\.?\s(?!\s*\d)|제\s*\d+\s*조(?:의\d+)?\s*\([^)]*\)$",
        r"[□■▣]|[가나다라마바사아자차카타파하]\.\s",
    )
]
_VALUE = re.compile(r"[:：]\s*\S|(?:\.|[어아해세에]요)$")


def looks_like_heading(text: str) -> bool:
    return len(text) <= _LONGEST_HEADING and sum(map(str.isalpha, text)) > 1 and not _NO_HEADING.search(text)


def with_numbered_headings(blocks: Sequence[Block]) -> Iterator[Block]:
    """A numbered line is a heading if text or a lower heading follows. Otherwise it is an item of a list."""
    ranks = [*map(_rank, blocks), 0]
    for number, block in enumerate(blocks):
        is_listed = number > 0 and ranks[number - 1] == ranks[number]
        if isinstance(block, Paragraph) and ranks[number] < ranks[number + 1] and not is_listed:
            is_short = len(block.text) <= _LONGEST_NUMBERED and not _VALUE.search(block.text.strip())
            if is_short and looks_like_heading(block.text):
                block = Heading(block.text, ranks[number] + 2)
        yield block


def _rank(block: Block) -> int:
    text = block.text.strip() if isinstance(block, Paragraph) else ""
    return next((rank for rank, mark in enumerate(_RANKS) if mark.match(text)), len(_RANKS))
