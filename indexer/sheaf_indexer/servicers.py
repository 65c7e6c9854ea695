"""The indexer's gRPC services for documents. They only translate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sheaf import cursors, v1
from sheaf.arguments import checked_path, checked_query, collection_name, size
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal import v1 as internal
from sheaf.limits import MAX_WRITE_PATHS_BYTES
from sheaf.query import parse_query
from sheaf.rpc.calls import current_caller
from sheaf_indexer.browsing.status import collection_message
from sheaf_indexer.gathering import gather
from sheaf_indexer.library import Library, Reading
from sheaf_indexer.matching import match
from sheaf_indexer.ordering import MAX_RANKED
from sheaf_indexer.selection import selection_of
from sheaf_indexer.store import collections, files, notes, schema, token_settings
from sheaf_indexer.store.collections import Collection, Shelf
from sheaf_indexer.writing import write_files

# These keep a reply under gRPC's 4 MiB, however long its paths are.
_PATH_BYTES_A_REPLY = 3 << 20
_MESSAGE_BYTES_A_REPLY = 2 << 20
_FILES_A_REPLY = 2000
_COLLECTIONS_A_PAGE = 1000


class Servicer:
    def __init__(self, library: Library) -> None:
        self._library = library


class IndexerServicer(Servicer):
    def __init__(self, library: Library, signing_keys: Sequence[str]) -> None:
        super().__init__(library)
        self._signing_keys = signing_keys

    def WriteDocuments(self, request: v1.WriteDocumentsRequest) -> v1.WriteDocumentsResponse:
        if sum(len(write.path.encode()) for write in request.writes) > MAX_WRITE_PATHS_BYTES:
            raise SheafError(
                Reason.LIMIT_EXCEEDED, "the paths of one request may total 768 KiB; send several"
            )
        writes = [internal.FileWrite(write=write) for write in request.writes]
        revision, results = write_files(self._library, request.collection, writes)
        room = _MESSAGE_BYTES_A_REPLY
        for result in results:
            if (room := room - len(result.message.encode())) < 0:
                result.message = result.reason
        return v1.WriteDocumentsResponse(revision=revision, results=results)

    def FindCandidates(self, request: v1.FindCandidatesRequest) -> v1.FindCandidatesResponse:
        query = parse_query(checked_query(request.query, "query"))
        selection = selection_of(request.filter)
        limit = size("limit", request.limit, 20, MAX_RANKED)

        def find(reading: Reading) -> v1.FindCandidatesResponse:
            matches = match(reading, query, selection)
            ids, scores = (column.tolist() for column in matches.best(limit))
            found = files.by_ids(*reading.place, ids)
            reply = v1.FindCandidatesResponse(revision=reading.revision, matched_total=matches.total)
            room = _PATH_BYTES_A_REPLY
            for id, score in zip(ids, scores, strict=True):
                if id in found and (room := room - len(found[id].path.encode())) > 0:
                    reply.candidates.add(path=found[id].path, score=score)
            return reply

        return self._library.read(request.collection, [Shelf.DOCUMENTS], find)

    def ListCollections(self, request: v1.ListCollectionsRequest) -> v1.ListCollectionsResponse:
        limit = size("page_size", request.page_size, _COLLECTIONS_A_PAGE, _COLLECTIONS_A_PAGE)
        with self._library.database.read() as transaction:
            keys = cursors.signing_keys(schema.meta_value(transaction, "signing_key"), self._signing_keys)
            after = cursors.decode(request.cursor, type(request), keys).decode() if request.cursor else ""
            found = collections.after(transaction, after)
        found = [c for c in found if request.collection in ("", c.name) and current_caller().sees(c.name)]
        has_more = len(found) > limit
        cursor = cursors.encode(found[limit - 1].name.encode(), type(request), keys) if has_more else ""
        return v1.ListCollectionsResponse(
            collections=map(collection_message, found[:limit]), next_cursor=cursor
        )

    def DeleteCollection(self, request: v1.DeleteCollectionRequest) -> v1.DeleteCollectionResponse:
        with self._library.database.write() as transaction:
            collection = collections.lock(transaction, request.collection, create=False)
            collections.delete(transaction, collection)
        with suppress(SheafError):  # upkeep does whatever cannot be done at once
            self._library.discard(collection.id)
            self._library.database.scrub()
        return v1.DeleteCollectionResponse()


class EvidenceServicer(Servicer):
    def Gather(self, request: internal.GatherRequest) -> internal.GatherResponse:
        shelves = [Shelf.DOCUMENTS] if request.topic else []
        return self._library.read(request.collection, shelves, lambda reading: gather(reading, request))

    def Ping(self, request: internal.PingRequest) -> internal.PingResponse:
        self._library.check()
        return internal.PingResponse()

    def GetSigningKey(self, request: internal.GetSigningKeyRequest) -> internal.GetSigningKeyResponse:
        with self._library.database.read() as transaction:
            return internal.GetSigningKeyResponse(key=schema.meta_value(transaction, "signing_key"))

    def PutSettings(self, request: internal.PutSettingsRequest) -> internal.PutSettingsResponse:
        token_settings.put(self._library.database, request.digest, request.settings)
        return internal.PutSettingsResponse()

    def GetSettings(self, request: internal.GetSettingsRequest) -> internal.GetSettingsResponse:
        return internal.GetSettingsResponse(
            settings=token_settings.get(self._library.database, request.digest)
        )


class NoteServicer(Servicer):
    def GetNote(self, request: internal.GetNoteRequest) -> internal.GetNoteResponse:
        with self._library.database.read() as transaction:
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
        with self._library.database.write() as transaction:
            collection = collections.lock(transaction, request.collection, create=False)
            taken = files.by_paths(transaction, collection.id, [path]).get(path)
            if taken and taken.state == files.State.DOCUMENT:
                raise SheafError(
                    Reason.NOT_A_MEMORY_NOTE, f"{quoted(path)} is a document; choose another path"
                )
            stored = notes.put(transaction, collection, path, request.version, sources, request.text)
        return internal.PutNoteResponse(stored=stored)


class MirrorServicer(Servicer):
    def OpenMirror(self, request: internal.OpenMirrorRequest) -> Iterator[internal.OpenMirrorResponse]:
        with self._library.database.read() as transaction:
            collection = collections.find(transaction, request.collection)
        if collection is None or collection.folder != request.folder:
            collection = self._bind(request)
        with self._library.database.read() as transaction:
            known = [
                internal.KnownFile(path=path, stamp=stamp, skipped=skipped)
                for path, stamp, skipped in files.stamps(transaction, collection.id)
            ]
        for start in range(0, len(known), _FILES_A_REPLY):
            yield internal.OpenMirrorResponse(files=known[start : start + _FILES_A_REPLY])

    def WriteFiles(self, request: internal.WriteFilesRequest) -> internal.WriteFilesResponse:
        revision, results = write_files(self._library, request.collection, request.files)
        return internal.WriteFilesResponse(revision=revision, results=results)

    def _bind(self, request: internal.OpenMirrorRequest) -> Collection:
        with self._library.database.write() as transaction:
            collection = collections.lock(transaction, request.collection)
            if (
                collection.folder not in ("", request.folder)
                and collection.document_count
                and not request.replace
            ):
                raise SheafError(
                    Reason.FOLDER_MISMATCH,
                    f"the collection {quoted(collection_name(request.collection))} mirrors "
                    f"{quoted(collection.folder, 300)}; choose another with --collection, or pass --replace "
                    "to drop that folder's documents",
                )
            collection.folder = request.folder
            collections.save(transaction, collection)
        return collection
