"""Has a running Sheaf build prompts from a conversation."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from benchmarks.processes import BenchmarkError, Served, await_vectors
from benchmarks.recall.conversation_sets import Message
from sheaf import v1
from sheaf.batches import batched_by_size
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter

SESSION_ID = "conversation"


@dataclass(frozen=True)
class Session:
    served: Served
    collection: str
    id: str = SESSION_ID

    def prompt(
        self,
        max_tokens: int,
        query: str = "",
        method: v1.SummaryMethod.ValueType = v1.SUMMARY_METHOD_UNSPECIFIED,
        mode: v1.Retrieval.ValueType = v1.RETRIEVAL_WORDS,
        max_summary_tokens: int | None = None,
        layout: v1.Layout.ValueType = v1.LAYOUT_UNSPECIFIED,
    ) -> str:
        request = v1.BuildPromptRequest(
            collection=self.collection,
            session_id=self.id,
            max_summary_tokens=max_summary_tokens,
            max_tokens=max_tokens,
            query=query,
            summary_method=method,
            retrieval=mode,
            layout=layout,
        )
        reply = self.served.assembler.call(request, v1.BuildPromptResponse)
        if reply.retrieval != mode:
            raise BenchmarkError(f"a model did not answer {query!r}")
        if counter(DEFAULT_TOKENIZER)(reply.prompt) > max_tokens:
            raise BenchmarkError(f"a prompt is over its budget of {max_tokens} tokens")
        return reply.prompt


def event_of(message: Message) -> v1.Event:
    event = v1.Event(role=message.role, name=message.name, content=message.content)
    if message.create_time:
        event.create_time.FromDatetime(message.create_time)
    return event


def append(
    served: Served, collection: str, id: str, messages: Iterable[Message], user_id: str = ""
) -> Session:
    for batch in batched_by_size([event_of(message) for message in messages]):
        request = v1.AppendEventsRequest(collection=collection, session_id=id, events=batch, user_id=user_id)
        served.assembler.call(request, v1.AppendEventsResponse)
    return Session(served, collection, id)


def append_chats(served: Served, collection: str, user_id: str, messages: Iterable[Message]) -> Session:
    """Each chat as a session of the user's. Returns the last."""
    chats = groupby(messages, lambda message: message.chat)
    return [append(served, collection, f"{user_id}-{n}", chat, user_id) for n, (_, chat) in enumerate(chats)][
        -1
    ]


@contextmanager
def new_collection(served: Served) -> Iterator[str]:
    name = f"eval-{uuid.uuid4().hex[:8]}"
    try:
        yield name
    finally:
        served.indexer.call(v1.DeleteCollectionRequest(collection=name), v1.DeleteCollectionResponse)


@contextmanager
def session_of(served: Served, messages: Sequence[Message], *, vectors: bool = False) -> Iterator[Session]:
    with new_collection(served) as name:
        session = append(served, name, SESSION_ID, messages)
        if vectors:
            await_vectors(served, name)
        yield session
