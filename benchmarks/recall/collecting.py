"""Asks a running Sheaf a document set's questions."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.processes import BenchmarkError, Served, one_batch
from sheaf import v1
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter

MAX_TOKENS = 500


@dataclass(frozen=True)
class Collection:
    served: Served
    name: str

    def prompt_request(self, question: str) -> v1.CollectContextRequest:
        return v1.CollectContextRequest(
            collection=self.name, topic=question, format=v1.FORMAT_PROMPT, max_tokens=MAX_TOKENS
        )

    def prompt(self, question: str) -> str:
        prompt = one_batch(self.served.assembler, self.prompt_request(question)).prompt
        if counter(DEFAULT_TOKENIZER)(prompt) > MAX_TOKENS:
            raise BenchmarkError(f"the prompt for {question!r} is over its budget")
        return prompt

    def confidence(self, question: str) -> float:
        """A prompt has no memory packet, so this is the default structured batch's."""
        request = v1.CollectContextRequest(collection=self.name, topic=question)
        return one_batch(self.served.assembler, request).memory_packet.confidence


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
        yield Collection(served, name)
    finally:
        served.indexer.call(v1.DeleteCollectionRequest(collection=name), v1.DeleteCollectionResponse)
