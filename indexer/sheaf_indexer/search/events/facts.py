"""Finds the facts of a user's that match a query."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sheaf.ranking.model import MODEL
from sheaf.text.query import Query
from sheaf.text.statements import related_words
from sheaf.text.stopwords import EVERYDAY
from sheaf_indexer.index.histories import UserIndexes
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search import fusion
from sheaf_indexer.search.events.question import with_words
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store.collections import EntryKind


def matching_facts(
    retriever: Retriever,
    own: UserIndexes,
    ids: Collection[int],
    text: str,
    history: Sequence[str],
    query: Query,
) -> dict[int, float]:
    """Those of `ids` that match, best first, each with its score."""
    if not ids:
        return {}
    # Beside other words, "need" or "get" is no reason to show a fact.
    if any(term.selects and term.word.lower() not in EVERYDAY for term in query.terms):
        terms = (t._replace(selects=False) if t.word.lower() in EVERYDAY else t for t in query.terms)
        query = query._replace(terms=tuple(terms))
    query = with_words(query, related_words(text).of_facts)
    words = own.words.search(query.terms, FacetFilter())
    near = retriever.neighbours(EntryKind.EVENTS, text, history, query, lambda: list(ids), own=own.vectors)
    least = MODEL["fusion"]["least_nearness_of_a_fact"]
    lifts = fusion.lifts_of(near, query, words)
    matches = fusion.lifted(
        words, {id: lift for id, lift in lifts.items() if max(near.nearness[id].values()) >= least}
    )
    found = matches.passage_scores(sorted(matches.among(list(ids)), reverse=True))
    scores = {id: float(passages.max() + whole) for id, (passages, whole) in found.items()}
    return dict(sorted(scores.items(), key=lambda item: (-item[1], -item[0])))
