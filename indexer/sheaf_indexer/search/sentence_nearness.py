"""Embeds the sentences of the best passages, when their words cannot say which of them to show.

That takes tens of milliseconds, so it is done only if a passage was found mostly by its meaning and the budget holds
few passages. Otherwise a sentence is as near as its passage.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from sheaf.internal.v1 import EvidenceDocument, Excerpt
from sheaf.ranking.model import MODEL
from sheaf.text.sentences import split
from sheaf_indexer.inference.protocol import Floats
from sheaf_indexer.search.fusion import query_weight
from sheaf_indexer.search.reranking.ranking import Ranking

_WEIGHTS = MODEL["sentence_vectors"]
_MOST_SENTENCES = 24
# So many documents get most of a budget.
_DOCUMENTS = 3


def is_worth_it(ranking: Ranking, chars: int, chars_per_doc: int) -> bool:
    if not ranking.by_meaning or min(chars, _DOCUMENTS * chars_per_doc) > _WEIGHTS["up_to_chars"]:
        return False
    first = ranking.best(1)[0].tolist()
    by_words = max(
        (float(some.max()) for some, _ in ranking.words.passage_scores(first).values()), default=0.0
    )
    return by_words < _WEIGHTS["under_coverage"] * query_weight(ranking.query, ranking.words)


def add_sentence_nearness(
    documents: Sequence[EvidenceDocument], similarities: Callable[[list[str]], Floats | None]
) -> None:
    excerpts = [excerpt for document in documents for excerpt in document.excerpts if excerpt.nearness]
    best = heapq.nlargest(int(_WEIGHTS["passages"]), excerpts, key=lambda excerpt: excerpt.score)
    spans = [(excerpt, *span) for excerpt in best for span in _sentence_spans(excerpt)][:_MOST_SENTENCES]
    if (
        len(spans) < 2
        or (found := similarities([each.text[start:end].strip() for each, start, end in spans])) is None
    ):
        return
    spread = float(found.max() - found.min()) or 1.0
    for (excerpt, start, _), similarity in zip(spans, found.tolist(), strict=True):
        excerpt.sentence_nearness[start] = (similarity - float(found.mean())) / spread


def _sentence_spans(excerpt: Excerpt) -> Iterator[tuple[int, int]]:
    """As the assembler cuts them."""
    at = 0
    for length, kind in zip(excerpt.block_lengths, excerpt.block_kinds, strict=True):
        block = excerpt.text[at : at + length]
        yield from (
            (at + start, at + end)
            for start, end in pairwise([0, *split(block, kind)])
            if block[start:end].strip()
        )
        at += length
