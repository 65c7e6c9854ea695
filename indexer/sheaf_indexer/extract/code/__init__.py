"""The extractor for source code: it cuts a file at its definitions, which tree-sitter finds.

A definition is a structure of whole lines: its doc comment, its signature and its body. A long one that holds others,
such as a class, is only what stands before the first of those, and each of them is a structure of its own.
"""

from __future__ import annotations

import re
from bisect import bisect_left

from sheaf.text.sentences import Kind
from sheaf.text.strings import shortened, without_lone_cr
from sheaf_indexer import extras
from sheaf_indexer.extract.plain import extract_lines
from sheaf_indexer.extract.protocol import Block, Definition, Structure

_LONGEST_FILE = 1 << 20
_SHORT_BYTES = 500
_NAME_CHARS = 80
_MOST_NAMES = 20_000
_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]")


def extract_code(grammar: str, text: str) -> Structure:
    if len(text) > _LONGEST_FILE or not extras.has(extras.CODE):
        return extract_lines(text)
    from sheaf_indexer.extract.code.definitions import find_definitions

    source = text.encode()
    data = without_lone_cr(source)
    definitions, names = find_definitions(grammar, data)
    cutter = _Cutter(source, data, sorted(offset for _, offset in names))
    cutter.cut(definitions, len(source), 1)
    return Structure(cutter.blocks, definitions=names[:_MOST_NAMES])


class _Cutter:
    def __init__(self, source: bytes, data: bytes, named: list[int]) -> None:
        """`named` has the offsets at which something gets a name."""
        self._named = named
        self._source, self._data, self._position = source, data, 0
        self.blocks: list[Block] = []

    def cut(self, definitions: list[Definition], end: int, level: int) -> None:
        for definition in definitions:
            # One that shares a line with another stays a part of that.
            if (start := self._line_start(definition.start)) >= self._position:
                self._between(start, level)
                self._define(definition, level)
        self._between(end, level)

    def _define(self, definition: Definition, level: int) -> None:
        first, end = len(self.blocks), self._line_end(definition.end)
        body = self._line_end(definition.body)
        inner = [each for each in definition.inner if each.start >= body]
        is_short = end - self._position <= _SHORT_BYTES
        own_end = self._line_start(inner[0].start) if inner else end
        self._take(self._line_start(definition.code), Kind.DOC)
        self._take(self._line_start(definition.signature), Kind.BODY)
        self._take(body, Kind.SIGNATURE)
        self._take(min(self._line_end(definition.docstring_end), own_end), Kind.DOC)
        self._take(own_end, Kind.BODY)
        own_blocks = len(self.blocks)
        self.cut(inner, end, level + 1)
        for number in range(first + 1, len(self.blocks) if is_short else own_blocks):
            self.blocks[number] = self.blocks[number]._replace(attached=True)
        self.blocks[first] = self.blocks[first]._replace(
            level=level, heading=shortened(definition.name, _NAME_CHARS)
        )

    def _between(self, end: int, level: int) -> None:
        """What stands between definitions. A heading with no name ends the one before."""
        first = len(self.blocks)
        if self.blocks and not _WORD.search(self._source, self._position, end):
            last = self.blocks.pop()
            self.blocks.append(last._replace(text=last.text + self._source[self._position : end].decode()))
            self._position = max(end, self._position)
        for paragraph in extract_lines(self._source[self._position : end].decode()).blocks:
            start, self._position = self._position, self._position + len(paragraph.text.encode())
            # A constant is a definition too, though too short to be cut at.
            has_name = bisect_left(self._named, start) < bisect_left(self._named, self._position)
            self.blocks.append(Block(paragraph.text, Kind.BODY if level > 1 or has_name else Kind.LINES))
        if 0 < first < len(self.blocks):
            self.blocks[first] = self.blocks[first]._replace(level=level)

    def _take(self, end: int, kind: Kind) -> None:
        if end > self._position:
            text, self._position = self._source[self._position : end].decode(), end
            paragraphs = (
                [text] if kind == Kind.SIGNATURE else [block.text for block in extract_lines(text).blocks]
            )
            self.blocks += [Block(paragraph, kind) for paragraph in paragraphs]

    def _line_start(self, offset: int) -> int:
        return self._data.rfind(b"\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        return offset and (self._data.find(b"\n", offset - 1) + 1 or len(self._data))
