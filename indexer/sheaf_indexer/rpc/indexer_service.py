"""`IndexerService`."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.contract.arguments import checked_query, size
from sheaf.contract.limits import MAX_WRITE_PATHS_BYTES
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import FileWrite
from sheaf.rpc.call_context import current_caller
from sheaf_indexer.browse.collections import list_collections
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.ingest.collections import delete_collection
from sheaf_indexer.ingest.writer import Writer
from sheaf_indexer.model.filter import compile_filter
from sheaf_indexer.search.candidates import best_candidates
from sheaf_indexer.search.pagination import MAX_RANKED
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store.collections import EntryKind

# Keeps a reply under gRPC's 4 MiB. Later results have only their reason as a message.
_MESSAGE_BYTES = 2 << 20


class IndexerServicer:
    def __init__(self, writer: Writer, models: Models, signing_keys: Sequence[str]) -> None:
        self._engine, self._writer, self._models, self._signing_keys = (
            writer.engine,
            writer,
            models,
            signing_keys,
        )

    def WriteDocuments(self, request: v1.WriteDocumentsRequest) -> v1.WriteDocumentsResponse:
        if sum(len(write.path.encode()) for write in request.writes) > MAX_WRITE_PATHS_BYTES:
            raise SheafError(
                Reason.LIMIT_EXCEEDED, "the paths of one request may total 768 KiB; send several"
            )
        revision, results = self._writer.write(
            request.collection, [FileWrite(write=w) for w in request.writes]
        )
        explained = first_batch(results, lambda result: len(result.message.encode()), _MESSAGE_BYTES)
        for result in results[len(explained) :]:
            result.message = result.reason
        return v1.WriteDocumentsResponse(revision=revision, results=results)

    def FindCandidates(self, request: v1.FindCandidatesRequest) -> v1.FindCandidatesResponse:
        text, facet_filter = checked_query(request.query, "query"), compile_filter(request.filter)
        limit = size("limit", request.limit, 20, MAX_RANKED)

        def find(snapshot: Snapshot) -> v1.FindCandidatesResponse:
            retriever = Retriever(snapshot, self._models, request.retrieval)
            reply = best_candidates(snapshot, retriever.documents(text, (), facet_filter), limit)
            reply.retrieval = retriever.used
            return reply

        return self._engine.read(request.collection, [EntryKind.DOCUMENTS], find)

    def ListCollections(self, request: v1.ListCollectionsRequest) -> v1.ListCollectionsResponse:
        return list_collections(self._engine.database, request, current_caller().sees, self._signing_keys)

    def DeleteCollection(self, request: v1.DeleteCollectionRequest) -> v1.DeleteCollectionResponse:
        delete_collection(self._engine, request.collection)
        return v1.DeleteCollectionResponse()
