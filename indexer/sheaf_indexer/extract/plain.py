"""The extractors for text without markup. Its blocks are its paragraphs."""

from __future__ import annotations

import re
from itertools import pairwise

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.protocol import Block, Structure

_PARAGRAPH_END = re.compile(r"(?:\r\n|\r(?!\n)|\n)(?:[ \t]*+(?:\r\n|\r|\n))++")


def extract_prose(text: str) -> Structure:
    return _paragraphs(text, Kind.PROSE)


def extract_lines(text: str) -> Structure:
    """For code and data, which are cut only at line ends."""
    return _paragraphs(text, Kind.LINES)


def _paragraphs(text: str, kind: Kind) -> Structure:
    cuts = [0, *(match.end() for match in _PARAGRAPH_END.finditer(text)), len(text)]
    return Structure([Block(text[start:end], kind) for start, end in pairwise(cuts) if end > start])
