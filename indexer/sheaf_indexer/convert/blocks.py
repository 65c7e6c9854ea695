"""What a converter finds in a file, in reading order. `markdown.py` writes it out."""

from __future__ import annotations

from typing import NamedTuple


class Heading(NamedTuple):
    text: str
    level: int


class Paragraph(NamedTuple):
    text: str
    # The text and the address of each link in it to another file.
    links: tuple[tuple[str, str], ...] = ()


class Item(NamedTuple):
    text: str
    depth: int = 0
    # None for a bullet.
    number: int | None = None
    links: tuple[tuple[str, str], ...] = ()


class Table(NamedTuple):
    # The first is the header.
    rows: list[list[str]]


class Code(NamedTuple):
    text: str
    language: str = ""


class Markdown(NamedTuple):
    text: str


class Page(NamedTuple):
    """Starts a page or a slide. Each has one, even if it is empty."""

    number: int
    unit: str = "page"


class Notice(NamedTuple):
    """Says what is missing from the text. It becomes a warning."""

    code: str
    message: str


Block = Heading | Paragraph | Item | Table | Code | Markdown | Page | Notice
