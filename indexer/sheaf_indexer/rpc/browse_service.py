"""The gRPC service for browsing. It only translates."""

from __future__ import annotations

from sheaf import v1
from sheaf.internal import v1 as internal
from sheaf.rpc.auth import Caller
from sheaf_indexer.browse.grep import search_text
from sheaf_indexer.browse.read import read_text
from sheaf_indexer.browse.status import collections_status, status
from sheaf_indexer.browse.validation import validate
from sheaf_indexer.engine import Engine
from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import EntryKind


class BrowsingServicer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def ReadText(self, request: internal.ReadTextRequest) -> internal.ReadTextResponse:
        return self._engine.read(request.collection, [], lambda snapshot: read_text(snapshot, request))

    def ListItems(self, request: internal.ListItemsRequest) -> internal.ListItemsResponse:
        if request.status.view == v1.STATUS_VIEW_COLLECTIONS:
            with self._engine.database.read() as transaction:
                found = collections.after(transaction)
            caller = Caller("", frozenset(request.visible), may_write=False)
            return collections_status([c for c in found if caller.sees(c.name)], request)
        kind = request.WhichOneof("request")
        lister = search_text if kind == "search" else validate if kind == "validate" else status
        kinds = [EntryKind.DOCUMENTS] if kind == "search" else []
        return self._engine.read(request.collection, kinds, lambda snapshot: lister(snapshot, request))
