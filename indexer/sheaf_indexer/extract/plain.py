"""The extractors for text without markup."""

from __future__ import annotations

import re
from itertools import pairwise

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.protocol import Block, Structure

_ITEM_MARK = re.compile(r"^[ \t]{0,12}(?:(\d\d?[.)]|[①-⑳])|[-*•])[ \t]+(?=\S)", re.MULTILINE)
_PARAGRAPH_END = re.compile(r"(?:\r\n|\r(?!\n)|\n)(?:[ \t]*+(?:\r\n|\r|\n))++")


def extract_prose(text: str) -> Structure:
    """Its lists are found by their marks, as in Markdown."""
    blocks: list[Block] = []
    for paragraph in _paragraphs(text, Kind.PROSE).blocks:
        marks = list(_ITEM_MARK.finditer(paragraph.text))
        # One such line in a paragraph is more often a wrapped sentence.
        if not marks or (len(marks) == 1 and marks[0].start()):
            blocks.append(paragraph)
            continue
        if lead_in := paragraph.text[: marks[0].start()]:
            blocks.append(Block(lead_in, Kind.PROSE))
        for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), None], strict=True):
            item = paragraph.text[mark.start() : end]
            blocks.append(Block(item, Kind.STEP if mark[1] else Kind.ITEM, attached=bool(blocks)))
    return Structure(blocks)


def extract_lines(text: str) -> Structure:
    """For code and data, which are cut only at line ends."""
    return _paragraphs(text, Kind.LINES)


def _paragraphs(text: str, kind: Kind) -> Structure:
    cuts = [0, *(match.end() for match in _PARAGRAPH_END.finditer(text)), len(text)]
    return Structure([Block(text[start:end], kind) for start, end in pairwise(cuts) if end > start])
