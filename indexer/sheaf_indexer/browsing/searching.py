"""`SearchText`: the index rules documents out where it can, and the text decides."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from sheaf import v1
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse, ListPlace
from sheaf.query import certain_terms
from sheaf.rpc.calls import stop_if_abandoned
from sheaf_indexer.browsing import lists, literal
from sheaf_indexer.library import Reading
from sheaf_indexer.selection import Selection, selection_of
from sheaf_indexer.store import files
from sheaf_indexer.store.collections import Shelf
from sheaf_indexer.store.files import File

MAX_SCANNED_BYTES = 64 << 20
_WARNINGS_SHOWN = 5
_NARROWING_TERMS = 16
_ROWS_AT_ONCE = 200
_PAST_THE_END = 2**31 - 1


def search_text(reading: Reading, request: ListItemsRequest) -> ListItemsResponse:
    """Each page scans on from its cursor, so its total is current and no write makes the cursor stale."""
    query, place, identity = request.search.query, request.place, reading.collection.identity
    lists.check_digest(place, identity)
    selection, needle = selection_of(request.search.filter), literal.comparable(query)
    listed = ListItemsResponse(search=v1.SearchTextResponse(revision=reading.revision))
    total, scanned, complete = place.seen, 0, True
    resume = ListPlace()
    for file in _candidates(reading, query, selection, place):
        stop_if_abandoned()
        utf8 = files.bodies(*reading.place, [file])[file.id].utf8
        if scanned and scanned + len(utf8) > MAX_SCANNED_BYTES:
            complete = False
            listed.rest.CopyFrom(resume)
            break
        scanned += len(utf8)
        text = utf8.decode()
        first = place.offset if file.id == place.id else 0
        found = (start for start in literal.occurrences(text, needle) if start >= first)
        starts = list(islice(found, lists.MAX_RESULTS - total + 1))
        if total + len(starts) > lists.MAX_RESULTS:
            complete = False
            starts.pop()
        shown = starts[: request.limit - len(listed.places)]
        for start, hit in zip(shown, literal.hits(text, shown, len(needle)), strict=True):
            listed.search.matches.add(path=file.path, **hit._asdict())
            listed.places.add(
                seen=place.seen + len(listed.places) + 1, id=file.id, offset=start + 1, digest=identity
            )
        total += len(starts)
        resume = ListPlace(seen=total, id=file.id, offset=_PAST_THE_END, digest=identity)
        if not complete:
            break
    if total > place.seen + len(listed.places):
        listed.rest.CopyFrom(listed.places[-1])
    listed.search.page.total = total
    listed.search.scan.CopyFrom(lists.scan_of(reading, selection, complete=complete))
    warned = (
        warning
        for file in files.with_warnings(*reading.place, selection)
        for warning in lists.warnings_of(file)
    )
    hiding = (warning for warning in warned if warning.code not in ("FRONT_MATTER", "MARKUP"))
    listed.search.warnings.extend(islice(hiding, _WARNINGS_SHOWN))
    return listed


def _candidates(reading: Reading, query: str, selection: Selection, place: ListPlace) -> Iterator[File]:
    after = files.path_of(*reading.place, place.id)
    ids = files.ids_in_path_order(*reading.place, selection, after)
    if terms := sorted(certain_terms(query, whole_words=False))[:_NARROWING_TERMS]:
        possible = set(reading.views[Shelf.DOCUMENTS].containing(terms, selection).tolist())
        ids = [id for id in ids if id in possible]
    if place.id and place.offset != _PAST_THE_END:
        ids.insert(0, place.id)
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        yield from reading.documents(ids[start : start + _ROWS_AT_ONCE])
