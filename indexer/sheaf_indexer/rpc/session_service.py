"""The gRPC service for sessions. It only translates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sheaf import v1
from sheaf.contract.arguments import DEFAULT_COLLECTION, collection_name
from sheaf.errors import SheafError
from sheaf.internal import v1 as internal
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.search import federated
from sheaf_indexer.search.session_window import gather_session
from sheaf_indexer.store import collections, sessions
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Transaction

_SCANNED_BYTES = 2 << 20


class LogServicer:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database

    def Append(self, request: internal.AppendRequest) -> internal.AppendResponse:
        """The index is left to the follower or the next read, so that one segment serves many appends."""
        with self._database.write() as transaction:
            collection = collections.lock(transaction, request.collection)
            session, sequences = sessions.append(transaction, collection, request.session_id, request.events)
        self._engine.track(Namespace(collection.id, EntryKind.EVENTS))
        revision = collection.revision(EntryKind.EVENTS)
        return internal.AppendResponse(revision=revision, sequences=sequences, session=session.state)

    def ScanLog(self, request: internal.ScanLogRequest) -> internal.ScanLogResponse:
        with self._database.read() as transaction:
            sessions.check_exists(transaction, request.collection, request.session_id)
            collection = collections.get(transaction, request.collection)
            session = sessions.get(transaction, collection.id, request.session_id)
            reply = internal.ScanLogResponse(
                revision=collection.revision(EntryKind.EVENTS), session=session.state
            )
            if request.tree_method:
                reply.summary_tree.CopyFrom(sessions.summary_tree(transaction, session, request.tree_method))
                request.after = reply.summary_tree.parts[-1].last_sequence if reply.summary_tree.parts else 0
            listed, reply.total = sessions.scan(transaction, session, request)
            ids, room = [], _SCANNED_BYTES
            for event in listed:
                if room > 0:
                    ids.append(event.id)
                    room -= event.size
            events = sessions.events(transaction, collection.id, ids)
            reply.events.extend(events[id] for id in ids)
            return reply

    def GatherSession(self, request: internal.GatherSessionRequest) -> internal.GatherSessionResponse:
        with self._database.read() as transaction:
            sessions.check_exists(transaction, request.collection, request.session_id)
        kinds = {EntryKind.EVENTS, *(federated.ENTRY_KINDS[source] for source in request.sources)}
        return self._engine.read(
            request.collection, sorted(kinds), lambda snapshot: gather_session(snapshot, request)
        )

    def PutSummaryTree(self, request: internal.PutSummaryTreeRequest) -> internal.PutSummaryTreeResponse:
        with self._changing(request.collection, request.session_id) as (transaction, _, session):
            if session.state.identity == request.identity:
                sessions.put_summary_tree(transaction, session, request.method, request.summary_tree)
        return internal.PutSummaryTreeResponse()

    def UpdateLog(self, request: internal.UpdateLogRequest) -> internal.UpdateLogResponse:
        with self._changing(request.collection, request.session_id) as (transaction, _, session):
            session.state.settings.MergeFrom(request.settings)
            sessions.save(transaction, session)
        return internal.UpdateLogResponse(session=session.state)

    def ScanSessions(self, request: internal.ScanSessionsRequest) -> internal.ScanSessionsResponse:
        reply = v1.ListSessionsResponse(page=v1.Page(total=0))
        with self._database.read() as transaction:
            named = collection_name(request.collection) != DEFAULT_COLLECTION
            if collection := (collections.get if named else collections.find)(
                transaction, request.collection
            ):
                reply.revision = collection.revision(EntryKind.EVENTS)
                reply.page.total = sessions.count(transaction, collection.id)
                for session in sessions.after(transaction, collection.id, request.after, request.limit):
                    state = session.state
                    info = reply.sessions.add(
                        session_id=session.name, total_events=state.last_sequence, total_turns=state.turns
                    )
                    info.update_time.FromMicroseconds(state.update_time)
        return internal.ScanSessionsResponse(reply=reply)

    def DeleteLog(self, request: internal.DeleteLogRequest) -> internal.DeleteLogResponse:
        with self._changing(request.collection, request.session_id) as (transaction, collection, session):
            sessions.delete(transaction, collection, session)
        with suppress(SheafError):  # upkeep does whatever cannot be done at once
            self._engine.index.expunge(Namespace(collection.id, EntryKind.EVENTS))
            self._database.scrub()
        return internal.DeleteLogResponse()

    def FederatedSearch(self, request: internal.FederatedSearchRequest) -> internal.FederatedSearchResponse:
        def find(snapshot: Snapshot) -> internal.FederatedSearchResponse:
            found = federated.federated_search(snapshot, request.query, request.sources, request.limit)
            return internal.FederatedSearchResponse(
                reply=v1.RetrieveResponse(revision=snapshot.revision, candidates=found)
            )

        return self._engine.read(
            request.collection, [federated.ENTRY_KINDS[source] for source in request.sources], find
        )

    @contextmanager
    def _changing(self, name: str, session_id: str) -> Iterator[tuple[Transaction, Collection, Session]]:
        with self._database.write() as transaction:
            sessions.check_exists(transaction, name, session_id)
            collection = collections.lock(transaction, name, create=False)
            yield transaction, collection, sessions.get(transaction, collection.id, session_id)
