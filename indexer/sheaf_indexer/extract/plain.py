"""The extractor for text without markup: its blocks are its paragraphs."""

from __future__ import annotations

import re
from itertools import pairwise

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.protocol import Block, Structure

_PARAGRAPH_END = re.compile(r"(?:\r\n|\r(?!\n)|\n)(?:[ \t]*+(?:\r\n|\r|\n))++")


def plain_structure(body: str, kind: Kind) -> Structure:
    cuts = [0, *(match.end() for match in _PARAGRAPH_END.finditer(body)), len(body)]
    return Structure([Block(body[start:end], kind) for start, end in pairwise(cuts) if end > start])
