"""`EvidenceService`."""

from __future__ import annotations

from sheaf.internal import v1 as internal
from sheaf_indexer.rpc.indexer_service import (
    Servicer,
)
from sheaf_indexer.search.evidence import gather
from sheaf_indexer.store import saved_requests, schema
from sheaf_indexer.store.collections import EntryKind


class EvidenceServicer(Servicer):
    def Gather(self, request: internal.GatherRequest) -> internal.GatherResponse:
        kinds = [EntryKind.DOCUMENTS] if request.topic else []
        return self._engine.read(request.collection, kinds, lambda snapshot: gather(snapshot, request))

    def Ping(self, request: internal.PingRequest) -> internal.PingResponse:
        self._engine.check()
        return internal.PingResponse()

    def GetSigningKey(self, request: internal.GetSigningKeyRequest) -> internal.GetSigningKeyResponse:
        with self._engine.database.read() as transaction:
            return internal.GetSigningKeyResponse(key=schema.meta_value(transaction, "signing_key"))

    def PutSettings(self, request: internal.PutSettingsRequest) -> internal.PutSettingsResponse:
        saved_requests.put(self._engine.database, request.request_hash, request.settings)
        return internal.PutSettingsResponse()

    def GetSettings(self, request: internal.GetSettingsRequest) -> internal.GetSettingsResponse:
        return internal.GetSettingsResponse(
            settings=saved_requests.get(self._engine.database, request.request_hash)
        )
