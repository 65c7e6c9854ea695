"""`UserStoreService`."""

from __future__ import annotations

from sheaf.internal import v1 as internal
from sheaf_indexer.browse.sessions import list_facts
from sheaf_indexer.engine import Engine
from sheaf_indexer.ingest.users import delete_fact, forget_user, put_fact


class UserStoreServicer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def SaveFact(self, request: internal.SaveFactRequest) -> internal.SaveFactResponse:
        return internal.SaveFactResponse(reply=put_fact(self._engine, request))

    def ScanFacts(self, request: internal.ScanFactsRequest) -> internal.ScanFactsResponse:
        return list_facts(self._engine.database, request)

    def EraseFact(self, request: internal.EraseFactRequest) -> internal.EraseFactResponse:
        delete_fact(self._engine, request)
        return internal.EraseFactResponse()

    def EraseUser(self, request: internal.EraseUserRequest) -> internal.EraseUserResponse:
        return internal.EraseUserResponse(reply=forget_user(self._engine, request))
