"""Short ways to call both services."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sheaf import v1
from sheaf.rpc.channel import Channel

# No call may keep a run from ending.
TIMEOUT_SECONDS = 60
_FILES_A_WRITE = 200
_ON_INDEXER = v1.indexer_pb2.DESCRIPTOR.services_by_name["IndexerService"].methods_by_name


@dataclass(frozen=True)
class Client:
    indexer: Channel
    assembler: Channel

    def call(self, method: str, **fields: Any) -> Any:
        channel = self.indexer if method in _ON_INDEXER else self.assembler
        request = getattr(v1, f"{method}Request")(**fields)
        return channel.call(request, getattr(v1, f"{method}Response"), timeout=TIMEOUT_SECONDS)

    def walk(self, **fields: Any) -> Iterator[v1.CollectContextResponse]:
        request = v1.CollectContextRequest(**fields)
        return self.assembler.stream(request, v1.CollectContextResponse, timeout=TIMEOUT_SECONDS)

    def batch(self, **fields: Any) -> v1.CollectContextResponse:
        (batch,) = self.walk(max_batches=1, **fields)
        return batch

    def write(self, files: Mapping[str, bytes], collection: str = "") -> None:
        writes = (v1.DocumentWrite(path=path, content=content) for path, content in files.items())
        while some := list(islice(writes, _FILES_A_WRITE)):
            self.call("WriteDocuments", collection=collection, writes=some)

    def append(self, session: str, event_id: str, content: str) -> None:
        event = v1.Event(event_id=event_id, role="user", content=content)
        self.call("AppendEvents", session_id=session, events=[event])

    def ranking(self, query: str) -> list[tuple[str, float]]:
        found = self.call("FindCandidates", query=query, limit=10_000)
        return [(candidate.path, candidate.score) for candidate in found.candidates]

    def listed(self, method: str, field: str, **fields: Any) -> Iterator[Any]:
        """The items of every page."""
        reply = self.call(method, page_size=100, **fields)
        yield from getattr(reply, field)
        while reply.page.next_cursor:
            reply = self.call(method, cursor=reply.page.next_cursor, **fields)
            yield from getattr(reply, field)

    def stored_paths(self) -> set[str]:
        return {info.path for info in self.listed("GetStatus", "documents", view=v1.STATUS_VIEW_DOCUMENTS)}
