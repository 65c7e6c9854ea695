"""HWP 5: a tree of records, as Hancom's published format describes it."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import NamedTuple

from syhwp import EncryptedDocumentError

# syhwp's public reader flattens boxes and keeps running headers, so only its decryption and records are used.
from syhwp._hwp5 import _read_hwp5

from sheaf_indexer.convert import tables
from sheaf_indexer.convert.blocks import Block, Paragraph
from sheaf_indexer.convert.problems import encrypted

_TEXT, _CONTROL, _LIST, _TABLE, _EQUATION = 67, 71, 72, 77, 88
# A control's name is stored backwards. These are the running header and footer, and a hidden comment.
_LEFT_OUT = (b"daeh", b"toof", b"tmct")
_NOTES = (b"  nf", b"  ne")
_SHOWN_AS = {9: " ", 10: "\n", 24: "-", 30: " ", 31: " "}
_ONE_UNIT = {0, 10, 13, *range(24, 32)}


class _Record(NamedTuple):
    tag: int
    data: bytes
    children: list[_Record]


def read(content: bytes) -> Iterator[Block]:
    try:
        _, sections = _read_hwp5(BytesIO(content))
    except EncryptedDocumentError:
        raise encrypted() from None
    for records in sections:
        yield from _blocks(_tree(records))


def _tree(records: Iterable[tuple[int, int, bytes]]) -> list[_Record]:
    open_lists: list[list[_Record]] = [[]]
    for tag, level, data in records:
        del open_lists[level + 1 :]
        open_lists[-1].append(record := _Record(tag, data, []))
        open_lists.append(record.children)
    return open_lists[0]


def _blocks(records: Iterable[_Record]) -> Iterator[Block]:
    for tag, data, children in records:
        name = data[:4] if tag == _CONTROL else b""
        if tag == _TEXT:
            yield Paragraph(_text(data))
        elif tag == _EQUATION:
            yield Paragraph(
                data[6 : 6 + 2 * int.from_bytes(data[4:6], "little")].decode("utf-16-le", "replace")
            )
        elif name == b" lbt":
            yield from _table(children)
        elif name in _NOTES:
            yield Paragraph(f"[footnote] {tables.flattened(_blocks(children))}")
        elif name not in _LEFT_OUT:
            yield from _blocks(children)


def _table(records: list[_Record]) -> Iterator[Block]:
    """The caption comes before the table's own record. After it, each list header starts a cell."""
    start = next((number for number, record in enumerate(records) if record.tag == _TABLE), len(records))
    yield from _blocks(records[:start])
    cells: list[tables.Cell] = []
    for record in records[start + 1 :]:
        if record.tag == _LIST:
            column, row, across, down = struct.unpack_from("<4H", record.data, 8)
            cells.append(tables.Cell([], row, column, down, across))
        elif cells:
            cells[-1].blocks.extend(_blocks([record]))
    yield from tables.from_cells(cells)


def _text(data: bytes) -> str:
    units, kept, position = memoryview(data[: len(data) // 2 * 2]).cast("H"), bytearray(), 0
    while position < len(units):
        unit = units[position]
        kept += _SHOWN_AS.get(unit, "").encode("utf-16-le") if unit < 32 else unit.to_bytes(2, "little")
        # Most control characters are followed by seven units of data.
        position += 1 if unit >= 32 or unit in _ONE_UNIT else 8
    return kept.decode("utf-16-le", "replace")
