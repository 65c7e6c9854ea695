"""Shows how far embedding has come, and waits for it where it would end with the command."""

from __future__ import annotations

import time
from collections.abc import Callable

from sheaf import v1
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse
from sheaf_app.cli.context import Context
from sheaf_app.cli.terminal import one_line

_POLL_SECONDS = 0.2
# How long a failing model is waited for. A server that limits its rate fails in between, but gets on.
_PATIENCE_SECONDS = 5.0


def described(embedding: v1.Embedding) -> str:
    pending = f", {embedding.pending:,} pending" if embedding.pending else ""
    problem = f" The model fails: {embedding.problem}." if embedding.problem else ""
    return one_line(f"Vectors by {embedding.model}: {embedding.done:,} done{pending}.{problem}")


def current(context: Context) -> v1.Embedding:
    """Its `model` is empty if there is none."""
    request = ListItemsRequest(collection=context.collection, status=v1.GetStatusRequest(), limit=1)
    return context.services.indexer.call(request, ListItemsResponse).status.embedding


def awaited(context: Context, show: Callable[[int, int], None]) -> v1.Embedding:
    """A server that is running goes on by itself, and is not waited for."""
    services, embedding, worked = context.services, current(context), time.monotonic()
    while embedding.pending and services.runs_indexer:
        show(embedding.done, embedding.done + embedding.pending)
        time.sleep(_POLL_SECONDS)
        embedding, now = current(context), time.monotonic()
        if not embedding.problem or now < services.models.health.retry_at:
            worked = now
        elif now - worked > _PATIENCE_SECONDS:
            break
    return embedding
