"""Searches one shelf of the OpenSearch index.

OpenSearch's own statistics count other collections and deleted documents, and differ between replicas.
These are counted over the shelf's live entries instead, so a ranking is that of the Whoosh index.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache

from sheaf.query import QueryTerm
from sheaf_indexer.index import bm25
from sheaf_indexer.index.opensearch.cluster import Cluster, Json
from sheaf_indexer.index.opensearch.documents import shelf_name
from sheaf_indexer.index.opensearch.parts import Found, Head, Parts, scoring_heads
from sheaf_indexer.index.opensearch.scoring import Scoring, Totals, listed_passages
from sheaf_indexer.index.protocol import Ids, Scores, ShelfKey
from sheaf_indexer.selection import Selection

# A query may have 1,024 clauses, and a term takes several.
_SCORED_TERMS = 150
_COUNTED_AT_ONCE = 500
_PAGE = 10_000
# Of 20 bytes each at most, in a request that must stay under 10 MiB.
_IDS_AT_ONCE = 250_000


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


def _either(*clauses: Json) -> Json:
    return {"bool": {"should": clauses}}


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
        scope = selection if alone else Selection()
        totals, parts = self._contents(scope)
        having = self._passages_having([term.text for term in terms], scope, parts)
        rarities = [(bm25.rarity(count, totals.passages), count > 0) for count in having]
        found = [
            (term, term.weight * rarity) for term, (rarity, held) in zip(terms, rarities, strict=True) if held
        ]
        weightiest = sorted(found, key=lambda pair: -pair[1])[:_SCORED_TERMS]
        scoring = Scoring({term.text: weight for term, weight in weightiest}, totals)
        strict = [term.text for term, _ in found if term.strict]
        divided = parts.search(strict, scoring)
        if only is None:
            heads = [id for id, entry in divided.items() if entry.matches]
            shares = [_either({"terms": {"whole": strict}}, {"terms": {"id": heads}})]
        else:
            starts = range(0, len(only), _IDS_AT_ONCE)
            shares = [{"terms": {"id": only[start : start + _IDS_AT_ONCE].tolist()}} for start in starts]
        matching = [[*_selected(selection), share] for share in shares]
        return ClusterMatches(self, matching, scoring, parts, divided, rarities)

    def containing(self, terms: Iterable[str], selection: Selection) -> Ids:
        having = [
            _either({"term": {"whole": term}}, {"term": {"unranked": term}})
            for term in sorted(terms)[:_SCORED_TERMS]
        ]
        if heads := self._contents(Selection())[1].containing(having):
            having = [_either({"bool": {"filter": having}}, {"terms": {"id": heads}})]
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

    def _contents(self, scope: Selection) -> tuple[Totals, Parts]:
        """The scope's totals, and the parts of those of its entries that are divided."""
        key, filters = (self._shelf, self.revision, scope), _selected(scope)
        with self._counts.lock:
            known = self._counts.known.get(key)
        if known is None:
            is_head = {"exists": {"field": "edition"}}
            sums = {name: {"sum": {"field": name}} for name in ("size", "length")}
            reply = self.ask(
                filters, size=0, track_total_hits=True, aggs=sums | {"heads": {"filter": is_head}}
            )
            counted = reply["aggregations"]
            totals = Totals(reply["hits"]["total"]["value"], *(int(counted[name]["value"]) for name in sums))
            count = counted["heads"]["doc_count"]
            hits = self.hits([*filters, is_head], size=count, docvalue_fields=Head._fields) if count else []
            known = totals, [Head(*(hit["fields"][name][0] for name in Head._fields)) for hit in hits]
            with self._counts.lock:
                self._counts.known[key] = known
        return known[0], Parts(self._cluster, self._index, known[1])

    def _passages_having(self, terms: list[str], scope: Selection, parts: Parts) -> list[int]:
        key = (self._shelf, self.revision, scope)
        with self._counts.lock:
            known = {
                term: self._counts.known[*key, term] for term in terms if (*key, term) in self._counts.known
            }
        within: Json = {"bool": {"filter": [*self._on_shelf, *_selected(scope)]}}
        if parts:
            within = _either(within, parts.filter)
        missing = [term for term in terms if term not in known]
        for start in range(0, len(missing), _COUNTED_AT_ONCE):
            some = missing[start : start + _COUNTED_AT_ONCE]
            each = {"filters": {"filters": [{"term": {"passages.terms": term}} for term in some]}}
            counting = {"passages": {"nested": {"path": "passages"}, "aggs": {"each": each}}}
            query = {"bool": {"filter": [within, {"terms": {"whole": some}}]}}
            reply = self.ask([], query=query, size=0, aggs=counting)
            buckets = reply["aggregations"]["passages"]["each"]["buckets"]
            known |= {term: bucket["doc_count"] for term, bucket in zip(some, buckets, strict=True)}
        with self._counts.lock:
            self._counts.known.update({(*key, term): value for term, value in known.items()})
        return [known[term] for term in terms]


class ClusterMatches:
    def __init__(
        self,
        view: ClusterView,
        matching: list[list[Json]],
        scoring: Scoring,
        parts: Parts,
        divided: dict[int, Found],
        rarities: list[tuple[float, bool]],
    ) -> None:
        """Each of `matching` is the filters for one request, and finds entries that the others do not."""
        self._view, self._matching, self._scoring = view, matching, scoring
        self._parts, self._divided = parts, divided
        self.rarities = rarities

    @cached_property
    def total(self) -> int:
        return self._ask(size=0, track_total_hits=True)[0]

    def best(self, limit: int) -> tuple[Ids, Scores]:
        should = [*self._scoring.best_passage(), *self._scoring.whole(), *scoring_heads(self._divided)]
        self.total, rows = self._ask(
            should=should,
            size=limit,
            sort=["_score", "key", "id"],
            track_total_hits=True,
            stored_fields="_none_",
        )
        rows = sorted(rows, key=lambda row: (-row[0], *row[1:]))[:limit]
        return np.array([row[2] for row in rows], np.int64), np.array([row[0] for row in rows], np.float32)

    def in_key_order(self, after: bytes, limit: int) -> tuple[list[int], bytes]:
        later = {"range": {"key": {"gt": after.hex()}}}
        rows = sorted(self._ask(later, size=limit, sort=["key", "id"])[1])[:limit]
        return [id for _, id in rows], bytes.fromhex(rows[-1][0]) if rows else after

    def among(self, ids: Sequence[int]) -> set[int]:
        return {id for (id,) in self._ask({"terms": {"id": ids}}, size=len(ids), sort=["id"])[1]}

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        should = [*self._scoring.best_passage(listing=True), *self._scoring.whole()]
        # Another indexer may have removed an entry since it was ranked.
        found = {id: (np.zeros(1, np.float32), 0.0) for id in ids}
        for hit in self._view.hits(
            [{"terms": {"id": ids}}], should, size=len(ids), docvalue_fields=["id", "size"]
        ):
            scores = np.zeros(hit["fields"]["size"][0], np.float32)
            for place, score in listed_passages(hit).items():
                scores[place] = score
            found[hit["fields"]["id"][0]] = (scores, max(hit["_score"] - float(scores.max()), 0.0))
        for id in self._divided.keys() & ids:
            found[id] = (self._parts.passage_scores(id, self._scoring), self._divided[id].whole)
        return found

    def _ask(self, *filters: Json, **body: Any) -> tuple[int, list[list[Any]]]:
        """The count of matches, if it is asked for, and the sort values of each hit."""
        replies = [self._view.ask([*matching, *filters], **body)["hits"] for matching in self._matching]
        total = sum(reply["total"]["value"] for reply in replies if "total" in reply)
        return total, [hit["sort"] for reply in replies for hit in reply["hits"]]
