"""`NoteService`."""

from __future__ import annotations

from sheaf.contract.arguments import checked_path
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal import v1 as internal
from sheaf_indexer.rpc.indexer_service import (
    Servicer,
)
from sheaf_indexer.store import collections, files, notes


class NoteServicer(Servicer):
    def GetNote(self, request: internal.GetNoteRequest) -> internal.GetNoteResponse:
        with self._engine.database.read() as transaction:
            collection = collections.find(transaction, request.collection)
            if collection is None:
                return internal.GetNoteResponse()
            reply = internal.GetNoteResponse(revision=collection.revision())
            if note := notes.at(transaction, collection.id, request.path):
                reply.text, reply.version = note.text, note.version
                if request.with_sources:
                    reply.source_hashes.update(notes.source_hashes(transaction, collection.id, note))
            return reply

    def PutNote(self, request: internal.PutNoteRequest) -> internal.PutNoteResponse:
        path = checked_path(request.path, "memory_path")
        sources = {source.path: source.doc_hash for source in request.sources}
        with self._engine.database.write() as transaction:
            collection = collections.lock(transaction, request.collection, create=False)
            taken = files.by_paths(transaction, collection.id, [path]).get(path)
            if taken and taken.state == files.State.DOCUMENT:
                raise SheafError(
                    Reason.NOT_A_MEMORY_NOTE, f"{quoted(path)} is a document; choose another path"
                )
            stored = notes.put(transaction, collection, path, request.version, sources, request.text)
        return internal.PutNoteResponse(stored=stored)
