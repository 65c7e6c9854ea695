"""Reads memory notes."""

from __future__ import annotations

from sheaf.internal.v1 import GetNoteRequest, GetNoteResponse
from sheaf_indexer.store import collections, notes
from sheaf_indexer.store.sql.protocol import Database


def get_note(database: Database, request: GetNoteRequest) -> GetNoteResponse:
    with database.read() as transaction:
        collection = collections.find(transaction, request.collection)
        if collection is None:
            return GetNoteResponse()
        reply = GetNoteResponse(revision=collection.revision())
        if note := notes.at(transaction, collection.id, request.path):
            reply.text, reply.version = note.text, note.version
            if request.with_sources:
                reply.source_hashes.update(notes.source_hashes(transaction, collection.id, note))
        return reply
