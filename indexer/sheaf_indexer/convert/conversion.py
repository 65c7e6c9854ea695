"""Runs a file's converter, and says why it failed. This runs in a worker process."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from sheaf.contract.file_formats import MAX_TEXT_BYTES, suffix_of
from sheaf.errors import Reason, SheafError
from sheaf.text.encoding import Decoded, decode, decode_as
from sheaf_indexer.convert.blocks import Block, Notice, Page
from sheaf_indexer.convert.detection import format_of
from sheaf_indexer.convert.escaped_json import unescaped
from sheaf_indexer.convert.markdown import render
from sheaf_indexer.convert.problems import damaged, too_much_text
from sheaf_indexer.model.converted import Converted

_DEEPEST_ATTACHMENT, _LONGEST_ATTACHED_TEXT = 3, 256 << 10
_HEADER_CHARS, _MOST_WARNINGS = 1 << 20, 20


def convert(name: str, content: bytes) -> Converted:
    """`name` is from `format_of`. Raises `MemoryError` as it is."""
    source = _source(name, content)
    warnings = [("ENCODING", source.warning)] if source.warning else []
    if name == "json":
        if len(text := unescaped(source.text).encode()) > MAX_TEXT_BYTES:
            raise too_much_text()
        return Converted(text, source.encoding, warnings)
    blocks = _read(name, content, source.text, 0)
    warnings += list(dict.fromkeys((b.code, b.message) for b in blocks if isinstance(b, Notice)))[
        :_MOST_WARNINGS
    ]
    if not any(render([block]).strip() for block in blocks if not isinstance(block, Page)):
        advice = (
            "--no-convert, or a write without convert, indexes its markup"
            if source.encoding
            else "run OCR on any pictures of text"
        )
        raise SheafError(Reason.NOT_TEXT, f"it has no text; {advice}")
    return Converted(render(blocks).encode(), source.encoding, warnings)


def _source(name: str, content: bytes) -> Decoded:
    """A text format's own text. Of mail only the start, since each of its parts has an encoding of its own."""
    if name != "mail":
        return decode(content) if name in ("", "html", "notebook", "json") else Decoded("", "")
    try:
        whole = decode(content)
    except SheafError:  # a part is binary
        return Decoded(decode_as(content[:_HEADER_CHARS], "utf-8"), "")
    return Decoded(whole.text[:_HEADER_CHARS], whole.encoding)


def _read(name: str, content: bytes, text: str, depth: int) -> list[Block]:
    try:
        return list(_blocks(name, content, text, depth))
    except (SheafError, MemoryError, ImportError):
        raise
    # Each library has errors of its own, and a panic in Rust is no `Exception`.
    except BaseException as error:
        raise damaged(f"{type(error).__name__}: {error}") from None


def _blocks(name: str, content: bytes, text: str, depth: int) -> Iterable[Block]:
    """Each converter is imported when it is first needed, since their libraries take long to load."""
    match name:
        case "pdf":
            from sheaf_indexer.convert.pdf import pdf

            return pdf(content)
        case "word" | "slides":
            from sheaf_indexer.convert import office

            return (office.word if name == "word" else office.slides)(content)
        case "sheets":
            from sheaf_indexer.convert.sheets import sheets

            return sheets(content)
        case "hangul":
            from sheaf_indexer.convert.hangul import hangul

            return hangul(content)
        case "epub":
            from sheaf_indexer.convert.epub import epub

            return epub(content)
        case "html":
            from sheaf_indexer.convert.html import page

            return page(text)
        case "notebook":
            from sheaf_indexer.convert.notebook import notebook

            return notebook(text)
        case _:
            from sheaf_indexer.convert import mail

            attached = partial(_attached, depth + 1)
            return mail.eml(content, text, attached) if name == "mail" else mail.outlook(content, attached)


def _attached(depth: int, path: str, content: bytes) -> list[Block]:
    from sheaf_indexer.convert.mail import paragraphs

    if depth > _DEEPEST_ATTACHMENT or not content:
        raise SheafError(
            Reason.NOT_TEXT, "it is empty, or a message that cannot be read here; save it as a file"
        )
    name = format_of(path, content, convert=True)
    if name in ("", "json") and (
        len(content) > _LONGEST_ATTACHED_TEXT or suffix_of(path) in ("rtf", "ps", "eps")
    ):
        raise SheafError(Reason.NOT_TEXT, "it is markup, or text of over 256 KiB; save it as a file")
    text = _source(name, content).text
    return list(paragraphs(text)) if name in ("", "json") else _read(name, content, text, depth)
