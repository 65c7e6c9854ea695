"""Sheaf's ranking and its peers', in this process. Each parses the query, drops stop words and stems."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
import tantivy
from whoosh import index as whoosh_index
from whoosh import qparser

from sheaf.cache.local import LocalCache
from sheaf.text.query import parse_query
from sheaf_indexer.bootstrap import open_engine
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.store.collections import EntryKind

TOP = 100
_WORD = re.compile(r"\w\w+")

Ranker = Callable[[str], Sized]


@contextmanager
def sheaf_ranker(data_dir: Path) -> Iterator[tuple[Ranker, Callable[[], None]]]:
    """It ranks documents by their passages, one step more than the peers take. The second call drops its terms."""
    with closing(open_engine(data_dir, LocalCache())) as engine:
        view = engine.read(
            "default", [EntryKind.DOCUMENTS], lambda snapshot: snapshot.searchers[EntryKind.DOCUMENTS]
        )
        parse_uncached, everything = parse_query.__wrapped__, FacetFilter()
        yield (
            lambda query: view.search(parse_uncached(query).terms, everything).best(TOP)[0],
            view._terms.clear,
        )


def _words(text: str) -> list[str]:
    """Also keeps a heading's punctuation from being read as a peer's query syntax."""
    return _WORD.findall(text.lower())


def tantivy_ranker(passages: Sequence[str]) -> Ranker:
    """In memory, without positions, and without a count of all matches, so that it may skip blocks."""
    schema = tantivy.SchemaBuilder().add_text_field("body", tokenizer_name="english", index_option="freq")
    analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
    analyzer = analyzer.filter(tantivy.Filter.stopword("english")).filter(tantivy.Filter.stemmer("english"))
    index = tantivy.Index(schema.build())
    index.register_tokenizer("english", analyzer.build())
    # One thread and a large heap make one segment.
    writer = index.writer(heap_size=1 << 30, num_threads=1)
    for passage in passages:
        writer.add_document(tantivy.Document(body=passage))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def rank(query: str) -> Sized:
        parsed, _ = index.parse_query_lenient(" ".join(_words(query)), ["body"])
        return searcher.search(parsed, TOP, count=False).hits

    return rank


def bm25s_ranker(passages: Sequence[str]) -> Ranker:
    stemmer, stop_words = Stemmer.Stemmer("english"), set(bm25s.stopwords.STOPWORDS_EN)

    # `bm25s.tokenize` sets up a vocabulary on each call, which would be unfair to charge to one query.
    def terms(text: str) -> list[str]:
        return list(stemmer.stemWords([word for word in _words(text) if word not in stop_words]))

    index = bm25s.BM25()
    index.index([terms(passage) for passage in passages], show_progress=False)

    # `retrieve` selects from the other end, which NumPy does over ten times as slowly when most scores are zero.
    def rank(query: str) -> Sized:
        scores = -index.get_scores_from_ids(index.get_tokens_ids(terms(query)))
        top = np.argpartition(scores, min(TOP, len(scores) - 1))[:TOP]
        top = top[scores[top] < 0]
        ranked: Sized = top[scores[top].argsort()]
        return ranked

    return rank


@contextmanager
def whoosh_ranker(folder: Path) -> Iterator[Ranker]:
    index = whoosh_index.open_dir(str(folder))
    parser = qparser.QueryParser("body", index.schema, group=qparser.OrGroup)
    with index.searcher() as searcher:
        yield lambda query: searcher.search(parser.parse(" ".join(_words(query))), limit=TOP).top_n
