"""The indexer's gRPC services for documents. They only translate."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from sheaf import v1
from sheaf.contract import cursor
from sheaf.contract.arguments import checked_query, size
from sheaf.contract.limits import MAX_WRITE_PATHS_BYTES
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.call_context import current_caller
from sheaf.text.query import parse_query
from sheaf_indexer.browse.status import collection_message
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.ingest.writer import write_files
from sheaf_indexer.model.filter import compile_filter
from sheaf_indexer.search.lexical import match
from sheaf_indexer.search.pagination import MAX_RANKED
from sheaf_indexer.store import collections, files, schema
from sheaf_indexer.store.collections import EntryKind

# These keep a reply under gRPC's 4 MiB, however long its paths are.
_PATH_BYTES_A_REPLY = 3 << 20
_MESSAGE_BYTES_A_REPLY = 2 << 20
_COLLECTIONS_A_PAGE = 1000


class Servicer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine


class IndexerServicer(Servicer):
    def __init__(self, engine: Engine, signing_keys: Sequence[str]) -> None:
        super().__init__(engine)
        self._signing_keys = signing_keys

    def WriteDocuments(self, request: v1.WriteDocumentsRequest) -> v1.WriteDocumentsResponse:
        if sum(len(write.path.encode()) for write in request.writes) > MAX_WRITE_PATHS_BYTES:
            raise SheafError(
                Reason.LIMIT_EXCEEDED, "the paths of one request may total 768 KiB; send several"
            )
        writes = [internal.FileWrite(write=write) for write in request.writes]
        revision, results = write_files(self._engine, request.collection, writes)
        room = _MESSAGE_BYTES_A_REPLY
        for result in results:
            if (room := room - len(result.message.encode())) < 0:
                result.message = result.reason
        return v1.WriteDocumentsResponse(revision=revision, results=results)

    def FindCandidates(self, request: v1.FindCandidatesRequest) -> v1.FindCandidatesResponse:
        query = parse_query(checked_query(request.query, "query"))
        facet_filter = compile_filter(request.filter)
        limit = size("limit", request.limit, 20, MAX_RANKED)

        def find(snapshot: Snapshot) -> v1.FindCandidatesResponse:
            matches = match(snapshot, query, facet_filter)
            ids, scores = (column.tolist() for column in matches.best(limit))
            found = files.by_ids(*snapshot.scope, ids)
            reply = v1.FindCandidatesResponse(revision=snapshot.revision, matched_total=matches.total)
            room = _PATH_BYTES_A_REPLY
            for id, score in zip(ids, scores, strict=True):
                if id in found and (room := room - len(found[id].path.encode())) > 0:
                    reply.candidates.add(path=found[id].path, score=score)
            return reply

        return self._engine.read(request.collection, [EntryKind.DOCUMENTS], find)

    def ListCollections(self, request: v1.ListCollectionsRequest) -> v1.ListCollectionsResponse:
        limit = size("page_size", request.page_size, _COLLECTIONS_A_PAGE, _COLLECTIONS_A_PAGE)
        with self._engine.database.read() as transaction:
            keys = cursor.signing_keys(schema.meta_value(transaction, "signing_key"), self._signing_keys)
            after = cursor.decode(request.cursor, type(request), keys).decode() if request.cursor else ""
            found = collections.after(transaction, after)
        found = [c for c in found if request.collection in ("", c.name) and current_caller().sees(c.name)]
        has_more = len(found) > limit
        token = cursor.encode(found[limit - 1].name.encode(), type(request), keys) if has_more else ""
        return v1.ListCollectionsResponse(
            collections=map(collection_message, found[:limit]), next_cursor=token
        )

    def DeleteCollection(self, request: v1.DeleteCollectionRequest) -> v1.DeleteCollectionResponse:
        with self._engine.database.write() as transaction:
            collection = collections.lock(transaction, request.collection, create=False)
            collections.delete(transaction, collection)
        with suppress(SheafError):  # upkeep does whatever cannot be done at once
            self._engine.discard(collection.id)
            self._engine.database.scrub()
        return v1.DeleteCollectionResponse()
