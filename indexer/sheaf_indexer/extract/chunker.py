"""Groups a document's blocks into the passages that are indexed, and records where each stands.

It also numbers the document's structures. A structure is a run of blocks that are read together: a list or code with
its lead-in, a table, or a definition. A long one spans passages, which find each other again by its number.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from sheaf.text import sentences
from sheaf.text.sentences import Kind
from sheaf.text.strings import char_count, line_ends
from sheaf_indexer.extract import front_matter
from sheaf_indexer.extract.protocol import Block
from sheaf_indexer.model.passage_table import HIDDEN, PassageTable, block_code

_TARGET_CHARS = 700
_MIN_CHARS = 200
_MAX_CHARS = 1000
# Named once, since looking up a member of an enum costs more than the rest of a block's turn in a loop.
_PROSE, _HEADING = Kind.PROSE, Kind.HEADING
_BETWEEN, _NO_TEXT = (Kind.NOISE, Kind.PAGE), (Kind.HEADING, Kind.FIELD)
_OPENING = (Kind.TABLE_HEADER, Kind.FENCE, Kind.SIGNATURE)
_CLOSING = (Kind.FENCE, Kind.CODE)
_ONE_STRUCTURE = (*sentences.LIST_KINDS, Kind.TABLE_HEADER, Kind.ROWS, Kind.CODE, *sentences.DEFINITION_KINDS)


def chunk(header: str, blocks: list[Block]) -> PassageTable:
    """There is always a passage, if only an empty one, so that a title alone can match."""
    entries = [Block(*entry) for entry in front_matter.entries(header)]
    if any(entry.kind == Kind.FIELD for entry in entries):
        header, blocks = "", entries + blocks
    byte, offset, line = len(header.encode()), char_count(header), line_ends(header) + 1
    blocks = [piece for b in blocks for piece in (_pieces(b) if len(b.text) > _MAX_CHARS else (b,))]
    structures = _structures(blocks)
    rows: list[tuple[int, int, int, int, int]] = []
    headings = [("", 0)]
    open_headings = [(0, 0)]
    for first, end in pairwise([*_passage_starts(blocks, structures), len(blocks)]):
        for block in blocks[first:end]:
            if block.level:
                while open_headings[-1][0] >= block.level:
                    open_headings.pop()
                headings.append((block.heading, open_headings[-1][1]))
                open_headings.append((block.level, len(headings) - 1))
        rows.append((byte, offset, line, first, open_headings[-1][1]))
        text = "".join([block.text for block in blocks[first:end]])
        byte += len(text.encode())
        offset += char_count(text)
        line += line_ends(text)
    rows.append((byte, offset, line, len(blocks), 0))
    lengths = [len(block.text) for block in blocks]
    codes = map(block_code, [block.kind for block in blocks], structures)
    return PassageTable(_array(rows, 5), _array(zip(lengths, codes, strict=True), 2), headings)


def _array(rows: Iterable[tuple[int, ...]], width: int) -> NDArray[np.int32]:
    return np.fromiter(chain.from_iterable(rows), "<i4").reshape(-1, width)


def _structures(blocks: list[Block]) -> list[int]:
    """For each block, the number of its structure's first block plus one, or 0 if it is in none."""
    numbers = [0] * len(blocks)
    shown = (number for number, block in enumerate(blocks) if block.kind not in _BETWEEN)
    for last, number in pairwise(shown):
        before, block = blocks[last], blocks[number]
        announced = before.kind == _PROSE and sentences.announces(before.text)
        if (block.attached or announced) and block.kind != _HEADING:
            numbers[last : number + 1] = [numbers[last] or last + 1] * (number + 1 - last)
    return numbers


def _passage_starts(blocks: list[Block], structures: list[int]) -> Iterator[int]:
    """No passage crosses a heading, but headings with nothing between them share one, and so does front matter."""
    yield 0
    size, has_text, previous = 0, False, Kind.FRONT_MATTER
    for number, block in enumerate(blocks):
        if block.kind in HIDDEN:
            continue
        if block.level:
            full = has_text or (size >= _MIN_CHARS and previous == Kind.HEADING)
        else:
            # A lead-in, a header, a fence or a signature says nothing without what is beside it.
            held = structures[number] == number > 0 or previous in _OPENING
            held = (held and structures[number] == structures[number - 1]) or (
                block.kind,
                previous,
            ) == _CLOSING
            full = size >= _MIN_CHARS and size + len(block.text) > _TARGET_CHARS and not held
        if full:
            yield number
            size, has_text = 0, False
        size, previous = size + len(block.text), block.kind
        has_text |= block.kind not in _NO_TEXT


def _pieces(block: Block) -> Iterator[Block]:
    length = len(block.text)
    if block.kind in HIDDEN:
        yield block
        return
    target = length / round(length / _TARGET_CHARS + 0.3)
    cuts = [0]
    for end, following in pairwise(sentences.split(block.text, block.kind)):
        if (end + following) / 2 - cuts[-1] > target:
            cuts.append(end)
    attached = block.kind in _ONE_STRUCTURE
    for start, end in pairwise([*cuts, length]):
        text = block.text[start:end]
        yield block._replace(text=text) if start == 0 else Block(text, block.kind, attached=attached)
