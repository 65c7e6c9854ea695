"""LlamaIndex's BM25 retriever, filling the same budget in rank order."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Any

from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.schema import TextNode
from llama_index.retrievers.bm25 import BM25Retriever

from benchmarks.recall.conversation_sets import Conversation
from benchmarks.recall.document_sets import DocumentSet
from benchmarks.recall.measure import recall
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter

_CHUNK_SIZES = (128, 256, 512)
_CHUNKS_RETRIEVED = 20
_MESSAGES_RETRIEVED = 200
_THAI = "\u0e00-\u0e7f"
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
    """Each question's recall, when it is asked with each of these numbers of earlier messages before it."""
    chunks = [(path, chunk) for path, text in data.documents.items() for chunk in splitter.split_text(text)]
    nodes = [TextNode(id_=str(number), text=spell(chunk)) for number, (_, chunk) in enumerate(chunks)]
    retriever = BM25Retriever.from_defaults(
        nodes=nodes, similarity_top_k=min(_CHUNKS_RETRIEVED, len(nodes)), **options
    )

    def context(query: str) -> str:
        ranked = (chunks[int(hit.node_id)] for hit in retriever.retrieve(spell(query)))
        return filled((f"[{path}]\n{chunk}\n\n" for path, chunk in ranked), max_tokens)

    for count in turns:
        yield [recall(q, context(" ".join([*q.history, q.text][-1 - count :]))) for q in data.questions]


def stock_recalls(data: DocumentSet, max_tokens: int) -> list[float]:
    return next(_recalls(data, max_tokens, SentenceSplitter(), str, [0]))


def tuned_recalls(data: DocumentSet, max_tokens: int) -> list[float]:
    """With character pairs for unspaced scripts, and the chunk size and the history that suit this set best."""
    # Thai vowel and tone marks are not word characters, so the stock pattern would break their pairs.
    pattern = rf"[\w{_THAI}]{{2,}}"
    turns = (0, 2) if any(question.history for question in data.questions) else (0,)
    splitters = (SentenceSplitter(chunk_size=size, chunk_overlap=0) for size in _CHUNK_SIZES)
    runs = (_recalls(data, max_tokens, each, _as_pairs, turns, token_pattern=pattern) for each in splitters)
    return max((recalls for run in runs for recalls in run), key=sum)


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
