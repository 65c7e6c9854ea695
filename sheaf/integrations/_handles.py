"""What the adapters share. Each takes either kind of client or session, and serves both kinds of caller."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sheaf import v1
from sheaf.client import options
from sheaf.client.asynchronous import AsyncClient, AsyncSession
from sheaf.client.blocking import Client
from sheaf.client.session import Session
from sheaf.errors import install_advice

AnyClient = Client | AsyncClient
AnySession = Session | AsyncSession


class Found(NamedTuple):
    """A passage."""

    id: str
    text: str
    metadata: dict[str, Any]
    # Of its document, from 1.
    rank: int


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        problem = f"this adapter needs the extra sheaf-context[{extra}], which brings {error.name}"
        raise ModuleNotFoundError(f"{problem}; {install_advice(extra)}", name=error.name) from error


def blocking_client(client: AnyClient) -> Client:
    return client._blocking if isinstance(client, AsyncClient) else client


def blocking_session(session: AnySession) -> Session:
    return session._blocking if isinstance(session, AsyncSession) else session


def passages(client: AnyClient, query: str, fields: options.Collect) -> list[Found]:
    """Of one batch, the best document's first."""
    if not query.strip():
        return []
    batch = next(blocking_client(client).collect(query, **fields))
    return [
        Found(f"{document.path}#{passage.start_offset}", passage.text, _place(document, passage), rank)
        for rank, document in enumerate(batch.documents, 1)
        for passage in document.passages
    ]


def _place(document: v1.Document, passage: v1.Passage) -> dict[str, Any]:
    where = {
        "start_line": passage.start_line,
        "end_line": passage.end_line,
        "section": passage.section,
        "page": passage.page,
    }
    return {"source": document.path} | {name: value for name, value in where.items() if value}
