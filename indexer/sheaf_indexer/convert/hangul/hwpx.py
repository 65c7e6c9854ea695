"""HWPX: the same document as XML in a ZIP file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, fromstring

from sheaf_indexer.convert import tables
from sheaf_indexer.convert.blocks import Block, Paragraph
from sheaf_indexer.convert.containers import open_zip
from sheaf_indexer.convert.problems import damaged, encrypted

_SECTION = re.compile(r"Contents/section(\d+)\.xml")
_MANIFEST = "META-INF/manifest.xml"
_LEFT_OUT = ("header", "footer", "hiddenComment", "secPr", "linesegarray")
_SHOWN_AS = {"tab": " ", "lineBreak": "\n", "hyphen": "-", "nbSpace": " ", "fwSpace": " "}


def read(content: bytes) -> Iterator[Block]:
    archive = open_zip(content)
    if _MANIFEST in archive.namelist() and b"encryption-data" in archive.read(_MANIFEST):
        raise encrypted()
    sections = sorted(filter(None, map(_SECTION.fullmatch, archive.namelist())), key=lambda m: int(m[1]))
    if not sections:
        raise damaged("it has no sections")
    for section in sections:
        yield from _blocks(fromstring(archive.read(section[0])))


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _blocks(elements: Iterable[Element]) -> Iterator[Block]:
    for element in elements:
        name = _name(element)
        if name == "p":
            yield Paragraph("".join(map(_text, element.iterfind("{*}run/{*}t"))))
            yield from _blocks(element)
        elif name == "tbl":
            yield from _blocks(element.iterfind("{*}caption"))
            yield from tables.from_cells(map(_cell, element.iterfind("{*}tr/{*}tc")))
        elif name in ("footNote", "endNote"):
            yield Paragraph(f"[footnote] {tables.flattened(_blocks(element))}")
        elif name == "script":  # of an equation
            yield Paragraph(element.text or "")
        elif name not in _LEFT_OUT:
            yield from _blocks(element)


def _text(element: Element) -> str:
    inner = (_SHOWN_AS.get(_name(child), _text(child)) + (child.tail or "") for child in element)
    return "".join([element.text or "", *inner])


def _cell(cell: Element) -> tables.Cell:
    place = {key: value for child in cell for key, value in child.attrib.items()}
    numbers = (int(place.get(key, 1)) for key in ("rowAddr", "colAddr", "rowSpan", "colSpan"))
    return tables.Cell(list(_blocks(cell)), *numbers)
