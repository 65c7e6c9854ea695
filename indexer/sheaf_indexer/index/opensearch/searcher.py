"""Searches one namespace of the OpenSearch index.

OpenSearch's own statistics count other collections and deleted documents, and differ between replicas.
These are counted over the namespace's live entries instead, so a ranking is that of the Whoosh index.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache

from sheaf.text.query import QueryTerm
from sheaf_indexer.index import bm25
from sheaf_indexer.index.opensearch.bm25_query import Scoring, Totals, listed_passages
from sheaf_indexer.index.opensearch.mapping import namespace_name, word_prefix
from sheaf_indexer.index.opensearch.parts import Found, Parent, Parts, scoring_parents
from sheaf_indexer.index.opensearch.transport import Json, Transport
from sheaf_indexer.index.opensearch.vocabulary import OpenSearchVocabulary
from sheaf_indexer.index.protocol import Ids, Namespace, Scores
from sheaf_indexer.model.filter import FacetFilter, path_test

# A query may have 1,024 clauses, and a term takes several.
_SCORED_TERMS = 150
_COUNTED_AT_ONCE = 500
_PAGE = 10_000
# Of 20 bytes each at most, in a request that must stay under 10 MiB.
_IDS_AT_ONCE = 250_000


class Counts:
    """Statistics by searcher and term. They hold for as long as a revision does."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.known: LRUCache[tuple[object, ...], Any] = LRUCache(50_000)
        # The clauses for path patterns, which are far larger.
        self.passing: LRUCache[tuple[object, ...], Json] = LRUCache(16)


def _either(*clauses: Json) -> Json:
    return {"bool": {"should": clauses}}


class OpenSearchSearcher:
    def __init__(
        self, transport: Transport, index: str, namespace: Namespace, revision: int, counts: Counts
    ) -> None:
        self._transport, self._index, self._counts, self.revision = transport, index, counts, revision
        self._namespace = namespace
        self._in_namespace: list[Json] = [{"term": {"shelf": namespace_name(namespace)}}]
        self.vocabulary = OpenSearchVocabulary(transport, index, word_prefix(namespace))

    def idfs(self, terms: Sequence[QueryTerm], scope: FacetFilter | None = None) -> list[tuple[float, bool]]:
        scope = scope or FacetFilter()
        totals, parts = self._contents(scope)
        doc_freqs = self._doc_freqs([term.text for term in terms], scope, parts)
        return [(bm25.idf(count, totals.passages), count > 0) for count in doc_freqs]

    def search(
        self,
        terms: Sequence[QueryTerm],
        facet_filter: FacetFilter,
        only: Ids | None = None,
        *,
        alone: bool = False,
    ) -> OpenSearchMatches:
        scope = facet_filter if alone else FacetFilter()
        totals, parts = self._contents(scope)
        idfs = self.idfs(terms, scope)
        found = [(term, term.weight * idf) for term, (idf, held) in zip(terms, idfs, strict=True) if held]
        weightiest = sorted(found, key=lambda pair: -pair[1])[:_SCORED_TERMS]
        scoring = Scoring({term.text: weight for term, weight in weightiest}, totals)
        selecting = [term.text for term, _ in found if term.selects]
        divided = parts.search(selecting, scoring)
        if only is None:
            parents = [id for id, entry in divided.items() if entry.matches]
            shares = [_either({"terms": {"whole": selecting}}, {"terms": {"id": parents}})]
        else:
            starts = range(0, len(only), _IDS_AT_ONCE)
            shares = [{"terms": {"id": only[start : start + _IDS_AT_ONCE].tolist()}} for start in starts]
        matching = [[*self._selected(facet_filter), share] for share in shares]
        return OpenSearchMatches(self, matching, scoring, parts, divided, idfs)

    def containing(self, terms: Iterable[str], facet_filter: FacetFilter) -> Ids:
        clauses = [
            _either({"term": {"whole": term}}, {"term": {"unranked": term}})
            for term in sorted(terms)[:_SCORED_TERMS]
        ]
        if parents := self._contents(FacetFilter())[1].containing(clauses):
            clauses = [_either({"bool": {"filter": clauses}}, {"terms": {"id": parents}})]
        return np.array(
            [id for _, id in self._in_key_order([*self._selected(facet_filter), *clauses])], np.int64
        )

    def ask(self, filters: list[Json], should: Sequence[Json] = (), **body: Any) -> Json:
        query = {"bool": {"filter": [*self._in_namespace, *filters], "should": should}}
        return self._transport.search(
            self._index, {"query": query, "_source": False, "track_total_hits": False, **body}
        )

    def hits(self, filters: list[Json], should: Sequence[Json] = (), **body: Any) -> list[Json]:
        return list(self.ask(filters, should, **body)["hits"]["hits"])

    def _in_key_order(self, filters: list[Json]) -> Iterator[list[Any]]:
        """The key and the id of each entry that passes."""
        after: Json = {}
        while True:
            hits = self.hits(filters, size=_PAGE, sort=["key", "id"], **after)
            yield from (hit["sort"] for hit in hits)
            if len(hits) < _PAGE:
                return
            after = {"search_after": hits[-1]["sort"]}

    def _selected(self, facet_filter: FacetFilter) -> list[Json]:
        clauses: list[Json] = [{"term": {"facets": facet}} for facet in facet_filter.facets]
        bounds = {"gte": facet_filter.after, "lt": facet_filter.before}
        if times := {name: time for name, time in bounds.items() if time is not None}:
            clauses.append({"range": {"time": times}})
        if facet_filter.any_facets:
            clauses.append({"terms": {"facets": facet_filter.any_facets}})
        if facet_filter.paths:
            key = (self._namespace, self.revision, facet_filter.paths)
            with self._counts.lock:
                passing = self._counts.passing.get(key)
            passing = passing or self._passing(facet_filter.paths)
            with self._counts.lock:
                self._counts.passing[key] = passing
            clauses.append(passing)
        return clauses

    def _passing(self, paths: tuple[str, ...]) -> Json:
        """OpenSearch cannot match the patterns, so the clause lists who passes or who does not, whichever are fewer."""
        passes, ids = path_test(paths), {True: list[int](), False: list[int]()}
        for key, id in self._in_key_order([]):
            ids[passes(bytes.fromhex(key))].append(id)
        if len(ids[True]) <= len(ids[False]):
            return {"terms": {"id": ids[True]}}
        # An entry that is indexed meanwhile has a higher id than any of these, and has not been tested.
        tested = {"range": {"id": {"lte": max(ids[True])}}}
        return {"bool": {"filter": tested, "must_not": {"terms": {"id": ids[False]}}}}

    def _contents(self, scope: FacetFilter) -> tuple[Totals, Parts]:
        """The scope's totals, and the parts of those of its entries that are divided."""
        key, filters = (self._namespace, self.revision, scope), self._selected(scope)
        with self._counts.lock:
            known = self._counts.known.get(key)
        if known is None:
            is_parent = {"exists": {"field": "edition"}}
            sums = {name: {"sum": {"field": name}} for name in ("size", "length")}
            reply = self.ask(
                filters, size=0, track_total_hits=True, aggs=sums | {"parents": {"filter": is_parent}}
            )
            counted = reply["aggregations"]
            totals = Totals(reply["hits"]["total"]["value"], *(int(counted[name]["value"]) for name in sums))
            count = counted["parents"]["doc_count"]
            hits = (
                self.hits([*filters, is_parent], size=count, docvalue_fields=Parent._fields) if count else []
            )
            known = totals, [Parent(*(hit["fields"][name][0] for name in Parent._fields)) for hit in hits]
            with self._counts.lock:
                self._counts.known[key] = known
        return known[0], Parts(self._transport, self._index, known[1])

    def _doc_freqs(self, terms: list[str], scope: FacetFilter, parts: Parts) -> list[int]:
        key = (self._namespace, self.revision, scope)
        with self._counts.lock:
            known = {
                term: self._counts.known[*key, term] for term in terms if (*key, term) in self._counts.known
            }
        within: Json = {"bool": {"filter": [*self._in_namespace, *self._selected(scope)]}}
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


class OpenSearchMatches:
    def __init__(
        self,
        searcher: OpenSearchSearcher,
        matching: list[list[Json]],
        scoring: Scoring,
        parts: Parts,
        divided: dict[int, Found],
        idfs: list[tuple[float, bool]],
    ) -> None:
        """Each of `matching` is the filters for one request, and finds entries that the others do not."""
        self._searcher, self._matching, self._scoring = searcher, matching, scoring
        self._parts, self._divided = parts, divided
        self.idfs = idfs

    @cached_property
    def total(self) -> int:
        return self._ask(size=0, track_total_hits=True)[0]

    def best(self, limit: int) -> tuple[Ids, Scores]:
        should = [*self._scoring.best_passage(), *self._scoring.whole(), *scoring_parents(self._divided)]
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
        for hit in self._searcher.hits(
            [{"terms": {"id": ids}}], should, size=len(ids), docvalue_fields=["id", "size"]
        ):
            scores = np.zeros(hit["fields"]["size"][0], np.float32)
            for offset, score in listed_passages(hit).items():
                scores[offset] = score
            found[hit["fields"]["id"][0]] = (scores, max(hit["_score"] - float(scores.max()), 0.0))
        for id in self._divided.keys() & ids:
            found[id] = (self._parts.passage_scores(id, self._scoring), self._divided[id].whole)
        return found

    def _ask(self, *filters: Json, **body: Any) -> tuple[int, list[list[Any]]]:
        """The count of matches, if it is asked for, and the sort values of each hit."""
        replies = [self._searcher.ask([*matching, *filters], **body)["hits"] for matching in self._matching]
        total = sum(reply["total"]["value"] for reply in replies if "total" in reply)
        return total, [hit["sort"] for reply in replies for hit in reply["hits"]]
