"""The gRPC service for browsing. It only translates."""

from __future__ import annotations

from sheaf import v1
from sheaf.internal import v1 as internal
from sheaf.rpc.access import Caller
from sheaf_indexer.browsing.searching import search_text
from sheaf_indexer.browsing.status import collections_status, status
from sheaf_indexer.browsing.text_ranges import read_text
from sheaf_indexer.browsing.validating import validate
from sheaf_indexer.library import Library
from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import Shelf


class BrowsingServicer:
    def __init__(self, library: Library) -> None:
        self._library = library

    def ReadText(self, request: internal.ReadTextRequest) -> internal.ReadTextResponse:
        return self._library.read(request.collection, [], lambda reading: read_text(reading, request))

    def ListItems(self, request: internal.ListItemsRequest) -> internal.ListItemsResponse:
        if request.status.view == v1.STATUS_VIEW_COLLECTIONS:
            with self._library.database.read() as transaction:
                found = collections.after(transaction)
            caller = Caller("", frozenset(request.visible), may_write=False)
            return collections_status([c for c in found if caller.sees(c.name)], request)
        kind = request.WhichOneof("request")
        lister = search_text if kind == "search" else validate if kind == "validate" else status
        shelves = [Shelf.DOCUMENTS] if kind == "search" else []
        return self._library.read(request.collection, shelves, lambda reading: lister(reading, request))
