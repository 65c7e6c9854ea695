"""The gRPC service for sessions. It only translates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sheaf import v1
from sheaf.arguments import DEFAULT_COLLECTION, collection_name
from sheaf.errors import SheafError
from sheaf.internal import v1 as internal
from sheaf_indexer import leads
from sheaf_indexer.index.protocol import ShelfKey
from sheaf_indexer.library import Library, Reading
from sheaf_indexer.log.session_gathering import gather_session
from sheaf_indexer.store import collections, sessions
from sheaf_indexer.store.collections import Collection, Shelf
from sheaf_indexer.store.database import Transaction
from sheaf_indexer.store.sessions import Session

_SCANNED_BYTES = 2 << 20


class LogServicer:
    def __init__(self, library: Library) -> None:
        self._library, self._database = library, library.database

    def Append(self, request: internal.AppendRequest) -> internal.AppendResponse:
        """The index is left to the follower or the next read, so that one segment serves many appends."""
        with self._database.write() as transaction:
            collection = collections.lock(transaction, request.collection)
            session, sequences = sessions.append(transaction, collection, request.session_id, request.events)
        self._library.follow(ShelfKey(collection.id, Shelf.EVENTS))
        revision = collection.revision(Shelf.EVENTS)
        return internal.AppendResponse(revision=revision, sequences=sequences, session=session.state)

    def ScanLog(self, request: internal.ScanLogRequest) -> internal.ScanLogResponse:
        with self._database.read() as transaction:
            sessions.check_exists(transaction, request.collection, request.session_id)
            collection = collections.get(transaction, request.collection)
            session = sessions.get(transaction, collection.id, request.session_id)
            reply = internal.ScanLogResponse(
                revision=collection.revision(Shelf.EVENTS), session=session.state
            )
            if request.digest_method:
                reply.digest.CopyFrom(sessions.digest(transaction, session, request.digest_method))
                request.after = reply.digest.parts[-1].last_sequence if reply.digest.parts else 0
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
        shelves = {Shelf.EVENTS, *(leads.SHELVES[source] for source in request.sources)}
        return self._library.read(
            request.collection, sorted(shelves), lambda reading: gather_session(reading, request)
        )

    def PutDigest(self, request: internal.PutDigestRequest) -> internal.PutDigestResponse:
        with self._changing(request.collection, request.session_id) as (transaction, _, session):
            if session.state.identity == request.identity:
                sessions.put_digest(transaction, session, request.method, request.digest)
        return internal.PutDigestResponse()

    def Configure(self, request: internal.ConfigureRequest) -> internal.ConfigureResponse:
        with self._changing(request.collection, request.session_id) as (transaction, _, session):
            session.state.settings.MergeFrom(request.settings)
            sessions.save(transaction, session)
        return internal.ConfigureResponse(session=session.state)

    def ScanSessions(self, request: internal.ScanSessionsRequest) -> internal.ScanSessionsResponse:
        reply = v1.ListSessionsResponse(page=v1.Page(total=0))
        with self._database.read() as transaction:
            named = collection_name(request.collection) != DEFAULT_COLLECTION
            if collection := (collections.get if named else collections.find)(
                transaction, request.collection
            ):
                reply.revision = collection.revision(Shelf.EVENTS)
                reply.page.total = sessions.count(transaction, collection.id)
                for session in sessions.after(transaction, collection.id, request.after, request.limit):
                    state = session.state
                    info = reply.sessions.add(
                        session_id=session.name, total_events=state.last_sequence, total_turns=state.turns
                    )
                    info.update_time.FromMicroseconds(state.update_time)
        return internal.ScanSessionsResponse(reply=reply)

    def Forget(self, request: internal.ForgetRequest) -> internal.ForgetResponse:
        with self._changing(request.collection, request.session_id) as (transaction, collection, session):
            sessions.delete(transaction, collection, session)
        with suppress(SheafError):  # upkeep does whatever cannot be done at once
            self._library.index.expunge(ShelfKey(collection.id, Shelf.EVENTS))
            self._database.scrub()
        return internal.ForgetResponse()

    def FindLeads(self, request: internal.FindLeadsRequest) -> internal.FindLeadsResponse:
        def find(reading: Reading) -> internal.FindLeadsResponse:
            found = leads.find_leads(reading, request.query, request.sources, request.limit)
            return internal.FindLeadsResponse(
                reply=v1.RetrieveResponse(revision=reading.revision, candidates=found)
            )

        return self._library.read(
            request.collection, [leads.SHELVES[source] for source in request.sources], find
        )

    @contextmanager
    def _changing(self, name: str, session_id: str) -> Iterator[tuple[Transaction, Collection, Session]]:
        with self._database.write() as transaction:
            sessions.check_exists(transaction, name, session_id)
            collection = collections.lock(transaction, name, create=False)
            yield transaction, collection, sessions.get(transaction, collection.id, session_id)
