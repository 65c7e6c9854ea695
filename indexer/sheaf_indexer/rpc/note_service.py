"""`NoteService`."""

from __future__ import annotations

from sheaf.contract.arguments import checked_path
from sheaf.internal import v1 as internal
from sheaf_indexer.browse.notes import get_note
from sheaf_indexer.ingest.notes import put_note
from sheaf_indexer.store.sql.protocol import Database


class NoteServicer:
    def __init__(self, database: Database) -> None:
        self._database = database

    def GetNote(self, request: internal.GetNoteRequest) -> internal.GetNoteResponse:
        return get_note(self._database, request)

    def PutNote(self, request: internal.PutNoteRequest) -> internal.PutNoteResponse:
        checked_path(request.path, "memory_path")
        return internal.PutNoteResponse(stored=put_note(self._database, request))
