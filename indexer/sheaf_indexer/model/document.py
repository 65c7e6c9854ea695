"""A document as the store keeps it: its metadata, its text and passages, and its links."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from sheaf.text.encoding import decode_as
from sheaf.text.strings import to_json
from sheaf_indexer.model.passage_table import PassageTable

# Raised whenever any file's conversion or parse changes, so that stored ones are redone.
PARSER_VERSION = 5
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".mdown", ".mkd")
SIGNATURE_BYTES = 32
GENERATED = b"generated"


class Hyperlink(NamedTuple):
    destination: str
    wiki: bool
    line: int


class DocumentMetadata(NamedTuple):
    """What a listing needs of a document."""

    title: str
    tags: list[str]
    aliases: list[str]
    summary: str
    chars: int
    words: int
    encoding: str
    # Of `chars`, those of comments and encoded data.
    noise_chars: int = 0
    # None unless it was converted. Empty if the original is not text.
    original_encoding: str | None = None

    def to_bytes(self) -> bytes:
        return to_json(self).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> DocumentMetadata:
        return cls(*json.loads(data.decode()))


class Outline(NamedTuple):
    """What links leave a document, and where they may land in it."""

    links: list[Hyperlink]
    headings: list[str]
    ids: list[str]
    # As in `Targets`. An outline from the first parser has neither.
    other_headings: Sequence[str] = ()
    generated: Sequence[str] = ()

    def to_bytes(self) -> bytes:
        return to_json(self).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Outline:
        links, *anchors = json.loads(data)
        return cls([Hyperlink(*link) for link in links], *anchors)


@dataclass(frozen=True, slots=True)
class Parsed:
    metadata: DocumentMetadata
    passage_table: PassageTable
    outline: Outline
    fields: dict[str, list[str]]
    # Each a code and a message.
    warnings: list[tuple[str, str]]
    # For finding near-duplicates. `GENERATED` in its place for a file that a program wrote.
    signature: bytes
    # Each name by which a definition may be asked for, and the passage in which it starts.
    definitions: Sequence[tuple[str, int]] = ()


def is_markdown(path: str) -> bool:
    return path.lower().endswith(MARKDOWN_SUFFIXES)


class Body(NamedTuple):
    utf8: bytes
    passage_table: PassageTable

    def passage_texts(self) -> list[str]:
        starts = self.passage_table.passages[:, 0].tolist()
        return [self.utf8[start:end].decode() for start, end in pairwise(starts)]


def body_of(content: bytes, encoding: str, passage_table: PassageTable) -> Body:
    return Body(content if encoding == "utf-8" else decode_as(content, encoding).encode(), passage_table)
