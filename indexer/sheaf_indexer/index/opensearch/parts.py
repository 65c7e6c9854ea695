"""Searches the entries that are stored in parts. No query can add up across documents, so that is done here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheaf_indexer.index.opensearch.bm25_query import Scoring, listed_passages
from sheaf_indexer.index.opensearch.transport import Json, Transport
from sheaf_indexer.index.protocol import Scores

_GIVEN_SCORE = "return params.scores[String.valueOf(doc['id'].value)];"


class Parent(NamedTuple):
    edition: str
    id: int
    size: int
    length: int


class Found(NamedTuple):
    # Whether it has a selecting term.
    matches: bool
    best_passage: float
    whole: float


class Parts:
    """The parts that belong to these parents. With no parents, it makes no request."""

    def __init__(self, transport: Transport, index: str, parents: Sequence[Parent]) -> None:
        self._transport, self._index = transport, index
        self._parents = {parent.id: parent for parent in parents}
        self.filter: Json = {"terms": {"edition": [parent.edition for parent in parents]}}

    def __bool__(self) -> bool:
        return bool(self._parents)

    def containing(self, clauses: list[Json]) -> list[int]:
        """The entries in which each clause is met by some part."""
        named = [{"bool": {"filter": clause, "_name": str(n)}} for n, clause in enumerate(clauses)]
        met = defaultdict[int, set[str]](set)
        for hit in self._hits([{"bool": {"should": named}}]) if self and clauses else ():
            met[_id_of(hit)].update(hit["matched_queries"])
        return [id for id, names in met.items() if len(names) == len(clauses)]

    def search(self, selecting: list[str], scoring: Scoring) -> dict[int, Found]:
        if not self or not scoring.weights:
            return {}
        marked = {
            "constant_score": {"filter": {"terms": {"whole": selecting}}, "boost": 0, "_name": "selecting"}
        }
        best, matching = defaultdict[int, float](float), set()
        relevant = {"terms": {"whole": [*selecting, *scoring.weights]}}
        hits = self._hits([relevant], [marked, *scoring.best_passage()])
        for hit in hits:
            best[_id_of(hit)] = max(best[_id_of(hit)], hit["_score"])
            if hit.get("matched_queries"):
                matching.add(_id_of(hit))
        frequencies = self._frequencies(list(scoring.weights), len(hits))
        return {
            id: Found(id in matching, score, scoring.whole_score(frequencies[id], self._parents[id].length))
            for id, score in best.items()
        }

    def passage_scores(self, id: int, scoring: Scoring) -> Scores:
        scores = np.zeros(self._parents[id].size, np.float32)
        for hit in self._hits([{"term": {"id": id}}], scoring.best_passage(listing=True)):
            for offset, score in listed_passages(hit).items():
                scores[hit["fields"]["first"][0] + offset] = score
        return scores

    def _frequencies(self, terms: list[str], parts: int) -> dict[int, Scores]:
        """How often each entry has each term. No more than `parts` parts have any."""
        frequencies = defaultdict[int, Scores](lambda: np.zeros(len(terms), np.float32))
        # A term query scores its frequency.
        bodies = [self._body([], must={"term": {"whole": term}}) | {"size": parts} for term in terms]
        for number, reply in enumerate(self._transport.search_each(self._index, bodies) if parts else ()):
            for hit in reply["hits"]["hits"]:
                frequencies[_id_of(hit)][number] += hit["_score"]
        return frequencies

    def _hits(self, filters: list[Json], should: Sequence[Json] = ()) -> list[Json]:
        return self._transport.every_hit(self._index, self._body(filters, should=should))

    def _body(self, filters: list[Json], **clauses: object) -> Json:
        query = {"bool": {"filter": [self.filter, *filters], **clauses}}
        return {"query": query, "_source": False, "docvalue_fields": ["id", "first"]}


def scoring_parents(found: dict[int, Found]) -> list[Json]:
    """Gives each parent the score of its parts, so that it is sorted among the other entries."""
    scores = {str(id): entry.best_passage + entry.whole for id, entry in found.items()}
    script = {"source": _GIVEN_SCORE, "params": {"scores": scores}}
    return [{"script_score": {"query": {"terms": {"id": list(found)}}, "script": script}}] if found else []


def _id_of(hit: Json) -> int:
    return int(hit["fields"]["id"][0])
