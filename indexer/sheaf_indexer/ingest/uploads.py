"""Collects the pieces of a large file. They wait in the store, so that any replica can take the next."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from sheaf.errors import Reason, SheafError
from sheaf_indexer.ingest.write import Write
from sheaf_indexer.store import collections, originals
from sheaf_indexer.store.sql.protocol import Database

# Its first bytes say what a file is.
_ENOUGH_TO_TELL = 1 << 16


def receive(database: Database, name: str, pieces: Sequence[Write]) -> list[Write]:
    """Stores the pieces. Returns those that were a file's last, which now hold all of it or a refusal."""
    ended: list[Write] = []
    for write in pieces:
        try:
            if ended:
                raise SheafError(Reason.LIMIT_EXCEEDED, "a request may end one file in pieces; send another")
            if _receive(database, name, write):
                ended.append(write)
        except SheafError as error:
            if error.reason not in (Reason.INVALID_ARGUMENT, Reason.LIMIT_EXCEEDED):
                raise
            write.refusal = error
    return ended


def missing_pieces() -> SheafError:
    problem = "an earlier piece of it is missing, or was sent over an hour ago"
    return SheafError(Reason.INVALID_ARGUMENT, f"{problem}; send all its pieces again, in order")


def _receive(database: Database, name: str, write: Write) -> bool:
    assert write.piece is not None
    offset, upload = write.piece.offset, (write.path, write.sha256)
    if not offset and len(write.content) >= _ENOUGH_TO_TELL:
        try:
            write.converter()
        except SheafError as error:
            write.refusal = error
            return False
    with database.write() as transaction:
        collection = collections.lock(transaction, name).id
        is_next = originals.add_piece(transaction, collection, *upload, offset, write.content)
    if not is_next:
        raise missing_pieces()
    if offset + len(write.content) < write.piece.size:
        return False
    with database.read() as transaction:
        content = originals.joined_pieces(transaction, collection, *upload)
    if len(content) == write.piece.size and hashlib.sha256(content).digest() == write.sha256:
        write.content, write.piece = content, None
    else:
        problem = "its pieces do not join to piece.sha256 and piece.size, as when a file changes meanwhile"
        write.refusal = SheafError(Reason.INVALID_ARGUMENT, f"{problem}; send it again")
    return True
