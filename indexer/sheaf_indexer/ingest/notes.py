"""Writes memory notes."""

from __future__ import annotations

from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal.v1 import PutNoteRequest
from sheaf_indexer.store import collections, files, notes
from sheaf_indexer.store.sql.protocol import Database


def put_note(database: Database, request: PutNoteRequest) -> bool:
    """False if another writer came first."""
    path, sources = request.path, {source.path: source.doc_hash for source in request.sources}
    with database.write() as transaction:
        collection = collections.lock(transaction, request.collection, create=False)
        taken = files.by_paths(transaction, collection.id, [path]).get(path)
        if taken and taken.state == files.State.DOCUMENT:
            raise SheafError(Reason.NOT_A_MEMORY_NOTE, f"{quoted(path)} is a document; choose another path")
        return notes.put(transaction, collection, path, request.version, sources, request.text)
