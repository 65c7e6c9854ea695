"""`SearchText`: the index rules documents out where it can, and the text decides.

The first page counts all matches, and its cursor carries the count. Later pages read only as far as they show.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from itertools import compress

import numpy as np

from sheaf import v1
from sheaf.cancellation import checkpoint
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse, ListPosition, Tally
from sheaf.text.query import certain_terms
from sheaf_indexer.browse import list_pages, literal_match
from sheaf_indexer.browse.coverage import coverage_of
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Ids
from sheaf_indexer.model.document import Body
from sheaf_indexer.model.filter import FacetFilter, compile_filter
from sheaf_indexer.store import contents, files
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.files import File

MAX_SCANNED_BYTES = 64 << 20
_NARROWING_TERMS = 16
_ROWS_AT_ONCE = 200
_KEPT_SECONDS = 600
_PAST_THE_END = 2**31 - 1
# A write makes the next page count again. On a busy collection every page would, so there is a limit.
_RECOUNTS = 3


def search_text(snapshot: Snapshot, request: ListItemsRequest) -> ListItemsResponse:
    position, facet_filter = request.position, compile_filter(request.search.filter)
    list_pages.check_unchanged(position, snapshot.collection.identity)
    carried, revision = position.tally, snapshot.collection.revisions[EntryKind.DOCUMENTS]
    page_end = position.seen + request.limit
    trusted = page_end < carried.total and (carried.revision == revision or carried.recounts >= _RECOUNTS)
    listed = ListItemsResponse(search=v1.SearchTextResponse(revision=snapshot.revision))
    total, complete = _scan(
        snapshot, request, facet_filter, listed, page_end if trusted else list_pages.MAX_RESULTS
    )
    if trusted and total > page_end:
        tally = carried
    else:
        recounts = carried.recounts + (carried.revision not in (0, revision))
        tally = Tally(
            total=min(total, list_pages.MAX_RESULTS), complete=complete, revision=revision, recounts=recounts
        )
    for after in listed.positions:
        after.tally.CopyFrom(tally)
    if tally.total > position.seen + len(listed.positions):
        listed.rest.CopyFrom(listed.positions[-1])
    coverage = coverage_of(snapshot, facet_filter)
    listed.search.page.total = tally.total
    listed.search.scan.CopyFrom(coverage.scan)
    listed.search.scan.complete = tally.complete
    listed.search.warnings.extend(coverage.hiding)
    return listed


def _scan(
    snapshot: Snapshot,
    request: ListItemsRequest,
    facet_filter: FacetFilter,
    listed: ListItemsResponse,
    most: int,
) -> tuple[int, bool]:
    """Lists a page, and counts on to one past `most`. Returns the count, and whether no document is left."""
    position, identity = request.position, snapshot.collection.identity
    needle = literal_match.comparable(request.search.query)
    total, scanned, last = position.seen, 0, 0
    for file in _candidates(snapshot, request.search.query, facet_filter, position):
        resumed = file.id == position.id
        # The document that pages stand in is worth caching. The others would only push better ones out.
        body = (snapshot.bodies([file]) if resumed else contents.bodies(*snapshot.scope, [file]))[file.id]
        if scanned and scanned + len(body.utf8) > MAX_SCANNED_BYTES:
            listed.rest.CopyFrom(
                ListPosition(seen=total, id=last, offset=_PAST_THE_END, fingerprint=identity)
            )
            return total, False
        scanned, last = scanned + len(body.utf8), file.id
        offsets: list[int] = []
        for found in literal_match.scan(body.utf8, needle, _last_shown(body, position) if resumed else -1):
            offsets += found
            checkpoint()
            if total + len(offsets) > most:
                break
        if shown := offsets[: min(request.limit - len(listed.positions), most - total)]:
            for offset, hit in zip(shown, literal_match.hits(body, shown, len(needle)), strict=True):
                listed.search.matches.add(path=file.path, **hit._asdict())
                seen = position.seen + len(listed.positions) + 1
                listed.positions.add(seen=seen, id=file.id, byte_offset=offset + 1, fingerprint=identity)
        if (total := total + len(offsets)) > most:
            return most + 1, False
    return total, True


def _last_shown(body: Body, position: ListPosition) -> int:
    # A cursor of release 0.1 counts code points.
    return (
        len(body.utf8.decode()[: position.offset - 1].encode())
        if position.offset
        else position.byte_offset - 1
    )


def _candidates(
    snapshot: Snapshot, query: str, facet_filter: FacetFilter, position: ListPosition
) -> Iterator[File]:
    after = files.path_of(*snapshot.scope, position.id)
    if position.id and position.offset != _PAST_THE_END:
        yield from snapshot.documents([position.id])
    terms = sorted(certain_terms(query, whole_words=False))[:_NARROWING_TERMS]
    possible = _containing(snapshot, terms, facet_filter) if terms else None
    rows = _ROWS_AT_ONCE
    while ids := files.ids_in_path_order(*snapshot.scope, facet_filter, after, rows):
        wanted = ids
        if possible is not None:
            wanted = list(compress(ids, possible.searchsorted(ids, "right") > possible.searchsorted(ids)))
        for start in range(0, len(wanted), _ROWS_AT_ONCE):
            yield from snapshot.documents(wanted[start : start + _ROWS_AT_ONCE])
        after, rows = files.path_of(*snapshot.scope, ids[-1]), 2 * rows


def _containing(snapshot: Snapshot, terms: list[str], facet_filter: FacetFilter) -> Ids:
    """In order of id. Cached, since every page needs them, and OpenSearch would send them all again."""
    cache, searcher = snapshot.engine.cache, snapshot.searchers[EntryKind.DOCUMENTS]
    asked = hashlib.sha256(repr((terms, facet_filter)).encode()).hexdigest()
    key = f"containing:{snapshot.collection.revision(number=searcher.revision)}:{asked}"
    if (cached := cache.get(key)) is None:
        cached = np.sort(searcher.containing(terms, facet_filter)).astype("<i8").tobytes()
        cache.put(key, cached, _KEPT_SECONDS)
    return np.frombuffer(cached, "<i8")
