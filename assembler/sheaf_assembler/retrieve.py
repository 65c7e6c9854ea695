"""`Retrieve`: hints from documents, sessions, memory notes and facts."""

from __future__ import annotations

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.contract import event_checks
from sheaf.contract.arguments import MAX_REPLY_BYTES, checked_query, microseconds, newest_history, size
from sheaf.contract.json_form import json_form
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel

_ALL_SOURCES = {v1.SOURCE_DOCUMENTS, v1.SOURCE_SESSIONS, v1.SOURCE_MEMORY, v1.SOURCE_FACTS}
# The rest of a reply is its revision and its mode.
_CANDIDATES_BYTES = MAX_REPLY_BYTES - 100


def retrieve(indexer: Channel, request: v1.RetrieveRequest) -> v1.RetrieveResponse:
    sources = _ALL_SOURCES & set(request.sources) or _ALL_SOURCES
    # Only a user has facts, and an older indexer does not know the source.
    if not request.user_id:
        sources = sources - {v1.SOURCE_FACTS}
    ask = internal.FederatedSearchRequest(
        collection=request.collection,
        query=checked_query(request.query, "query"),
        history=newest_history(request.history),
        sources=sorted(sources),
        limit=size("limit", request.limit, 8, 100),
        retrieval=request.retrieval,
        user_id=event_checks.user_id(request.user_id, required=False),
    )
    for field, time in request.ListFields():
        if field.name in ("after", "before"):
            getattr(ask, field.name).FromMicroseconds(microseconds(field.name, time))
    reply = indexer.call(ask, internal.FederatedSearchResponse).reply
    # JSON may spell a byte with six, and has its names to add. Most replies are too small for that to matter.
    if 8 * reply.ByteSize() > MAX_REPLY_BYTES:
        fitting = first_batch(reply.candidates, lambda c: len(json_form(c).encode()) + 1, _CANDIDATES_BYTES)
        del reply.candidates[len(fitting) :]
    return reply
