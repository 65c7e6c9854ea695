"""One write on its way to the store, and the checks that need nothing else."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from sheaf.contract.arguments import MAX_METADATA_BYTES, MAX_METADATA_KEYS, checked_path, microseconds
from sheaf.contract.file_formats import MAX_TEXT_BYTES, TEXT_FORMATS, depends_on_convert, size_problem
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import FileWrite
from sheaf.text.strings import to_json
from sheaf.v1 import Piece
from sheaf_indexer import extras
from sheaf_indexer.convert.detection import format_of
from sheaf_indexer.convert.problems import needs_extra
from sheaf_indexer.ingest.parse_pool import RawDocument
from sheaf_indexer.model.converted import Converted
from sheaf_indexer.model.document import Parsed
from sheaf_indexer.store.files import File

_SHA256 = re.compile("[0-9a-fA-F]{64}")


@dataclass(slots=True)
class Write:
    path: str
    content: bytes
    delete: bool = False
    # Set for a file of a mirrored folder.
    stamp: str = ""
    modify_time: int | None = None
    sha256: bytes = b""
    given: bytes = b""
    convert: bool = False
    # Set while `content` is only a part of the file.
    piece: Piece | None = None
    # Set for a stored document, which keeps the encoding that it was read with.
    encoding: str = ""
    # The extra that would have read it better.
    lacks: str = ""
    converted: Converted | None = None
    parsed: Parsed | None = None
    refusal: SheafError | None = None

    @property
    def raw(self) -> RawDocument:
        content = self.converted.utf8 if self.converted else self.content
        return RawDocument(
            self.path, content, self.sha256, self.given, self.convert, self.encoding, self.converted
        )

    @property
    def is_pending(self) -> bool:
        """Whether it is a whole file that is yet to be parsed."""
        return bool(self.sha256) and self.piece is None and not (self.parsed or self.refusal)

    def repeats(self, file: File | None) -> bool:
        return bool(
            file
            and self.sha256
            and (self.sha256, self.given, self.convert) == (file.sha256, file.given, file.convert)
            and not (file.lacks and extras.has(file.lacks))
        )

    def take(self, parsed: Parsed | SheafError) -> None:
        self.parsed, self.refusal = (parsed, None) if isinstance(parsed, Parsed) else (None, parsed)

    def converter(self) -> str:
        """Empty if it is read as it is. Raises if it cannot be read, which its first piece may show."""
        name = format_of(self.path, self.content, convert=self.convert)
        size = self.piece.size if self.piece else len(self.content)
        if name and not extras.has(extras.DOCUMENTS):
            self.lacks = extras.DOCUMENTS
            if not self.convert or name not in TEXT_FORMATS.values() or size > MAX_TEXT_BYTES:
                raise needs_extra()
            name = ""
        if not name and (problem := size_problem("", size, convert=False)):
            raise problem
        return name


def checked(file: FileWrite) -> Write:
    given = file.write
    write = Write(given.path, given.content, given.delete, file.stamp)
    try:
        checked_path(write.path)
        if given.HasField("modify_time"):
            write.modify_time = microseconds("modify_time", given.modify_time)
        if file.skip_reason:
            raise SheafError(file.skip_reason, file.skip_message)
        if write.delete:
            return write
        write.convert = given.convert and depends_on_convert(write.path)
        piece = given.piece if given.HasField("piece") else None
        if problem := size_problem(
            write.path, piece.size if piece else len(write.content), convert=write.convert
        ):
            raise problem
        write.given = _stored_metadata(given.metadata)
        write.sha256 = (
            _hash_of_whole(piece, write.content) if piece else hashlib.sha256(write.content).digest()
        )
        write.piece = piece
    except SheafError as error:
        write.refusal = error
    return write


def _hash_of_whole(piece: Piece, content: bytes) -> bytes:
    if not _SHA256.fullmatch(piece.sha256):
        raise SheafError(
            Reason.INVALID_ARGUMENT, "piece.sha256 must be the whole file's SHA-256, as 64 hex digits"
        )
    if not content or not 0 <= piece.offset <= piece.size - len(content):
        raise SheafError(Reason.INVALID_ARGUMENT, "a piece must have content, and end within piece.size")
    return bytes.fromhex(piece.sha256)


def _stored_metadata(metadata: Mapping[str, str]) -> bytes:
    size = sum(len(key.encode()) + len(value.encode()) for key, value in metadata.items())
    if len(metadata) > MAX_METADATA_KEYS or size > MAX_METADATA_BYTES:
        raise SheafError(Reason.LIMIT_EXCEEDED, "its metadata may have 100 keys and 16 KiB; send less")
    return to_json(dict(sorted(metadata.items()))).encode() if metadata else b""
