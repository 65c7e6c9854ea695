"""`Retrieve`: hints from documents, sessions and memory notes."""

from __future__ import annotations

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.contract.arguments import MAX_REPLY_BYTES, checked_query, newest_history, size
from sheaf.contract.json_form import json_form
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel

_ALL_SOURCES = {v1.SOURCE_DOCUMENTS, v1.SOURCE_SESSIONS, v1.SOURCE_MEMORY}
# The rest of a reply is its revision and its mode.
_CANDIDATES_BYTES = MAX_REPLY_BYTES - 100


def retrieve(indexer: Channel, request: v1.RetrieveRequest) -> v1.RetrieveResponse:
    ask = internal.FederatedSearchRequest(
        collection=request.collection,
        query=checked_query(request.query, "query"),
        history=newest_history(request.history),
        sources=sorted(_ALL_SOURCES & set(request.sources) or _ALL_SOURCES),
        limit=size("limit", request.limit, 8, 100),
        retrieval=request.retrieval,
    )
    reply = indexer.call(ask, internal.FederatedSearchResponse).reply
    # JSON may spell a byte with six, and has its names to add. Most replies are too small for that to matter.
    if 8 * reply.ByteSize() > MAX_REPLY_BYTES:
        fitting = first_batch(reply.candidates, lambda c: len(json_form(c).encode()) + 1, _CANDIDATES_BYTES)
        del reply.candidates[len(fitting) :]
    return reply
