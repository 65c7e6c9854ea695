"""LlamaIndex's BM25 and hybrid retrievers, filling the same budget in rank order."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from statistics import fmean
from typing import Any

from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import MockLLM
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.retrievers import BaseRetriever, QueryFusionRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.retrievers.bm25 import BM25Retriever

from benchmarks.recall.conversation_sets import Conversation
from benchmarks.recall.document_sets import DocumentSet
from benchmarks.recall.measure import recall
from sheaf_app.runtime.cpu_count import usable_cores
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter
from sheaf_indexer.inference.catalog import Choice, open_embedder

_CHUNK_SIZES = (128, 256, 512)
_HYBRID_CHUNK_SIZE = 256
_CHUNKS_RETRIEVED = 20
_MESSAGES_RETRIEVED = 200
_THAI = "\u0e00-\u0e7f"
# Thai vowel and tone marks are not word characters, so the stock pattern would break their pairs.
_PAIRS_PATTERN = rf"[\w{_THAI}]{{2,}}"
_UNSPACED = re.compile(f"[\uac00-\ud7a3\u3040-\u30ff\u3400-\u9fff{_THAI}]+")


def filled(pieces: Iterable[str], max_tokens: int) -> str:
    """The piece that overflows is cut, so that a peer loses none of its budget."""
    count = counter(DEFAULT_TOKENIZER)
    text = ""
    for piece in pieces:
        text += piece
        if count(text) > max_tokens:
            break
    return text[: bisect.bisect(range(1, len(text) + 1), max_tokens, key=lambda end: count(text[:end]))]


def _as_pairs(text: str) -> str:
    return _UNSPACED.sub(lambda run: f" {' '.join(map(str.__add__, run[0], run[0][1:]))} ", text)


def _recalls(
    data: DocumentSet,
    max_tokens: int,
    splitter: SentenceSplitter,
    spell: Callable[[str], str],
    turns: Iterable[int],
    **options: Any,
) -> Iterator[list[float]]:
    chunks = [(path, chunk) for path, text in data.documents.items() for chunk in splitter.split_text(text)]
    nodes = [TextNode(id_=str(number), text=spell(chunk)) for number, (_, chunk) in enumerate(chunks)]
    retriever = BM25Retriever.from_defaults(
        nodes=nodes, similarity_top_k=min(_CHUNKS_RETRIEVED, len(nodes)), **options
    )

    def context(query: str) -> str:
        return _labelled((chunks[int(hit.node_id)] for hit in retriever.retrieve(spell(query))), max_tokens)

    return _each_recall(data, context, turns)


def _labelled(ranked: Iterable[tuple[str, str]], max_tokens: int) -> str:
    return filled((f"[{path}]\n{chunk}\n\n" for path, chunk in ranked), max_tokens)


def _turns(data: DocumentSet) -> tuple[int, ...]:
    return (0, 2) if any(question.history for question in data.questions) else (0,)


def _each_recall(
    data: DocumentSet, context: Callable[[str], str], turns: Iterable[int]
) -> Iterator[list[float]]:
    """Each question's recall, when it is asked with each of these numbers of earlier messages before it."""
    for count in turns:
        yield [recall(q, context(" ".join([*q.history, q.text][-1 - count :]))) for q in data.questions]


def stock_recalls(data: DocumentSet, max_tokens: int) -> list[float]:
    return next(_recalls(data, max_tokens, SentenceSplitter(), str, [0]))


def tuned_recalls(data: DocumentSet, max_tokens: int) -> list[float]:
    """With character pairs for unspaced scripts, and the chunk size and the history that suit this set best."""
    splitters = (SentenceSplitter(chunk_size=size, chunk_overlap=0) for size in _CHUNK_SIZES)
    runs = (
        _recalls(data, max_tokens, each, _as_pairs, _turns(data), token_pattern=_PAIRS_PATTERN)
        for each in splitters
    )
    return max((recalls for run in runs for recalls in run), key=sum)


class _SheafsModel(BaseEmbedding):
    """The very model that Sheaf runs, so that only the retrieval differs."""

    embedder: Any

    def _get_text_embeddings(self, texts: list[str]) -> list[list[float]]:
        return self.embedder.in_background(texts).tolist()

    def _get_text_embedding(self, text: str) -> list[float]:
        return self._get_text_embeddings([text])[0]

    def _get_query_embedding(self, query: str) -> list[float]:
        return self.embedder.in_background([query], as_queries=True)[0].tolist()

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self._get_query_embedding(query)


def hybrid_recalls(data: DocumentSet, max_tokens: int, model: str) -> list[float]:
    """Reciprocal rank fusion of a vector index and the tuned BM25, with the history that suits this set best."""
    splitter = SentenceSplitter(chunk_size=_HYBRID_CHUNK_SIZE, chunk_overlap=0)
    chunks = [(path, chunk) for path, text in data.documents.items() for chunk in splitter.split_text(text)]
    nodes = [TextNode(id_=str(number), text=chunk) for number, (_, chunk) in enumerate(chunks)]
    most = min(_CHUNKS_RETRIEVED, len(nodes))
    spelt = [TextNode(id_=node.id_, text=_as_pairs(node.text)) for node in nodes]
    bm25 = BM25Retriever.from_defaults(nodes=spelt, similarity_top_k=most, token_pattern=_PAIRS_PATTERN)

    class Words(BaseRetriever):
        def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
            # Fusion knows a node by its text, so each hit is given back its own.
            hits = bm25.retrieve(_as_pairs(query_bundle.query_str))
            return [NodeWithScore(node=nodes[int(hit.node_id)], score=hit.score) for hit in hits]

    with closing(open_embedder(Choice(model), "", usable_cores())) as embedder:
        index = VectorStoreIndex(nodes, embed_model=_SheafsModel(embedder=embedder, embed_batch_size=64))
        fused = QueryFusionRetriever(
            [index.as_retriever(similarity_top_k=most), Words()],
            llm=MockLLM(),  # it is never called, since the query is not rewritten
            mode="reciprocal_rerank",
            similarity_top_k=most,
            num_queries=1,
            use_async=False,
        )

        def context(query: str) -> str:
            return _labelled((chunks[int(hit.node_id)] for hit in fused.retrieve(query)), max_tokens)

        return max(_each_recall(data, context, _turns(data)), key=sum)


def message_recall(conversations: Iterable[Conversation], max_tokens: int) -> float:
    """Each message is a chunk, with its speaker."""
    recalls = []
    for conversation in conversations:
        nodes = [TextNode(text=message.line) for message in conversation.messages]
        retriever = BM25Retriever.from_defaults(
            nodes=nodes, similarity_top_k=min(_MESSAGES_RETRIEVED, len(nodes))
        )
        for question in conversation.questions:
            ranked = (hit.text for hit in retriever.retrieve(question.text))
            recalls.append(recall(question, filled(ranked, max_tokens)))
    return fmean(recalls)
