"""Word documents and PowerPoint decks, from office-oxide's tree of elements."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import groupby
from typing import Any, Literal
from zipfile import ZipFile

from office_oxide import Document

from sheaf.errors import Reason, SheafError
from sheaf_indexer.convert import tables
from sheaf_indexer.convert.blocks import Block, Code, Heading, Item, Page, Paragraph
from sheaf_indexer.convert.containers import check_ole, open_zip
from sheaf_indexer.convert.detection import OLE
from sheaf_indexer.convert.markdown import is_relative
from sheaf_indexer.convert.outline import looks_like_heading

Element = dict[str, Any]
# What a slide repeats from its master.
_RUNNING_ROLES = ("ftr", "hdr", "dt", "sldNum")
_SKIPPED_COLUMNS = re.compile(rb'<w:gridBefore w:val="(\d\d?)"/>.{0,2000}?</w:trPr>', re.DOTALL)


def word(content: bytes) -> Iterator[Block]:
    elements = [element for section in _sections(content, "docx") for element in section["elements"]]
    has_headings = sum(element["type"] == "heading" for element in elements) > 1
    for element in elements:
        # Many authors make their headings bold, and use no styles.
        if not has_headings and _is_bold(element) and looks_like_heading(text := _text(element)):
            yield Heading(text, 2)
        else:
            yield from _blocks([element])


def slides(content: bytes) -> Iterator[Block]:
    for number, slide in enumerate(_sections(content, "pptx"), 1):
        yield Page(number, "slide")
        blocks = list(_blocks(slide["elements"]))
        if notes := tables.flattened(_blocks(slide.get("speaker_notes") or [])):
            blocks.append(Paragraph(f"Notes: {notes}"))
        if tables.flattened(blocks):
            titles = [block for block in blocks if isinstance(block, Heading)]
            # Without a heading of its own, a slide would stand under that of the one before.
            yield Heading(tables.flattened(titles) or f"Slide {number}", 2)
            yield from (block for block in blocks if not isinstance(block, Heading))


def _sections(content: bytes, kind: Literal["docx", "pptx"]) -> list[Element]:
    if content.startswith(OLE):
        check_ole(content)
        raise SheafError(Reason.NOT_TEXT, "it is in the format of Office 2003; save it again as DOCX or PPTX")
    return list(json.loads(Document.from_bytes(_without_media(content), kind).to_ir_json())["sections"])


def _without_media(content: bytes) -> bytes:
    """The tree would hold each picture as base64, and pictures are nearly all of a large file."""
    slim, archive = BytesIO(), open_zip(content)
    with ZipFile(slim, "w") as copy:
        for name in archive.namelist():
            part = archive.read(name) if name.lower().endswith((".xml", ".rels")) else b""
            copy.writestr(name, _spelled_out(part) if name == "word/document.xml" else part)
    return slim.getvalue()


def _spelled_out(document: bytes) -> bytes:
    """office-oxide passes over the style of a title, and over the columns that a row skips at its start."""
    titled = document.replace(
        b'<w:pStyle w:val="Title"/>', b'<w:pStyle w:val="Title"/><w:outlineLvl w:val="0"/>'
    )
    return _SKIPPED_COLUMNS.sub(lambda row: row[0] + b"<w:tc><w:p/></w:tc>" * int(row[1]), titled)


def _blocks(elements: Iterable[Element]) -> Iterator[Block]:
    for element in elements:
        match element["type"]:
            case "heading":
                yield Heading(_text(element), element["level"])
            case "paragraph" if element.get("placeholder_role") not in _RUNNING_ROLES:
                yield Paragraph(_text(element), _links(element))
            case "list":
                yield from _items(element, 0)
            case "table":
                yield Paragraph(element.get("caption") or "")
                yield from tables.from_cells(
                    tables.placed(map(_cell, row["cells"]) for row in element["rows"])
                )
            case "text_box":
                yield from _blocks(element["content"])
            case "footnote" | "endnote":
                mark = element.get("marker") or f"[{element['type']} {element.get('id', 0)}]"
                if text := tables.flattened(_blocks(element["content"])):
                    yield Paragraph(f"{mark} {text}")
            case "code_block":
                yield Code(element["content"])


def _items(listing: Element, depth: int) -> Iterator[Block]:
    for number, item in enumerate(listing["items"], listing.get("start_number") or 1):
        blocks = list(_blocks(item["content"]))
        links = tuple(link for block in blocks if isinstance(block, Paragraph) for link in block.links)
        yield Item(tables.flattened(blocks), depth, number if listing.get("ordered") else None, links)
        if item.get("nested"):
            yield from _items(item["nested"], depth + 1)


def _cell(cell: Element) -> tables.Cell:
    blocks = list(_blocks(cell["content"]))
    return tables.Cell(blocks, row_span=cell.get("row_span") or 1, column_span=cell.get("col_span") or 1)


def _text(paragraph: Element) -> str:
    text = ""
    for run in paragraph["content"]:
        # Without the mark, ten to the sixth would read as 106.
        is_exponent = run.get("vertical_align") == "superscript" and _inline(run).lstrip("-−").isdigit()
        text += "^" * (is_exponent and text[-1:].isdigit()) + _inline(run)
    return text


def _inline(run: Element) -> str:
    if run["type"] in ("footnote_ref", "endnote_ref"):
        return f" [{run['type'].removesuffix('_ref')} {run['note_id']}]"
    return "\n" if run["type"] == "line_break" else str(run.get("text") or "")


def _links(paragraph: Element) -> tuple[tuple[str, str], ...]:
    runs = groupby(paragraph["content"], lambda run: run.get("hyperlink") or "")
    return tuple(("".join(map(_inline, group)), address) for address, group in runs if is_relative(address))


def _is_bold(element: Element) -> bool:
    return element["type"] == "paragraph" and all(
        run.get("bold") or not _inline(run).strip() for run in element["content"]
    )
