"""Sheaf's BM25 as OpenSearch queries.

OpenSearch's own statistics count other collections and deleted documents, and differ between replicas.
These are counted over the shelf's live entries instead, so a ranking is that of the Whoosh index.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from sheaf.query import QueryTerm
from sheaf_indexer.index import bm25
from sheaf_indexer.index.inversion import MAX_FREQUENCY
from sheaf_indexer.index.opensearch.cluster import Cluster, Json
from sheaf_indexer.index.opensearch.documents import SCORED_PASSAGES, shelf_name
from sheaf_indexer.index.protocol import Ids, Scores, ShelfKey
from sheaf_indexer.selection import Selection

# A query may have 1,024 clauses, and a term takes several.
_SCORED_TERMS = 150
_COUNTED_AT_ONCE = 500
_PAGE = 10_000
_SATURATED = (
    "double f = Math.min(_score, params.most);"
    " return params.weight * f / (f + params.base + params.slope * doc[params.length].value);"
)


class _Totals(NamedTuple):
    entries: int
    passages: int
    terms: int


class Counts:
    """Statistics by view and term. They hold for as long as a revision does."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.known: LRUCache[tuple[object, ...], Any] = LRUCache(50_000)


def _selected(selection: Selection) -> list[Json]:
    times = {
        name: time for name, time in (("gte", selection.after), ("lt", selection.before)) if time is not None
    }
    return [{"term": {"facets": facet}} for facet in selection.facets] + (
        [{"range": {"time": times}}] if times else []
    )


class ClusterView:
    def __init__(self, cluster: Cluster, index: str, shelf: ShelfKey, revision: int, counts: Counts) -> None:
        self._cluster, self._index, self._counts, self.revision = cluster, index, counts, revision
        self._shelf = shelf
        self._on_shelf: list[Json] = [{"term": {"shelf": shelf_name(shelf)}}]

    def search(
        self,
        terms: Sequence[QueryTerm],
        selection: Selection,
        only: Ids | None = None,
        *,
        alone: bool = False,
    ) -> ClusterMatches:
        totals, having = self._statistics([term.text for term in terms], selection if alone else Selection())
        rarities = [(bm25.rarity(count, totals.passages), count > 0) for count in having]
        found = [
            (term, term.weight * rarity) for term, (rarity, held) in zip(terms, rarities, strict=True) if held
        ]
        strict = {"terms": {"whole": [term.text for term, _ in found if term.strict]}}
        matching = [*_selected(selection), strict if only is None else {"terms": {"id": only.tolist()}}]
        scored = [
            (term.text, weight) for term, weight in sorted(found, key=lambda pair: -pair[1])[:_SCORED_TERMS]
        ]
        return ClusterMatches(self, matching, scored, totals, rarities)

    def containing(self, terms: Iterable[str], selection: Selection) -> Ids:
        having = [
            {"bool": {"should": [{"term": {"whole": term}}, {"term": {"unranked": term}}]}}
            for term in sorted(terms)[:_SCORED_TERMS]
        ]
        ids: list[int] = []
        after: Json = {}
        while True:
            hits = self.hits([*_selected(selection), *having], size=_PAGE, sort=["key", "id"], **after)
            ids += [hit["sort"][1] for hit in hits]
            if len(hits) < _PAGE:
                return np.array(ids, np.int64)
            after = {"search_after": hits[-1]["sort"]}

    def ask(self, filters: list[Json], should: Sequence[Json] = (), **body: Any) -> Json:
        query = {"bool": {"filter": [*self._on_shelf, *filters], "should": should}}
        return self._cluster.search(
            self._index, {"query": query, "_source": False, "track_total_hits": False, **body}
        )

    def hits(self, filters: list[Json], should: Sequence[Json] = (), **body: Any) -> list[Json]:
        return list(self.ask(filters, should, **body)["hits"]["hits"])

    def _statistics(self, terms: list[str], scope: Selection) -> tuple[_Totals, list[int]]:
        """The scope's totals, and how many of its passages have each term."""
        key, filters = (self._shelf, self.revision, scope), _selected(scope)
        with self._counts.lock:
            known = {
                term: self._counts.known[*key, term]
                for term in [None, *terms]
                if (*key, term) in self._counts.known
            }
        if None not in known:
            sums = {name: {"sum": {"field": name}} for name in ("size", "length")}
            reply = self.ask(filters, size=0, track_total_hits=True, aggs=sums)
            known[None] = _Totals(
                reply["hits"]["total"]["value"], *(int(reply["aggregations"][n]["value"]) for n in sums)
            )
        missing = [term for term in terms if term not in known]
        for start in range(0, len(missing), _COUNTED_AT_ONCE):
            some = missing[start : start + _COUNTED_AT_ONCE]
            each = {"filters": {"filters": [{"term": {"passages.terms": term}} for term in some]}}
            counting = {"passages": {"nested": {"path": "passages"}, "aggs": {"each": each}}}
            reply = self.ask([*filters, {"terms": {"whole": some}}], size=0, aggs=counting)
            buckets = reply["aggregations"]["passages"]["each"]["buckets"]
            known |= {term: bucket["doc_count"] for term, bucket in zip(some, buckets, strict=True)}
        with self._counts.lock:
            self._counts.known.update({(*key, term): value for term, value in known.items()})
        return known[None], [known[term] for term in terms]


class ClusterMatches:
    def __init__(
        self,
        view: ClusterView,
        matching: list[Json],
        weights: list[tuple[str, float]],
        totals: _Totals,
        rarities: list[tuple[float, bool]],
    ) -> None:
        self._view, self._matching, self._weights, self._totals = view, matching, weights, totals
        self.rarities = rarities

    @cached_property
    def total(self) -> int:
        return int(self._view.ask(self._matching, size=0, track_total_hits=True)["hits"]["total"]["value"])

    def best(self, limit: int) -> tuple[Ids, Scores]:
        order = ["_score", "key", "id"]
        found = self._view.ask(
            self._matching,
            self._scoring(),
            size=limit,
            sort=order,
            track_total_hits=True,
            stored_fields="_none_",
        )
        self.total, hits = found["hits"]["total"]["value"], found["hits"]["hits"]
        return np.array([hit["sort"][2] for hit in hits], np.int64), np.array(
            [hit["sort"][0] for hit in hits], np.float32
        )

    def in_key_order(self, after: bytes, limit: int) -> tuple[list[int], bytes]:
        later = {"range": {"key": {"gt": after.hex()}}}
        hits = self._view.hits([*self._matching, later], size=limit, sort=["key", "id"])
        return [hit["sort"][1] for hit in hits], bytes.fromhex(hits[-1]["sort"][0]) if hits else after

    def among(self, ids: Sequence[int]) -> set[int]:
        hits = self._view.hits([*self._matching, {"terms": {"id": ids}}], size=len(ids), sort=["id"])
        return {hit["sort"][0] for hit in hits}

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        scoring = self._scoring(
            {"inner_hits": {"size": SCORED_PASSAGES, "_source": False, "stored_fields": "_none_"}}
        )
        # Another indexer may have removed an entry since it was ranked.
        found = {id: (np.zeros(1, np.float32), 0.0) for id in ids}
        for hit in self._view.hits(
            [{"terms": {"id": ids}}], scoring, size=len(ids), docvalue_fields=["id", "size"]
        ):
            scores = np.zeros(hit["fields"]["size"][0], np.float32)
            for passage in hit["inner_hits"]["passages"]["hits"]["hits"] if scoring else ():
                scores[passage["_nested"]["offset"]] = passage["_score"]
            found[hit["fields"]["id"][0]] = (scores, max(hit["_score"] - float(scores.max()), 0.0))
        return found

    def _scoring(self, nested_options: Json | None = None) -> list[Json]:
        """An entry scores its best passage, and a share of its text as a whole."""
        if not self._weights:
            return []
        entries, passages, terms = (max(total, 1) for total in self._totals)
        each = self._clauses(
            "passages.terms", "passages.length", 1.0, bm25.K1, terms / passages, MAX_FREQUENCY
        )
        best = {
            "path": "passages",
            "score_mode": "max",
            "query": {"bool": {"should": each}},
            **(nested_options or {}),
        }
        return [
            {"nested": best},
            *self._clauses("whole", "length", bm25.WHOLE_SHARE, bm25.WHOLE_K1, terms / entries, 2**30),
        ]

    def _clauses(
        self, field: str, length: str, share: float, k1: float, mean_length: float, most: int
    ) -> list[Json]:
        shape = {
            "length": length,
            "most": most,
            "base": k1 * (1 - bm25.B),
            "slope": k1 * bm25.B / mean_length,
        }
        return [
            {
                "script_score": {
                    "query": {"term": {field: term}},
                    "script": {"source": _SATURATED, "params": shape | {"weight": share * weight * (k1 + 1)}},
                }
            }
            for term, weight in self._weights
        ]
