"""The extractor for the Markdown that a converter wrote. It has pages, and none of the syntax of notes."""

from __future__ import annotations

import re

import pyromark

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.markdown import read_markdown
from sheaf_indexer.extract.protocol import Block, Structure

_PAGE = re.compile(r"<!-- (?:page|slide) \d+ -->\s*")
_LATER_ROWS = re.compile(r"(?<=\|\n)(\|[-| ]+\|\n\|.*\n)((?:\|(?!.*\]\().*\n)++)(?!\|)")
_BLANKED = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def extract_converted(text: str) -> Structure:
    # A sheet has more cells than the parser should hold nodes for. To it, all rows after the first are blank lines.
    masked = _LATER_ROWS.sub(lambda rows: rows[1] + rows[2].encode().translate(_BLANKED).decode(), text)
    structure = read_markdown(text, 1, pyromark.Options.ENABLE_TABLES, masked)
    structure.tags = []
    structure.blocks = [
        Block(block.text, Kind.PAGE) if block.kind == Kind.ITEM and _PAGE.fullmatch(block.text) else block
        for block in structure.blocks
    ]
    return structure
