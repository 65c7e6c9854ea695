"""Asks a running Sheaf a document set's questions."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.processes import BenchmarkError, Served, await_vectors, one_batch
from benchmarks.recall.measure import Question, recall
from sheaf import v1
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter

# A batch that holds this much of the evidence is a hit.
HIT = 0.5
Mode = v1.Retrieval.ValueType


class Answer(NamedTuple):
    question: Question
    recall: float
    confidence: float

    @property
    def is_hit(self) -> bool:
        return self.recall >= HIT


@dataclass(frozen=True)
class Collection:
    served: Served
    name: str

    def prompt_request(self, question: Question, max_tokens: int, mode: Mode) -> v1.CollectContextRequest:
        return v1.CollectContextRequest(
            collection=self.name,
            topic=question.text,
            history=question.history,
            format=v1.FORMAT_PROMPT,
            max_tokens=max_tokens,
            retrieval=mode,
        )

    def answer(self, question: Question, max_tokens: int, mode: Mode = v1.RETRIEVAL_WORDS) -> Answer:
        reply = one_batch(self.served.assembler, self.prompt_request(question, max_tokens, mode))
        if reply.batch.retrieval != mode:
            raise BenchmarkError(f"a model did not answer {question.text!r}")
        if counter(DEFAULT_TOKENIZER)(reply.prompt) > max_tokens:
            raise BenchmarkError(f"the prompt for {question.text!r} is over its budget")
        return Answer(question, recall(question, reply.prompt), reply.batch.confidence)


@contextmanager
def collection_of(served: Served, documents: Mapping[str, str]) -> Iterator[Collection]:
    name = f"eval-{uuid.uuid4().hex[:8]}"
    writes = [v1.DocumentWrite(path=path, content=text.encode()) for path, text in documents.items()]
    request = v1.WriteDocumentsRequest(collection=name, writes=writes)
    results = served.indexer.call(request, v1.WriteDocumentsResponse).results
    try:
        for result in results:
            if result.outcome != v1.OUTCOME_CREATED:
                raise BenchmarkError(f"{result.path} was not stored: {result.message}")
        await_vectors(served, name)
        yield Collection(served, name)
    finally:
        served.indexer.call(v1.DeleteCollectionRequest(collection=name), v1.DeleteCollectionResponse)
