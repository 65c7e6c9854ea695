"""Where a document's passages, blocks and headings stand in its text."""

from __future__ import annotations

import json
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sheaf.text.sentences import Kind
from sheaf.text.strings import to_json

HIDDEN = (Kind.FRONT_MATTER, Kind.NOISE, Kind.PAGE)
_IS_SHOWN = np.array([kind not in (Kind.FIELD, *HIDDEN) for kind in Kind])
_HEADER = struct.Struct("<II")
HEADER_BYTES = _HEADER.size
_KIND_BITS = 8
# How far into a definition its signature is looked for.
_DOC_BLOCKS = 50


def block_code(kind: Kind, structure: int) -> int:
    """Both in one number, so that a table from before there were structures reads as one without any."""
    return structure << _KIND_BITS | kind


def kinds_of(codes: list[int]) -> list[int]:
    return [code & (1 << _KIND_BITS) - 1 for code in codes]


def structures_of(codes: list[int]) -> list[int]:
    return [code >> _KIND_BITS for code in codes]


@dataclass(frozen=True, slots=True)
class PassageTable:
    # A row for each passage and one for the end: UTF-8 offset, UTF-16 offset, line, first block, heading.
    passages: NDArray[np.int32]
    # A row for each block: length in code points, `block_code`.
    blocks: NDArray[np.int32]
    # Each heading's text and the number of the one above it. Number 0 stands for none.
    headings: list[tuple[str, int]]

    def __len__(self) -> int:
        return len(self.passages) - 1

    def trail(self, heading: int) -> Iterator[str]:
        while heading:
            text, heading = self.headings[heading]
            yield text

    def shown_before(self) -> NDArray[np.int64]:
        """For each row of `passages`, how much text before it is neither front matter nor hidden."""
        shown = self.blocks[:, 0] * _IS_SHOWN[self._kinds()]
        return np.append(0, shown.cumsum())[self.passages[:, 3]]

    def crossing(self, number: int) -> set[int]:
        """The structures that a passage shares with the one before it or after it."""
        found = set()
        for block in self.passages[number : number + 2, 3].tolist():
            if (
                0 < block < len(self.blocks)
                and 0 < (structure := self.blocks.item(block, 1) >> _KIND_BITS) <= block
            ):
                found.add(structure)
        return found

    def span_of(self, structure: int) -> tuple[range, int]:
        """The passages that hold it, and its length without its lead-in."""
        codes = self.blocks[:, 1].data
        # Its blocks stand together, so the first that is not in it can be found by halving.
        end = bisect_left(codes, True, structure, key=lambda code: code >> _KIND_BITS != structure)
        passages = range(self.passage_of(structure - 1), self.passage_of(end - 1) + 1)
        return passages, sum(self.blocks[structure:end, 0].data)

    def passage_of(self, block: int) -> int:
        return bisect_right(self.passages[:-1, 3].data, block) - 1

    def head_of(self, number: int, structure: int) -> int:
        """The passage with the header of the table that this one starts in, or its definition's signature."""
        first = structure - 1
        if len(signatures := np.flatnonzero(self._kinds(first, first + _DOC_BLOCKS) == Kind.SIGNATURE)):
            return self.passage_of(first + signatures[0])
        headers = np.flatnonzero(self._kinds(first, self.passages.item(number, 3) + 1) == Kind.TABLE_HEADER)
        return self.passage_of(first + headers[-1]) if len(headers) else number

    def page_starts(self) -> list[int]:
        """The block that starts each page. A document that has pages opens with one."""
        has_pages = len(self.blocks) and self.blocks.item(0, 1) & (1 << _KIND_BITS) - 1 == Kind.PAGE
        return np.flatnonzero(self._kinds() == Kind.PAGE).tolist() if has_pages else []

    def _kinds(self, first: int = 0, end: int | None = None) -> NDArray[np.int32]:
        return self.blocks[first:end, 1] & (1 << _KIND_BITS) - 1

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(len(self.passages), len(self.blocks))
        return header + self.passages.tobytes() + self.blocks.tobytes() + to_json(self.headings).encode()

    @staticmethod
    def length_of(header: bytes) -> int:
        return int(_HEADER.unpack(header)[0]) - 1

    @classmethod
    def from_bytes(cls, data: bytes) -> PassageTable:
        rows, block_rows = _HEADER.unpack_from(data)
        numbers = np.frombuffer(data, "<i4", 5 * rows + 2 * block_rows, _HEADER.size)
        headings = json.loads(data[_HEADER.size + numbers.nbytes :])
        return cls(numbers[: 5 * rows].reshape(-1, 5), numbers[5 * rows :].reshape(-1, 2), headings)
