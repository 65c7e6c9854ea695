"""`BrowsingService`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from sheaf import v1
from sheaf.internal import v1 as internal
from sheaf.rpc.auth import Caller
from sheaf_indexer.browse.collections import collections_status
from sheaf_indexer.browse.grep import search_text
from sheaf_indexer.browse.read import read_text
from sheaf_indexer.browse.status import status
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.store.collections import EntryKind


class BrowsingServicer:
    def __init__(self, engine: Engine, models: Models) -> None:
        self._engine = engine
        # For each kind of list: what makes it, and which indexes that needs.
        self._lists: dict[str, tuple[Callable[..., internal.ListItemsResponse], list[EntryKind]]] = {
            "search": (search_text, [EntryKind.DOCUMENTS]),
            "status": (partial(status, models=models), []),
            "validate": (_validate, []),
        }

    def ReadText(self, request: internal.ReadTextRequest) -> internal.ReadTextResponse:
        return self._engine.read(request.collection, [], lambda snapshot: read_text(snapshot, request))

    def ListItems(self, request: internal.ListItemsRequest) -> internal.ListItemsResponse:
        if request.status.view == v1.STATUS_VIEW_COLLECTIONS:
            caller = Caller("", frozenset(request.visible), may_write=False)
            return collections_status(self._engine.database, request, caller.sees)
        make, kinds = self._lists[request.WhichOneof("request") or "status"]
        return self._engine.read(request.collection, kinds, lambda snapshot: make(snapshot, request))


def _validate(snapshot: Snapshot, request: internal.ListItemsRequest) -> internal.ListItemsResponse:
    # Imported late, since compiling its patterns would slow every command's start.
    from sheaf_indexer.browse.validation import validate

    return validate(snapshot, request)
