"""Removes documents from the index.

Each deletion names the very write that it removes. A `_delete_by_query` would not do: a node that hung
could run it after the namespace had been filled again, and on a large namespace it outlasts any timeout.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from sheaf_indexer.index.opensearch import mapping
from sheaf_indexer.index.opensearch.transport import Action, Json, Transport
from sheaf_indexer.index.protocol import Namespace

_PAGE = 10_000
_TOMBSTONE_SECONDS = 24 * 3600
_IDENTIFIED = {"_source": False, "version": True, "seq_no_primary_term": True}


def clear(transport: Transport, index: str, namespace: Namespace) -> None:
    transport.request("POST", f"/{index}/_refresh")
    names = [
        mapping.namespace_name(namespace),
        mapping.tombstones_name(namespace),
        mapping.parts_name(namespace),
    ]
    for hits in _pages(transport, index, {"filter": {"terms": {"shelf": names}}}):
        _delete(transport, index, hits)


def prune_tombstones(transport: Transport, index: str, namespace: Namespace) -> None:
    gone = {"term": {"shelf": mapping.tombstones_name(namespace)}}
    # Version 0.1.0 left its tombstones undated. Their day begins now.
    for hits in _pages(transport, index, {"filter": gone, "must_not": {"exists": {"field": "time"}}}):
        dated = [Action.put(hit["_id"], hit["_version"], mapping.tombstone(namespace)) for hit in hits]
        transport.bulk(index, dated, refresh=True)
    old = {"range": {"time": {"lt": int((time.time() - _TOMBSTONE_SECONDS) * 1e6)}}}
    for hits in _pages(transport, index, {"filter": [gone, old]}):
        _delete(transport, index, hits)


def drop_old_parts(
    transport: Transport, index: str, namespace: Namespace, changed: list[int] | None = None
) -> None:
    """Parts are written with their parent's version, so those with an older one belong to no parent."""
    filters: list[Json] = [{"term": {"shelf": mapping.parts_name(namespace)}}]
    if changed:
        filters.append({"range": {"id": {"gte": min(changed), "lte": max(changed)}}})
    body = {"query": {"bool": {"filter": filters}}, "docvalue_fields": ["id"], **_IDENTIFIED}
    parts = transport.every_hit(index, body)
    for start in range(0, len(parts), _PAGE):
        some = [
            (hit, mapping.entry_id(namespace, hit["fields"]["id"][0])) for hit in parts[start : start + _PAGE]
        ]
        versions = transport.versions(index, list({parent for _, parent in some}))
        _delete(transport, index, [hit for hit, parent in some if hit["_version"] < versions.get(parent, 0)])


def _pages(transport: Transport, index: str, clauses: Json) -> Iterator[list[Json]]:
    """Each page must have stopped matching before the next is asked for."""
    body = {"query": {"bool": clauses}, "size": _PAGE, "track_total_hits": False, **_IDENTIFIED}
    while hits := transport.search(index, body)["hits"]["hits"]:
        yield hits
        if len(hits) < _PAGE:
            return


def _delete(transport: Transport, index: str, hits: list[Json]) -> None:
    transport.bulk(index, [Action.delete(hit) for hit in hits], refresh=True)
