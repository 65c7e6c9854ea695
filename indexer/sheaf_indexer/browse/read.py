"""Finds the range of a document that `ReadDocument` asks for."""

from __future__ import annotations

import hashlib
import re
from itertools import islice

from sheaf import v1
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal.v1 import ReadTextRequest, ReadTextResponse, TextPosition
from sheaf.text.encoding import decode_as
from sheaf.text.strings import char_count, first_chars, line_ends
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.store import files, originals

_LINE_END = re.compile(rb"\r\n|\r|\n")
_DIGEST_BYTES = 8


def read_text(snapshot: Snapshot, request: ReadTextRequest) -> ReadTextResponse:
    asked, position = request.request, request.position
    stale = SheafError(
        Reason.TOKEN_STALE, f"{quoted(asked.path)} has changed or gone; read it again from the start"
    )
    try:
        file = files.document_at(*snapshot.scope, asked.path)
    except SheafError as error:
        raise stale if position.fingerprint and error.reason == Reason.DOCUMENT_NOT_FOUND else error from None
    encoding = file.metadata.original_encoding
    # A converted text can change while its file does not.
    digest = file.sha256 if encoding is None else hashlib.sha256(repr(file.version).encode()).digest()
    if not digest.startswith(position.fingerprint):
        raise stale
    if asked.original and encoding is not None:
        utf8, last_line = _original(snapshot, file, encoding)
    else:
        utf8, passage_table = snapshot.bodies([file])[file.id]
        last_line = int(passage_table.passages[-1, 2])
    total_lines = last_line - (utf8[-1:] in (b"", b"\n", b"\r"))
    if not position.fingerprint:
        position = _range(utf8, total_lines, asked)
        position.fingerprint = digest[:_DIGEST_BYTES]
    # A code unit takes at most three bytes. The extra shows the assembler what follows the page.
    text = utf8[position.start : min(position.end, position.start + 3 * asked.max_chars + 8)].decode(
        errors="ignore"
    )
    reply = v1.ReadDocumentResponse(
        revision=snapshot.revision,
        path=file.path,
        content=text,
        sha256=file.sha256.hex(),
        total_lines=total_lines,
    )
    return ReadTextResponse(reply=reply, position=position)


def _original(snapshot: Snapshot, file: files.File, encoding: str) -> tuple[bytes, int]:
    """Its text, and the number of the line on which that ends."""
    if not encoding:
        problem = f"{quoted(file.path)} is binary, so it has no text of its own"
        raise SheafError(Reason.NOT_TEXT, f"{problem}; leave original out to read what it was converted to")
    text = decode_as(originals.get(*snapshot.scope, file.id), encoding)
    return text.encode(), line_ends(text) + 1


def _range(utf8: bytes, total_lines: int, asked: v1.ReadDocumentRequest) -> TextPosition:
    if asked.start_line > max(total_lines, 1):
        raise _outside(f"start_line is {asked.start_line}, but the document has {total_lines} lines")
    start = _after_lines(utf8, asked.start_line - 1)
    if asked.start_offset:
        text = utf8.decode()
        if asked.start_offset > char_count(text):
            raise _outside(
                f"start_offset is {asked.start_offset}, but the document has {char_count(text)} characters"
            )
        start = max(start, len(first_chars(text, asked.start_offset).encode()))
    line = 1 + line_ends(utf8[:start].decode()) - (start > 0 and utf8[start - 1 : start + 1] == b"\r\n")
    if 0 < asked.end_line < line:
        raise _outside(f"end_line is {asked.end_line}, but the range starts on line {line}")
    return TextPosition(
        start=start, end=_after_lines(utf8, asked.end_line) if asked.end_line else len(utf8), line=line
    )


def _after_lines(utf8: bytes, count: int) -> int:
    if count <= 0:
        return 0
    return next((match.end() for match in islice(_LINE_END.finditer(utf8), count - 1, count)), len(utf8))


def _outside(problem: str) -> SheafError:
    return SheafError(Reason.INVALID_ARGUMENT, f"{problem}; ask for a range inside it")
