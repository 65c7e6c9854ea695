"""Removes documents from the index.

Each deletion names the very write that it removes. A `_delete_by_query` would not do: a node that hung
could run it after the shelf had been filled again, and on a large shelf it outlasts any timeout.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from sheaf_indexer.index.opensearch import documents
from sheaf_indexer.index.opensearch.cluster import Action, Cluster, Json
from sheaf_indexer.index.protocol import ShelfKey

_PAGE = 10_000
_TOMBSTONE_SECONDS = 24 * 3600
_IDENTIFIED = {"_source": False, "version": True, "seq_no_primary_term": True}


def clear(cluster: Cluster, index: str, shelf: ShelfKey) -> None:
    cluster.request("POST", f"/{index}/_refresh")
    names = [documents.shelf_name(shelf), documents.tombstones_name(shelf), documents.parts_name(shelf)]
    for hits in _pages(cluster, index, {"filter": {"terms": {"shelf": names}}}):
        _delete(cluster, index, hits)


def prune_tombstones(cluster: Cluster, index: str, shelf: ShelfKey) -> None:
    gone = {"term": {"shelf": documents.tombstones_name(shelf)}}
    # Version 0.1.0 left its tombstones undated. Their day begins now.
    for hits in _pages(cluster, index, {"filter": gone, "must_not": {"exists": {"field": "time"}}}):
        dated = [Action.put(hit["_id"], hit["_version"], documents.tombstone(shelf)) for hit in hits]
        cluster.bulk(index, dated, refresh=True)
    old = {"range": {"time": {"lt": int((time.time() - _TOMBSTONE_SECONDS) * 1e6)}}}
    for hits in _pages(cluster, index, {"filter": [gone, old]}):
        _delete(cluster, index, hits)


def drop_old_parts(cluster: Cluster, index: str, shelf: ShelfKey, changed: list[int] | None = None) -> None:
    """Parts are written with their head's version, so those with an older one belong to no head."""
    filters: list[Json] = [{"term": {"shelf": documents.parts_name(shelf)}}]
    if changed:
        filters.append({"range": {"id": {"gte": min(changed), "lte": max(changed)}}})
    body = {"query": {"bool": {"filter": filters}}, "docvalue_fields": ["id"], **_IDENTIFIED}
    parts = cluster.every_hit(index, body)
    for start in range(0, len(parts), _PAGE):
        some = [
            (hit, documents.entry_id(shelf, hit["fields"]["id"][0])) for hit in parts[start : start + _PAGE]
        ]
        versions = cluster.versions(index, list({head for _, head in some}))
        _delete(cluster, index, [hit for hit, head in some if hit["_version"] < versions.get(head, 0)])


def _pages(cluster: Cluster, index: str, clauses: Json) -> Iterator[list[Json]]:
    """Each page must have stopped matching before the next is asked for."""
    body = {"query": {"bool": clauses}, "size": _PAGE, "track_total_hits": False, **_IDENTIFIED}
    while hits := cluster.search(index, body)["hits"]["hits"]:
        yield hits
        if len(hits) < _PAGE:
            return


def _delete(cluster: Cluster, index: str, hits: list[Json]) -> None:
    cluster.bulk(index, [Action.delete(hit) for hit in hits], refresh=True)
