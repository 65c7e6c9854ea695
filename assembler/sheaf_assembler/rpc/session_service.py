"""`SessionService`."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from sheaf import v1
from sheaf.rpc.channel import Channel
from sheaf_assembler.paging.signer import Signer

if TYPE_CHECKING:
    from sheaf_assembler.sessions.event_log import EventLog
    from sheaf_assembler.sessions.prompt import Prompts
    from sheaf_assembler.sessions.summary.compaction import Compactor


class SessionServicer:
    def __init__(self, indexer: Channel, signer: Signer) -> None:
        self._indexer, self._signer, self._lock = indexer, signer, threading.Lock()
        self._parts: tuple[EventLog, Prompts, Compactor] | None = None

    def close(self) -> None:
        if self._parts:
            self._parts[2].close()

    @property
    def _log(self) -> EventLog:
        return self._started()[0]

    @property
    def _prompts(self) -> Prompts:
        return self._started()[1]

    def _started(self) -> tuple[EventLog, Prompts, Compactor]:
        """On first use, since a command that only collects must start quickly."""
        with self._lock:
            if not self._parts:
                from sheaf_assembler.sessions.event_log import EventLog
                from sheaf_assembler.sessions.prompt import Prompts
                from sheaf_assembler.sessions.summary.compaction import Compactor

                compactor = Compactor(self._indexer)
                self._parts = (
                    EventLog(self._indexer, self._signer, compactor),
                    Prompts(self._indexer, compactor),
                    compactor,
                )
            return self._parts

    def AppendEvents(self, request: v1.AppendEventsRequest) -> v1.AppendEventsResponse:
        return self._log.append(request)

    def ListEvents(self, request: v1.ListEventsRequest) -> v1.ListEventsResponse:
        return self._log.page(request)

    def ReadEvent(self, request: v1.ReadEventRequest) -> v1.ReadEventResponse:
        return self._log.read(request)

    def ListSessions(self, request: v1.ListSessionsRequest) -> v1.ListSessionsResponse:
        return self._log.sessions(request)

    def UpdateSession(self, request: v1.UpdateSessionRequest) -> v1.UpdateSessionResponse:
        return self._log.update(request)

    def DeleteSession(self, request: v1.DeleteSessionRequest) -> v1.DeleteSessionResponse:
        return self._log.delete(request)

    def ForgetEvents(self, request: v1.ForgetEventsRequest) -> v1.ForgetEventsResponse:
        return self._log.forget(request)

    def BuildPrompt(self, request: v1.BuildPromptRequest) -> v1.BuildPromptResponse:
        return self._prompts.build(request)

    def DescribeContext(self, request: v1.DescribeContextRequest) -> v1.DescribeContextResponse:
        return self._prompts.describe(request)

    def CompactSession(self, request: v1.CompactSessionRequest) -> v1.CompactSessionResponse:
        return self._prompts.compact(request)

    def GetSession(self, request: v1.GetSessionRequest) -> v1.GetSessionResponse:
        return self._prompts.stats(request)
