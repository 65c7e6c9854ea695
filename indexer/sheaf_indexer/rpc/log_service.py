"""`LogService`."""

from __future__ import annotations

import time

from sheaf import v1
from sheaf.internal import v1 as internal
from sheaf_indexer.browse.sessions import list_sessions, scan_log
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.ingest.sessions import (
    append_events,
    delete_session,
    forget_events,
    put_summary_tree,
    update_settings,
)
from sheaf_indexer.search.events.question import Question
from sheaf_indexer.search.federated import federated_search, shared_indexes
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.search.session_window import gather_session


class LogServicer:
    def __init__(self, engine: Engine, models: Models) -> None:
        self._engine, self._models = engine, models

    def Append(self, request: internal.AppendRequest) -> internal.AppendResponse:
        return append_events(self._engine, request)

    def ScanLog(self, request: internal.ScanLogRequest) -> internal.ScanLogResponse:
        return scan_log(self._engine.database, request)

    def GatherSession(self, request: internal.GatherSessionRequest) -> internal.GatherSessionResponse:
        return gather_session(self._engine, self._models, request)

    def PutSummaryTree(self, request: internal.PutSummaryTreeRequest) -> internal.PutSummaryTreeResponse:
        put_summary_tree(self._engine, request)
        return internal.PutSummaryTreeResponse()

    def UpdateLog(self, request: internal.UpdateLogRequest) -> internal.UpdateLogResponse:
        return internal.UpdateLogResponse(session=update_settings(self._engine, request))

    def ScanSessions(self, request: internal.ScanSessionsRequest) -> internal.ScanSessionsResponse:
        return internal.ScanSessionsResponse(reply=list_sessions(self._engine.database, request))

    def DeleteLog(self, request: internal.DeleteLogRequest) -> internal.DeleteLogResponse:
        delete_session(self._engine, request.collection, request.session_id)
        return internal.DeleteLogResponse()

    def EraseEvents(self, request: internal.EraseEventsRequest) -> internal.EraseEventsResponse:
        return internal.EraseEventsResponse(reply=forget_events(self._engine, request))

    def FederatedSearch(self, request: internal.FederatedSearchRequest) -> internal.FederatedSearchResponse:
        def search(snapshot: Snapshot) -> v1.RetrieveResponse:
            retriever = Retriever(snapshot, self._models, request.retrieval)
            found = federated_search(
                snapshot, retriever, request, Question.of(request.query, time.time_ns() // 1000)
            )
            return v1.RetrieveResponse(revision=snapshot.revision, candidates=found, retrieval=retriever.used)

        kinds = sorted(shared_indexes(request.sources, request.user_id))
        return internal.FederatedSearchResponse(reply=self._engine.read(request.collection, kinds, search))
