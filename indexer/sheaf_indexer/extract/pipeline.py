"""Parses one file into everything that is stored and indexed about it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from sheaf.contract.memory_note import MARKER_KEY
from sheaf.errors import Reason, SheafError
from sheaf.text import sentences
from sheaf.text.encoding import Decoded, decode, decode_as
from sheaf.text.sentences import Kind
from sheaf.text.strings import char_count, fold, shortened
from sheaf_indexer.extract.chunker import chunk
from sheaf_indexer.extract.front_matter import FrontMatter, read_front_matter
from sheaf_indexer.extract.noise import is_generated, mark_encoded
from sheaf_indexer.extract.protocol import Block, Structure
from sheaf_indexer.extract.registry import extractor_for
from sheaf_indexer.extract.signature import signature
from sheaf_indexer.model.converted import Converted
from sheaf_indexer.model.document import (
    GENERATED,
    DocumentMetadata,
    Outline,
    Parsed,
)

_TITLE_CHARS = 120
_SUMMARY_CHARS = 200
_MAX_NAMES = 200
# In a converted file, a later first-level heading is a chapter's.
_OPENING_BLOCKS = 8
_NOISE = Kind.NOISE


def is_memory_note(content: bytes) -> bool:
    try:
        return MARKER_KEY in read_front_matter(decode(content).text).fields
    except SheafError:
        return False


def parse(
    path: str,
    content: bytes,
    encoding: str = "",
    given: Mapping[str, str] | None = None,
    converted: Converted | None = None,
) -> Parsed:
    """A stored document is parsed again with the `encoding` that it was read with, so its text stays the same.

    `given` is the write's metadata. With `converted`, `content` is its text.
    """
    encoding = "utf-8" if converted else encoding
    decoded = Decoded(decode_as(content, encoding), encoding) if encoding else decode(content)
    text = decoded.text
    structure = extractor_for(path, is_converted=bool(converted))(text)
    front = structure.front_matter
    if front.length + sum(len(block.text) for block in structure.blocks) != len(text):
        raise ValueError("the extractor's blocks do not join to the text, so no passage would be verbatim")
    if MARKER_KEY in front.fields:
        raise SheafError(Reason.MEMORY_NOTE, "this is one of Sheaf's memory notes, which are never sources")
    if given:
        values = {fold(key).strip(): [value.strip()] for key, value in given.items()}
        front = replace(front, fields=front.fields | values, lists=front.lists.difference(values))
    structure.blocks = mark_encoded(structure.blocks)
    fields, targets = front.fields, structure.targets
    tags = _names(front, ("tags", "tag"), r"[,;，、\s]+")
    metadata = DocumentMetadata(
        title=_title(path, fields, structure.blocks[: _OPENING_BLOCKS if converted else None]),
        tags=_distinct([*(tag.lstrip("#") for tag in tags), *structure.tags]),
        aliases=_distinct(_names(front, ("aliases", "alias"), ",")),
        summary=_summary(fields, structure),
        chars=char_count(text),
        words=sum(len(block.text.split()) for block in structure.blocks),
        encoding=decoded.encoding,
        noise_chars=sum([len(block.text) for block in structure.blocks if block.kind == _NOISE]),
        original_encoding=converted.original_encoding if converted else None,
    )
    warnings = [("ENCODING", decoded.warning), ("FRONT_MATTER", front.warning), ("MARKUP", structure.warning)]
    table = chunk(text[: front.length], structure.blocks)
    starts = table.passages[:-1, 0].tolist() if structure.definitions else []
    return Parsed(
        metadata,
        table,
        Outline(
            structure.links,
            structure.headings,
            targets.ids,
            targets.other_headings,
            sorted(set(targets.generated)),
        ),
        fields,
        [(code, message) for code, message in warnings if message]
        + (converted.warnings if converted else []),
        GENERATED if not converted and is_generated(path, text) else signature(text),
        sorted({(name, bisect_right(starts, offset) - 1) for name, offset in structure.definitions}),
    )


def _title(path: str, fields: dict[str, list[str]], blocks: list[Block]) -> str:
    heading = next((block.heading for block in blocks if block.level == 1 and block.kind == Kind.HEADING), "")
    return shortened(" ".join(fields.get("title", [])) or heading or PurePosixPath(path).stem, _TITLE_CHARS)


def _summary(fields: dict[str, list[str]], structure: Structure) -> str:
    if described := fields.get("summary") or fields.get("description"):
        return shortened(described[0], _SUMMARY_CHARS)
    opening = next((block.text for block in structure.blocks if block.kind == Kind.PROSE), "")
    return shortened("".join(sentences.sentences(opening[: 2 * _SUMMARY_CHARS])[:1]), _SUMMARY_CHARS)


def _names(front: FrontMatter, keys: tuple[str, str], separator: str) -> list[str]:
    """A list's members, or a string's pieces."""
    names: list[str] = []
    for key in keys:
        for value in front.fields.get(key, []):
            names += [value] if key in front.lists else re.split(separator, value)
    return names


def _distinct(names: list[str]) -> list[str]:
    first_spellings: dict[str, str] = {}
    for name in names:
        if short := shortened(name, _TITLE_CHARS):
            first_spellings.setdefault(fold(short), short)
    return list(first_spellings.values())[:_MAX_NAMES]
