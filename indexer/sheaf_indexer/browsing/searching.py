"""`SearchText`: the index rules documents out where it can, and the text decides.

The first page counts all matches, and its cursor carries the count. Later pages read only as far as they show.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from itertools import compress

import numpy as np

from sheaf import v1
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse, ListPlace, Tally
from sheaf.query import certain_terms
from sheaf.rpc.calls import give_way
from sheaf_indexer.browsing import lists, literal
from sheaf_indexer.browsing.coverage import coverage_of
from sheaf_indexer.index.protocol import Ids
from sheaf_indexer.library import Reading
from sheaf_indexer.selection import Selection, selection_of
from sheaf_indexer.store import files
from sheaf_indexer.store.collections import Shelf
from sheaf_indexer.store.files import Body, File

MAX_SCANNED_BYTES = 64 << 20
_NARROWING_TERMS = 16
_ROWS_AT_ONCE = 200
_KEPT_SECONDS = 600
_PAST_THE_END = 2**31 - 1
# A write makes the next page count again. On a busy collection every page would, so there is a limit.
_RECOUNTS = 3


def search_text(reading: Reading, request: ListItemsRequest) -> ListItemsResponse:
    place, selection = request.place, selection_of(request.search.filter)
    lists.check_digest(place, reading.collection.identity)
    carried, revision = place.tally, reading.collection.revisions[Shelf.DOCUMENTS]
    page_end = place.seen + request.limit
    trusted = page_end < carried.total and (carried.revision == revision or carried.recounts >= _RECOUNTS)
    listed = ListItemsResponse(search=v1.SearchTextResponse(revision=reading.revision))
    total, complete = _scan(reading, request, selection, listed, page_end if trusted else lists.MAX_RESULTS)
    if trusted and total > page_end:
        tally = carried
    else:
        recounts = carried.recounts + (carried.revision not in (0, revision))
        tally = Tally(
            total=min(total, lists.MAX_RESULTS), complete=complete, revision=revision, recounts=recounts
        )
    for after in listed.places:
        after.tally.CopyFrom(tally)
    if tally.total > place.seen + len(listed.places):
        listed.rest.CopyFrom(listed.places[-1])
    coverage = coverage_of(reading, selection)
    listed.search.page.total = tally.total
    listed.search.scan.CopyFrom(coverage.scan)
    listed.search.scan.complete = tally.complete
    listed.search.warnings.extend(coverage.hiding)
    return listed


def _scan(
    reading: Reading, request: ListItemsRequest, selection: Selection, listed: ListItemsResponse, most: int
) -> tuple[int, bool]:
    """Lists a page, and counts on to one past `most`. Returns the count, and whether no document is left."""
    place, identity = request.place, reading.collection.identity
    needle = literal.comparable(request.search.query)
    total, scanned, last = place.seen, 0, 0
    for file in _candidates(reading, request.search.query, selection, place):
        resumed = file.id == place.id
        # The document that pages stand in is worth caching. The others would only push better ones out.
        body = (reading.bodies([file]) if resumed else files.bodies(*reading.place, [file]))[file.id]
        if scanned and scanned + len(body.utf8) > MAX_SCANNED_BYTES:
            listed.rest.CopyFrom(ListPlace(seen=total, id=last, offset=_PAST_THE_END, digest=identity))
            return total, False
        scanned, last = scanned + len(body.utf8), file.id
        offsets: list[int] = []
        for found in literal.scan(body.utf8, needle, _last_shown(body, place) if resumed else -1):
            offsets += found
            give_way()
            if total + len(offsets) > most:
                break
        if shown := offsets[: min(request.limit - len(listed.places), most - total)]:
            for offset, hit in zip(shown, literal.hits(body, shown, len(needle)), strict=True):
                listed.search.matches.add(path=file.path, **hit._asdict())
                seen = place.seen + len(listed.places) + 1
                listed.places.add(seen=seen, id=file.id, byte_offset=offset + 1, digest=identity)
        if (total := total + len(offsets)) > most:
            return most + 1, False
    return total, True


def _last_shown(body: Body, place: ListPlace) -> int:
    # A cursor of release 0.1 counts code points.
    return len(body.utf8.decode()[: place.offset - 1].encode()) if place.offset else place.byte_offset - 1


def _candidates(reading: Reading, query: str, selection: Selection, place: ListPlace) -> Iterator[File]:
    after = files.path_of(*reading.place, place.id)
    if place.id and place.offset != _PAST_THE_END:
        yield from reading.documents([place.id])
    terms = sorted(certain_terms(query, whole_words=False))[:_NARROWING_TERMS]
    possible = _containing(reading, terms, selection) if terms else None
    rows = _ROWS_AT_ONCE
    while ids := files.ids_in_path_order(*reading.place, selection, after, rows):
        wanted = ids
        if possible is not None:
            wanted = list(compress(ids, possible.searchsorted(ids, "right") > possible.searchsorted(ids)))
        for start in range(0, len(wanted), _ROWS_AT_ONCE):
            yield from reading.documents(wanted[start : start + _ROWS_AT_ONCE])
        after, rows = files.path_of(*reading.place, ids[-1]), 2 * rows


def _containing(reading: Reading, terms: list[str], selection: Selection) -> Ids:
    """In order of id. Cached, since every page needs them, and OpenSearch would send them all again."""
    cache, view = reading.library.cache, reading.views[Shelf.DOCUMENTS]
    asked = hashlib.sha256(repr((terms, selection)).encode()).hexdigest()
    key = f"containing:{reading.collection.revision(number=view.revision)}:{asked}"
    if (cached := cache.get(key)) is None:
        cached = np.sort(view.containing(terms, selection)).astype("<i8").tobytes()
        cache.put(key, cached, _KEPT_SECONDS)
    return np.frombuffer(cached, "<i8")
