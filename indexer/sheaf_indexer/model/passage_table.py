"""Where a document's passages, blocks and headings stand in its text."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sheaf.text.strings import to_json

_HEADER = struct.Struct("<II")


@dataclass(frozen=True, slots=True)
class PassageTable:
    # A row for each passage and one for the end: UTF-8 offset, UTF-16 offset, line, first block, heading.
    passages: NDArray[np.int32]
    # A row for each block: length in code points, kind.
    blocks: NDArray[np.int32]
    # Each heading's text and the number of the one above it. Number 0 stands for none.
    headings: list[tuple[str, int]]

    def __len__(self) -> int:
        return len(self.passages) - 1

    def trail(self, heading: int) -> Iterator[str]:
        while heading:
            text, heading = self.headings[heading]
            yield text

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(len(self.passages), len(self.blocks))
        return header + self.passages.tobytes() + self.blocks.tobytes() + to_json(self.headings).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> PassageTable:
        rows, block_rows = _HEADER.unpack_from(data)
        numbers = np.frombuffer(data, "<i4", 5 * rows + 2 * block_rows, _HEADER.size)
        headings = json.loads(data[_HEADER.size + numbers.nbytes :])
        return cls(numbers[: 5 * rows].reshape(-1, 5), numbers[5 * rows :].reshape(-1, 2), headings)
