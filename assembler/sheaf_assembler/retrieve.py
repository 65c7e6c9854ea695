"""`Retrieve`: hints from documents, sessions and memory notes."""

from __future__ import annotations

from sheaf import v1
from sheaf.contract.arguments import MAX_REPLY_BYTES, checked_query, size
from sheaf.contract.json_form import json_form
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel

_ALL_SOURCES = {v1.SOURCE_DOCUMENTS, v1.SOURCE_SESSIONS, v1.SOURCE_MEMORY}


def retrieve(indexer: Channel, request: v1.RetrieveRequest) -> v1.RetrieveResponse:
    ask = internal.FederatedSearchRequest(
        collection=request.collection,
        query=checked_query(request.query, "query"),
        sources=sorted(_ALL_SOURCES & set(request.sources) or _ALL_SOURCES),
        limit=size("limit", request.limit, 8, 100),
    )
    reply = indexer.call(ask, internal.FederatedSearchResponse).reply
    while 8 * reply.ByteSize() > MAX_REPLY_BYTES and len(json_form(reply).encode()) > MAX_REPLY_BYTES:
        del reply.candidates[-1]
    return reply
