"""Rewrites a page's tables, so that each that is left is a plain grid under its header."""

from __future__ import annotations

import re
from html import escape

from selectolax.lexbor import LexborHTMLParser, LexborNode

from sheaf_indexer.convert import tables
from sheaf_indexer.convert.blocks import Block, Paragraph, Table


def text_length(node: LexborNode) -> int:
    return len(node.text(strip=True))


def simplify_tables(root: LexborNode) -> None:
    found = [(table, _rows(table)) for table in root.css("table")]
    frames = [_is_frame(rows) for _, rows in found]
    # The inner ones first, since an outer one is copied.
    for (table, rows), is_frame in reversed(list(zip(found, frames, strict=True))):
        cells = [cell for row in rows for cell in row]
        if is_frame:
            parts = [cell.inner_html or "" for cell in cells]
        elif any(_span(cell, name) > 1 for cell in cells for name in ("rowspan", "colspan")):
            parts = list(map(_as_html, tables.from_cells(tables.placed(map(_cell, row) for row in rows))))
        else:
            continue
        captions = [child.inner_html or "" for child in table.iter() if child.tag == "caption"]
        blocks = "".join(f"<div>{part}</div>" for part in [*captions, *parts])
        table.replace_with(LexborHTMLParser(f"<div>{blocks}</div>").css("div")[0])


def _rows(table: LexborNode) -> list[list[LexborNode]]:
    rows = (row for group in table.iter() for row in group.iter() if row.tag == "tr")
    return [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in rows]


def _is_frame(rows: list[list[LexborNode]]) -> bool:
    """Whether it only lays the page out."""
    filled = [count for row in rows if (count := sum(bool(text_length(cell)) for cell in row))]
    cells = (cell for row in rows for cell in row)
    holds_more = any(text_length(c) > tables.LONGEST_CELL or c.css_first("table, h1, h2") for c in cells)
    return holds_more or len(filled) < 2 or max(filled) < 2


def _span(cell: LexborNode, name: str) -> int:
    digits = re.match(r"\s*(\d{1,4})", cell.attributes.get(name) or "", re.ASCII)
    return max(int(digits[1]), 1) if digits else 1


def _cell(cell: LexborNode) -> tables.Cell:
    for block in cell.css("br, p, div, li"):
        block.insert_before(" ")
    return tables.Cell(
        [Paragraph(cell.text())], row_span=_span(cell, "rowspan"), column_span=_span(cell, "colspan")
    )


def _as_html(block: Block) -> str:
    if not isinstance(block, Table):
        return escape(tables.flattened([block]))
    rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in block.rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
