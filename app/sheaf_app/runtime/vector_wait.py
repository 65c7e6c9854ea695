"""Waits for a collection's vectors where this process makes them, since they stop coming when it ends."""

from __future__ import annotations

import time
from collections.abc import Callable

from sheaf import v1
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse
from sheaf_app.runtime.services import Services

# For a caller that did not ask for indexing. It is enough for a few hundred kilobytes.
BRIEF_SECONDS = 10.0
_POLL_SECONDS = 0.1
# How long a model may fail without any progress, and the longest pause of its server's that is sat out.
_PATIENCE_SECONDS, _LONGEST_PAUSE_SECONDS = 5.0, 90.0


def embedding_of(services: Services, collection: str) -> v1.Embedding:
    """Its `model` is empty if there is none, or no such collection, or the indexer tells only its assembler."""
    request = ListItemsRequest(collection=collection, status=v1.GetStatusRequest(), limit=1)
    try:
        return services.indexer.call(request, ListItemsResponse).status.embedding
    except SheafError as error:
        if error.reason not in (Reason.COLLECTION_NOT_FOUND, Reason.PERMISSION_DENIED):
            raise
        return v1.Embedding()


def await_vectors(
    services: Services,
    collection: str,
    seconds: float,
    show: Callable[[int, int], None] = lambda done, total: None,
    *,
    through_pauses: bool = False,
) -> v1.Embedding:
    """Does nothing if a running server makes them, or there is no model."""
    if services.is_remote or not services.has_embedding_model:
        return v1.Embedding()
    embedding = embedding_of(services, collection)
    started = progressed = hopeful = time.monotonic()
    services.maintenance.wake()
    while embedding.pending and time.monotonic() - started < seconds:
        show(embedding.done, embedding.done + embedding.pending)
        time.sleep(_POLL_SECONDS)
        done, embedding, now = embedding.done, embedding_of(services, collection), time.monotonic()
        pause = services.models.embedding_calls.seconds_to_retry
        progressed = now if embedding.done != done else progressed
        if pause and not (through_pauses and now + pause - progressed < _LONGEST_PAUSE_SECONDS):
            break
        hopeful = now if pause or not embedding.problem else max(hopeful, progressed)
        if now - hopeful > _PATIENCE_SECONDS:
            break
    return embedding


def described(embedding: v1.Embedding) -> str:
    pending = f", {embedding.pending:,} pending" if embedding.pending else ""
    problem = f" The model fails: {embedding.problem}." if embedding.problem else ""
    return f"Vectors by {embedding.model}: {embedding.done:,} done{pending}.{problem}"
