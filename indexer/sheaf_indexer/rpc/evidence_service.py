"""`EvidenceService`."""

from __future__ import annotations

from sheaf.internal import v1 as internal
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine
from sheaf_indexer.search.evidence import gather
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store import saved_requests, schema
from sheaf_indexer.store.collections import EntryKind


class EvidenceServicer:
    def __init__(self, engine: Engine, models: Models) -> None:
        self._engine, self._database, self._models = engine, engine.database, models

    def Gather(self, request: internal.GatherRequest) -> internal.GatherResponse:
        kinds = [EntryKind.DOCUMENTS] if request.topic else []
        return self._engine.read(
            request.collection,
            kinds,
            lambda snapshot: gather(snapshot, Retriever(snapshot, self._models, request.retrieval), request),
        )

    def Ping(self, request: internal.PingRequest) -> internal.PingResponse:
        self._engine.check()
        return internal.PingResponse()

    def GetSigningKey(self, request: internal.GetSigningKeyRequest) -> internal.GetSigningKeyResponse:
        return internal.GetSigningKeyResponse(key=schema.signing_key(self._database))

    def PutSettings(self, request: internal.PutSettingsRequest) -> internal.PutSettingsResponse:
        saved_requests.put(self._database, request.request_hash, request.settings)
        return internal.PutSettingsResponse()

    def GetSettings(self, request: internal.GetSettingsRequest) -> internal.GetSettingsResponse:
        return internal.GetSettingsResponse(settings=saved_requests.get(self._database, request.request_hash))
