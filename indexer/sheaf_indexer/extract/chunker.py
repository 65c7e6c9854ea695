"""Groups a document's blocks into the passages that are indexed, and records where each stands."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sheaf.text import sentences
from sheaf.text.strings import char_count, line_ends
from sheaf_indexer.extract.protocol import Block
from sheaf_indexer.model.passage_table import PassageTable

_TARGET_CHARS = 700
_MIN_CHARS = 200
_MAX_CHARS = 1000


def chunk(front_matter: str, blocks: list[Block]) -> PassageTable:
    """There is always a passage, if only an empty one, so that a title alone can match."""
    byte, offset, line = len(front_matter.encode()), char_count(front_matter), line_ends(front_matter) + 1
    rows: list[tuple[int, int, int, int, int]] = []
    block_rows: list[tuple[int, int]] = []
    headings = [("", 0)]
    open_headings = [(0, 0)]
    for group in _groups(blocks):
        for block in group:
            if block.level:
                while open_headings[-1][0] >= block.level:
                    open_headings.pop()
                headings.append((block.heading, open_headings[-1][1]))
                open_headings.append((block.level, len(headings) - 1))
        rows.append((byte, offset, line, len(block_rows), open_headings[-1][1]))
        block_rows += [(len(block.text), int(block.kind)) for block in group]
        text = "".join([block.text for block in group])
        byte += len(text.encode())
        offset += char_count(text)
        line += line_ends(text)
    rows.append((byte, offset, line, len(block_rows), 0))
    return PassageTable(np.array(rows, "<i4"), np.array(block_rows, "<i4").reshape(-1, 2), headings)


def _groups(blocks: list[Block]) -> Iterator[list[Block]]:
    """No group crosses a heading, but headings with nothing between them share one."""
    group: list[Block] = []
    size = 0
    for whole in blocks:
        for block in _pieces(whole) if len(whole.text) > _MAX_CHARS else (whole,):
            length = len(block.text)
            if block.level:
                full = bool(group) and (not group[-1].level or size >= _MIN_CHARS)
            else:
                full = size >= _MIN_CHARS and size + length > _TARGET_CHARS
            if full:
                yield group
                group, size = [], 0
            group.append(block)
            size += length
    yield group


def _pieces(block: Block) -> Iterator[Block]:
    length = len(block.text)
    target = length / round(length / _TARGET_CHARS + 0.3)
    cuts = [0]
    for end, following in pairwise(sentences.split(block.text, block.kind)):
        if (end + following) / 2 - cuts[-1] > target:
            cuts.append(end)
    for start, end in pairwise([*cuts, length]):
        text = block.text[start:end]
        yield block._replace(text=text) if start == 0 else Block(text, block.kind)
